"""A whole signal in one pass: a class's mean signal, a learned shape and pace, and noise on top."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from seqwgan import _signals
from seqwgan._padding import length_mask, zero_padded
from seqwgan.data.rules import Signals
from seqwgan.data.schema import Column
from seqwgan.data.spec import DatasetSpec
from seqwgan.data.standardising import standardised
from seqwgan.models.blocks import Body, Conditions, LeakyReLU
from seqwgan.models.noise import Noise
from seqwgan.models.objective import Measured

CELLS = 14  # as many as the states that a critic's joint score reads
MAX_RELATED_COLUMNS = 64  # with more, their pairs are too many
_BANDS = 5
_FIRST_PACE = 0.3  # its spread. A critic narrows that far sooner than it widens it.
_FIRST_LOUDNESS, _MAX_LOUDNESS = -1.0, 3.0  # logarithms, of a share of the spectrum


class WaveformGenerator(nn.Module):
    """A mapping network gives each cell its code, and a two-way recurrent layer joins the cells.

    A cell writes its steps of the shape, which is filtered to the class's spectrum. It also sets
    the pace at which they pass, and the loudness of each band of the noise.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        noise: Noise,
        spec: DatasetSpec,
        measured: Measured,
    ) -> None:
        super().__init__()
        self.steps, features, self._code_size = spec.steps, spec.features, noise.per_sequence
        self._cells, self._rules = min(CELLS, spec.steps), Signals(spec.schema)
        self._width = math.ceil(spec.steps / self._cells)
        self.varies = spec.has_lengths or measured["lengths"] is not None
        self.means, self.spectra = (_constant(measured[key]) for key in ("means", "spectra"))
        self.quantiles = None if measured["lengths"] is None else _constant(measured["lengths"])
        self.bands = _constant(_signals.bands(spec.steps, _BANDS))
        pad = self._rules.padding.value if self._rules.padding else 0.0
        plain = [(*_bounds(column), pad) for column in spec.columns]
        ends = standardised(spec.columns, torch.tensor(plain, dtype=torch.float64).T)
        self.ends = _constant(ends[..., None].contiguous())

        self._inputs, mapped = max(body.hidden_size // 2, 1), 4 * body.hidden_size
        self.embedding = nn.Embedding(len(self.means), conditions.embedding_size)
        self.mapping = nn.Sequential(
            nn.Linear(self._code_size + conditions.embedding_size + 1, mapped),
            LeakyReLU(),
            nn.Linear(mapped, self._cells * self._inputs),
        )
        self.rnn = body.rnn(self._inputs, bidirectional=True)
        states = 2 * body.hidden_size + self._inputs
        self.hidden = body.hidden_layer(states)
        self.shape = body.output_layer(self._width * features, states)
        self.controls = body.output_layer(1 + _BANDS * features, states)
        with torch.no_grad():
            self.controls.weight *= 0.1
            self.controls.bias.zero_()
        self.pace = nn.Linear(self._code_size, self._cells, bias=False)
        nn.init.normal_(self.pace.weight, std=_FIRST_PACE / self._code_size**0.5)
        is_mixed = 1 < features <= MAX_RELATED_COLUMNS
        self.mixing = (
            nn.Parameter(torch.zeros(len(self.means), features, features)) if is_mixed else None
        )

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """(B, T, noise size) to standardised (B, T, F). The first value chooses any padding."""
        code, white = noise[:, 0, : self._code_size], noise[..., self._code_size :].transpose(1, 2)
        none = torch.zeros_like(code[:, 0], dtype=torch.long)
        labels = none if labels is None else labels
        inner = none + int(noise.shape[1]) if lengths is None else lengths
        if self.quantiles is not None:
            share = torch.special.ndtr(code[:, :1]) * (self.quantiles.shape[1] - 1)
            drawn = _signals.linear(self.quantiles[labels, None], share)[:, 0, 0]
            inner = inner.minimum(drawn.round().long())
        x = self.signals(code, white, labels, inner)
        return zero_padded(self.with_padding(x, inner).transpose(1, 2), lengths)

    def signals(self, code: Tensor, white: Tensor, labels: Tensor, lengths: Tensor) -> Tensor:
        """(B, F, T), like the `white` noise. What lies beyond a length means nothing."""
        steps, features, spectra = int(white.shape[2]), self.means.shape[1], self.spectra[labels]
        if self.quantiles is not None:  # that value has been spent on the length
            code = functional.pad(code[:, 1:], (1, 0))
        inputs = torch.cat((code, self.embedding(labels), self.size_of(lengths)[:, None]), 1)
        inputs = self.mapping(inputs).reshape(-1, self._cells, self._inputs).transpose(0, 1)
        hidden = self.hidden(
            torch.cat((self.rnn(inputs)[0], inputs), 2).transpose(0, 1).flatten(0, 1)
        )
        shape = self.shape(hidden).reshape(-1, self._cells * self._width, features).transpose(1, 2)
        if shape.shape[2] > self.steps:
            places = torch.linspace(0, shape.shape[2] - 1, self.steps, device=shape.device)
            shape = _signals.at(shape, places.round().long()[None])
        controls = (
            self.controls(hidden).reshape(-1, self._cells, 1 + _BANDS * features).transpose(1, 2)
        )

        places = _signals.progress(lengths, steps) * self._cells
        passed = functional.pad(
            (controls[:, :1] + self.pace(code)[:, None]).softmax(2).cumsum(2), (1, 0)
        )
        paced = _signals.linear(passed, places)[:, 0] * (self.steps - 1)
        x = self.means[labels] + _signals.filtered(shape, spectra)
        x = _signals.cubic(x, paced, self.steps - 1)

        loudness = (2 * controls[:, 1:] + _FIRST_LOUDNESS).clamp(max=_MAX_LOUDNESS).exp()
        loudness = _signals.linear(loudness, (places - 0.5).clamp(0, self._cells - 1))
        noise = self._in_bands(white, labels, lengths, spectra)
        return self.constrained(x + (noise * loudness.reshape(noise.shape)).sum(2), lengths)

    def _in_bands(self, white: Tensor, labels: Tensor, lengths: Tensor, spectra: Tensor) -> Tensor:
        """(B, F, bands, T). It does not depend on how far a batch is padded."""
        steps, gains = int(white.shape[2]), spectra[:, :, None] * self.bands
        if self.varies or steps != self.steps:
            every = torch.arange(max(steps, self.steps), device=white.device)
            white = _signals.at(white, every % lengths[:, None])
        if steps > self.steps:
            gains = gains[..., torch.arange(steps + 1) * self.steps // steps]
        if self.mixing is not None:
            white = white + 3 * self.mixing[labels] @ white
        return _signals.filtered(white[:, :, None], gains)[..., :steps]

    def size_of(self, lengths: Tensor) -> Tensor:
        """(B,) of about unit size, and 0 if all lengths are equal."""
        return (6 * (lengths / self.steps).clamp(max=1) - 4) * float(self.varies)

    def constrained(self, x: Tensor, lengths: Tensor) -> Tensor:
        x = self._rules.normalised(x, lengths, in_deviations=True)
        return x.maximum(self.ends[0]).minimum(self.ends[1])

    def with_padding(self, x: Tensor, lengths: Tensor) -> Tensor:
        return torch.where(length_mask(lengths, x.shape[2])[:, None], x, self.ends[2])


def _bounds(column: Column) -> tuple[float, float]:
    """Its natural ones, or those at which a sensor saturates."""
    low = column.least if column.least in column.masses else column.lowest
    return low, column.greatest if column.greatest in column.masses else column.highest


def _constant(value: Tensor) -> Tensor:
    return nn.Buffer(value.clone(), persistent=False)
