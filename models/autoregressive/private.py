"""Each sequence's gradient of its own likelihood. `vmap` runs the generator on one at a time."""

import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from seqwgan.data.sequences import Sequences
from seqwgan.models.autoregressive.batches import encoded, take
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.rnn import PerSampleGradients

_GRADIENT_VALUES, _ROWS = 1 << 23, 4096  # that are held at once


class LikelihoodGradients:
    def __init__(
        self,
        generator: AutoregressiveGenerator,
        data: Sequences,
        max_steps: int,
        device: torch.device,
    ) -> None:
        self._loss, self._max_steps = _Loss(generator), max_steps
        self._data = encoded(data, generator.codecs).to(device)

    def __call__(self, which: Tensor, rng: torch.Generator) -> Iterator[PerSampleGradients]:
        """A long sequence gives its first row and one segment. Like lengths go together."""
        weights = {name: each.detach() for name, each in self._loss.named_parameters()}
        most = max(_GRADIENT_VALUES // sum(each.numel() for each in weights.values()), 1)
        sizes = self._data.lengths[which].clamp(max=self._max_steps).log2().div(1.5).ceil()
        for size in sizes.unique():
            for some in which[sizes == size].split(
                min(most, max(int(_ROWS / 2 ** (1.5 * size)), 1))
            ):
                yield self._of(weights, some, rng)

    def _of(
        self, weights: dict[str, Tensor], which: Tensor, rng: torch.Generator
    ) -> PerSampleGradients:
        data, lengths = self._data, self._data.lengths[which]
        steps = min(self._max_steps, int(lengths.max()))
        middles = torch.rand(len(which), generator=rng, device=rng.device) * lengths
        offsets = (middles.long() - steps // 2).minimum(lengths - steps).clamp(min=0)
        parts = take(data, which, None, 1), take(data, which, offsets, steps)
        parts = pytree.tree_map_only(Tensor, lambda x: x[:, None], parts)  # batches of one

        def loss(weights: dict[str, Tensor], *own: Segments) -> Tensor:
            return torch.func.functional_call(self._loss, weights, own)

        axes = pytree.tree_map_only(Tensor, lambda _: 0, parts)
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "torch.searchsorted"
            )  # about the layout vmap gives it
            grads = torch.vmap(torch.func.grad(loss), (None, *axes))(weights, *parts)
        return PerSampleGradients(list(grads.values()))


class _Loss(nn.Module):
    """A sum of terms that vary by chance grows with the root of their number."""

    def __init__(self, generator: AutoregressiveGenerator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, first: Segments, segment: Segments) -> Tensor:
        total, steps = self.generator.first_log_prob(first).sum(), segment.x.shape[1]
        if steps > 1:
            rows = total.new_full((), steps) if segment.live is None else segment.live[0]
            total = (
                total + self.generator.next_log_prob(segment).sum() / (rows - 1).clamp(min=1) ** 0.5
            )
        return -total
