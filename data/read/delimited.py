"""CSV and its kin. The first rows show the layout, and pandas reads the rest."""

import contextlib
import csv
import dataclasses
import functools
import io
import re
import warnings
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._config.schema import DECIMAL_MARKS, SEPARATORS
from seqwgan.data.read import layout
from seqwgan.data.read.cells import DECIMAL_COMMA_NOTE
from seqwgan.data.read.cleaning import MAX_FOOTER_ROWS
from seqwgan.data.read.layout import HEAD_ROWS, MIN_WIDE, Row
from seqwgan.data.read.numbers import is_missing, is_numeric, marks_shown
from seqwgan.data.read.roles import assign_roles
from seqwgan.data.read.source import MAX_COLUMNS, Source
from seqwgan.data.read.table import Table
from seqwgan.data.read.text import as_utf8

_ONE_COLUMN, _SPACES = SEPARATORS["none"], SEPARATORS["space"]
_HEAD_BYTES, _PIECE = 1 << 20, 1 << 17
# Before 3.1, pandas reads only 17 digits of a number, unless it is asked to be three times slower.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_PRECISION: dict[str, Any] = {} if _IS_EXACT else {"float_precision": "round_trip"}
_LONE_SPACE = rb"(?<=[,;\t]) (?=[,;\t\n])"
_PADDED = re.compile(rb"0(?<![\w.:/]0)(?<!\w[-+]0)\d+(?:\.\d*)?(?![-:/.\w])")  # such as 007


def read_delimited(source: Source, file: IO[bytes]) -> Table:
    given = as_utf8(source, stored := file.read())
    raw = _as_plain_csv(given, given[: given.find(b"\n") + 1 if source.is_private else _HEAD_BYTES])
    separator, head = _find_separator(source, raw)
    if source.expected and separator == "," and b'"' not in raw:  # it can hold no decimal comma
        source.options = dataclasses.replace(source.options, decimal="point")
    names, _, start = layout.layout_of(source, head)
    body = head[start:]
    width = max(*map(len, [*body, names or ()]), _later_width(source, raw, separator))
    line_ends = (int(np.count_nonzero(x[1:-1] == ord("\n"))) for x in _pieces(raw))
    source.limit_table(sum(line_ends), width)
    if not any(map(any, body)):
        raise source.error("it holds no rows of data.")
    content, every = file if raw is stored else io.BytesIO(raw), set(range(width))
    read = functools.partial(_body, source, content, separator, start, width)
    if source.is_private:
        frame = _in_single_lines(source, read(every)) if b'"' in raw else read(every)
        return assign_roles(source, frame, names)

    if source.comes_back and raw.replace(b'" "', b" ") == given.replace(b'" "', b" "):
        source.original.separator = separator
    lines, has_padding = raw.splitlines() if source.comes_back else [], _has_padding(raw)
    del raw, given, stored  # so that the text and its numbers are not in memory together
    text = _text_columns(source, body, separator) | _role_positions(source, names or (), width)
    frame = read(text)
    numbers = {k for k in every - text if _is_exact(source, frame[k])}
    if has_padding and numbers:
        cells = read(every)
        numbers -= {k for k in numbers if cells[k].dropna().str.match(r"[-+]?0\d").any()}
    if every != text | numbers:
        frame = read(every - numbers)
    if source.comes_back:
        if (is_na := frame == "NA").any(axis=None):  # a name, unless numbers use it too
            frame = frame.mask(is_na & (read(every)[list(numbers)] == "NA").any(axis=None))
        # An empty line is no row, unless it lies inside a table of one column.
        is_empty = np.array([not line.strip() for line in lines[start:]])
        is_empty = is_empty if width > 1 else np.minimum.accumulate(is_empty[::-1])[::-1]
        frame = frame[~is_empty] if len(is_empty) == len(frame) else frame
    return assign_roles(source, frame, names)


def _is_exact(source: Source, cells: pd.Series) -> bool:
    """Whether pandas has read numbers, with the right decimal mark and with all their digits."""
    if cells.dtype.kind == "f" and (source.mark or source.is_point_likely):
        return not np.fmax.reduce(np.abs(cells.to_numpy())) >= 2**53
    return cells.dtype.kind in "iu"


