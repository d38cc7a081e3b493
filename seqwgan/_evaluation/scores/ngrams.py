"""Scores of tokens: how their n-grams diverge from real ones, and a Markov chain to beat.

Divergences are Jensen-Shannon's, in bits: 0 for the same shares, and 1 if no n-gram is in both.
"""

import numpy as np
import torch

from seqwgan._evaluation.scores.features import Array, commonest
from seqwgan._evaluation.sets import SequenceSet
from seqwgan.data.sequences import Sequences

MAX_ORDER, MARKOV_ORDER = 4, 3
_BASE = 1 << 13  # above the number of tokens, so that four of them make one int64
_MAX_LAG, _PAIRED_TOKENS = 128, 8
_MAX_LISTED = 1 << 24  # tokens, in the lines among which copies are looked for


def ngrams(sequences: SequenceSet, n: int) -> Array:
    """Each one within a sequence, as a number."""
    codes, steps = _codes(sequences), sequences.x.shape[1] - n + 1
    keys = sum(codes[:, k : k + max(steps, 0)] * _BASE**k for k in range(n))
    return np.asarray(keys)[sequences.live().numpy()[:, n - 1 :]]


def divergence(first: Array, second: Array) -> float:
    """Between two collections of keys."""
    if not (len(first) and len(second)):
        return float(len(first) != len(second))
    _, keys = np.unique(np.concatenate((first, second)), return_inverse=True)
    shares = [
        np.bincount(k, minlength=keys.max() + 1) / len(k) for k in np.split(keys, [len(first)])
    ]
    middle = (shares[0] + shares[1]) / 2
    return float(sum((p * np.log2(p / middle, where=p > 0, out=0 * p)).sum() for p in shares) / 2)


def far_pairs(real: SequenceSet, samples: SequenceSet) -> float:
    """The greatest divergence of pairs of common tokens, at any distance beyond an n-gram."""
    common = commonest(real.rows()[:, 0].numpy(), _PAIRED_TOKENS)
    places = np.full(_BASE, _PAIRED_TOKENS)
    places[common.astype(int)] = np.arange(len(common))
    sides = [(places[_codes(each)], each.live().numpy()) for each in (real, samples)]
    lags = range(MAX_ORDER, min(int(0.7 * real.lengths.median()), _MAX_LAG) + 1)
    size = _PAIRED_TOKENS + 1
    pairs = ([(x[:, :-k] * size + x[:, k:])[live[:, k:]] for x, live in sides] for k in lags)
    return max((divergence(*each) for each in pairs), default=0.0)


def divergences(real: SequenceSet, samples: SequenceSet) -> dict[str, float]:
    orders = range(1, MAX_ORDER + 1)
    found = {f"ngrams_{n}": divergence(ngrams(real, n), ngrams(samples, n)) for n in orders}
    return found | {"far_pairs": far_pairs(real, samples)}


def lines_of(sequences: SequenceSet) -> list[bytes]:
    rows = zip(_codes(sequences), sequences.lengths.tolist(), strict=True)
    return [row[:length].tobytes() for row, length in rows]


def distinct_lines(data: Sequences) -> set[bytes]:
    return set(lines_of(SequenceSet.drawn_from(data, len(data), _MAX_LISTED)))


def share_among(lines: set[bytes], sequences: SequenceSet) -> float:
    return sum(line in lines for line in lines_of(sequences)) / len(sequences)


def markov_samples(real: SequenceSet, count: int, order: int = MARKOV_ORDER) -> SequenceSet:
    """Each token follows the last `order` as it does in a real sequence of the same class.

    The start and the end count as tokens, so the chain chooses its own lengths.
    """
    rng, (size, steps, _), edge = np.random.default_rng(0), real.x.shape, _BASE - 1
    labels = np.zeros(size, np.int64) if real.labels is None else real.labels.numpy()
    codes = np.where(real.live(), _codes(real), edge)
    codes = np.pad(codes, ((0, 0), (order, 1)), constant_values=edge)

    def context(rows: Array, classes: Array) -> Array:
        keys = classes
        for k in range(order):
            keys = keys * _BASE + rows[..., k]
        return keys

    windows = np.lib.stride_tricks.sliding_window_view(codes, order + 1, 1)
    rows, at = np.nonzero(np.arange(steps + 1) <= real.lengths.numpy()[:, None])
    keys = context(windows[rows, at], labels[rows])
    nexts, keys = windows[rows, at, order][keys.argsort()], np.sort(keys)
    drawn, wanted = np.full((count, order + steps), edge), labels[rng.integers(size, size=count)]
    goes_on = np.arange(count)
    for step in range(steps):
        own = context(drawn[goes_on, step : step + order], wanted[goes_on])
        chosen = nexts[rng.integers(keys.searchsorted(own), keys.searchsorted(own, "right"))]
        drawn[goes_on, order + step], goes_on = chosen, goes_on[chosen != edge]
    x = torch.from_numpy(drawn[:, order:, None])
    lengths, given = (x != edge).sum((1, 2)), None if real.labels is None else torch.tensor(wanted)
    return SequenceSet(x.where(x != edge, 0).double(), given, lengths)


def _codes(sequences: SequenceSet) -> Array:
    return sequences.x[..., 0].long().numpy()
