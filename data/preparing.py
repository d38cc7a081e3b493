"""From series to training sequences: split, then cut into windows."""

import dataclasses
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seqwgan._config.schema import DataConfig
from seqwgan._errors import DataError
from seqwgan.data.protecting import protect, without_rare_series
from seqwgan.data.sequences import DatasetSpec, Sequences, Series, fingerprint, groups_of
from seqwgan.data.sharing import is_crowd
from seqwgan.data.spans import Floats, Spans, split, windows

MAX_STEPS = 100_000


class Cut(NamedTuple):
    training: Spans
    held_out: Spans
    whole: Spans  # the training part before windows
    notes: list[str]


def cut(spans: Spans, how: DataConfig, *, has_seasons: bool = False) -> Cut:
    longest, notes = int(spans.length.max()), []
    if how.window is not None and how.window > longest:
        raise DataError(f"data.window is {how.window}, but the longest series has {longest} steps.")
    if short := int((spans.length < (how.window or 0)).sum()):
        notes.append(f"{short:,} series are shorter than data.window, and are kept whole.")
    parts = split(spans, how.holdout, how.window, has_seasons=has_seasons)
    training, held_out = (windows(part, how.window, how.stride) for part in parts[:2])
    if how.holdout:
        held = f"{len(held_out.start):,} sequence(s) are held out, from {parts.how}."
        notes.append(held if len(held_out.start) else "There is too little data to hold any out.")
    return Cut(training, held_out, parts.training, notes)


def why_untrainable(spans: Spans, window: int | None) -> str | None:
    longest = int(spans.length.max())
    if window is None and len(spans.start) == 1:
        return (
            f"The data is one series of {longest:,} steps, and training needs many sequences. Cut "
            f"it with data.window={min(24, (longest + 1) // 2)}, say, or name its data.id_column."
        )
    if (steps := window or longest) > MAX_STEPS:
        return f"A sequence has {steps:,} steps, and the limit is {MAX_STEPS:,}. Set data.window."
    return None


def prepare(
    name: str, source: str, series: Series, how: DataConfig, *, labelled: bool
) -> Sequences:
    if reason := why_untrainable(series.spans, how.window):
        raise DataError(reason)
    names = np.array([*(column.name for column in series.schema.columns), *series.classes])
    identity, notes = fingerprint(*series.values.T, *series.spans, names), list[str]()
    entities = series.entities
    if how.confidential:
        series, notes = without_rare_series(series, how.window, labelled=labelled)
    training, held_out, whole, more = cut(
        series.spans, how, has_seasons="year" in series.schema.cycles
    )
    protected = protect(series, whole, entities, how)
    notes += protected.notes
    if notes:
        notes.append(
            "These changes protect privacy. If the series are not confidential, "
            "data.confidential=false turns them off."
        )
    if how.confidential and series.has_ids and entities > 1 and not is_crowd(entities):
        notes.append(
            f"There are only {entities} series, which is too few to protect their privacy. Samples "
            "may resemble them."
        )
    spec = DatasetSpec(
        name=name,
        source=source,
        fingerprint=identity,
        schema=protected.schema
        if labelled
        else protected.schema.with_classes([], len(series.classes)),
        classes=series.classes if labelled else [],
        groups=groups_of(training, labelled=labelled),
        held_out=len(held_out.start),
        image_shape=[],
        entities=entities,
    )
    values = _tensor(series.values)
    return dataclasses.replace(
        Sequences.of(values, training, spec, series.ticks).with_held_out(held_out),
        protected=None if protected.values is series.values else _tensor(protected.values),
        notes=more + notes,
        is_split_by_time=bool(np.isin(held_out.owner, training.owner).any()),
        has_ids=series.has_ids,
        whole=whole,
    )


def _tensor(values: Floats) -> Tensor:
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))
