"""Samples of the autoregressive generator, by a roll-out from nothing or from a history."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from seqwgan._errors import UserError
from seqwgan.data.sequences import DatasetSpec
from seqwgan.models.autoregressive.codec import Codec, decode, encode
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.noise import Noise
from seqwgan.models.synthesizer import History, Synthesizer

if TYPE_CHECKING:
    import onnx

# A roll-out holds one step's activations at a time, and its cost is mostly per operation.
_ROLLED_OUT_VALUES, _MAX_ROLLED_OUT = 1 << 22, 2048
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
        self._is_clipped = is_clipped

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

    @torch.no_grad()
    def continued(self, history: History, noise: Tensor, labels: Tensor | None) -> Tensor:
        generator, (count, steps, _) = self.generator, noise.shape
        x = encode(generator.codecs, history.rows).expand(count, -1, -1)
        # The steps of a window are all alike, so for windows only the rows that are read count.
        before = history.length - len(history.rows) if generator.conditions.positions else 0
        lengths = torch.full((count,), before + len(history.rows) + steps)
        offsets = torch.full((count,), before)
        return generator.continued(Segments(x, labels, lengths, offsets), noise)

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
