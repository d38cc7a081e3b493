"""Samples of the autoregressive generator, by a roll-out from nothing or in a scenario."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan._errors import UserError
from seqwgan.data.sequences import Batch, DatasetSpec
from seqwgan.data.spans import Floats
from seqwgan.models.autoregressive.codec import Codec, decode, encode
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.clusters import pick_cluster
from seqwgan.models.noise import Noise, generate
from seqwgan.models.synthesizer import History, Scenario, Synthesizer

if TYPE_CHECKING:
    import onnx

# A roll-out holds one step's activations at a time, and its cost is mostly per operation.
_ROLLED_OUT_VALUES, _MAX_ROLLED_OUT = 1 << 22, 2048
_MAX_STARTS, _MAX_CALENDAR_ROWS = 512, 1 << 14
_MAX_DISTANCE = 100  # of a history's values from the data's mean, in standard deviations


class AutoregressiveSynthesizer(Synthesizer):
    is_stepwise = True
    generator: AutoregressiveGenerator

    def __init__(
        self,
        generator: AutoregressiveGenerator,
        noise: Noise,
        spec: DatasetSpec,
        *,
        is_clipped: bool,
    ) -> None:
        super().__init__(generator, noise, spec)
        self._is_clipped, self._timeline = is_clipped, spec.schema.timeline

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        return super().forward(noise.to(self.generator.next.to_levels.dtype), labels, lengths)

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        plain = decode(self.generator.codecs, x)
        if not self._is_clipped:
            return plain
        return plain.clamp(*plain.new_tensor([[c.least, c.greatest] for c in self.spec.columns]).T)

    def batch_size(self, steps: int) -> int:
        return min(max(_ROLLED_OUT_VALUES // (steps * self.spec.features), 1), _MAX_ROLLED_OUT)

    def check_history(self, history: History) -> None:
        parts = self.spec.value_columns, self.generator.codecs, history.rows.T
        for name, codec, cells in zip(*parts, strict=False):
            _check(name, codec, cells)

    def inputs(self, normal: Tensor) -> Tensor:
        """With a calendar, the last noise value picks a usual start, since ONNX has no clock."""
        if not self.generator.drivers:
            return normal
        assert self._timeline is not None
        steps = int(normal.shape[1])
        count = max(min(_MAX_STARTS, _MAX_CALENDAR_ROWS // steps), 1)
        first = self._usual_starts(count, np.random.default_rng(0))
        table = torch.from_numpy(
            self._timeline.calendar_of(self._timeline.evenly_from(first, steps))
        )
        ends = (torch.arange(1, count + 1) / count)[None]
        return torch.cat(
            (normal[..., :-1], table.to(normal)[pick_cluster(ends, normal[:, 0, -1].float())]), -1
        )

    @torch.no_grad()
    def generated(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, scenario: Scenario
    ) -> Batch:
        generator, (count, steps, _), history = self.generator, noise.shape, scenario.history
        known, ticks, calendar = 0 if history is None else len(history.rows), None, None
        if generator.drivers:
            assert self._timeline is not None
            ticks = self._timeline.evenly_from(self._first_ticks(noise, scenario), known + steps)
            calendar = torch.from_numpy(self._timeline.calendar_of(ticks)).float()
            noise = torch.cat((noise[..., :-1], calendar[:, known:]), -1)
        forced = None if scenario.given is None else encode(generator.codecs, scenario.given)
        if history is not None:
            past = encode(generator.codecs, history.rows).expand(count, -1, -1)
            past = past if calendar is None else torch.cat((past, calendar[:, :known]), -1)
            # The steps of a window are all alike, so for windows only the rows that are read count.
            before = history.length - known if generator.conditions.positions else 0
            whole, offsets = (
                torch.full((count,), before + known + steps),
                torch.full((count,), before),
            )
            x = generator.continued(Segments(past, labels, whole, offsets), noise, forced)
        else:
            x = (
                generate(generator, noise, labels, lengths)
                if forced is None
                else generator(noise, labels, lengths, forced)
            )
        return Batch(
            x, labels, lengths, None if ticks is None else torch.from_numpy(ticks[:, known:])
        )

    def _first_ticks(self, noise: Tensor, scenario: Scenario) -> Floats:
        """Of the first row that the generator reads or draws."""
        timeline, history, count = self._timeline, scenario.history, len(noise)
        assert timeline is not None
        assert timeline.step is not None
        rng = np.random.default_rng(noise[:, 0, -1].contiguous().numpy().view(np.uint32))
        if history is None:
            return (
                self._usual_starts(count, rng)
                if scenario.start is None
                else np.full(count, scenario.start)
            )
        start = scenario.start if history.last_tick is None else history.last_tick + timeline.step
        if start is not None:
            return np.full(count, start - len(history.rows) * timeline.step)
        unread = 0 if timeline.placing else history.length - len(history.rows)
        return (
            timeline.first_ticks(history.rows.expand(count, -1, -1).numpy(), rng)
            + unread * timeline.step
        )

    def _usual_starts(self, count: int, rng: np.random.Generator) -> Floats:
        assert self._timeline is not None
        return self._timeline.first_ticks(np.full((count, 1, self.spec.features), np.nan), rng)

    def portable(self) -> "AutoregressiveSynthesizer":
        """A roll-out reads small differences of its own values, so float32's rounding would grow
        until it tips a discrete choice. The copy has only its recurrent layers in float32."""
        generator: Any = copy.deepcopy(self.generator).double()
        generator.rnn = _InFloat32(generator.rnn)
        return AutoregressiveSynthesizer(
            generator, self.noise, self.spec, is_clipped=self._is_clipped
        )

    def onnx_graph(self, example: Mapping[str, Tensor]) -> "onnx.ModelProto":
        from seqwgan.models.autoregressive import onnx_loop  # noqa: PLC0415 (it needs an extra)

        if self.spec.steps <= onnx_loop.UNROLLED_STEPS:
            return super().onnx_graph(example)
        return onnx_loop.looped(self, self.generator, example)


class _InFloat32(nn.Module):
    """onnxruntime has recurrent layers only in float32."""

    def __init__(self, rnn: nn.Module) -> None:
        super().__init__()
        self.rnn = rnn.float()

    def forward(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        output, state = self.rnn(x.float(), state)
        return output.double(), state


def _check(name: str, codec: Codec, cells: Tensor) -> None:
    given = cells[~cells.isnan()]
    if len(given) < len(cells) and not codec.has_blanks:
        raise UserError(
            f"The history's {name} has a blank in its last {len(cells)} row(s), and the data had "
            "none. Fill it in."
        )
    if codec.levels and not codec.level_values:
        if not ((given % 1 == 0) & (given >= 0) & (given < codec.levels)).all():
            raise UserError(f"The history's {name} must hold positions in levels[{name!r}].")
    elif given.isinf().any() or (codec.encode(given).abs() > _MAX_DISTANCE).any():
        raise UserError(f"The history's {name} is far outside the data's range. Check its units.")
