"""Shows the critic real and generated signals of the same classes and lengths."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from seqwgan._config.schema import Config
from seqwgan._padding import zero_padded
from seqwgan.data.batches import BatchSource
from seqwgan.data.profile import SignalSet, inner_lengths, some_signals, why_signals
from seqwgan.data.sequences import Sequences
from seqwgan.models.direct.waveforms.augmentation import Augmentation
from seqwgan.models.direct.waveforms.features import Features
from seqwgan.models.direct.waveforms.generator import WaveformGenerator
from seqwgan.models.objective import Objective, Pair, Setup

_ADAPT_EVERY, _ADAPT_BATCH = 10, 96  # steps; signals


class SignalBatch(NamedTuple):
    real: Tensor  # as the critic reads it
    fake: Tensor | None  # likewise, unless the generator is to run
    labels: Tensor
    lengths: Tensor
    inner_lengths: Tensor  # without any padding
    code: Tensor
    white: Tensor


def reads_columns(config: Config) -> bool:
    """A user's own critic or loss is handed the signals as they are."""
    return bool(config.model.critic._target_ or config.loss._target_)


class WaveformObjective(Objective[SignalBatch]):
    can_replay, recordable = False, ("critic", "generator")

    _generator: WaveformGenerator

    def __init__(
        self,
        generator: WaveformGenerator,
        setup: Setup,
        data: Sequences,
        features: Features | None = None,
    ) -> None:
        super().__init__(generator, setup, data)
        device, spec = setup.device, data.spec
        data = replace(
            data, lengths=data.lengths.clamp(max=spec.steps)
        )  # unseen ones may be longer
        self._data, self._inner = data.standardised().to(device), inner_lengths(data).to(device)
        self._features, self._augmentation = features, None
        some, is_training = some_signals(data), data.whole is not None
        if features is not None:
            self.state["features"] = features
        if why_signals(spec, setup.config.data.window) and is_training and len(some.x) > 1:
            parts = some, generator.means.cpu(), spec.class_counts
            self._augmentation = self.state["augmentation"] = Augmentation(*parts).to(device)

    def batch(self, source: BatchSource, *, with_real: bool) -> SignalBatch:
        return self._drawn(source, 1)

    def batches(self, source: BatchSource, count: int, *, with_real: bool) -> Iterator[SignalBatch]:
        """One pass of the generator serves all updates of the critic."""
        whole = self._drawn(source, count)
        with torch.no_grad():
            faked = whole._replace(fake=self.pair(whole).fake)
        size = len(whole.real) // count

        def part(batch: SignalBatch, k: int) -> SignalBatch:
            return pytree.tree_map_only(Tensor, lambda x: x[k * size : (k + 1) * size], batch)

        yield from (part(faked, k) for k in range(count))
        yield part(whole, 0)

    def pair(self, batch: SignalBatch) -> Pair:
        real, fake, labels, lengths, inner, code, white = batch
        if fake is None:
            x = self._generator.signals(code, white, labels, inner)
            fake = self._shown(SignalSet(x, labels, inner), lengths)
        spec = self._data.spec
        has_lengths = spec.has_lengths and self._features is None
        return Pair(real, fake, labels if spec.classes else None, lengths if has_lengths else None)

    @torch.no_grad()
    def end_step(self, step: int, critic: nn.Module) -> None:
        if (real := self._augmentation) is None or step % _ADAPT_EVERY:
            return
        rng = torch.Generator(real.labels.device).manual_seed(step)
        like = torch.multinomial(
            1 / real.labels.bincount()[real.labels], _ADAPT_BATCH, True, generator=rng
        )
        labels, lengths = real.labels[like], real.lengths[like]
        x = self._generator.signals(*self._noises(_ADAPT_BATCH, rng), labels, lengths)
        real.adapt(SignalSet(x, labels, lengths), like)

    def _noises(self, count: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """The codes, and the white noise."""
        spec = self._data.spec
        code = torch.randn(count, self._noise.per_sequence, generator=rng, device=rng.device)
        return code, torch.randn(count, spec.features, spec.steps, generator=rng, device=rng.device)

    @torch.no_grad()
    def _drawn(self, source: BatchSource, count: int) -> SignalBatch:
        data, spec, rng = self._data, self._data.spec, source.rng
        which = source.order.next(count * source.size)
        size = self._augmentation.noise_size if self._augmentation else 1
        changes = torch.randn(len(which), size, generator=rng, device=rng.device)
        which, changes, code, white = source.own((which, changes, *self._noises(len(which), rng)))
        x, labels = data.rows(which, spec.steps).mT.contiguous(), data.labels[which]
        real = SignalSet(x, labels * bool(spec.classes), self._inner[which])
        if self._augmentation is not None:
            x = self._generator.constrained(self._augmentation(real, changes), real.lengths)
        shown = self._shown(real._replace(x=x), lengths := data.lengths[which])
        return SignalBatch(shown, None, real.labels, lengths, real.lengths, code, white)

    def _shown(self, signals: SignalSet, lengths: Tensor) -> Tensor:
        if self._features is not None:
            return self._features(signals)
        return zero_padded(self._generator.with_padding(signals.x, signals.lengths).mT, lengths)
