"""From series to training sequences: split, then cut into windows, then scale."""

import dataclasses
from typing import NamedTuple

import numpy as np
import torch

from seqwgan.data._fields import MAX_COLUMNS, encode, fit_fields, spike_notes
from seqwgan.data._scaling import Scaling
from seqwgan.data._sequences import DataError, DatasetSpec, Sequences, fingerprint, groups_of
from seqwgan.data._series import Series, Spans, split, windows
from seqwgan.data._tables.schema import DescribedSeries
from seqwgan.data._tables.structure import Structure

MAX_STEPS = 100_000
_SAMPLE_VALUES = 1 << 21  # how many are looked at to measure the movement


class Cutting(NamedTuple):
    window: int | None
    stride: int
    holdout: float


class Cut(NamedTuple):
    training: Spans
    held_out: Spans
    notes: list[str]


def cut(spans: Spans, how: Cutting) -> Cut:
    longest, notes = int(spans.length.max()), []
    if how.window is not None and how.window > longest:
        raise DataError(f"data.window is {how.window}, but the longest series has {longest} steps.")
    if short := int((spans.length < (how.window or 0)).sum()):
        notes.append(f"{short:,} series are shorter than data.window, and are kept whole.")
    parts = split(spans, how.holdout, how.window)
    training, held_out = (windows(part, how.window, how.stride) for part in parts[:2])
    if how.holdout:
        held = f"{len(held_out.start):,} sequence(s) are held out, from {parts.how}."
        notes.append(held if len(held_out.start) else "There is too little data to hold any out.")
    return Cut(training, held_out, notes)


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


def prepare(name: str, source: str, series: Series, how: Cutting, *, labelled: bool) -> Sequences:
    if reason := why_untrainable(series.spans, how.window):
        raise DataError(reason)
    training, held_out, notes = cut(series.spans, how)
    scaling = Scaling.fit(series.values, training.covers(len(series.values)))
    names = np.array([*series.columns, *series.classes])
    spec = DatasetSpec(
        name=name,
        source=source,
        fingerprint=fingerprint(*series.values.T, *series.spans, names),
        columns=series.columns,
        scaling=scaling,
        classes=series.classes if labelled else [],
        groups=groups_of(training, labelled=labelled),
        held_out=len(held_out.start),
        image_shape=[],
    )
    if isinstance(series, DescribedSeries):
        spec = dataclasses.replace(spec, structure=series.structure, table=series.table)
    values = scaling.standardised(series.values)
    plain = Sequences.of(values, training, spec)
    count = min(len(plain), 1 + _SAMPLE_VALUES // (spec.steps * spec.features))
    sample = torch.arange(count) * len(plain) // count
    scaling = scaling.with_spread(plain.standardised(sample), plain.lengths[sample])
    sequences = Sequences.of(values, training, dataclasses.replace(spec, scaling=scaling))
    by_time = bool(np.isin(held_out.owner, training.owner).any())
    return dataclasses.replace(
        sequences.with_held_out(held_out), notes=notes, is_split_by_time=by_time, series=series
    )


def with_fields(sequences: Sequences, series: Series, how: Cutting, *, clip: bool) -> Sequences:
    """Adds to what `prepare` made of `series` all that the autoregressive generator needs."""
    spec = sequences.spec
    if spec.features > MAX_COLUMNS:
        note = (
            f"The autoregressive generator takes up to {MAX_COLUMNS} columns, so the direct one is "
            "used."
        )
        return dataclasses.replace(sequences, notes=[*sequences.notes, note])
    training = split(series.spans, how.holdout, how.window).training
    structure = spec.structure or Structure.find(series.values, series.spans, series.columns)
    fields = fit_fields(series.values, training, structure)
    return dataclasses.replace(
        sequences,
        spec=dataclasses.replace(spec, fields=fields, is_clipped=clip),
        encoded=encode(fields, torch.from_numpy(series.values)),
        notes=sequences.notes + spike_notes(series.values, spec.value_columns, fields),
    )
