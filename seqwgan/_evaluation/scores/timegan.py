"""The two scores of Yoon et al. 2019, "Time-series Generative Adversarial Networks".

The sequences must be scaled to between 0 and 1. Each function trains one judge for each of the
tasks that it is given, and returns their scores in order.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from seqwgan._evaluation.scores.fitting import BATCH, batch_of, fit
from seqwgan._evaluation.sets import SequenceSet, joined, shuffled
from seqwgan.models.rnn import GRU

# As in the paper, with Adam's defaults and TensorFlow's initialisation. The GRU is torch's, whose
# reset gate acts after the recurrent product; TensorFlow's acts before it.
DISCRIMINATIVE_STEPS, PREDICTIVE_STEPS = 2000, 5000
MAX_PANEL_UNITS = 48
_AT_ONCE = 1024
_Task = TypeVar("_Task")


class Panel(nn.Module):
    """Independent judges, each one GRU layer and one output, initialised as TensorFlow does.

    A judge of a few units costs little more than the call itself. So the judges are the diagonal
    blocks of one wider layer, whose other weights are zero and get no gradient.
    """

    def __init__(self, judges: int, inputs: int, units: int) -> None:
        super().__init__()
        self.rnn, self._judges = GRU(judges * inputs, judges * units), judges
        w_ih, w_hh, b_ih, b_hh = self.rnn.parameters()
        fan = torch.tensor([2, 2, 1]).repeat_interleave(judges * units)[:, None] * units
        for weight, width in ((w_ih, inputs), (w_hh, units)):
            mask = torch.block_diag(*torch.ones(judges, units, width)).repeat(3, 1)
            weight.data.uniform_(-1, 1).mul_((6 / (inputs + units + fan)).sqrt() * mask)
            weight.register_hook(mask.mul)
        b_ih.data.zero_()[: 2 * judges * units] = 1
        b_hh.requires_grad_(False).zero_()  # TensorFlow has just one bias
        limit = math.sqrt(6 / (units + 1))
        self.weight = nn.Parameter(torch.empty(judges, units).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(judges))

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """From (T, B, judges, inputs) to (T, B, judges), or to the last steps given `lengths`."""
        states, final = self.rnn(x.flatten(2))
        states = states.unflatten(2, (self._judges, -1))
        if lengths is not None and (lengths == len(x)).all():
            states = final.view(states.shape[1:])
        elif lengths is not None:
            states = states.gather(0, (lengths - 1)[None, ..., None].expand_as(states[:1]))[0]
        return (states * self.weight).sum(-1) + self.bias


def usual_units(sequences: SequenceSet) -> int:
    return max(1, sequences.x.shape[2] // 2)


def discriminative(pairs: Sequence[tuple[SequenceSet, SequenceSet]], units: int) -> list[float]:
    """How far from chance a judge tells each pair apart, on the fifth that it did not train on."""
    return _in_panels(pairs, units, lambda some, seed: _discriminative(some, units, seed))


def predictive(teaching: Sequence[SequenceSet], real: SequenceSet) -> list[float]:
    """The error on real data in the last channel's next step, given the other channels.

    A single channel is predicted from its own past.
    """
    real, teaching = _with_next_step(real), list(map(_with_next_step, teaching))
    return _in_panels(teaching, usual_units(real), lambda some, seed: _predictive(some, real, seed))


def constant_predictive(real: SequenceSet) -> float:
    """What `predictive` is for the best constant."""
    real = _with_next_step(real)
    median = real.x[:, 1:, -1][real.live()[:, 1:]].median()
    return float(_errors(median, *_take(real, torch.arange(len(real))[:, None])).mean())


def _with_next_step(sequences: SequenceSet) -> SequenceSet:
    return sequences if sequences.lengths.min() > 1 else sequences[sequences.lengths > 1]


def _in_panels(
    tasks: Sequence[_Task], units: int, score: Callable[[Sequence[_Task], int], Tensor]
) -> list[float]:
    size = math.ceil(len(tasks) / math.ceil(len(tasks) / max(1, MAX_PANEL_UNITS // units)))
    starts = range(0, len(tasks), size)
    return torch.cat([score(tasks[start : start + size], start) for start in starts]).tolist()


def _discriminative(
    pairs: Sequence[tuple[SequenceSet, SequenceSet]], units: int, seed: int
) -> Tensor:
    pool, offsets = _pooled([side for pair in pairs for side in pair])
    known, unseen = [], []
    for judge, pair in enumerate(pairs):
        count = min(map(len, pair))
        split = min(int(0.8 * count), count - 1)
        for side, offset in zip(pair, offsets[2 * judge :], strict=False):
            order = offset + shuffled(len(side), seed + judge)[:count]
            known.append(order[:split])
            unseen.append(order[split:])

    def loss(panel: Panel) -> Tensor:
        rows = torch.stack([each[batch_of(len(each))] for each in known]).view(-1, 2 * BATCH)
        on_real, on_fake = panel(*_take(pool, rows.T)).chunk(2)
        return (softplus(-on_real) + softplus(on_fake)).mean(0).sum()

    shape = len(pairs), pool.x.shape[2], units
    panel = fit("discriminative judges", lambda: Panel(*shape), loss, DISCRIMINATIVE_STEPS, seed)
    said_real = [
        _for_all_judges(lambda *batch: panel(*batch) > 0, pool, rows, len(pairs))[:, side // 2]
        for side, rows in enumerate(unseen)
    ]
    on_real, on_fake = torch.stack([each.float().mean() for each in said_real]).view(-1, 2).T
    return (on_real - on_fake).abs() / 2


def _predictive(teaching: Sequence[SequenceSet], real: SequenceSet, seed: int) -> Tensor:
    (pool, offsets), inputs = _pooled(teaching), max(1, real.x.shape[2] - 1)

    def errors(panel: Panel, x: Tensor, lengths: Tensor) -> Tensor:
        return _errors(panel(x[:-1, ..., :inputs]).sigmoid(), x, lengths)

    def loss(panel: Panel) -> Tensor:
        rows = [at + batch_of(len(each)) for at, each in zip(offsets, teaching, strict=True)]
        return errors(panel, *_take(pool, torch.stack(rows, 1))).mean(0).sum()

    shape = len(teaching), inputs, usual_units(real)
    panel = fit("predictive judges", lambda: Panel(*shape), loss, PREDICTIVE_STEPS, seed)
    rows = torch.arange(len(real))
    return _for_all_judges(lambda *batch: errors(panel, *batch), real, rows, len(teaching)).mean(0)


def _pooled(sets: Sequence[SequenceSet]) -> tuple[SequenceSet, list[int]]:
    """One set that holds each distinct one once, and where each of `sets` begins in it."""
    distinct = {id(each): each for each in sets}
    offsets = dict(zip(distinct, accumulate(map(len, distinct.values()), initial=0), strict=False))
    return joined(*distinct.values()), [offsets[id(each)] for each in sets]


def _take(pool: SequenceSet, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For `rows` (B, judges), the sequences (T, B, judges, F) and their lengths."""
    x = pool.x.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return x.permute(2, 0, 1, 3), pool.lengths[rows]


def _for_all_judges(
    result: Callable[[Tensor, Tensor], Tensor], pool: SequenceSet, rows: Tensor, judges: int
) -> Tensor:
    parts = rows[:, None].expand(-1, judges).split(_AT_ONCE)
    return torch.cat([result(*_take(pool, part)) for part in parts])


def _errors(predictions: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    """The mean absolute error of each sequence and judge."""
    is_live = torch.arange(1, len(x))[:, None, None] < lengths
    return ((predictions - x[1:, ..., -1]).abs() * is_live).sum(0) / (lengths - 1)
