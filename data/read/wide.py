"""Tables in which a row is a whole series, as in the UCR, ECG and M4 files."""

import numpy as np
import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.read.cells import read_names
from seqwgan.data.read.columns import Columns, is_whole
from seqwgan.data.read.layout import HEAD_ROWS, MIN_WIDE
from seqwgan.data.read.numbers import number
from seqwgan.data.read.people import by_identifier
from seqwgan.data.read.steps import in_time_order, numbered, several_channels, stem
from seqwgan.data.read.table import Roles, Table, arrange
from seqwgan.data.spans import Mask

LABEL_NAME = r"label|class|category|target"


def read_wide(columns: Columns, label: str | None, person: str | None, keys: list[str]) -> Table:
    """`person` and `keys` are the id columns."""
    source, frame, chosen = columns.source, columns.frame, columns.chosen
    numbers = columns.find("number")
    channels = {"value": chosen} if chosen else several_channels(source, numbers)
    channels = channels or {"value": in_time_order(source, _without_edges(columns, numbers))}
    steps = [name for own in channels.values() for name in own]
    if len(steps) < 2:
        raise source.error("data.layout=wide needs several columns of numbers, one for each step.")
    if person and not chosen:
        _check_one_row_each(columns, [person, *keys, *filter(None, [label])], steps)
    others = [name for name in columns.free if name not in steps]
    for name in [] if chosen else others:
        is_unnamed_class = columns.is_called(name, "") and 2 * frame[name].nunique() <= len(frame)
        if label is None and (is_unnamed_class or columns.is_called(name, LABEL_NAME)):
            label = columns.guess(name, "the label")
        else:
            hint = "" if label else f" (for a class, set data.label_column={as_override(name)})"
            columns.guess(name, f"something other than a step, and left out{hint}")
    values = np.array([[columns.numbers(name) for name in own] for own in channels.values()]).T
    codes = [number(str(code), ".") for code in source.options.missing_values or ()]
    is_value = (~np.isnan(values) & ~np.isin(values, np.array(codes, float))).any(2)
    is_step = (is_value.cumsum(1) > 0) & (goes_on := up_to_last(is_value))
    if source.comes_back:  # blanks at the ends are gaps too, unless the series differ in length
        ends, inner = (~goes_on).sum(1)[is_value.any(1)], (~is_value[is_step]).mean()
        is_ragged = len(set(ends)) > 2 and ends.mean() > 3 * inner / (1 - inner)
        is_step = goes_on | (not is_ragged)
    rows, step = np.nonzero(is_step)
    if not len(rows):
        raise source.error("it holds no values.")
    ids, filled_rows = pd.factorize(rows)
    labels = read_names(source, frame[label].iloc[filled_rows])[ids] if label else None
    where, row_numbers = source.where, frame.index.to_numpy()[rows]
    source.where = lambda row, name: where(row_numbers[row], channels[name][step[row]])
    source.original.cells_of = lambda at, name: (row_numbers[at], np.take(channels[name], step[at]))
    source.note(f"Each row is a series, from column {quoted(steps[0])} to {quoted(steps[-1])}.")
    if late := int((~is_step[:, 0]).sum()):
        source.note(f"{late:,} row(s) begin with blanks, which are left out.")
    long = pd.DataFrame(values[rows, step], columns=list(channels))
    people = columns.codes([person]) if person else np.arange(len(frame))
    people = by_identifier(columns, others, people)[rows]
    return arrange(source, long, Roles(list(channels)), ids, labels, None, people)


def up_to_last(is_value: Mask) -> Mask:
    """The cells of each row as far as its last value."""
    return is_value[:, ::-1].cumsum(1)[:, ::-1] > 0


def _without_edges(columns: Columns, names: list[str]) -> list[str]:
    """Whole numbers at the edge of fractions are a label or an id, even if they have no name."""
    frame, steps = columns.frame, numbered(names)
    if len(frame) < 10 or len(steps) <= 3 or is_whole(np.nan_to_num(columns.numbers(steps[2]))):
        return steps
    edges = [name for name in (*steps[:2], steps[-1]) if frame[name].nunique() > 1]
    return [name for name in steps if name not in edges or not is_whole(columns.numbers(name))]


def _check_one_row_each(columns: Columns, ids: list[str], steps: list[str]) -> None:
    """Rows with one id may be the channels of a series, if another column tells them apart."""
    frame = columns.frame
    for name in (n for n in columns.free if n not in steps and frame.duplicated(ids).any()):
        if 2 * frame[name].nunique() <= len(frame) and not frame.duplicated([*ids, name]).any():
            raise columns.source.error(
                f"rows with the same id differ in {quoted(name)}. If each is a series of its own, "
                f"add {as_override(name)} to data.id_column, or make it data.label_column. If they "
                "are channels of one series, give that one row, with columns such as a_1, b_1, a_2."
            )


def check_long(columns: Columns, learned: list[str], *, is_likely: bool) -> None:
    """Refuses a table that looks wide. `is_likely` says that nothing links one row to the next."""
    steps = numbered(numbers := [name for name in learned if columns.kinds[name] == "number"])
    if len(steps) < max(MIN_WIDE, 0.8 * len(numbers)) or len(set(map(stem, steps))) > 1:
        return
    head = columns.frame.head(HEAD_ROWS)[steps[1:-1]].apply(pd.to_numeric, errors="coerce")
    x = pd.DataFrame(head.to_numpy(np.float64, na_value=np.nan))
    shuffled = x.iloc[:, np.random.RandomState(0).permutation(x.shape[1])]
    changes = (x.diff(axis=1), shuffled.diff(axis=1), x.diff())
    along, apart, down = (change.abs().mean().mean() for change in changes)
    # Neighbouring columns are more alike than random ones, and the next row is not far closer.
    is_smooth = along < 0.6 * apart and down > 0.2 * along
    is_ragged = x.count(axis=1).nunique() > 2 and x.bfill(axis=1).isna().equals(x.isna())
    advice = "If each row is a whole series, set data.layout=wide, and else data.layout=long."
    if is_likely and (is_smooth or is_ragged):
        raise columns.source.error(f"its {len(steps):,} columns look like steps in time. {advice}")
    if is_likely or is_smooth:
        columns.source.note(f"Each row is taken as one step of {len(numbers):,} channels. {advice}")
