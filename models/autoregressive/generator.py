"""A recurrent network reads the rows so far, and a row model draws the next from its state."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seqwgan._padding import zero_padded
from seqwgan.data.schema import Codec, Schema, drawing_order
from seqwgan.models.autoregressive.clock import UnevenClock
from seqwgan.models.autoregressive.given import draw_given
from seqwgan.models.autoregressive.grid import constant
from seqwgan.models.autoregressive.masks import Masks
from seqwgan.models.autoregressive.mixture import logistic
from seqwgan.models.autoregressive.regression import Expectation, Row
from seqwgan.models.autoregressive.roll_out import RollOut, RollOutInputs, State
from seqwgan.models.autoregressive.row import Prediction, RowModel
from seqwgan.models.blocks import Body, Conditions

NOISE_PER_COLUMN = 2  # one value picks a component or a level, and the other a place within it
MAX_POSITIONS = 256  # learned terms; the steps of a longer sequence share them


class Segments(NamedTuple):
    """Consecutive rows of B sequences."""

    x: Tensor  # (B, T, F) in the codecs' units, and then the drivers
    labels: Tensor | None
    lengths: Tensor | None  # of the whole sequences
    offsets: Tensor | None = None  # (B,): the steps at which they begin; None for 0

    @property
    def live(self) -> Tensor | None:
        """(B,): how many of their rows are not padding."""
        if self.lengths is None:
            return None
        left = self.lengths if self.offsets is None else self.lengths - self.offsets
        return left.clamp(max=self.x.shape[1])


class AutoregressiveGenerator(nn.Module):
    """A deterministic function from standard normal noise to sequences in the codecs' units.

    Each step's noise, like each row that it reads, is followed by `drivers` values of the calendar.
    `forced`, (T, F), holds values that all sequences take, and NaN for those that are drawn.
    """

    def __init__(
        self,
        body: Body,
        conditions: Conditions,
        codecs: Sequence[Codec],
        drivers: int = 0,
        schema: Schema | None = None,
    ) -> None:
        """No level is drawn that the rules of `schema` forbid."""
        super().__init__()
        self.codecs, self.conditions, self.drivers = list(codecs), conditions, drivers
        order = drawing_order(codecs)
        self.order = constant(torch.tensor(order))
        self.places = constant(self.order.argsort())
        self.blank_codes = constant(
            torch.tensor([codecs[f].levels for f in order if codecs[f].levels]).long()
        )
        counts = [bool(codecs[f].counts_by) for f in order if not codecs[f].levels]
        self.is_counter = constant(torch.tensor(counts, dtype=torch.bool).view(-1, 1, 1, 1))
        size, positions = conditions.embedding_size, min(conditions.positions, MAX_POSITIONS)
        self.position = _embedding(positions, size)
        self.embedding = _embedding(conditions.classes, size)
        given = 1 + size * (bool(positions) + bool(conditions.classes))
        given += 4 * bool(conditions.longest) + drivers
        head = max(body.head_size // 4, 8)
        self.masks = masks = Masks(codecs, schema)
        self.first = RowModel(
            codecs, given, given, 2 * head, conditions.classes, drivers, masks, follows=False
        )
        self.next = RowModel(
            codecs,
            given,
            given + body.hidden_size,
            head,
            conditions.classes,
            drivers,
            masks,
            follows=True,
        )
        self.rnn = body.rnn(given + self.next.width)

    def matrices(self) -> list[Tensor]:
        """The weights of layers, as opposed to biases, embeddings and linear shortcuts."""
        recurrent = [weight for weight in self.rnn.parameters() if weight.dim() > 1]
        return [*self.first.matrices(), *self.next.matrices(), *recurrent]

    def fit(self, openings: Segments, runs: Segments, starts: int, rows: int) -> None:
        """Fits the regressions to a sample of data with so many distinct `starts` and later `rows`.

        `openings` hold sequences' first two rows, and each of `runs` ends in a later row.
        """
        first, later, split = self.first.numbers, self.next.numbers, self.split(runs)
        later.fit(*self._pairs(split, slice(-1, None), slice(-2, -1)), rows)
        split = self.split(openings)
        first.fit(_steps(split, slice(1)), None, starts)
        kept = slice(None) if openings.lengths is None else openings.lengths > 1
        split = Row._make(part[..., kept] for part in split)
        assert later.second is not None
        later.second.adapt(*self._pairs(split, slice(1, 2), slice(1)))

    def forward(
        self,
        noise: Tensor,
        labels: Tensor | None,
        lengths: Tensor | None,
        forced: Tensor | None = None,
        clock: UnevenClock | None = None,
        roll_out: RollOut | None = None,
        start: Callable[..., tuple[State, Tensor]] | None = None,
    ) -> Tensor:
        """(B, T, 2 F) to (B, T, F), which is NaN for a blank and zero beyond a length.

        `roll_out` and `start` are faster stand-ins for the methods of those names.
        """
        first, rest = (None, None) if forced is None else (forced[0, self.order], forced[1:])
        state, given = (start or self.start)(noise, labels, lengths, first)
        x = self.join([state.row])
        if noise.shape[1] > 1:
            left = None if lengths is None else lengths - 1
            inputs = RollOutInputs(given[:, 1:], noise[:, 1:], rest, clock, left)
            x = torch.cat((x, (roll_out or self.roll_out)(state, inputs)), 1)
        return zero_padded(x, lengths)

    def start(
        self,
        noise: Tensor,
        labels: Tensor | None,
        lengths: Tensor | None,
        forced: Tensor | None = None,
    ) -> tuple[State, Tensor]:
        """Draws the first row. Also returns the conditions of all steps, (D, T, B)."""
        given = self._given(Segments(noise, labels, lengths))
        progress = self.masks.begin(_full_lengths(noise) if lengths is None else lengths)
        row = self._first_row(
            given, noise, labels, forced, self.masks.of_steps(progress, must_end=True)
        )
        return State(row, self._opening(row), None, self.masks.after(progress, row)), given

    def continued(
        self,
        history: Segments,
        noise: Tensor,
        forced: Tensor | None = None,
        clock: UnevenClock | None = None,
        roll_out: RollOut | None = None,
        ending_after: Tensor | None = None,
    ) -> Tensor:
        """The rows that follow `history`, (B, T, F), from noise (B, T, 2 F).

        With `ending_after`, (B,), a process reaches an end after so many of them.
        """
        count, known, _ = history.x.shape
        drivers = torch.cat((self._drivers(history.x), self._drivers(noise)), 1)
        given = self._given(history._replace(x=drivers))
        split = self.split(history)
        features, memory = self._features(split), None
        if known > 1:
            _, memory = self._read(given[:, 1:known].flatten(1), features[:, :-count], count)
        progress = self.masks.begin(
            _full_lengths(noise) if ending_after is None else ending_after, history.x
        )
        state = State(_steps(split, slice(-1, None)), features[:, -count:], memory, progress)
        inputs = RollOutInputs(
            given[:, known:],
            noise,
            forced,
            clock,
            ending_after,
            is_new=False,
            must_end=ending_after is not None,
        )
        return (roll_out or self.roll_out)(state, inputs)

    def step(
        self,
        state: State,
        given: Tensor,
        noise: Tensor,
        forced: Tensor | None = None,
        *,
        is_new: bool = True,
        must_end: bool = True,
    ) -> State:
        """Draws one row, from its conditions (D, B) and standard normal noise (B, 2 F)."""
        hidden, memory = self.rnn(torch.cat((given, state.features)).T[None], state.memory)
        context = torch.cat((given, hidden[0].T))
        last, steps = state.row, self.masks.of_steps(state.progress, must_end=must_end)
        row, features = draw_given(
            self.next,
            context,
            self._row_noise(noise),
            last.label,
            last,
            state.features,
            forced,
            steps,
            is_new=is_new,
        )
        return State(row, features, memory, self.masks.after(state.progress, row))

    def _first_row(
        self,
        given: Tensor,
        noise: Tensor,
        labels: Tensor | None,
        forced: Tensor | None = None,
        steps: dict[int, Tensor] | None = None,
    ) -> Row:
        label = self._labels(labels, noise).view(1, 1, -1)
        noise = self._row_noise(noise[:, 0])
        return draw_given(self.first, given[:, 0], noise, label, None, None, forced, steps)[0]

    def _labels(self, labels: Tensor | None, x: Tensor) -> Tensor:
        if labels is None or not self.conditions.classes:
            return torch.zeros_like(x[:, 0, 0], dtype=torch.long)
        return labels

    def roll_out(self, state: State, inputs: RollOutInputs) -> Tensor:
        """In plain torch, for any device."""
        rows = []
        for step in range(inputs.noise.shape[1]):
            given = inputs.given[:, step]
            if inputs.clock is not None:
                drivers = inputs.clock.drivers(step, self.join([state.row])[:, 0])
                given = torch.cat((given[: -self.drivers], drivers.T.to(given)))
            forced = None if inputs.forced is None else inputs.forced[step, self.order]
            state = self.step(
                state,
                given,
                inputs.noise[:, step],
                forced,
                is_new=inputs.is_new,
                must_end=inputs.must_end,
            )
            rows.append(state.row)
        return self.join(rows)

    def first_log_prob(self, sequences: Segments) -> Tensor:
        """(F, B): of each value in the first rows, given the columns that are drawn before it."""
        return self.first.log_prob(*self.first_forced(sequences))[self.places]

    def first_forced(self, sequences: Segments) -> tuple[Row, Prediction]:
        """The first rows, and what is predicted for them."""
        sequences = sequences._replace(x=sequences.x[:, :1])
        row = _steps(self.split(sequences), slice(1))
        given, features = self._given(sequences)[:, 0], self.first.features(row, None)
        return row, self.first.predict(given, row, features, None, None)

    def next_log_prob(self, segments: Segments) -> Tensor:
        """(B, T - 1): of each later row, given those before it. It is zero beyond a length."""
        row, predicted = self.teacher_forced(segments)
        each = self.next.log_prob(row, predicted).sum(0).view(-1, len(segments.x)).T
        live = segments.live
        return zero_padded(each[..., None], None if live is None else live - 1)[..., 0]

    def teacher_forced(self, segments: Segments) -> tuple[Row, Prediction]:
        """All rows but the first, and what is predicted for them from the real rows before."""
        count, split = len(segments.x), self.split(segments)
        features, given = self._features(split), self._given(segments)[:, 1:].flatten(1)
        row, last = self._pairs(split, slice(1, None), slice(-1))
        before = features[:, :-count]
        context = torch.cat((given, self._read(given, before, count)[0].flatten(0, 1).T))
        return row, self.next.predict(context, row, features[:, count:], last, before)

    def _read(self, given: Tensor, features: Tensor, count: int) -> tuple[Tensor, Any]:
        return self.rnn(torch.cat((given, features)).T.unflatten(0, (-1, count)).contiguous())

    def _features(self, split: Row) -> Tensor:
        """(width, T B), step after step."""
        later = self.next.features(*self._pairs(split, slice(1, None), slice(-1)))
        return torch.cat((self._opening(_steps(split, slice(1))), later), 1)

    def _pairs(self, split: Row, steps: slice, before: slice) -> tuple[Row, Row]:
        """Rows, and those before them. An angle goes the short way round, as in a roll-out."""
        row, last = _steps(split, steps), _steps(split, before)
        return row._replace(values=self.next.numbers.grid.nearest(row.values, last.values)), last

    def _opening(self, row: Row) -> Tensor:
        """The features of a row with none before it: no change, and no surprise."""
        return self.next.features(row, row, Expectation(row.values, row.values.new_ones(1, 3, 1)))

    def _given(self, segments: Segments) -> Tensor:
        """(D, T, B): whether a row is the second, and its position, label, length and drivers."""
        (x, labels, lengths, offsets), conditions = segments, self.conditions
        if (conditions.classes and labels is None) or (conditions.longest and lengths is None):
            raise ValueError(
                "This network is conditioned on labels or lengths that it was not given"
            )
        at = torch.arange(x.shape[1], device=x.device)[:, None].expand(-1, x.shape[0])
        parts = [(at == 1).to(x.dtype)[..., None]]
        at = at if offsets is None else at + offsets
        if self.position is not None:
            count = self.position.num_embeddings
            parts.append(self.position((at * count // conditions.positions).clamp(max=count - 1)))
        if self.embedding is not None:
            parts.append(self.embedding(labels).expand(at.shape[0], -1, -1))
        if conditions.longest and lengths is not None:
            share = (lengths / conditions.longest).clamp(max=1).expand_as(at)
            past, left = ((at + 1) / lengths).clamp(max=1), (lengths - at).clamp(min=1)
            shares = 4 * past - 2, 2 / left, 4 * share - 2, share.log().clamp(min=-4) + 1
            parts.append(torch.stack(shares, -1).to(x.dtype))
        parts += [self._drivers(x).transpose(0, 1)] if self.drivers else []
        return torch.cat(parts, -1).permute(2, 0, 1)

    def _drivers(self, x: Tensor) -> Tensor:
        return x[..., x.shape[-1] - self.drivers :]

    def _row_noise(self, normal: Tensor) -> Tensor:
        normal = normal[:, : NOISE_PER_COLUMN * len(self.codecs)]
        return logistic(normal).T.contiguous().unflatten(0, (-1, NOISE_PER_COLUMN))

    def split(self, segments: Segments) -> Row:
        """To parts of shape (columns, 1, T, B)."""
        x, count = segments.x, len(self.blank_codes)
        codes, values = x.permute(2, 1, 0).contiguous()[self.order, None].tensor_split([count])
        codes = torch.where(codes.isnan(), self.blank_codes.view(-1, 1, 1, 1), codes).long()
        if any(codec.counts_by for codec in self.codecs):
            values = torch.where(self.is_counter, values[:, :, :1], values)
        blank = values.isnan()
        steps = torch.arange(x.shape[1], device=x.device)[:, None]
        values = values.nan_to_num(0).gather(2, (steps * ~blank).cummax(2).values)
        change, shape = values.diff(dim=2, prepend=values[:, :, :1]), (1, 1, *values.shape[2:])
        change = self.next.numbers.grid.nearest(change, 0.0)
        label, is_first = self._labels(segments.labels, x).expand(shape), (steps == 0).expand(shape)
        return Row(
            codes,
            values,
            blank,
            change,
            label,
            is_first,
            self._drivers(x).permute(2, 1, 0)[:, None],
        )

    def join(self, rows: list[Row]) -> Tensor:
        """One row for each step, to (B, T, F)."""
        codes, values, blank, *_ = (torch.cat(parts, 1) for parts in zip(*rows, strict=True))
        blank = torch.cat((codes == self.blank_codes.view(-1, 1, 1), blank))
        x = torch.cat((codes.to(values.dtype), values)).masked_fill(blank, math.nan)
        return x[self.places].permute(2, 1, 0)


def _full_lengths(x: Tensor) -> Tensor:
    return torch.full_like(x[:, 0, 0], x.shape[1], dtype=torch.long)


def _embedding(count: int, size: int) -> nn.Embedding | None:
    if not count:
        return None
    return nn.Embedding.from_pretrained(torch.randn(count, size) / 2, freeze=False)


def _steps(split: Row, which: slice) -> Row:
    return Row(*(part[:, :, which].flatten(2) for part in split))
