"""Known processes to draw data and perfect samples from, and a way to judge them without a run."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import torch

from seqwgan._evaluation.checks.verdict import Verdict
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.profile import Policy
from seqwgan.data.profile.table import with_statistics
from seqwgan.data.sequences import Sequences, groups_of
from seqwgan.data.spans import Rows, equal_spans, numbered_columns, split, windows
from seqwgan.data.spec import DatasetSpec
from tests.data.tables.matrices import schema_of


def volatile(rng, count, steps):
    """Two autoregressive columns whose large moves come in clusters."""
    x, variance, shock = np.zeros((count, steps + 50, 2)), np.ones((count, 2)), np.zeros((count, 2))
    for step in range(1, steps + 50):
        variance = 0.1 + 0.45 * shock**2 + 0.5 * variance
        shock = np.sqrt(variance) * rng.standard_normal((count, 2))
        x[:, step] = 0.9 * x[:, step - 1] + shock
    return x[:, 50:]


def rain(rng, count, steps):
    """Mostly exact zeros, with wet spells."""
    is_wet = np.zeros((count, steps + 20), bool)
    for step in range(1, steps + 20):
        is_wet[:, step] = rng.random(count) < np.where(is_wet[:, step - 1], 0.6, 0.15)
    return (is_wet * np.ceil(rng.exponential(40, is_wet.shape)) / 10)[:, 20:, None]


def prices(rng, count, steps):
    """Low, High, and a whole number of trades so far."""
    shape = (count, steps)
    middle = 100 * np.exp(rng.normal(0, 0.2, (count, 1)) + rng.normal(0, 0.01, shape).cumsum(1))
    low, high = middle - rng.exponential(0.5, shape), middle + rng.exponential(0.5, shape)
    return np.stack((low, high, rng.poisson(30, shape).cumsum(1)), 2).round(2)


def whole(x):
    return SequenceSet(torch.as_tensor(x), None, torch.full((len(x),), x.shape[1]))


def reference(x, window=None, columns=None, holdout=0.1):
    """Without a window, each series is an entity."""
    count, steps, width = x.shape
    spans = equal_spans(np.zeros(count, int), steps)
    values = x.reshape(-1, width)
    (training, held_out, _), columns = (
        split(spans, holdout, window),
        columns or numbered_columns(width),
    )
    rows, schema = values[Rows(training).index], schema_of(values, spans, columns)
    schema = with_statistics(schema, rows, None, Policy(training.packed(), count), window)
    training, held_out = (windows(part, window, 1) for part in (training, held_out))
    groups = groups_of(training, labelled=False)
    spec = DatasetSpec("file", "", "", schema, [], groups, len(held_out.start), [], count)
    data = Sequences.of(torch.tensor(values), training, spec).with_held_out(held_out)
    is_split_by_time = bool(np.isin(held_out.owner, training.owner).any())
    data = dataclasses.replace(data, has_ids=True, is_split_by_time=is_split_by_time)
    return Reference.of(data, SimpleNamespace(window=window))


def verdict_on(data, x, **baselines):
    samples = {name: whole(each) for name, each in {"generated": x, **baselines}.items()}
    verdict = Verdict(data, samples)
    verdict.judge(None, judges=0)
    return verdict


def faults(verdict):
    return {text.split(":")[0]: text for text in verdict.warnings}