def _in_single_lines(source: Source, frame: pd.DataFrame) -> pd.DataFrame:
    breaks = frame.apply(lambda cells: cells.str.contains("\n", regex=False, na=False)).any(axis=1)
    if breaks.any():
        raise source.error(
            f"a quoted cell in row {breaks.idxmax()} spans several lines, which could hide the "
            "rows of other entities. A private run needs each row on one line."
        )
    return frame


def _as_plain_csv(raw: bytes, head: bytes) -> bytes:
    """Without a semicolon that only ends each line, and with double quotes for single ones.

    A cell that is one space gets quotes too, unless spaces follow every separator.
    """
    if 2 * head.count(b";\n") > head.count(b"\n") and not re.search(rb";[^;\n]", head[:4096]):
        raw = re.sub(rb"(?m);+$", b"", raw)
    if re.match(rb"'[^'\n]+'[,;\t]", head) and b'"' not in head:
        raw = re.sub(rb"(?<![^,;\t\n])'([^'\n]*)'(?![^,;\t\n])", rb'"\1"', raw)
    if re.search(_LONE_SPACE, head) and not re.search(rb"[,;\t] [^,;\t\n]", head):
        raw = re.sub(rb'"[^"]*"|' + _LONE_SPACE, lambda c: b'" "' if c[0] == b" " else c[0], raw)
    return raw


def _find_separator(source: Source, raw: bytes) -> tuple[str, list[Row]]:
    """Also returns the first rows, as it cuts them."""
    asked = source.use("separator")
    tried = [asked] if asked and not source.expected else SEPARATORS
    heads = {name: _head(source, raw, SEPARATORS[name]) for name in tried}
    fitting = [name for name in heads if source.expected_headers(heads[name])] or list(heads)
    best = max(fitting, key=lambda name: _plausibility(heads[name], SEPARATORS[name]))
    name = asked if asked in fitting else best
    if name not in ("comma", "none"):
        source.note(f"Cells are separated by {name}s.")
    return SEPARATORS[name], heads[name]


def _pieces(raw: bytes) -> Iterator[NDArray[np.uint8]]:
    """They fit the processor's cache, and each has a byte of its neighbours at either end."""
    whole = np.frombuffer(raw, np.uint8)
    return (whole[start : start + _PIECE + 2] for start in range(0, len(raw), _PIECE))


def _has_padding(raw: bytes) -> bool:
    """The pattern is slow, so numpy first looks for a 0 that begins a run of digits."""
    before_digit = (
        (x[1:-1] == ord("0"))
        & (x[2:] - ord("0") < 10)
        & ((x[:-2] < ord(".")) | (x[:-2] > ord(":")))
        for x in _pieces(raw)
    )
    return (raw.startswith(b"0") or any(map(np.any, before_digit))) and bool(_PADDED.search(raw))


def _text_columns(source: Source, body: list[Row], separator: str) -> set[int]:
    """The columns that pandas must not take for numbers. Also finds the decimal mark."""
    sample = [[row[k] for row in body if k < len(row)] for k in range(max(map(len, body)))]
    text = {k for k, cells in enumerate(sample) if not all(map(is_numeric, cells[:20]))}
    shown = marks_shown(c for k, cells in enumerate(sample) if k not in text for c in cells[:50])
    source.mark = DECIMAL_MARKS.get(source.use("decimal"), min(shown) if len(shown) == 1 else None)
    source.is_point_likely = separator != ";" and not any(map(_looks_grouped, sample))
    if source.mark == ",":
        source.note(DECIMAL_COMMA_NOTE)
    if source.mark is None and (shown or not source.is_point_likely):
        text |= {k for k, cells in enumerate(sample) if re.search("[.,]", "".join(cells))}
    return text


def _looks_grouped(cells: list[str]) -> bool:
    """Nobody writes 998 beside 1.000 and means one."""
    return any(map(str.isdigit, cells)) and any(re.fullmatch(r"-?\d+\.\d\d0", c) for c in cells)


