"""What every format ends in: a typed DataFrame, with its rows in series and in time order."""

import functools
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._errors import quoted
from seqwgan.data.read import ordering
from seqwgan.data.read.cells import (
    Time,
    as_datetimes,
    as_floats,
    as_text,
    in_written_zone,
    kind_of,
    read_numbers,
)
from seqwgan.data.read.dates import DAY, Times, times_of_day
from seqwgan.data.read.numbers import is_number, is_styled, number
from seqwgan.data.read.source import Source
from seqwgan.data.spans import Indices, Rows, Spans
from seqwgan.data.spreadsheet_text import unescaped

MAX_CLASSES = 1000
_MAX_LOST = 0.1  # of the rows, in pieces between gaps that are shorter than the window
_FEW_GAPS, _MAX_LOST_ON_A_GRID = 0.06, 0.5  # shares of the rows
MAX_MAGNITUDE = 1e100  # so that squares and sums stay finite
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE][-+]\d\d", re.ASCII)  # as numpy writes
_LIKELY_CODE = re.compile(r"-?9{2,}(\.9+)?|-(200|9+0+|999\.25|32768|32767)|32767|65535")


@dataclass
class Roles:
    """Names of columns. A column that is not named here is left out."""

    learned: list[str]
    id: str | None = None
    label: str | None = None
    time: list[str] = field(default_factory=list)
    time_parts: list[str] = field(default_factory=list)  # such as the hour, beside the date
    dates: list[str] = field(default_factory=list)  # other than the time
    keys: list[str] = field(default_factory=list)  # tell series apart with the id, and are learned
    person: str | None = None  # a learned column that may name people, where the id does not


@dataclass
class Table:
    source: Source
    frame: pd.DataFrame  # the input's columns; the learned ones are typed, with NA for missing
    numbers: dict[str, pd.Series]  # of the learned columns that hold numbers, perhaps as text
    roles: Roles
    times: pd.Series | None  # datetimes, timedeltas for times of day, or numbers
    spans: Spans
    classes: list[str]
    whole: "Table | None" = None  # that this is a part of
    people: Indices | None = None  # whose each series is, if one entity may have several
    tokens: str | None = None  # as in `Schema`

    @functools.cached_property
    def rows(self) -> Rows:
        return Rows(self.spans)

    def part(self, spans: Spans) -> "Table":
        """The rows of these spans, and their classes."""
        rows, (used, labels) = Rows(spans).selection, np.unique(spans.label, return_inverse=True)
        numbers = {name: cells.iloc[rows] for name, cells in self.numbers.items()}
        times = None if self.times is None else self.times.iloc[rows]
        frame, classes = self.frame.iloc[rows], [self.classes[k] for k in used if self.classes]
        if not self.source.is_typed:  # a blank or a fraction in another row made these floats
            for name, cells in self.frame.items():
                may_be = cells.dtype == float and frame[name].iloc[0] % 1 == 0
                if may_be and (is_whole := cells % 1 == 0).iloc[rows].all() and not is_whole.all():
                    frame = frame.astype({name: np.int64})
        parts = frame, numbers, self.roles, times, spans.packed()._replace(label=labels), classes
        return Table(self.source, *parts, whole=self, tokens=self.tokens)

    def holds_text(self, cells: pd.Series) -> bool:
        """A text file's ids, labels and times are read as text, whatever they hold."""
        return not self.source.is_typed and cells.dtype.kind == "O"


