"""How far real sequences lie from what a generator of whole sequences makes."""

import torch
from torch import Tensor

from seqwgan import _signals

SAMPLES, _NEIGHBOURS, _RIDGE, _MAX_VALUES = 2000, 16, 0.05, 4096


def residuals(x: Tensor, lengths: Tensor, samples: Tensor, sample_lengths: Tensor) -> Tensor:
    """(B, T, F): what is left of each, beside the best blend of the samples that are nearest to it.

    Both sides are standardised, and are compared at one length.
    """
    steps = max(min(samples.shape[1], _MAX_VALUES // x.shape[2]), 2)
    ours, theirs = (
        _signals.stretched(each.mT, own, steps).flatten(1)
        for each, own in ((x, lengths), (samples, sample_lengths))
    )
    nearest = torch.cdist(ours, theirs).topk(min(_NEIGHBOURS, len(theirs)), largest=False).indices
    ways = (theirs[nearest] - ours[:, None]).double()
    gram = ways @ ways.mT
    ridge = _RIDGE * gram.diagonal(0, 1, 2).mean(1)[:, None, None] + 1e-9
    weights = torch.linalg.solve(
        gram + ridge * torch.eye(gram.shape[1]), torch.ones_like(gram[..., :1])
    )
    left = (weights.mT @ ways / weights.sum(1, keepdim=True)).float().view(len(x), -1, steps)
    places = (_signals.progress(lengths, x.shape[1]) * (steps - 1)).round().long()
    return _signals.at(left, places).mT
