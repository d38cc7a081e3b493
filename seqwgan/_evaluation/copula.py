"""A Gaussian copula over whole sequences: the baseline that a trained generator has to beat."""

import itertools

import numpy as np
import torch
from scipy.stats import rankdata

from seqwgan._evaluation.scores.features import Array
from seqwgan._evaluation.sets import SequenceSet

_VALUES_AT_ONCE = 1 << 22


def sample_copula(real: SequenceSet, count: int) -> SequenceSet:
    """Fits each class on its own.

    Each step of each column keeps its real values, so categories stay valid. A blank counts as the
    greatest value, so blanks come at their real rate. The normal scores keep their correlations.
    """
    rng, x, lengths = np.random.default_rng(0), real.x.numpy(), real.lengths.numpy()
    like = rng.permutation(np.resize(rng.permutation(len(x)), count))
    classes = np.zeros(len(x), int) if real.labels is None else real.labels.numpy()
    samples = np.zeros((count, *x.shape[1:]), x.dtype)
    for label in np.unique(classes[like]):
        members, wanted = classes == label, classes[like] == label
        samples[wanted] = _sample_class(x[members], lengths[members], int(wanted.sum()), rng)
    samples[np.arange(x.shape[1]) >= lengths[like, None]] = 0
    labels = None if real.labels is None else real.labels[like]
    return SequenceSet(torch.from_numpy(samples), labels, real.lengths[like])


def _sample_class(x: Array, lengths: Array, count: int, rng: np.random.Generator) -> Array:
    """A random mix of the real normal scores has their covariance, which is never formed."""
    mix = rng.standard_normal((count, len(x)), np.float32)
    samples = np.zeros((count, *x.shape[1:]), x.dtype)
    size = max(1, _VALUES_AT_ONCE // (max(count, len(x)) * x.shape[2]))
    borders = np.union1d(np.arange(0, lengths.max(), size), lengths)
    for start, stop in itertools.pairwise(borders):
        live = lengths > start
        cells = x[live, start:stop].reshape(live.sum(), -1)
        ranks = rankdata(np.where(np.isnan(cells), np.inf, cells), axis=0)
        scores = torch.special.ndtri(torch.from_numpy((ranks - 0.5) / len(cells))).float().numpy()
        scores -= scores.mean(0)
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
        levels = torch.special.ndtr(torch.from_numpy(mix[:, live] @ scores)).numpy()
        at = np.minimum((levels * len(cells)).astype(int), len(cells) - 1)
        drawn = np.take_along_axis(np.sort(cells, 0), at, 0)
        samples[:, start:stop] = drawn.reshape(count, stop - start, -1)
    return samples
