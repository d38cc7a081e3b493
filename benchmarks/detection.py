"""Detection between two arrays, for samples that no run of ours stands behind."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np
import torch

from seqwgan._evaluation.scores.detection import FOLDS, MAX_SEQUENCES, Detection, Detector
from seqwgan._evaluation.scores.features import Array, Kind, Summariser
from seqwgan._evaluation.sets import SequenceSet, shuffled
from seqwgan.data.schema import Column
from seqwgan.data.spans import numbered_columns


def detect_arrays(
    real: Array,
    generated: Array,
    *,
    kind: Kind = "windows",
    starts: Array | None = None,
    lengths: tuple[Array | None, Array | None] = (None, None),
    columns: Sequence[str] | None = None,
    categorical: Collection[int] = (),
    tested_folds: int = FOLDS,
    seed: int = 0,
) -> Detection:
    """Detection between two arrays (N, T, F) in the same units.

    Args:
        real: The real sequences. NaN is a blank.
        generated: Samples that are independent of one another.
        kind: Which features to take.
        starts: The row at which each real window starts. Windows that overlap need it.
        lengths: Those of the real and of the generated sequences, if they are padded.
        columns: Names for the giveaways.
        categorical: The positions of the columns that hold integer codes.
        tested_folds: How many of the four folds to test on. Fewer are quicker and less exact.
        seed: For the subsample, the noise and the folds.
    """
    described = []
    for k, name in enumerate(columns or numbered_columns(real.shape[2])):
        count = int(np.nanmax(real[..., k])) + 1 if k in categorical else 0
        described.append(
            Column(name, "category" if count else "number", levels=list(map(str, range(count))))
        )
    sets = [
        SequenceSet(
            torch.tensor(x), None, torch.tensor(np.full(len(x), x.shape[1]) if n is None else n)
        )
        for x, n in zip((real, generated), lengths, strict=True)
    ]
    if starts is not None:
        sets[0] = dataclasses.replace(sets[0], starts=torch.tensor(starts))
    ours = sets[0][shuffled(len(real), seed)]
    detector = Detector(ours, Summariser(kind, ours[:MAX_SEQUENCES], described), seed=seed)
    detector.folds = tested_folds
    return detector(sets[1])
