"""Samples of the autoregressive generator, by a roll-out from nothing or in a scenario."""

import copy
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from seqwgan._errors import UserError
from seqwgan._padding import zero_padded
from seqwgan.data.rules import Bounds, Events, Projection, without
from seqwgan.data.schema import Codec, Schema, decode, encode
from seqwgan.data.sequences import Sequences
from seqwgan.data.spans import Floats, Rows
from seqwgan.data.spec import Batch, DatasetSpec
from seqwgan.models.autoregressive.batches import encoded
from seqwgan.models.autoregressive.clock import UnevenClock, gap_ahead, planned_ticks, shifted
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.given import needs_candidates
from seqwgan.models.autoregressive.native.binding import fastest_roll_out
from seqwgan.models.autoregressive.roll_out import RollOut
from seqwgan.models.autoregressive.surprise import surprises
from seqwgan.models.clusters import pick_cluster
from seqwgan.models.noise import Noise
from seqwgan.models.synthesizer import NO_SCENARIO, History, Scenario, Synthesizer

if TYPE_CHECKING:
    import onnx

# A roll-out holds one step's activations at a time, and its cost is mostly per operation.
_ROLLED_OUT_VALUES, _MAX_ROLLED_OUT = 1 << 22, 2048
_MAX_STARTS, _MAX_CALENDAR_ROWS = 512, 1 << 14
_MAX_READ_STEPS = 512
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
        context: int,
        trained: Schema | None = None,
    ) -> None:
        """`trained` is the schema of training, if `spec` lacks rules that a history broke."""
        super().__init__(generator, noise, spec)
        self._trained = trained
        self._is_clipped, self._gap_ahead = is_clipped, gap_ahead(spec.schema)
        self._ends = [f for f, codec in enumerate(generator.codecs) if codec.after_end]
        self.read_steps = max(context, spec.steps)

    def forward(self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None) -> Tensor:
        noise = self.inputs(noise.to(self.generator.next.to_levels.dtype))
        return self.finish(self._from_nothing(noise, labels, lengths), lengths)

    @functools.cached_property
    def _roll_out(self) -> RollOut:
        return fastest_roll_out(self.generator)

    def __getstate__(self) -> dict[str, Any]:
        """A loaded kernel cannot be pickled."""
        return {key: value for key, value in super().__getstate__().items() if key != "_roll_out"}

    @torch.no_grad()
    def _from_nothing(
        self,
        noise: Tensor,
        labels: Tensor | None,
        lengths: Tensor | None,
        forced: Tensor | None = None,
        clock: UnevenClock | None = None,
    ) -> Tensor:
        """On the generator's own device. The arguments and the result are on the CPU."""
        device = self.generator.order.device
        inputs = (None if x is None else x.to(device) for x in (noise, labels, lengths, forced))
        return self.generator(*inputs, clock=clock, roll_out=self._roll_out_for(forced)).cpu()

    def _roll_out_for(self, forced: Tensor | None) -> RollOut:
        """The kernel cannot let a category follow a given number."""
        generator = self.generator
        ordered = None if forced is None else forced[-1, generator.order.cpu()]
        return generator.roll_out if needs_candidates(generator.next, ordered) else self._roll_out

    def to_data_units(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        plain = decode(self.generator.codecs, shifted(x, self._gap_ahead, 1))
        if self._ends:
            gaps = self.projection.bounds.nearest(plain)[..., [self.spec.schema.gap]]
            elapsed = zero_padded(gaps, lengths)[:, 1:].sum(1, keepdim=True)
            is_end = torch.tensor([codec.after_end for codec in self.generator.codecs])
            plain = torch.where(is_end, plain + elapsed, plain)
        if not self._is_clipped:
            return plain
        return plain.clamp(*plain.new_tensor([[c.least, c.greatest] for c in self.spec.columns]).T)

    def batch_size(self, steps: int) -> int:
        return min(max(_ROLLED_OUT_VALUES // (steps * self.spec.features), 1), _MAX_ROLLED_OUT)

    def check_history(self, history: History) -> None:
        parts = self.spec.value_columns, self.generator.codecs, history.rows.T
        for name, codec, cells in zip(*parts, strict=False):
            if not (codec.after_end or codec.counts_by):
                _check(name, codec, cells)

    @torch.no_grad()
    def strangeness(self, data: Sequences, *, is_windowed: bool) -> Tensor:
        generator, spec, series = self.generator, self.spec, encoded(data, self.generator.codecs)
        # It has never read a blank in these columns, so it reads the value before.
        x, at = series.values, torch.arange(len(data.values))[:, None]
        is_read = torch.tensor([c.blanks for c in spec.columns] + [True] * generator.drivers)
        x = torch.where(is_read, x, x.gather(0, (at * ~x.isnan()).cummax(0).values).nan_to_num(0))

        def of_windows(windows: Sequences, which: Tensor, whose: Tensor) -> Tensor:
            x, offsets = windows.padded(which), windows.starts[which] - data.starts[whose]
            lengths = (
                data.lengths[whose].clamp(max=spec.steps) if is_windowed else data.lengths[whose]
            )
            parts = (
                x.clamp(-1e3, 1e3),
                windows.labels[which],
                lengths,
                offsets * (not is_windowed),
            )
            return surprises(
                generator, Segments(*(each.to(generator.order.device) for each in parts))
            ).cpu()

        steps = min(max(self.read_steps, 8), _MAX_READ_STEPS)
        rows = torch.from_numpy(Rows(data.spans).step)
        cells = series.with_values(x).by_row(steps, steps // 2, of_windows)
        cells[(rows < 2) & is_windowed] = 0  # a long series may begin at any level
        if (gap := self._gap_ahead) is not None:
            cells[:, gap] = cells[:, gap].roll(1, 0)
        if (gap := spec.schema.gap) is not None:
            cells[rows == 0, gap] = 0
        return cells

    def inputs(self, normal: Tensor) -> Tensor:
        """With a calendar, the last noise value picks usual times, since ONNX has no clock."""
        if not self.generator.drivers:
            return normal
        schema, steps, rng = self.spec.schema, int(normal.shape[1]), np.random.default_rng(0)
        count = max(min(_MAX_STARTS, _MAX_CALENDAR_ROWS // steps), 1)
        ticks = planned_ticks(schema, NO_SCENARIO, count, steps, rng)
        if schema.timeline and schema.timeline.hours:
            ticks = schema.timeline.hours.near(ticks.ravel(), schema.timeline.scale, rng).reshape(
                count, steps
            )
        ends = (torch.arange(1, count + 1) / count)[None]
        chosen = pick_cluster(ends, normal[:, 0, -1].float())
        return torch.cat((normal[..., :-1], self._calendar_of(ticks).to(normal)[chosen]), -1)

    @torch.no_grad()
    def generated(
        self, noise: Tensor, labels: Tensor | None, lengths: Tensor | None, scenario: Scenario
    ) -> Batch:
        generator, (count, steps, _), history = self.generator, noise.shape, scenario.history
        known = 0 if history is None else len(history.rows)
        # If a history's last row lacks the gap that follows it, it is run again to draw that.
        rerun = int(bool(known) and self._gap_ahead is not None)
        read, ticks, clock = known - rerun, None, None
        calendar = noise.new_zeros(count, known + steps, 0)
        if generator.drivers:
            rng = np.random.default_rng(noise[:, 0, -1].contiguous().numpy().view(np.uint32))
            ticks = planned_ticks(self.spec.schema, scenario, count, steps, rng)
            noise, calendar = noise[..., :-1], self._calendar_of(ticks)
            if (gap := self._gap_ahead) is not None and scenario.ticks is None:
                assert self.spec.schema.timeline is not None
                clock = UnevenClock(
                    self.spec.schema.timeline,
                    gap,
                    generator.codecs[gap],
                    least=max(self.spec.schema.columns[gap].lowest, 0),
                    ticks=ticks,
                    step=max(read, 1),
                    fixed=known + (scenario.start is not None),
                    ends=known - 1 + np.full(count, steps if lengths is None else lengths.cpu()),
                    rng=rng,
                )
        noise = torch.cat(
            (torch.cat((noise[:, steps - rerun :], noise), 1), calendar[:, read:]), -1
        )
        rows = self._fixed_rows(scenario, steps)
        forced = rows[read:] if scenario.given is not None or rerun else None
        if history is not None and read:
            past = torch.cat((rows[:read].expand(count, -1, -1), calendar[:, :read]), -1)
            # The steps of a window are all alike, so for windows only the rows that are read count.
            offsets = torch.full(
                (count,), history.length - known if generator.conditions.positions else 0
            )
            segments = Segments(
                past, labels, offsets + known + (steps if lengths is None else lengths), offsets
            )
            ends = lengths + rerun if lengths is not None and scenario.must_end else None
            x = generator.continued(
                segments, noise, forced, clock, self._roll_out_for(forced), ends
            )
        else:
            x = self._from_nothing(
                noise, labels, None if lengths is None else lengths + known, forced, clock
            )
        if rerun:  # `to_data_units` takes the first new row's gap from the last row
            x[:, -1, self._gap_ahead] = x[:, 0, self._gap_ahead]
        return Batch(
            x[:, rerun:],
            labels,
            lengths,
            None if ticks is None else torch.from_numpy(ticks[:, known:]),
        )

    def _fixed_rows(self, scenario: Scenario, steps: int) -> Tensor:
        """The history and then what is given, as the networks read them. The rest is NaN."""
        future = torch.full((steps, self.spec.features), torch.nan, dtype=torch.float64)
        parts = [] if scenario.history is None else [scenario.history.rows]
        rows = torch.cat([*parts, future if scenario.given is None else scenario.given])
        if (history := scenario.history) is not None:
            at = history.length - len(history.rows) + torch.arange(len(rows))
            moves = [c.counts_by * (not c.is_windowed) for c in self.generator.codecs]
            rows = rows - at[:, None] * rows.new_tensor(moves)
            rows = rows - self._offsets(history.rows, scenario.given)
        rows = encode(self.generator.codecs, rows)
        rows[:-steps, self._ends] *= 0  # any remainder serves, as the projection restores the end
        return shifted(rows, self._gap_ahead, -1)

    def _offsets(self, history: Tensor, given: Tensor | None) -> Tensor:
        """(F,): a number that has passed a bound of training is read about its old mean."""
        offsets = torch.zeros_like(history[0])
        for f, column in enumerate(self._trained.value_columns if self._trained else ()):
            codec, cells = self.generator.codecs[f], history[:, f]
            is_fixed = (
                codec.levels or codec.after_end or {column.low, column.high} & {*column.masses}
            )
            has_passed = ((cells < column.lowest) | (cells > column.highest)).any()
            if has_passed and not (
                is_fixed or codec.counts_by or (column.known and given is not None)
            ):
                offsets[f] = cells.nanmean() - column.mean
        return offsets

    def at_level_of(self, history: Tensor, x: Tensor, given: Tensor | None) -> Tensor:
        """A value that training never had, such as a new price, lasts while its stand-in does."""
        if self._trained is None:
            return x
        nearest = Bounds(self._trained).nearest
        is_discrete = torch.tensor([column.discrete for column in self._trained.columns])
        stays = (nearest(x) == nearest(history[None, -1:])).cummin(1).values & is_discrete
        return torch.where(stays, history[-1], x + self._offsets(history, given))

    def _calendar_of(self, ticks: Floats) -> Tensor:
        assert self.spec.schema.timeline is not None
        return torch.from_numpy(self.spec.schema.timeline.calendar_of(ticks)).float()

    def portable(self) -> "AutoregressiveSynthesizer":
        """A roll-out reads small differences of its own values, so float32's rounding would grow
        until it tips a discrete choice. The copy has only its recurrent layers in float32."""
        generator: Any = copy.deepcopy(self.generator).double()
        generator.rnn = _InFloat32(generator.rnn)
        result = AutoregressiveSynthesizer(
            generator, self.noise, self.spec, is_clipped=self._is_clipped, context=self.read_steps
        )
        # The masks keep a process, whose projection would add to the graph for every step.
        kept = {process.position for process in generator.masks.processes}
        steps = [rule for rule in Events(self.spec.schema).rules if rule.columns[0] in kept]
        result.projection = Projection(without(self.spec.schema, steps))
        return result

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
    if not len(given) and not codec.column.blanks:
        raise UserError(
            f"The history's {name} is blank in all of its last {len(cells)} row(s), and had no "
            "blanks in training. Fill it in."
        )
    if codec.levels and not codec.column.discrete:
        if not ((given % 1 == 0) & (given >= 0) & (given < codec.levels)).all():
            raise UserError(f"The history's {name} must hold positions in levels[{name!r}].")
    elif given.isinf().any() or (codec.encode(given).abs() > _MAX_DISTANCE).any():
        raise UserError(f"The history's {name} is far outside the data's range. Check its units.")