def _role_positions(source: Source, names: Row, width: int) -> set[int]:
    """Ids and labels must keep their spelling: 01 is not 1, and a long id is no float."""
    roles = {*source.options.id_columns, source.options.label_column, "id", "label"}
    wanted = {" ".join(str(role).split()).strip("_").casefold() for role in roles - {None}}
    names = [*names, *[""] * (width - len(names))]
    spellings = [" ".join(name.split()) or f"column_{k + 1}" for k, name in enumerate(names)]
    return {k for k, name in enumerate(spellings) if name.strip("_").casefold() in wanted}


def _head(source: Source, raw: bytes, separator: str) -> list[Row]:
    stream, rows, filled = io.BytesIO(raw), list[Row](), 0
    stored = iter(lambda: stream.readline(256 * MAX_COLUMNS).decode(errors="replace"), "")
    lines = (re.sub("^# (?!of )", "", line) for line in stored)  # numpy's header
    if separator == _SPACES:
        lines = (re.sub("[ \t]+", " ", line).strip() for line in lines)
    with contextlib.suppress(csv.Error):  # the rows before a cell without end still show the layout
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            source.limit("columns", len(row) if separator != _SPACES else 0, MAX_COLUMNS)
            rows.append([cell.strip() for cell in row])
            filled += any(rows[-1])
            is_enough = stream.tell() > _HEAD_BYTES and filled >= 10
            if is_enough or filled >= HEAD_ROWS + (source.options.header_row or 0):
                break
    return rows


def _later_width(source: Source, raw: bytes, separator: str) -> int:
    """A ragged series or a footer may have more cells than the first rows."""
    lines = raw[-4096:].splitlines()[-MAX_FOOTER_ROWS:] if len(raw) > 4096 else []
    remarks = (line for line in lines if not re.match(rb"\W*\d", line))
    mark = None if separator == _SPACES else separator.encode()
    wanted = io.BytesIO(raw) if source.options.layout == "wide" else remarks
    return max((len(re.sub(b'".*?"', b"x", line).split(mark)) for line in wanted), default=0)


def _plausibility(rows: list[Row], separator: str) -> tuple[float, bool]:
    """The right separator cuts the rows into values, and the header into as many names."""
    if not any(map(any, rows)):
        return -1, False
    width, body = layout.usual_width(rows), layout.lower_half(rows)
    if width == 1 and separator != _ONE_COLUMN:
        return -1, False
    cells = [cell for row in body for cell in row[:50] if cell]
    values = sum(is_missing(cell) or layout.is_value(cell) for cell in cells) / max(len(cells), 1)
    regular = sum(len(row) == width or min(len(row), width) >= MIN_WIDE for row in body) / len(body)
    names = layout.find_layout([row[:50] for row in rows], None).names
    fits = names is not None and len(names) == min(width, 50)
    if separator == _ONE_COLUMN and re.search(r"[;\t]|,\S", "".join(names or ())):
        return 0, False
    is_weak = separator == _SPACES and values < 1  # text and dates hold spaces, too
    return round(regular * (values + 0.1 * (not is_weak)) / (1 + is_weak), 2), fits


def _body(
    source: Source, file: IO[bytes], separator: str, start: int, width: int, text: set[int]
) -> pd.DataFrame:
    """The rows from `start` on. With a path, pandas would use threads, and far more memory."""
    file.seek(0)
    missing: Any = {k: [""] if k in text else ["", "NA", "NaN", "nan"] for k in range(width)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such a column is read again
            frame = pd.read_csv(
                file,
                sep=r"\s+" if separator == _SPACES else separator,
                decimal="," if source.mark == "," and separator != "," else ".",
                header=None,
                skiprows=start,
                names=range(width),
                dtype=dict.fromkeys(text, object),
                na_values=missing,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                **_PRECISION,
            )
    except pd.errors.ParserError as error:
        cause = f"it cannot be read as a table ({str(error).strip()})."
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            cause = f"row {found[1]} has {found[2]} cells, not {width}."
            cause += " If each row is a whole series, set data.layout=wide." * (width >= MIN_WIDE)
        elif found := re.search(r"string starting at row (\d+)", str(error)):
            cause = f"a quote that opens in row {int(found[1]) + 1} never closes."
        raise source.error(cause) from None
    return frame.set_axis(frame.index + start + 1)
