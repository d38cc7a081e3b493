"""How far real sequences lie from what a generator of whole sequences makes."""

import torch
from torch import Tensor

from seqwgan import _signals

SAMPLES, _NEIGHBOURS, _RIDGE, _MAX_VALUES = 2000, 16, 0.05, 4096


def points_of(samples: Tensor, lengths: Tensor) -> Tensor:
    """Standardised (N, T, F) to (N, F, steps): all at one length, at which they are compared."""
    _, longest, width = samples.shape
    return _signals.stretched(samples.mT, lengths, max(min(longest, _MAX_VALUES // width), 2))


def residuals(x: Tensor, lengths: Tensor, points: Tensor) -> Tensor:
    """(B, T, F): what is left of each, beside the best blend of the `points` nearest to it."""
    steps, theirs = points.shape[2], points.flatten(1)
    ours = _signals.stretched(x.mT, lengths, steps).flatten(1)
    nearest = torch.cdist(ours, theirs).topk(min(_NEIGHBOURS, len(theirs)), largest=False).indices
    ways = theirs[nearest] - ours[:, None]
    gram = (ways @ ways.mT).double()
    ridge = _RIDGE * gram.diagonal(0, 1, 2).mean(1)[:, None, None] + 1e-9
    weights = torch.linalg.solve(
        gram + ridge * torch.eye(gram.shape[1]), torch.ones_like(gram[..., :1])
    )
    left = ((weights / weights.sum(1, keepdim=True)).float().mT @ ways).view(len(x), -1, steps)
    places = (_signals.progress(lengths, x.shape[1]) * (steps - 1)).round().long()
    return _signals.at(left, places).mT
