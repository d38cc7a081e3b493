"""Names a table's columns, and leaves out its blank rows, blank columns, totals and footer."""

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

MAX_FOOTER_ROWS = 20  # the last rows, among which totals and remarks are looked for
TOTAL = r"(?i)((.* )?(sub-?)?totals?( .*)?|sum|average|mean|count|summe|gesamt|[合总]计):?"


def clean(source: Source, frame: pd.DataFrame, names: Sequence[Hashable] | None) -> pd.DataFrame:
    """The frame's index is each row's number. `names` is None if there is no header."""
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    blank = np.arange(len(frame))  # each column narrows these down, the slow ones of text last
    for _, cells in sorted(frame.items(), key=lambda item: item[1].dtype.kind == "O"):
        blank = blank[_is_blank(cells.iloc[blank])] if len(blank) else blank
    if len(blank) == len(frame):
        raise source.error("it holds no rows of data.")
    first_row, every = frame.index[0], frame.index
    frame = frame.drop(frame.index[blank]) if len(blank) else frame
    if (inside := frame.index[-1] + 1 - first_row - len(frame)) and not source.original:
        source.note(f"{inside:,} blank row(s) are left out.")
    extra = [] if source.is_private else sorted({*_totals(frame), *_footer(frame)})
    if extra and 3 * len(extra) < len(frame):
        texts = [" ".join(filter(None, as_text(row))) for _, row in frame.loc[extra[:3]].iterrows()]
        source.note(f"{len(extra):,} row(s) of totals or footer are left out: {listed(texts)}.")
        frame, every = frame.drop(extra), every.drop(extra)
        every = every[every <= frame.index[-1]]
    named = _named(source, frame, names)
    if original := source.original:
        original.rows, original.width = every, frame.shape[1]
        original.frame = original.frame if source.is_typed else named
    return named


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


def _named(source: Source, frame: pd.DataFrame, header: Sequence[Hashable] | None) -> pd.DataFrame:
    given, kept = list(header or ()), list[int]()
    beyond = [k for k in range(len(given), frame.shape[1]) if not _is_blank(frame[k]).all()]
    if header is not None and beyond:
        # R writes no header cell above its row names. Any other cell beyond the header is a fault.
        leading = as_text(frame[0]).str.removesuffix(".0").tolist()
        counts = leading == [str(n + 1) for n in range(len(frame))]
        if source.is_private or beyond != [len(given)] or not (counts or is_date(leading[0])):
            raise source.error(
                f"row {_is_blank(frame[beyond[0]]).idxmin()} has more cells than the header's "
                f"{len(given)}. Name every column, and quote any cell that holds the separator."
            )
        given.insert(0, None)
    for k, original in enumerate(given + [None] * (frame.shape[1] - len(given))):
        words = original if isinstance(original, tuple) else ["" if original is None else original]
        name = column_name(" ".join(map(str, words)))
        if re.fullmatch(r"(Unnamed: \d+(\.\d+)?)?", name):
            name, original = f"column_{len(kept) + 1}", None
        is_declared = source.is_private and (header is None or k < len(header))
        if original is not None or is_declared or not _is_blank(frame[k]).all():
            unique, copies = name, 0
            while unique in source.names:
                unique = f"{name}.{(copies := copies + 1)}"
            if copies:
                source.note(f"Another column called {quoted(name)} is renamed {quoted(unique)}.")
            source.names[unique] = original
            if k in source.dtypes:
                source.dtypes[unique] = source.dtypes.pop(k)
            if source.original:
                source.original.positions[unique] = k
            kept.append(k)
    return frame[kept].set_axis(list(source.names), axis=1)
