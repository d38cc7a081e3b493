"""A vector autoregression's answer for the blanks of a window, which the generator starts from.

It holds the exact relations between columns, which a network would take long to learn.
"""

import torch
from torch import Tensor, nn

from seqwgan._padding import means_and_movement
from seqwgan.models.infilling.reading import Channels, Known

_MAX_LEVEL, _MAX_MOVE = 3, 8  # in standard deviations. It would carry a drift or a spike too far.


class LinearModel(nn.Module):
    """Of one group of numbers. The groups are small, since the cost is cubic in their size."""

    def __init__(self, channels: Channels, columns: list[int], factor: Tensor, steps: int) -> None:
        """`factor` is the inverse Cholesky factor of the covariance of some consecutive rows. Its
        rows turn each value into its surprise, given all before it."""
        super().__init__()
        width, size = len(columns), len(factor)
        surprises = torch.zeros(max(steps * width, size), max(steps * width, size))
        surprises[:size, :size] = factor
        for end in range(size + width, len(surprises) + 1, width):
            surprises[end - width : end, end - size : end] = factor[-width:]
        surprises = surprises[: steps * width, : steps * width]
        self.precision = nn.Buffer(surprises.T @ surprises, persistent=False)
        own = torch.isin(channels.columns, torch.tensor(columns)).nonzero()[:, 0]
        self.channels = nn.Buffer(own, persistent=False)

    @torch.no_grad()
    def forward(self, known: Known) -> Tensor:
        """What to add to the line in its channels."""
        means, movement = means_and_movement(known.line[..., self.channels], known.lengths)
        x = means.clamp(-_MAX_LEVEL, _MAX_LEVEL) + movement.clamp(-_MAX_MOVE, _MAX_MOVE)
        is_blank = known.is_blank[..., self.channels]
        if known.lengths is not None:
            is_blank |= (torch.arange(x.shape[1], device=x.device) >= known.lengths[:, None])[
                ..., None
            ]
        slopes, result = x.flatten(1) @ self.precision, torch.zeros_like(x.flatten(1))
        for row, slope, own in zip(result, slopes, is_blank.flatten(1), strict=True):
            at = own.nonzero()[:, 0]
            part = self.precision.index_select(0, at).index_select(1, at)
            part.diagonal().mul_(1 + 1e-5)  # against rounding
            row[at] = -torch.cholesky_solve(slope[at, None], torch.linalg.cholesky_ex(part)[0])[
                :, 0
            ]
        return result.view_as(x).nan_to_num(0).clamp(-_MAX_MOVE, _MAX_MOVE)
