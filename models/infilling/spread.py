"""Fits the spread of draws to the data that is being filled.

Relations drift, so later rows are harder to fill than those of training. Known cells are hidden in
the shapes of the data's own gaps, and they set the size of each channel's deviations, and of their
smooth part: the 90% band should hold 90%, and draws should be as rough as the data.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from seqwgan.models.infilling.reading import Channels

DRAWS = 19  # whose least and greatest make a 90% band
_MIN_CELLS, _MAX_ROWS, _SMOOTHED_ROWS = 100, 4000, 9
_SHARED_CELLS = 100  # that all channels together count for, beside a channel's own
_FACTORS = torch.cartesian_prod(1.08 ** torch.arange(-14, 7), torch.arange(0, 1.5, 0.2))


def trial_gaps(is_blank: Tensor, steps: int) -> Tensor | None:
    """(R, F): the gaps, moved to where the most cells are known. None if those are too few."""
    shifts = range(steps // 2 + 1, 2 * steps, 1 + steps // 32)
    shift = max(shifts, key=lambda k: int((is_blank.roll(k, 0) & ~is_blank).sum()))
    is_hidden = is_blank.roll(shift, 0) & ~is_blank
    blocks = torch.arange(len(is_blank)) // (2 * steps)
    used = blocks[is_hidden.any(1)].unique()
    is_hidden &= torch.isin(blocks, used[:: 1 + len(used) * 2 * steps // _MAX_ROWS])[:, None]
    return is_hidden if is_hidden.sum() >= _MIN_CELLS else None


def parts(draw: Tensor, estimate: Tensor, is_blank: Tensor) -> Tensor:
    """(2, R, channels): a draw's deviation, and the smooth part of that."""
    deviation = torch.where(is_blank, draw - estimate, 0)
    smooth = functional.avg_pool1d(deviation.T, _SMOOTHED_ROWS, 1, _SMOOTHED_ROWS // 2).T
    return torch.stack((deviation, smooth * is_blank))


def factors(channels: Channels, real: Tensor, shown: Tensor, fills: Iterator[Tensor]) -> Tensor:
    """(2, 1, channels), of the `parts`. The `fills` of `shown` are the estimate, and then draws."""
    estimate = next(fills)
    is_hidden = shown.isnan() & ~real.isnan() & ~channels.is_level.cpu()
    rows = (is_hidden | is_hidden.roll(1, 0) | is_hidden.roll(-1, 0)).any(1)
    deviations = torch.stack([parts(x, estimate, shown.isnan())[:, rows] for x in fills], 1)
    real, is_hidden, estimate = (
        real[rows],
        is_hidden[rows],
        torch.where(is_hidden, estimate, real)[rows],
    )
    is_move = (is_hidden[1:] | is_hidden[:-1]) & ~real.diff(dim=0).isnan()

    def moves(x: Tensor) -> Tensor:
        return torch.where(is_move, x.diff(dim=1).abs().mean(0), 0).sum(0)

    def shared(x: Tensor) -> Tensor:
        return x + x.sum(-1, keepdim=True) * _SHARED_CELLS / is_hidden.sum().clamp(min=1)

    misses = []
    for size, smooth in _FACTORS:
        draws = estimate + is_hidden * size * (deviations[0] + smooth * deviations[1])
        draws = draws.clamp(channels.low.cpu(), channels.high.cpu())
        inside = (is_hidden & (real >= draws.amin(0) - 1e-4) & (real <= draws.amax(0) + 1e-4)).sum(
            0
        )
        coverage = shared(inside) / shared(is_hidden.sum(0))
        roughness = shared(moves(draws[:4])) / shared(moves(real[None]))
        miss = (4 * (0.92 - coverage).relu()).square() + (roughness - 1).square()
        misses.append(miss.nan_to_num(0, 0) + 0.01 * (size.log() ** 2 + smooth**2 / 4))
    size, smooth = _FACTORS[torch.stack(misses).argmin(0)].T
    return torch.stack((size, size * smooth))[:, None]
