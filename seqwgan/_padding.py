"""Batches of sequences of unequal lengths, padded to (B, T, F). None means that all are whole."""

import torch
from torch import Tensor


def length_mask(lengths: Tensor, steps: int) -> Tensor:
    """(B, T): true for the steps that lie within each sequence's length."""
    return torch.arange(steps, device=lengths.device) < lengths[:, None]


def zero_padded(x: Tensor, lengths: Tensor | None, *, time_major: bool = False) -> Tensor:
    """Sets the padding to zero, even where it holds NaN, and passes it no gradient."""
    if lengths is None:
        return x
    mask = length_mask(lengths, len(x)).T if time_major else length_mask(lengths, x.shape[1])
    return torch.where(mask.contiguous()[..., None], x, 0)


def live_rows(x: Tensor, lengths: Tensor | None) -> Tensor:
    """(B, T, F) to (R, F), without the padding."""
    return x.flatten(0, 1) if lengths is None else x[length_mask(lengths, x.shape[1])]


def means_and_movement(x: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each sequence's mean, (B, 1, F), and its movement about that, (B, T, F)."""
    steps = x.shape[1] if lengths is None else lengths[:, None, None]
    means = zero_padded(x, lengths).sum(1, keepdim=True) / steps
    return means, x - means


def movement_spread(x: Tensor, lengths: Tensor) -> Tensor:
    """(F,), from 0.001 to 1: how far standardised sequences move about their own means."""
    _, movement = means_and_movement(x.double(), lengths)
    # Magnifying by more than a thousand would magnify float32's rounding errors too.
    return live_rows(movement, lengths).square().mean(0).sqrt().clamp(1e-3, 1)
