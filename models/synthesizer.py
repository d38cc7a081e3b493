"""A trained generator, with all that sampling does to its output."""

import abc
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan._errors import UserError
from seqwgan._padding import length_mask, zero_padded
from seqwgan._seeding import Purpose, seeded_globally, stream
from seqwgan.data.rules import Ages, Orders, Projection, with_given
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Floats, Spans
from seqwgan.data.spec import Batch, DatasetSpec
from seqwgan.data.standardising import standardised
from seqwgan.models import reconstruction
from seqwgan.models.dead_ends import without_dead_ends
from seqwgan.models.length_groups import by_length
from seqwgan.models.noise import Noise, generate

if TYPE_CHECKING:
    import onnx

# Over all sequences of one pass. It bounds the memory, and what a seed gives depends on it.
STEPS_AT_ONCE = 1 << 15
FILLS_ONLY = (
    "This run's generator fills gaps and translates, and makes no sequences from nothing. Use "
    "seqwgan fill, or Sampler.fill."
)


class History(NamedTuple):
    """Real rows that samples go on from."""

    rows: Tensor  # (T, F): the last ones, in the data's units
    length: int  # of all of it
    last_tick: float | None = None  # the time of its last row, if it has times
    first_tick: float | None = None


class Scenario(NamedTuple):
    """What all samples of one request have in common."""

    history: History | None = None
    start: float | None = None  # the time of their first row
    given: Tensor | None = None  # (T, F): the values of some columns, and NaN in the others
    ticks: Tensor | None = None  # (T,): the times of the given rows
    must_end: bool = False  # the futures of a history take its process to an end
    is_strict: bool = False  # the user has chosen their length, and it is refused if need be
    adjust: Callable[[Tensor, torch.Generator], Tensor] | None = None  # comes before the projection
    path: Tensor | None = None  # (2, T, noise size): their noise goes from the one to the other


NO_SCENARIO = Scenario()


