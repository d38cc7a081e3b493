"""Draws a sequence again if its process has needed a step that its static values forbid."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from seqwgan._errors import UserError
from seqwgan.data.rules import Events, Pairs
from seqwgan.data.schema import Rule, Schema
from seqwgan.data.spans import Rows, equal_spans
from seqwgan.data.spec import Batch

_ROUNDS, _MIN_DRAWS = 12, 128


def without_dead_ends(
    schema: Schema, batch: Batch, fresh: Callable[[Tensor], Batch], *, is_strict: bool
) -> Batch:
    """`fresh` draws new sequences with the labels and lengths of these rows of the batch."""
    pairs, steps = Pairs(schema), {rule.columns[0] for rule in Events(schema).rules}
    rules = [rule for rule in pairs.rules if rule.kind == "never" and rule.columns[1] in steps]
    for _ in range(_ROUNDS if rules else 0):
        if not len(stuck := _breaks(pairs, rules, batch).any(0).nonzero()[:, 0]):
            return batch
        rows = stuck.repeat(-(-_MIN_DRAWS // len(stuck)))
        is_good = ~_breaks(pairs, rules, others := fresh(rows)).any(0)
        for row, place in dict(
            zip(rows[is_good].tolist(), is_good.nonzero()[:, 0], strict=True)
        ).items():
            batch.x[row] = others.x[place]
            if batch.ticks is not None and others.ticks is not None:
                batch.ticks[row] = others.ticks[place]
    if is_strict and rules and (is_broken := _breaks(pairs, rules, batch).any(1)).any():
        rule = pairs.text(rules[int(is_broken.int().argmax())])
        raise UserError(
            f"No sequence of that length keeps both the order of the events and the rule that "
            f"{rule}. Ask for another length."
        )
    return batch


def _breaks(pairs: Pairs, rules: list[Rule], batch: Batch) -> Tensor:
    """(rules, B)."""
    (count, steps, _), x = batch.x.shape, batch.x.flatten(0, 1).numpy()
    rows = Rows(equal_spans(np.zeros(count, np.intp), steps))
    broken = np.array([pairs.broken(rule, list(x.T[rule.columns]), rows) for rule in rules])
    if batch.lengths is not None:
        broken &= rows.step < batch.lengths.numpy()[rows.span]
    return torch.from_numpy(broken).view(len(rules), count, steps).any(2)