def arrange(
    source: Source,
    frame: pd.DataFrame,
    roles: Roles,
    ids: Indices,
    labels: "pd.Categorical[str] | None",
    time: Time | None = None,
    people: Indices | None = None,
) -> Table:
    """`ids` counts each row's series from 0, and `people` its entity.

    The frame's index goes on to name each row in messages.
    """
    given, whose = frame, None if people is None else people[np.unique(ids, return_index=True)[1]]
    typed = {name: _typed(source, frame, name) for name in roles.learned + roles.dates}
    frame = pd.DataFrame(dict(frame.items()) | typed, copy=False)
    codes, classes = np.zeros_like(ids), list[str]()
    if labels is not None:
        codes, classes = classes_of(source, labels, ids.max() + 1)

    order, times = _order(source, ids, time)
    if (np.diff(order) != 1).any():
        frame, ids, codes = frame.iloc[order], ids[order], codes[order]
    if source.use("interpolate"):
        frame = _interpolated(source, frame, roles.learned, times, _starts(ids))

    starts = _starts(ids, codes)
    if len(starts) > len(_starts(ids)):
        source.note(f"Series are cut where their label changes, giving {len(starts):,} pieces.")
    if time and (window := source.options.window):
        follows_gap = ordering.gaps(times, ids, are_dates=time.kind == "date")
        gaps = np.setdiff1d(np.flatnonzero(follows_gap), starts)
        most = _MAX_LOST if len(gaps) > _FEW_GAPS * len(ids) else _MAX_LOST_ON_A_GRID
        if not source.expected and _lost_share(starts, gaps, len(ids), window) > most:
            source.note(
                f"There are {len(gaps):,} gaps in time, too many to cut windows between, so they "
                "are learned as uneven steps."
            )
        elif len(gaps):
            starts = np.union1d(starts, gaps)
            source.note(
                f"No window crosses the {len(gaps):,} gap(s) in time, the first of which ends at "
                f"{source.where(frame.index[gaps[0]], time.columns[0])}. To ignore gaps, put the "
                "time in data.drop_columns."
            )
    spans = Spans(starts, np.diff(starts, append=len(ids)), codes[starts], ids[starts])
    typed_times = _typed_times(frame, time, order, spans) if time else None
    numbers = {name: frame[name] for name in roles.learned if frame[name].dtype.kind in "iufb"}
    for name in (name for name in numbers if given[name].dtype.kind == "O"):
        if not (source.options.interpolate and typed[name].hasnans):
            frame[name] = _as_written(source, given[name].iloc[order], numbers[name])
    return Table(source, frame, numbers, roles, typed_times, spans, classes, people=whose)


def _lost_share(starts: Indices, gaps: Indices, rows: int, window: int) -> float:
    """Of the rows that would be in a window, were it not for the gaps."""
    whole, cut = (np.diff(each, append=rows) for each in (starts, np.union1d(starts, gaps)))
    return float(whole[whole >= window].sum() - cut[cut >= window].sum()) / rows


def _as_written(source: Source, cells: pd.Series, numbers: pd.Series) -> pd.Series:
    """A typed table's text and objects stay so. So does a file's text such as 01234 or $5."""
    cells = cells.mask(numbers.isna())
    if source.is_typed:
        return cells
    if pd.api.types.infer_dtype(cells) != "string":
        return numbers
    values = dict(zip(cells.dropna(), numbers.dropna(), strict=True))
    texts = {text: unescaped(text.strip()) for text in values}
    is_text = any(is_styled(texts[text], value) for text, value in values.items())
    return cells.map(texts).infer_objects() if is_text else numbers


def _starts(*keys: Indices) -> Indices:
    """The first row, and each at which one of the keys changes."""
    return np.flatnonzero(np.any([np.diff(key, prepend=-1) != 0 for key in keys], axis=0))


def _typed(source: Source, frame: pd.DataFrame, name: str) -> pd.Series:
    cells, codes = frame[name], [str(code) for code in source.use("missing_values") or ()]
    if cells.dtype == "category" or kind_of(cells) != "number":
        floats = [str(value) for code in codes if (value := number(code, ".")) is not None]
        text = as_text(cells)
        is_blank = text.isin(["", *codes, *floats])
        if _are_letters(text[~is_blank].unique().tolist()):
            is_blank &= cells != " "
        cells = cells.mask(is_blank)
        if source.is_typed or pd.api.types.infer_dtype(cells) != "string":
            return cells
        texts = {text: unescaped(text.strip() or text) for text in cells.dropna().unique()}
        return cells.map(texts).infer_objects()
    numbers = read_numbers(source, frame, name)
    for code in codes:
        if (found := (numbers == number(code, ".")).fillna(False)).any():
            numbers = numbers.mask(found)
    values = as_floats(numbers)
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if abs(extreme) > MAX_MAGNITUDE:
            place = source.where(cells.index[(values == extreme).argmax()], name)
            raise source.error(f"{place}: {extreme} is beyond the limit of {MAX_MAGNITUDE:g}.")
        if _LIKELY_CODE.fullmatch(code := f"{extreme:.7g}") and _stands_apart(extreme, values):
            source.note(
                f"Warning: column {quoted(name)} holds {code} in {(values == extreme).sum():,} "
                "row(s), far from its other values. If that means missing, set "
                f"data.missing_values=[{','.join([*codes, code])}]."
            )
    return numbers


def _are_letters(values: list[str]) -> bool:
    """Among single characters, a space is one too."""
    single = sum(len(unescaped(value)) == 1 for value in values)
    return len(values) > 2 and single > 0.8 * len(values)


