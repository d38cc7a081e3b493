"""Tables in which a row is a whole series, as in the UCR, ECG and M4 files."""

import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd

from seqwgan._errors import as_override, quoted
from seqwgan.data.read.cells import read_names
from seqwgan.data.read.columns import Columns, is_whole
from seqwgan.data.read.dates import MONTH
from seqwgan.data.read.layout import HEAD_ROWS, MIN_WIDE
from seqwgan.data.read.numbers import number
from seqwgan.data.read.table import Roles, Table, arrange

LABEL_NAME = r"label|class|category|target"


def read_wide(columns: Columns, label: str | None) -> Table:
    source, frame, chosen = columns.source, columns.frame, columns.chosen
    steps = chosen or _find_steps(columns)
    if len(steps) < 2:
        raise source.error("data.layout=wide needs several columns of numbers, one for each step.")
    for name in [] if chosen else [name for name in columns.free if name not in steps]:
        is_unnamed_class = columns.is_called(name, "") and 2 * frame[name].nunique() <= len(frame)
        if label is None and (is_unnamed_class or columns.is_called(name, LABEL_NAME)):
            label = columns.guess(name, "the label")
        else:
            hint = "" if label else f" (for a class, set data.label_column={as_override(name)})"
            columns.guess(name, f"something other than a step, and left out{hint}")
    values = np.array([columns.numbers(name) for name in steps]).T
    codes = [number(str(code), ".") for code in source.options.missing_values or ()]
    is_value = ~np.isnan(values) & ~np.isin(values, np.array(codes, float))
    has_begun, goes_on = is_value.cumsum(1) > 0, is_value[:, ::-1].cumsum(1)[:, ::-1] > 0
    rows, step = np.nonzero(has_begun & goes_on)
    if not len(rows):
        raise source.error("it holds no values.")
    ids, filled_rows = pd.factorize(rows)
    labels = read_names(source, frame[label].iloc[filled_rows])[ids] if label else None
    where = source.where
    source.where = lambda row, _: where(frame.index[rows[row]], steps[step[row]])
    source.note(f"Each row is a series, from column {quoted(steps[0])} to {quoted(steps[-1])}.")
    if late := int((~is_value[:, 0]).sum()):
        source.note(f"{late:,} row(s) begin with blanks, which are left out.")
    long = pd.DataFrame({"value": values[rows, step]})
    return arrange(source, long, Roles(["value"]), ids, labels)


def check_long(columns: Columns, learned: list[str], *, is_likely: bool) -> None:
    """Refuses a table that looks wide. `is_likely` says that nothing links one row to the next."""
    steps = _numbered(numbers := [name for name in learned if columns.kinds[name] == "number"])
    if len(steps) < max(MIN_WIDE, 0.8 * len(numbers)) or len(set(map(_stem, steps))) > 1:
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


def _find_steps(columns: Columns) -> list[str]:
    steps, frame = _numbered(columns.find("number")), columns.frame
    is_large = len(frame) >= 10 and len(steps) > 3
    if is_large and not is_whole(np.nan_to_num(columns.numbers(steps[2]))):
        # Whole numbers at the edge of fractions are a label or an id, even if they have no name.
        edges = [name for name in (*steps[:2], steps[-1]) if frame[name].nunique() > 1]
        steps = [name for name in steps if name not in edges or not is_whole(columns.numbers(name))]
    places = [list(map(int, re.findall(r"(?<!\d)-?\d{1,9}", name))) for name in steps]
    is_newest_first = all(a > b for a, b in itertools.pairwise(places))
    return steps[::-1] if is_newest_first and "lag" not in "".join(steps[:1]).lower() else steps


def _numbered(names: list[str]) -> list[str]:
    """The names that differ only in their numbers, such as d_1 and d_2, if most of them do."""
    stem, count = (Counter(map(_stem, names)).most_common(1) or [("", 0)])[0]
    return [name for name in names if _stem(name) == stem or 2 * count <= len(names)]


def _stem(name: str) -> str:
    return re.sub(rf"[\W\d_]|\b{MONTH}", "", name.lower())
