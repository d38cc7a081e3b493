"""Series as runs of rows, and how they are split and cut into windows. Only indices move."""

import functools
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

ENOUGH_ENTITIES = 10  # to hide one another. Fewer series are taken for long ones, such as sensors.
MIN_ENTITIES = 3  # that must then share whatever is kept
_MAX_BLOCKS = 12  # held out from all through a yearly cycle, so that every season is trained on


class Spans(NamedTuple):
    """Runs of consecutive rows, each with one label."""

    start: Indices
    length: Indices
    label: Indices  # a position among the classes; 0 if there are none
    owner: Indices  # the series that it is a part of

    def select(self, which: Indices | NDArray[np.bool_]) -> "Spans":
        return Spans(*(field[which] for field in self))

    def without(self, owners: Indices) -> "Spans":
        return self.select(~np.isin(self.owner, owners))

    def packed(self) -> "Spans":
        """As they lie once all other rows are left out."""
        return self._replace(start=self.length.cumsum() - self.length)

    @property
    def entities(self) -> int:
        return len(np.unique(self.owner))

    def covers(self, rows: int) -> NDArray[np.bool_]:
        edges = np.bincount(self.start, minlength=rows + 1)
        edges -= np.bincount(self.start + self.length, minlength=rows + 1)
        return edges.cumsum()[:rows] > 0


class Rows:
    """The rows that some spans cover, span after span. Windows may repeat a row."""

    def __init__(self, spans: Spans) -> None:
        self._spans, self.starts = spans, spans.packed().start
        owners, self._owners = np.unique(spans.owner, return_inverse=True)
        self.entities = len(owners)

    @functools.cached_property
    def span(self) -> Indices:
        return np.repeat(np.arange(len(self.starts)), self._spans.length)

    @functools.cached_property
    def step(self) -> Indices:
        return self._counted_from(0 * self.starts)

    @functools.cached_property
    def index(self) -> Indices:
        return self._counted_from(self._spans.start)

    @functools.cached_property
    def entity(self) -> Indices:
        return np.repeat(self._owners, self._spans.length)

    def _counted_from(self, firsts: Indices) -> Indices:
        shifts = np.repeat(firsts - self.starts, self._spans.length)
        return shifts + np.arange(len(shifts))

    @property
    def selection(self) -> Indices | slice:
        """`index`, as a slice if it is one run. That selects without a copy."""
        start, end = self._spans.start, self._spans.start + self._spans.length
        is_one_run = len(start) and (start[1:] == end[:-1]).all()
        return slice(start[0], end[-1]) if is_one_run else self.index

    @functools.cached_property
    def _later(self) -> Indices:
        return np.flatnonzero(self.step)

    def changes(self, cells: Floats) -> tuple[Indices, Floats]:
        """The rows that follow an earlier value of their span, and the change since that value."""
        if not np.isnan(cells).any():
            return self._later, np.diff(cells)[self.step[1:] > 0]
        given = np.flatnonzero(~np.isnan(cells))
        follows = np.diff(self.span[given]) == 0
        return given[1:][follows], np.diff(cells[given])[follows]

    def differs_from_first(self, cells: Floats) -> Mask:
        first = cells[self.starts][self.span]
        return (cells != first) & ~(np.isnan(cells) & np.isnan(first))

    def arrivals(self, cells: np.ndarray) -> Mask:
        """The rows that are new evidence. One that repeats the row before is none."""
        before = np.roll(cells, 1)
        return (self.step == 0) | ((cells != before) & ~(np.isnan(cells) & np.isnan(before)))

    def elapsed(self, gaps: Floats) -> Floats:
        """The time since each span's first row, whose own gap does not count."""
        total = gaps.cumsum()
        return total - total[self.starts][self.span]


class Split(NamedTuple):
    training: Spans
    held_out: Spans
    how: str


def rows_of(values: Floats, rows: Indices | slice) -> Floats:
    """Each column stays contiguous."""
    return values[rows] if isinstance(rows, slice) else values.T.take(rows, 1).T


def numbered_columns(count: int) -> list[str]:
    return [f"column_{number}" for number in range(1, count + 1)]


def equal_spans(labels: Indices, steps: int) -> Spans:
    owners = np.arange(len(labels))
    return Spans(owners * steps, np.full(len(labels), steps), labels, owners)


def without_short_pieces(spans: Spans, window: int) -> Spans:
    """Leaves out the pieces between gaps in time that no window fits in.

    The pieces stay if their whole series is shorter than the window, or their class has no window.
    """
    is_new = (np.diff(spans.owner, prepend=-1) != 0) | (np.diff(spans.label, prepend=-1) != 0)
    series = is_new.cumsum()
    is_short_series = np.bincount(series, spans.length)[series] < window
    fits = spans.length >= window
    return spans.select(fits | is_short_series | ~np.isin(spans.label, spans.label[fits]))


