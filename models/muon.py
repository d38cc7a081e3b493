"""Muon (Jordan et al. 2024) for the networks' matrices, and Adam for all other weights.

A row's inputs are strongly correlated, and a roll-out depends on small differences between them.
Adam learns those slowly. Muon takes an equally long step in every direction of a matrix.
"""

from collections.abc import Callable, Collection, Sequence

import torch
from torch import Tensor, nn

from seqwgan.models.adam import Adam

_MOMENTUM = 0.95
_SIZE = 0.3  # of a step's entries, in learning rates; about that of Adam's
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(Adam):
    """Its state has Adam's layout, so it can go on from that of an Adam."""

    def __init__(self, parameters: Sequence[nn.Parameter], matrices: Collection[Tensor]) -> None:
        """Each of the `matrices` is among the parameters, and may be a stack of matrices."""
        super().__init__(parameters)
        self._matrices = matrices
        self.directions: Callable[[list[Tensor], float], list[Tensor]] = _each_orthogonalised

    @torch.no_grad()
    def step(self) -> None:
        blends = []
        for weight in self._matrices:
            grad, weight.grad = weight.grad, None
            assert grad is not None
            momentum = self.state_of(weight)["exp_avg"].lerp_(grad, 1 - _MOMENTUM)
            blends.append(grad.lerp(momentum, _MOMENTUM))
        directions = self.directions(blends, self.eps)
        for weight, direction in zip(self._matrices, directions, strict=True):
            weight.sub_(direction, alpha=float(self.lr) * _SIZE * max(weight.shape[-2:]) ** 0.5)
        super().step()


def _each_orthogonalised(blends: list[Tensor], eps: float) -> list[Tensor]:
    return [orthogonalised(each, eps) for each in blends]


def orthogonalised(matrices: Tensor, eps: float) -> Tensor:
    """Brings all singular values near 1, by Newton-Schulz iterations. Tiny ones stay small."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT, eps).mT
    x, (a, b, c) = matrices.reshape(-1, *matrices.shape[-2:]).contiguous(), _QUINTIC
    x = x / (x.norm(dim=(1, 2), keepdim=True) + eps)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.view(matrices.shape)
