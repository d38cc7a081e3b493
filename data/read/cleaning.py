"""Names a table's columns, and leaves out its blank rows, blank columns, totals and footer."""

import itertools
import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from seqwgan._errors import listed, quoted
from seqwgan.data.read.cells import as_text, kind_of
from seqwgan.data.read.dates import is_date
from seqwgan.data.read.layout import is_value
from seqwgan.data.read.numbers import is_missing, is_number
from seqwgan.data.read.source import Source, column_name

Header = Sequence[Hashable] | None  # None if there is none
MAX_FOOTER_ROWS = 20  # the last rows, among which totals and remarks are looked for
TOTAL = r"(?i)((.* )?(sub-?)?totals?( .*)?|sum|average|mean|count|summe|gesamt|[合总]计):?"


def clean(source: Source, frame: pd.DataFrame, header: Header) -> pd.DataFrame:
    """The frame's index is each row's number."""
    every, frame = frame.index, without_blank_rows(source, frame)
    if (inside := frame.index[-1] + 1 - every[0] - len(frame)) and not source.comes_back:
        source.note(f"{inside:,} blank row(s) are left out.")
    extra = sorted({*_totals(frame), *_footer(frame)})
    if extra and 3 * len(extra) < len(frame):
        texts = [" ".join(filter(None, as_text(row))) for _, row in frame.loc[extra[:3]].iterrows()]
        source.note(f"{len(extra):,} row(s) of totals or footer are left out: {listed(texts)}.")
        frame, every = frame.drop(extra), every.drop(extra)
        every = every[every <= frame.index[-1]]
    if header is not None and _has_row_names(frame, header):
        header = [None, *header]
    source.original.rows, source.original.width = every, frame.shape[1]
    return named(source, frame, header)


def without_blank_rows(source: Source, frame: pd.DataFrame) -> pd.DataFrame:
    """With its columns numbered from 0."""
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    blank = np.arange(len(frame))  # each column narrows these down, the slow ones of text last
    for _, cells in sorted(frame.items(), key=lambda item: item[1].dtype.kind == "O"):
        blank = blank[_is_blank(cells.iloc[blank])] if len(blank) else blank
    if len(blank) == len(frame):
        raise source.error("it holds no rows of data.")
    return frame.drop(frame.index[blank]) if len(blank) else frame


def _is_blank(cells: pd.Series) -> pd.Series:
    return as_text(cells) == "" if cells.dtype.kind == "O" else cells.isna()


def _totals(frame: pd.DataFrame) -> list[int]:
    """A column of text may hold a series or a class that is called Total, in several rows."""
    for _, cells in frame.iloc[:, :3].items():
        if as_text(cells.tail(MAX_FOOTER_ROWS)).str.fullmatch(TOTAL).any():
            text = as_text(cells)
            is_series = text.duplicated(keep=False) & (kind_of(cells) == "text")
            return list(frame.index[text.str.fullmatch(TOTAL) & ~is_series])
    numbers = [cells for _, cells in frame.items() if cells.dtype.kind in "iuf"]
    sums = (np.isclose(c.iloc[:-1].sum(), c.iloc[-1]) for c in numbers if pd.notna(c.iloc[-1]))
    is_sum = len(frame) > 10 and next(sums, False) and all(sums)
    return [frame.index[-1]] if is_sum and any((c.iloc[:-1] > 0).sum() > 1 for c in numbers) else []


def _footer(frame: pd.DataFrame) -> list[int]:
    """The last rows that hold no numbers, and begin with a word where others have a value."""
    rows: list[int] = []
    for row in frame.index[::-1][:MAX_FOOTER_ROWS]:
        text = as_text(frame.loc[row])
        first, *rest = filled = text[text != ""]
        if is_missing(first) or is_value(first) or any(map(is_number, rest)):
            break
        # In a column of text, a remark is no plain word, and stands alone or after a blank row.
        is_apart = not rest or (np.diff(frame.loc[:row].index[-MAX_FOOTER_ROWS:]) > 1).any()
        is_remark = is_apart and re.search(r" |^\W", first)
        if not is_remark and kind_of(frame[filled.index[0]]) == "text":
            break
        rows.append(row)
    return rows


def _beyond(frame: pd.DataFrame, header: Sequence[Hashable]) -> list[int]:
    return [k for k in range(len(header), frame.shape[1]) if not _is_blank(frame[k]).all()]


def _has_row_names(frame: pd.DataFrame, header: Sequence[Hashable]) -> bool:
    """R writes no header cell above those."""
    if _beyond(frame, header) != [len(header)]:
        return False
    leading = as_text(frame[0]).str.removesuffix(".0").tolist()
    return leading == [str(n + 1) for n in range(len(frame))] or is_date(leading[0])


def named(source: Source, frame: pd.DataFrame, header: Header, sure: int = 0) -> pd.DataFrame:
    """A blank column without a name is left out, unless it is among the first `sure` ones."""
    if header is not None and (beyond := _beyond(frame, header)):
        raise source.error(
            f"row {_is_blank(frame[beyond[0]]).idxmin()} has more cells than the header's "
            f"{len(header)}. Name every column, and quote any cell that holds the separator."
        )
    positions = source.original.positions
    for k, given in itertools.zip_longest(range(frame.shape[1]), header or ()):
        words = given if isinstance(given, tuple) else ["" if given is None else given]
        name = column_name(" ".join(map(str, words)))
        if re.fullmatch(r"(Unnamed: \d+(\.\d+)?)?", name):
            name, given = f"column_{len(positions) + 1}", None
        if given is not None or k < sure or not _is_blank(frame[k]).all():
            unique, copies = name, 0
            while unique in positions:
                unique = f"{name}.{(copies := copies + 1)}"
            if copies:
                source.note(f"Another column called {quoted(name)} is renamed {quoted(unique)}.")
            source.names[unique], positions[unique] = given, k
            if k in source.dtypes:
                source.dtypes[unique] = source.dtypes.pop(k)
    return frame[list(positions.values())].set_axis(list(positions), axis=1)