def windows(spans: Spans, window: int | None, stride: int) -> Spans:
    """A span that is shorter than the window stays whole."""
    if window is None:
        return spans
    counts = np.maximum(spans.length - window, 0) // stride + 1
    nth = Rows(spans._replace(length=counts))
    cut = spans._replace(length=np.minimum(spans.length, window)).select(nth.span)
    return cut._replace(start=cut.start + nth.step * stride)


def covering(spans: Spans, steps: int, stride: int) -> tuple[Spans, Rows]:
    """Windows that hold every row, and their places: each one's span, and its number in that."""
    spare = np.maximum(spans.length - steps, 0)
    nth = Rows(spans._replace(length=-(-spare // stride) + 1))
    own = spans.select(nth.span)
    starts = own.start + np.minimum(nth.step * stride, spare[nth.span])
    return own._replace(start=starts, length=np.minimum(own.length, steps)), nth


def runs_of(spans: Spans) -> Spans:
    """Undoes `windows`: those that overlap become one, in the order of their rows."""
    spans = spans.select(spans.start.argsort())
    ends = spans.start + spans.length
    runs = spans.select(is_first := np.r_[True, spans.start[1:] >= ends[:-1]])
    return runs._replace(length=ends[np.roll(is_first, -1)] - runs.start)


def split(spans: Spans, fraction: float, window: int | None, *, by_season: bool = False) -> Split:
    """Holds out whole series if there are enough, and else their ends. No class leaves training.

    With `by_season`, blocks from all over a series take the place of its end, which may be the
    only winter.

    The run's seed plays no part, so that runs on the same data can be compared.
    """
    held = _whole_series(spans, fraction)
    if held.any() or not fraction:
        return Split(spans.select(~held), spans.select(held), "whole series")
    if by_season and window and (blocks := _with_blocks_held_out(spans, fraction, window)):
        return blocks
    kept = _without_ends(spans, fraction, window)
    ends = spans._replace(start=spans.start + kept, length=spans.length - kept)
    training = spans._replace(length=kept).select(kept > 0)
    return Split(training, ends.select(ends.length > 0), "the last rows")


def _with_blocks_held_out(spans: Spans, fraction: float, window: int) -> Split | None:
    """None if the series are too short for several blocks of two windows, or a class would go."""
    rows = Rows(spans)
    sizes = np.bincount(rows.entity)
    if (count := min(int(fraction * np.median(sizes)) // (2 * window), _MAX_BLOCKS)) < 2:
        return None
    place = np.arange(len(rows.entity)) - (sizes.cumsum() - sizes)[rows.entity]
    is_held = (place + 0.5) / sizes[rows.entity] * count % 1 > 1 - fraction
    firsts = np.flatnonzero((rows.step == 0) | (is_held != np.roll(is_held, 1)))
    lengths = np.diff(firsts, append=len(is_held))
    pieces = spans.select(rows.span[firsts])._replace(start=rows.index[firsts], length=lengths)
    training, held_out = (
        pieces.select((lengths >= window) & (is_held[firsts] == side)) for side in (False, True)
    )
    if not np.isin(spans.label, training.label).all():
        return None
    return Split(training, held_out, f"{count} blocks all through the data")


def _share(fraction: float, count: int) -> int:
    return min(int(fraction * count + 1e-9), count - 1)


def _whole_series(spans: Spans, fraction: float) -> NDArray[np.bool_]:
    owners, first = np.unique(spans.owner, return_index=True)
    rng, chosen = np.random.RandomState(0), []  # a generator whose stream numpy never changes
    for label in np.unique(spans.label[first]):
        members = owners[spans.label[first] == label]
        chosen.append(rng.permutation(members)[: _share(fraction, len(members))])
    held = np.isin(spans.owner, np.concatenate(chosen))
    lost = ~np.isin(spans.label, spans.label[~held])
    return held & ~np.isin(spans.owner, spans.owner[lost])


def _without_ends(spans: Spans, fraction: float, window: int | None) -> Indices:
    """How many rows of each span stay. A cut leaves a whole window on both of its sides."""
    kept = spans.length.copy()
    groups: dict[tuple[int, int], list[int]] = {}
    for index, key in enumerate(zip(spans.owner.tolist(), spans.label.tolist(), strict=True)):
        groups.setdefault(key, []).append(index)
    for members in groups.values():
        wanted = _share(fraction, int(kept[members].sum()))
        while kept[last := members.pop()] <= wanted:
            wanted, kept[last] = wanted - kept[last], 0
        if window is not None and window <= wanted <= kept[last] - window:
            kept[last] -= wanted
    return kept


def typed_classes(classes: list[str]) -> list[int] | list[str]:
    """As integers, if they all are written as such."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes):
        return [int(name) for name in classes]
    return list(classes)
