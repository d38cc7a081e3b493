"""The .ts format of the UCR and UEA archives.

After `@tag value` lines and `@data`, each line is a case: `1,2,3:4,5,6:label` has two channels.
With `@timeStamps true`, each value is written `(time,value)`.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan.data._readers.columns import read_times
from seqwgan.data._readers.encoding import as_utf8
from seqwgan.data._readers.gathering import Rows, gather
from seqwgan.data._readers.numbers import is_missing
from seqwgan.data._readers.source import Source, listed, quoted
from seqwgan.data._readers.table import Column, Table
from seqwgan.data._series import Series, numbered_columns

Tags = dict[str, list[str]]
Lines = Iterator[tuple[int, str]]
_STAMPED = re.compile(r"\(([^(),]*),([^(),]*)\)")
_BETWEEN_CHANNELS = re.compile(r"(?<=\))\s*:")


def read_ts(source: Source) -> Series:
    raw = as_utf8(source, source.path.read_bytes())
    source.limit_table(raw.count(b",") + raw.count(b":"), 1)
    numbered = enumerate(map(str.strip, raw.decode().split("\n")), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] not in "#%")
    tags = _tags(source, lines)
    classified = _is_on(tags, "classlabel")
    if _is_on(tags, "targetlabel"):
        source.note("The regression targets are left out.")
    numbers, cases, labels, stamps = [], [], [], []
    for number, line in lines:
        case, label, times = _case(source, tags, number, line)
        cases.append(case)
        _check_shape(source, tags, number, case, cases[0])
        numbers.append(number)
        labels.append(_known_label(source, tags, number, label) if classified else "")
        stamps += times
    if not cases:
        raise source.error("it has no cases after @data.")

    lengths = [len(case) for case in cases]
    ids, starts = np.repeat(np.arange(len(cases)), lengths), np.cumsum([0, *lengths])
    names, codes = np.unique(labels, return_inverse=True)
    table = Table([Column("time stamp", pd.Series(stamps, dtype=object))], np.array(numbers)[ids])

    def where(row: int, channel: int) -> str:
        return f"line {table.rows[row]}, channel {channel + 1}, step {row - starts[ids[row]] + 1}"

    rows = Rows(
        np.concatenate(cases),
        numbered_columns(cases[0].shape[1]),
        ids,
        (codes[ids], names.tolist()) if classified else None,
        read_times(source, table, table.columns[0], ids) if stamps else None,
        where,
    )
    return gather(source, rows)


def _tags(source: Source, lines: Lines) -> Tags:
    tags: Tags = {}
    for number, line in lines:
        tag, *words = line.split()
        if not tag.startswith("@"):
            raise source.error(f"line {number} comes before @data, but is no @tag or # comment.")
        if tag.lower() == "@data":
            return tags
        tags[tag[1:].lower()] = words
    raise source.error("it has no @data line, so it is not in the UCR/UEA .ts format.")


def _is_on(tags: Tags, tag: str) -> bool:
    return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]


def _case(
    source: Source, tags: Tags, number: int, line: str
) -> tuple[NDArray[np.float64], str, list[str]]:
    """Its values as (steps, channels), its label and its time stamps."""
    label, stamps = "", []
    if _is_on(tags, "classlabel") or _is_on(tags, "targetlabel"):
        line, _, label = line.rpartition(":")
        if not line:
            raise source.error(f"line {number} does not end in a colon and a label.")
    if _is_on(tags, "timestamps"):
        parts = _BETWEEN_CHANNELS.split(line)
        pairs = [_STAMPED.findall(part) for part in parts]
        stamps = [stamp.strip() for stamp, _ in pairs[0]]
        stray = any(_STAMPED.sub("", part).strip(", ") for part in parts)
        if stray or not stamps or any([s.strip() for s, _ in each] != stamps for each in pairs):
            raise source.error(
                f"line {number} must hold (time,value) pairs, alike in each channel."
            )
        channels = [[cell for _, cell in each] for each in pairs]
    else:
        channels = [part.split(",") for part in line.split(":")]
    source.limit_table(0, len(channels))
    if len(sizes := {len(channel) for channel in channels}) > 1:
        raise source.error(
            f"the channels in line {number} have {sorted(sizes)} steps, not the same."
        )
    values = [_values(source, number, index, cells) for index, cells in enumerate(channels)]
    return np.array(values).T, label.strip(), stamps


def _values(source: Source, number: int, channel: int, cells: list[str]) -> list[float]:
    values = []
    for step, cell in enumerate(cells, 1):
        try:
            values.append(float(cell))
        except ValueError:
            if not is_missing(cell):
                place = f"line {number}, channel {channel + 1}, step {step}"
                raise source.error(f"{place}: {quoted(cell)} is not a number.") from None
            values.append(np.nan)
    return values


def _check_shape(
    source: Source, tags: Tags, number: int, case: NDArray[np.float64], first: NDArray[np.float64]
) -> None:
    steps, channels = case.shape
    expected = {"channel(s)": (channels, "".join(tags.get("dimensions", [str(first.shape[1])])))}
    if _is_on(tags, "univariate"):
        expected = {"channel(s)": (channels, "1")}
    if _is_on(tags, "equallength"):
        expected["step(s)"] = (steps, "".join(tags.get("serieslength", [str(len(first))])))
    for what, (found, declared) in expected.items():
        if str(found) != declared:
            raise source.error(f"line {number} has {found} {what}, and should have {declared}.")


def _known_label(source: Source, tags: Tags, number: int, label: str) -> str:
    declared = tags["classlabel"][1:]
    alike = [name for name in declared if name.lower() == label.lower()]
    if label in declared or (label and not declared):
        return label
    if len(alike) != 1:
        known = listed(declared)
        raise source.error(f"line {number} has the label {quoted(label)}, not one of {known}.")
    return alike[0]