class Synthesizer(nn.Module, abc.ABC):
    """From noise to the data's units, with the data's rules kept. Each family has a subclass."""

    is_stepwise = False  # it draws row after row, so it can stop early, and follow a scenario

    def __init__(self, generator: nn.Module, noise: Noise, spec: DatasetSpec) -> None:
        super().__init__()
        self.generator, self.noise, self.spec = generator, noise, spec
        self.read_steps = spec.steps  # of a history
        self.projection = Projection(spec.schema)

    @abc.abstractmethod
    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """The generator's output to float64. What lies beyond a length does not matter."""

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        """From independent standard normal values, (B, T, noise size), to float64 (B, T, F)."""
        x = generate(self.generator, self.inputs(noise), labels, lengths)
        return self.finish(x, lengths)

    def inputs(self, normal: Tensor) -> Tensor:
        """What the generator reads, from `forward`'s noise."""
        return self.noise.of(normal)

    def finish(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return self.projection(self.to_data_units(x, lengths), lengths)

    def batches(
        self,
        count: int,
        steps: int,
        labels: Tensor | None,
        lengths: Tensor | None,
        rng: torch.Generator,
        scenario: Scenario = NO_SCENARIO,
    ) -> Iterator[Batch]:
        """`count` finished sequences, a few at a time. Each batch is made when it is asked for."""
        history, given = scenario.history, scenario.given
        time_rng = np.random.default_rng(rng.initial_seed())

        def attempt(noise: Batch, start: int) -> Batch:
            batch = self._raw(noise, rng, start, scenario)
            x = self.with_blanks(self.to_data_units(batch.x, batch.lengths), rng)
            past = None if history is None else history.rows
            x = x if past is None else self.at_level_of(past, x, given)
            x = x if scenario.adjust is None else scenario.adjust(x, rng)
            x = self.projection(x, batch.lengths, past, given)
            return self._timed(batch._replace(x=x), scenario, time_rng)

        def finished(noise: Batch, start: int) -> Batch:
            def fresh(rows: Tensor) -> Batch:
                drawn = self.noise.draw(len(rows), noise.x.shape[1], rng)
                return attempt(noise.select(rows)._replace(x=drawn), start)

            first = attempt(noise, start)
            if given is not None:  # which stays, even against a rule
                return first
            return without_dead_ends(self.spec.schema, first, fresh, is_strict=scenario.is_strict)

        for start, drawn in self._noises(count, steps, labels, lengths, rng):
            noise = drawn
            if scenario.path is not None:  # a quarter of a circle, on which the variance stays 1
                angles = torch.linspace(0, torch.pi / 2, count)[start:, None, None][: len(drawn.x)]
                noise = drawn._replace(
                    x=angles.cos() * scenario.path[0] + angles.sin() * scenario.path[1]
                )
            make = functools.partial(finished, start=start)
            yield by_length(make, noise) if self.is_stepwise else make(noise)

    def _timed(self, batch: Batch, scenario: Scenario, rng: np.random.Generator) -> Batch:
        """With its times, and with the columns that depend on them set to match."""
        if (timeline := (schema := self.spec.schema).timeline) is None:
            return batch
        (x, _, lengths, drawn), history = batch, scenario.history
        live = x
        if lengths is not None:
            live = x.masked_fill(~length_mask(lengths, x.shape[1])[..., None], torch.nan)
        planned = None if drawn is None else drawn.numpy()  # the generator was told these
        if planned is not None and history is None and scenario.start is None:
            planned = timeline.in_a_like_week(schema.columns, planned, live.numpy(), rng)
        before = live[:, :1] if history is None else history.rows[-1:].expand(len(x), -1, -1)
        least = Orders(schema).least_gaps(torch.cat((before, live[:, :-1]), 1).unbind(2))
        ticks = torch.from_numpy(
            timeline.ticks(
                schema.columns,
                live.numpy(),
                rng,
                start=scenario.start,
                after=history.last_tick if history else None,
                least=None if least is None else least.numpy(),
                planned=planned,
            )
        )
        ticks = ticks if scenario.ticks is None else scenario.ticks.expand_as(ticks)
        if schema.gap is not None and (timeline.hours or planned is not None):
            x = self._with_gaps(x, ticks.diff(), lengths, scenario)
        if timeline.last is not None and schema.start is not None and history is None:
            x[..., schema.start] = ticks[:, :1]
        began = history.first_tick if history else None
        x = Ages(schema).to_the_day(x, ticks, began)
        return batch._replace(x=zero_padded(with_given(x, scenario.given), lengths), ticks=ticks)

    def _with_gaps(
        self, x: Tensor, gaps: Tensor, lengths: Tensor | None, scenario: Scenario
    ) -> Tensor:
        """With the final gaps, (B, T - 1). An end stays as far beyond the last row."""
        schema, added = self.spec.schema, torch.zeros_like(x[..., :1])
        added[:, 1:, 0] = gaps - x[:, 1:, schema.gap]
        x[:, 1:, schema.gap] = gaps
        if not (ends := Orders(schema).ends):
            return x
        static = [end for end in ends if schema.columns[end].static]
        x[..., static] += zero_padded(added, lengths).sum(1, keepdim=True)
        past = None if scenario.history is None else scenario.history.rows
        x = self.projection(x, lengths, past, scenario.given)
        x[:, 1:, schema.gap] = gaps
        return x

    def raw_batches(
        self,
        count: int,
        steps: int,
        labels: Tensor | None,
        lengths: Tensor | None,
        rng: torch.Generator,
    ) -> Iterator[Batch]:
        """As the generator gives them."""
        for start, noise in self._noises(count, steps, labels, lengths, rng):
            yield self._raw(noise, rng, start, NO_SCENARIO)

    def _noises(
        self,
        count: int,
        steps: int,
        labels: Tensor | None,
        lengths: Tensor | None,
        rng: torch.Generator,
    ) -> Iterator[tuple[int, Batch]]:
        size = self.batch_size(steps)
        for start in range(0, count, size):
            own = [
                None if part is None else part[start : start + size] for part in (labels, lengths)
            ]
            yield (
                start,
                Batch(self.noise.draw(min(size, count - start), steps, rng), own[0], own[1]),
            )

    def _raw(self, noise: Batch, rng: torch.Generator, start: int, scenario: Scenario) -> Batch:
        # A user's generator may draw from torch's global state, even in eval mode.
        with seeded_globally(rng.initial_seed(), Purpose.DROPOUT, start):
            return self.generated(noise.x, noise.labels, noise.lengths, scenario)

    def generated(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, scenario: Scenario
    ) -> Batch:
        """One raw batch. A stepwise synthesizer follows the scenario, and may give the times."""
        return Batch(generate(self.generator, noise, labels, lengths), labels, lengths)

    def batch_size(self, steps: int) -> int:
        return max(1, STEPS_AT_ONCE // steps)

    def with_blanks(self, x: Tensor, rng: torch.Generator) -> Tensor:
        """For a generator that cannot make the data's blanks itself."""
        return x

    def at_level_of(self, history: Tensor, x: Tensor, given: Tensor | None) -> Tensor:
        """For a generator that cannot itself go where a history's rows have gone."""
        return x

    def strangeness(self, data: Sequences, *, is_windowed: bool) -> Tensor:
        """(R, F): how strange each cell is. `data` holds whole series, one after another."""
        points, spec = self._points, self.spec

        def of_windows(windows: Sequences, which: Tensor, _: Tensor) -> Tensor:
            x = standardised(spec.columns, windows.padded(which))
            return reconstruction.residuals(x, windows.lengths[which], points).square()

        return data.by_row(spec.steps, spec.steps, of_windows)

    @functools.cached_property
    def _points(self) -> Tensor:
        spec, rng = self.spec, stream(0, Purpose.SAMPLES)
        affordable = 100 + (1 << 21) // (spec.steps * spec.features)
        count = min(reconstruction.SAMPLES, 8 * spec.sequences, affordable)
        batches = self.batches(count, spec.steps, *spec.draw(count, rng), rng)
        x, _, lengths, _ = Batch.concatenate(batches)
        lengths = torch.full((count,), spec.steps) if lengths is None else lengths
        return reconstruction.points_of(standardised(spec.columns, x), lengths).contiguous()

    def check_history(self, history: History) -> None:
        """Refuses rows that the generator cannot read."""
        raise NotImplementedError("A stepwise synthesizer must define check_history.")

    def portable(self) -> "Synthesizer":
        """The same function, in a form on which PyTorch and an ONNX runtime agree."""
        return self

    def outputs(self, x: Tensor) -> dict[str, Tensor]:
        """An ONNX graph's. The columns for dates and times come apart, as in `Samples`."""
        count = len(self.spec.value_columns)
        x = x.float() if self.spec.dtype == np.float32 else x
        if count == self.spec.features:
            return {"x": x}
        return {"x": x[..., :count], "time": x[..., count:]}

    def onnx_graph(self, example: Mapping[str, Tensor]) -> "onnx.ModelProto":
        """`example` holds `forward`'s arguments, for a batch size that no other axis has."""
        from seqwgan.models.tracing import trace  # noqa: PLC0415 (it needs an extra)

        def whole(*values: Tensor) -> list[Tensor]:
            given = dict(zip(example, values, strict=True))
            x = self(given["noise"], given.get("labels"), given.get("lengths"))
            return list(self.outputs(x).values())

        names = list(self.outputs(torch.zeros(self.spec.features)))
        return trace(whole, self, example, names, len(example["noise"]))


class Filler(Synthesizer):
    """A generator that completes real sequences, and makes none from nothing."""

    @abc.abstractmethod
    def fill(
        self, values: Floats, spans: Spans, ticks: Floats | None, seeds: list[int | None]
    ) -> Iterator[Floats]:
        """For each seed, `values` with their blanks drawn, or for None estimated. No rule is kept.

        `values`, (R, F), are the rows of the `spans`, one after another. A label of -1 is unknown.
        """

    def strangeness(self, data: Sequences, *, is_windowed: bool) -> Tensor:
        """Each cell's error when it is filled in. Runs of rows and single columns take turns."""
        x, spans = data.rows_as_floats(), data.spans
        turns = (torch.arange(len(x))[:, None] // 4 + torch.arange(x.shape[1])) % 4
        errors = torch.zeros(x.shape)
        for is_hidden in (turns == turn for turn in range(4)):
            (filled,) = self.fill(
                x.masked_fill(is_hidden, torch.nan).numpy(), spans, data.ticks, [None]
            )
            real, ours = (
                standardised(self.spec.columns, each) for each in (x, torch.from_numpy(filled))
            )
            errors += (is_hidden & ~x.isnan()) * (real - ours).square()
        return errors

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        raise UserError(FILLS_ONLY)

    def portable(self) -> Synthesizer:
        raise UserError("An infilling generator has no ONNX graph. Export it as a .pt file.")
