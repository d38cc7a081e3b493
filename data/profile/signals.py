"""What whole signals have in common: each class's mean signal, its spectrum, and its lengths."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seqwgan import _signals
from seqwgan.data.rules import Signals
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import MIN_ENTITIES, Rows
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.standardising import standardised

MIN_STEPS, MIN_LABELLED_STEPS = 50, 20
_MAX_MEASURED, _MIN_MEASURED = 2048, 32  # in all, and of a class
_LENGTH_QUANTILES = 33


class SignalSet(NamedTuple):
    x: Tensor  # (N, F, T), standardised
    labels: Tensor  # (N,), all 0 without classes
    lengths: Tensor  # (N,), without any padding

    def select(self, which: Tensor | slice) -> "SignalSet":
        return SignalSet._make(part[which] for part in self)


def why_signals(spec: DatasetSpec, window: int | None) -> str | None:
    """Says what makes the data a set of whole signals, if it is one."""
    schema, rules, timeline = spec.schema, Signals(spec.schema).rules, spec.schema.timeline
    moving = [column for column in spec.columns if column.deviation]
    if window or spec.image_shape or not (spec.has_enough_entities and moving):
        return None
    if any(c.kind != "number" or c.static or c.blanks or c.known or c.is_flag for c in moving):
        return None
    is_fast = timeline and timeline.scale.unit == "second" and (timeline.step or math.inf) <= 1
    if timeline and timeline.scale.kind == "date" and not is_fast:
        return None
    # Counts, point masses and formulas suggest a table, unless it has long series in classes.
    is_plain = len(schema.rules) == len(rules) and not any(
        column.discrete or (column.masses and not rules) for column in moving
    )
    _, lengths, weights = np.array(spec.groups).T
    if (usual := round(np.average(lengths, weights=weights))) >= MIN_STEPS:
        return f"whole signals of {usual:,} steps" if is_plain or spec.classes else None
    if not is_plain:
        return None
    if any(rule.kind != "padded" for rule in rules):
        return "whole signals that were each normalised"
    return "whole signals in classes" if spec.classes and spec.steps >= MIN_LABELLED_STEPS else None


def inner_lengths(data: Sequences) -> Tensor:
    """Of each sequence, without its padding."""
    if (signals := Signals(data.spec.schema)).padding is None:
        return data.lengths
    rows = Rows(data.spans)
    return torch.from_numpy(signals.inner_lengths(data.values.numpy()[rows.index], rows))


def some_signals(data: Sequences) -> SignalSet:
    """Few enough to measure quickly, from every class. One that is repeated counts once."""
    least = min(_MIN_MEASURED, _MAX_MEASURED // len(data.spec.class_counts) + MIN_ENTITIES)
    which, spec = data.evenly_spaced(_MAX_MEASURED, least), data.spec
    x = standardised(spec.columns, data.rows(which, spec.steps)).mT.contiguous()
    labels = data.labels[which] * bool(spec.classes)
    _, firsts = np.unique(np.c_[labels, x.flatten(1)], axis=0, return_index=True)
    return SignalSet(x, labels, inner_lengths(data)[which]).select(torch.tensor(np.sort(firsts)))


def by_class(x: Tensor, labels: Tensor, classes: int) -> Tensor:
    """The means of (N, ...). A class with too few members to hide one gets the mean of all."""
    counts = labels.bincount(minlength=classes).view(-1, *[1] * (x.dim() - 1))
    sums = x.new_zeros(classes, *x.shape[1:]).index_add_(0, labels, x)
    return torch.where(counts < MIN_ENTITIES, x.mean(0), sums / counts.clamp(min=1))


def measure_signals(data: Sequences) -> dict[str, Tensor | None]:
    """`means` are (classes, F, T), `spectra` (classes, F, T + 1), and `lengths` are quantiles."""
    spec, (x, labels, lengths) = data.spec, some_signals(data)
    classes, x = len(spec.classes) or 1, _signals.stretched(x, lengths, spec.steps)
    means = by_class(x, labels, classes)
    powers = by_class(_signals.power(x - means[labels]), labels, classes)
    # A Wiener filter takes out of a mean what its few members' own noise has left in it.
    noise = _blurred(powers, 9) / labels.bincount(minlength=classes).clamp(min=1)[:, None, None]
    gains = (1 - noise / _blurred(_signals.power(means), 9).clamp(min=1e-30)).clamp(min=0)
    level = means.mean(2, keepdim=True)
    means = level + _signals.filtered(means - level, gains)
    powers = by_class(_signals.power(x - means[labels]), labels, classes)
    quantiles = None
    if Signals(spec.schema).padding:
        parts = [lengths[labels == k] if (labels == k).any() else lengths for k in range(classes)]
        quantiles = torch.stack([_quantiles(own.float()) for own in parts])
    return {"means": means, "spectra": _blurred(powers, 3).sqrt(), "lengths": quantiles}


def _blurred(x: Tensor, width: int) -> Tensor:
    return functional.avg_pool1d(functional.pad(x, (width // 2,) * 2, "replicate"), width, 1)


def _quantiles(lengths: Tensor) -> Tensor:
    """Each is a mean over several signals."""
    means = _blurred(lengths.sort().values[None], MIN_ENTITIES)[0]
    inner = means[1:-1] if len(means) > 2 else means
    return inner.quantile(torch.linspace(0, 1, _LENGTH_QUANTILES))