def _stands_apart(extreme: float, values: NDArray[np.float64]) -> bool:
    """It is further from the other values than those are spread, or is the only negative one."""
    rest = values[np.isfinite(values) & (values != extreme)]
    return len(rest) > 2 and (abs(rest - extreme).min() > np.ptp(rest) or extreme < 0 <= rest.min())


def _typed_times(frame: pd.DataFrame, time: Time, order: Indices, spans: Spans) -> pd.Series | None:
    """None for calendar columns that make no date."""
    first = frame[time.columns[0]] if time.columns[0] in frame else pd.Series(dtype=object)
    if len(time.columns) == 1 and first.dtype.kind in ("iufm" if time.kind == "number" else "M"):
        return first
    values = time.values[order]
    if time.kind == "number":
        return pd.Series(values, frame.index)
    if time.kind == "order":
        if len(time.columns) > 1:
            return None
        clock, rows = times_of_day(as_text(first)), Rows(spans)  # it passes midnight
        values = clock[spans.start][rows.span] + rows.elapsed(np.diff(clock, prepend=0) % DAY)
    if time.kind != "date":
        return as_datetimes(values, "timedelta64[us]").set_axis(frame.index)
    times = as_datetimes(values).set_axis(frame.index)
    is_text = len(time.columns) == 1 and len(first) and first.dtype.kind not in "iuf"
    return in_written_zone(times, first) if is_text else times


def _order(source: Source, ids: Indices, time: Time | None) -> tuple[Indices, Times]:
    """Series by series, each in time order. Also returns the times in that order."""
    order = np.argsort(ids, kind="stable")
    if time is None:
        return order, np.arange(len(ids), dtype=np.float64)
    times = time.values
    if time.kind == "date" and time.is_local:
        times = ordering.without_summer_time(times, ids)
    if times is not time.values:
        source.note(
            "The clock changes for daylight saving. That is not taken as a gap or a repeat."
        )
    if (way := ordering.direction(times, ids)) != 1:
        source.note("The rows are put in time order.")
        order = np.lexsort((np.arange(len(ids)) * (way or 1), times, ids))
    if repeats := int((ordering.steps_within(times[order], ids[order]) == 0).sum()):
        source.note(
            f"{repeats:,} row(s) have the time of the row before. If the file holds several "
            "series, set data.id_column to the column, or the list of columns, that names them."
        )
    return order, times[order]


def classes_of(
    source: Source, labels: "pd.Categorical[str]", series: int
) -> tuple[Indices, list[str]]:
    """Sorted, as numbers if they all are. A 2.0 among whole numbers is the class 2."""
    names = labels.categories.tolist()
    names = [f"{float(name):.15g}" if _SCIENTIFIC.fullmatch(name) else name for name in names]
    whole = [re.fullmatch(r"(-?\d{1,18})(?:[.,]0+)?", name, re.ASCII) for name in names]
    if all(whole):
        names = [found[1] for found in whole if found]
    classes = sorted(set(names), key=lambda name: (int(name) if all(whole) else 0, name))
    if not all(whole) and all(map(is_number, names)) and len(classes) > max(series / 3, 10):
        raise source.error(
            f"its labels are {len(classes):,} different numbers, and a label is a class. To "
            "condition on a number, make it a column that stays the same within each sequence, "
            "and choose it with where= or --where."
        )
    source.limit("different labels (a measurement is not a label)", len(classes), MAX_CLASSES)
    if len({name.casefold() for name in classes}) < len(classes):
        source.note("Some labels differ only in letter case, and are different classes.")
    return pd.Index(classes).get_indexer(pd.Index(names))[labels.codes], classes


def _interpolated(
    source: Source, frame: pd.DataFrame, names: list[str], times: Times, starts: Indices
) -> pd.DataFrame:
    """In a line between the neighbours in the series, and level beyond the outermost."""
    names = [name for name in names if frame[name].hasnans and kind_of(frame[name]) == "number"]
    if not names:
        return frame
    filled = np.stack([as_floats(read_numbers(source, frame, name)) for name in names], 1)
    source.note(f"{np.isnan(filled).sum():,} missing value(s) are interpolated.")
    for part, at in zip(np.split(filled, starts[1:]), np.split(times, starts[1:]), strict=True):
        if np.isnan(part).any():
            index = at if (np.diff(at) > 0).all() else None
            part[:] = pd.DataFrame(part, index).interpolate("index", limit_direction="both")
    return pd.DataFrame(dict(frame.items()) | dict(zip(names, filled.T, strict=True)), frame.index)
