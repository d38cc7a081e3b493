"""The plain recurrent generator: noise, a label and a length to a sequence."""

from torch import Tensor, nn

from seqwgan._padding import zero_padded
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.noise import Noise


class Generator(nn.Module):
    """Recurrent layers read the noise and the conditions, and a head makes each step's values.

    Noise that is fresh at each step also reaches the output directly, so that a noisy column need
    not pass through the recurrent state.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        noise: Noise,
        *,
        features: int,
        bounded: bool,
        extra_inputs: int = 0,
    ) -> None:
        super().__init__()
        self.bounded = bounded
        self.join = conditions.module()
        self.rnn = body.rnn(noise.size + extra_inputs + self.join.size)
        self.hidden, self.output = body.hidden_layer(), body.output_layer(features)
        self.skip = nn.Linear(noise.size, features, bias=False) if noise.per_step else None

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T, N) to (B, T, F): zero beyond a length, and between -1 and 1 if `bounded`."""
        x = self._values(noise.transpose(0, 1), labels, lengths)
        x = x.tanh() if self.bounded else x
        return zero_padded(x, lengths, time_major=True).transpose(0, 1)

    def _values(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, *extra: Tensor
    ) -> Tensor:
        """Time-major."""
        states, _ = self.rnn(self.join([noise, *extra], labels, lengths))
        x = self.output(self.hidden(states.flatten(0, 1))).view(*noise.shape[:2], -1)
        return x if self.skip is None else x + self.skip(noise)
