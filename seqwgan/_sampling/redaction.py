"""Takes the values of single records out of what a sampler needs.

It works from a checkpoint alone, so that runs of every format can be exported without their data.
"""

import dataclasses
import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqwgan._runs.checkpoint import Checkpoint
from seqwgan.data._calibration import SHARES
from seqwgan.data._sequences import DatasetSpec
from seqwgan.data._tables.columns import Column

MIN_SHARED = 3  # sequences that a value must stem from before it is kept
_STEPS_PER_OCTAVE = 32  # of the grid on which a bound's distance from the mean is rounded
_MIN_MASS_SHARE = 0.02


def redacted(checkpoint: Checkpoint) -> Checkpoint:
    """Only what sampling needs: no real sequences, critic, optimisers, paths or extremes."""
    if checkpoint.is_export:
        return checkpoint
    config, spec = checkpoint.config, with_blurred_extremes(checkpoint.data)
    data = dataclasses.replace(config.data, path=None, root=None, mirror=None)
    weights = {name: value.cpu().clone() for name, value in checkpoint.state["average"].items()}
    if config.model.generator._target_ is None and "anchors.centers" in weights:
        _merge_small_clusters(weights["anchors.centers"], weights["anchors.ends"], spec)
    quantiles = checkpoint.quantiles
    return Checkpoint(
        dataclasses.replace(config, data=data, resume=None),
        dataclasses.replace(spec, source="", fingerprint=""),  # a hash could confirm a guess
        examples=None,
        state={"step": checkpoint.step, "average": weights},
        quantiles=None if quantiles is None else _blurred_quantiles(quantiles, spec),
        is_export=True,
    )


def with_blurred_extremes(spec: DatasetSpec) -> DatasetSpec:
    """Moves the range that samples are clipped to inwards, except at natural bounds."""
    scaling = spec.scaling
    if spec.transform.is_bounded:
        return spec
    columns = spec.structure.columns if spec.structure else [None] * spec.features
    low, high = (
        [
            value if _is_natural(value, rests[side], column) else _towards(center, value)
            for value, center, rests, column in zip(
                extremes, scaling.center, scaling.rests, columns, strict=True
            )
        ]
        for side, extremes in enumerate((scaling.low, scaling.high))
    )
    return dataclasses.replace(spec, scaling=dataclasses.replace(scaling, low=low, high=high))


def _is_natural(value: float, is_common: bool, column: Column | None) -> bool:
    if column is not None:
        return column.is_category or value in (0, column.low, column.high, *column.masses)
    # Older runs know only that many rows have the value, and those may all be one person's.
    return value == 0 or (is_common and float(f"{value:.1g}") == value)


def _towards(center: float, value: float) -> float:
    """From 1 to 3% nearer to the centre, on a grid, so that the exact value is lost."""
    if not (distance := abs(value - center)):
        return value
    level = math.floor(_STEPS_PER_OCTAVE * math.log2(distance)) - 0.5
    return center + math.copysign(2 ** (level / _STEPS_PER_OCTAVE), value - center)


def _blurred_quantiles(quantiles: Tensor, spec: DatasetSpec) -> Tensor:
    """A quantile is often one measurement. Only those that are point masses stay as they are."""
    bounds = spec.scaling.standardised(np.array([spec.scaling.low, spec.scaling.high])).numpy()
    min_share = max(_MIN_MASS_SHARE, MIN_SHARED / spec.sequences)
    columns = [
        _blurred_column(levels, min_share).clip(low, high)
        for levels, low, high in zip(quantiles.numpy().T, *bounds, strict=True)
    ]
    return torch.from_numpy(np.stack(columns, 1)).float()


def _blurred_column(levels: NDArray[np.float32], min_share: float) -> NDArray[np.float64]:
    """Each level becomes a mean over its distinct neighbours, rounded to 0.001 deviations."""
    values, first, which, counts = np.unique(
        levels, return_index=True, return_inverse=True, return_counts=True
    )
    is_mass = SHARES[first + counts - 1] - SHARES[first] >= min_share
    means = np.convolve(np.pad(values, 1, "edge"), [0.25, 0.5, 0.25], "valid").round(3)
    return np.sort(np.where(is_mass, values, means)[which])


def _merge_small_clusters(centers: Tensor, ends: Tensor, spec: DatasetSpec) -> None:
    """In place. The centre of a cluster of one is that sequence's own mean."""
    for label, (points, shares) in enumerate(zip(centers, ends, strict=True)):
        members = sum(count for owner, _, count in spec.groups if owner == label)
        sizes = shares.diff(prepend=shares.new_zeros(1)) * members
        distances = torch.cdist(points, points).masked_fill(sizes <= 0, math.inf)
        order = distances.argsort(1)
        # Each takes in its nearest clusters until it has enough sequences.
        nearest = sizes[order]
        taken = nearest * (nearest.cumsum(1) - nearest < MIN_SHARED - 0.5)
        points.copy_((taken[..., None] * points[order]).sum(1) / taken.sum(1, keepdim=True))
