"""Fits the estimate and the spread of the draws to the data that is being filled.

Relations drift, so what worked best in training may not in later rows. Known cells are hidden in
the shapes of the data's own gaps. For each channel, they set how much of the linear model and of
the line the estimate takes. They also set the size of the deviations, and of their smooth part: the
90% band should hold 90%, and draws should be as rough as the data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from seqwgan.models.infilling.reading import Channels

DRAWS = 19  # whose least and greatest make a 90% band
_MIN_CELLS, _MAX_ROWS, _SMOOTHED_ROWS = 100, 4000, 9
_SHARED_CELLS = 100  # that all channels together count for, beside a channel's own
_FACTORS = torch.cartesian_prod(1.08 ** torch.arange(-14, 7), torch.arange(0, 1.5, 0.2))
_FAVOUR = 0.05  # by which the linear estimates must be better, since few cells may mislead
_SHARES = torch.tensor([(4 - a - b, a, b) for a in range(5) for b in range(5 - a)]) / 4


class Fit(NamedTuple):
    shares: Tensor  # (3, 1, channels), of the three estimates
    sizes: Tensor  # (2, 1, channels), of a draw's `parts`


AS_TRAINED = Fit(_SHARES[0].view(3, 1, 1), torch.tensor([1.0, 0.0]).view(2, 1, 1))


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


def fitted(channels: Channels, real: Tensor, shown: Tensor, fills: Iterator[Tensor]) -> Fit:
    """The `fills` of `shown` are the three estimates, and then any draws."""
    estimates = next(fills)
    is_number = ~channels.is_level.cpu()
    ends = (channels.low.cpu(), channels.high.cpu())
    is_hidden = shown.isnan() & ~real.isnan() & is_number
    rows = (is_hidden | is_hidden.roll(1, 0) | is_hidden.roll(-1, 0)).any(1)
    deviations = [parts(x, estimates[0], shown.isnan())[:, rows] for x in fills]
    real, is_hidden, estimates = real[rows], is_hidden[rows], estimates[:, rows]
    is_move = (is_hidden[1:] | is_hidden[:-1]) & ~real.diff(dim=0).isnan()

    def shared(x: Tensor) -> Tensor:
        return x + x.sum(-1, keepdim=True) * _SHARED_CELLS / is_hidden.sum().clamp(min=1)

    def moves(x: Tensor) -> Tensor:
        return shared(torch.where(is_move, x.diff(dim=1).abs().mean(0), 0).sum(0))

    errors = torch.where(is_hidden, torch.tensordot(_SHARES, estimates, 1).clamp(*ends) - real, 0)
    costs = shared(errors.abs().sum(1)) * (1 - _FAVOUR * _SHARES[:, :1])
    shares = _SHARES[costs.argmin(0) * is_number].T[:, None]
    if not deviations:
        return AS_TRAINED._replace(shares=shares)
    estimate, misses = torch.where(is_hidden, (shares * estimates).sum(0), real), []
    whole, smooth = torch.stack(deviations, 1)
    for size, more in _FACTORS:
        draws = (estimate + is_hidden * size * (whole + more * smooth)).clamp(*ends)
        is_inside = is_hidden & (real >= draws.amin(0) - 1e-4) & (real <= draws.amax(0) + 1e-4)
        coverage = shared(is_inside.sum(0)) / shared(is_hidden.sum(0))
        miss = (4 * (0.92 - coverage).relu()).square() + (
            moves(draws[:4]) / moves(real[None]) - 1
        ).square()
        misses.append(miss.nan_to_num(0, 0) + 0.01 * (size.log() ** 2 + more**2 / 4))
    size, more = _FACTORS[torch.stack(misses).argmin(0)].T
    return Fit(
        shares, torch.where(is_number, torch.stack((size, size * more))[:, None], AS_TRAINED.sizes)
    )
