"""The formats of the time series archives, which have `@tag value` lines and then `@data`.

In .ts, each line is a case: `1,2,3:4,5,6:label` has two channels, and with `@timeStamps true` each
value is written `(time,value)`. In .tsf, a case's attributes come before its one channel.
"""

import contextlib
import logging
import re
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._errors import listed, quoted
from seqwgan.data.read.cells import read_time
from seqwgan.data.read.source import Source
from seqwgan.data.read.table import Roles, Table, arrange
from seqwgan.data.read.text import read_text
from seqwgan.data.spans import numbered_columns

log = logging.getLogger(__name__)
Lines = dict[int, str]  # by number
_STAMPED = re.compile(r"\(\s*([^(),]*),([^(),]*)\)")


def read_ts(source: Source, file: IO[bytes]) -> Table:
    header, lines = sections(source, file)
    tags = {tag[1:].lower(): words for tag, *words in map(str.split, header)}
    flags = {tag for tag, words in tags.items() if "".join(words[:1]).lower() == "true"}
    if "targetlabel" in flags:
        source.note("The regression targets are left out.")
    return read_cases(source, lines, tags, flags)


def read_tsf(source: Source, file: IO[bytes]) -> Table:
    lines = {n: line.rpartition(":")[2] for n, line in sections(source, file)[1].items()}
    source.note("Each series' attributes, such as its name and start, are left out.")
    return read_cases(source, lines, {}, set())


def sections(source: Source, file: IO[bytes], comments: str = "#%") -> tuple[list[str], Lines]:
    """The header and the data. Below the header, only lines that begin with `comments` are such."""
    text = read_text(source, file)
    source.limit_table(text.count(",") + text.count(":"), 1)
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines, header = ((n, line) for n, line in numbered if line and line[0] not in comments), []
    for number, line in (each for each in lines if each[1][0] != "#"):
        if not line.startswith("@"):
            raise source.error(f"line {number} comes before @data, but is no @tag or # comment.")
        if line.split()[0].lower() == "@data":
            break
        header.append(line)
    if not (cases := dict(lines)):
        raise source.error("it has no cases after a line that says @data.")
    return header, cases


def read_cases(source: Source, lines: Lines, tags: dict[str, list[str]], flags: set[str]) -> Table:
    cases, labels, stamps, source.mark = [], [], [], "."
    for number, line in lines.items():
        if flags & {"classlabel", "targetlabel"}:
            line, _, label = line.rpartition(":")
            if not line:
                raise source.error(f"line {number} does not end in a colon and a label.")
            if "classlabel" in flags:
                labels.append(_label(source, number, label.strip(), tags.get("classlabel", [])[1:]))
        line = line.removesuffix(":")  # aeon ends each channel with one
        case, times = _case(source, number, line, is_stamped="timestamps" in flags)
        cases.append(case)
        stamps += times
        channels = ["1"] if "univariate" in flags else tags.get("dimensions", [cases[0].shape[1]])
        steps = tags.get("serieslength", [len(cases[0])]) if "equallength" in flags else [len(case)]
        for what, found, due in (("channel", case.shape[1], channels), ("step", len(case), steps)):
            if str(found) != (text := "".join(map(str, due))):
                raise source.error(f"line {number} has {found} {what}(s), and should have {text}.")
    ids, numbers = np.repeat(np.arange(len(cases)), list(map(len, cases))), list(lines)

    def where(row: int, column: str) -> str:
        step = row - np.searchsorted(ids, ids[row]) + 1
        return f"line {numbers[ids[row]]}, {column.replace('column_', 'channel ')}, step {step}"

    source.where, columns = where, numbered_columns(cases[0].shape[1])
    frame = pd.DataFrame(np.concatenate(cases), columns=columns)
    if stamps and source.is_private:  # one case could change how all the stamps are read
        log.warning("A private run leaves out the time stamps, and keeps the file's order.")
        stamps = []
    time = read_time(source, pd.DataFrame({"time": stamps}), "time", ids) if stamps else None
    classes = pd.Categorical(labels)[ids] if labels else None
    return arrange(source, frame, Roles(columns), ids, classes, time)


def _case(
    source: Source, number: int, line: str, *, is_stamped: bool
) -> tuple[NDArray[Any], list[str]]:
    """Its values as (steps, channels), which stay text if one is no number, and its time stamps."""
    channels, stamps = [part.split(",") for part in line.split(":")], []
    if is_stamped:
        pairs = [_STAMPED.findall(part) for part in re.split(r"(?<=\))\s*:", line)]
        channels, stamps = [[cell for _, cell in each] for each in pairs], [s for s, _ in pairs[0]]
        is_alike = all([stamp for stamp, _ in each] == stamps for each in pairs)
        if _STAMPED.sub("", line).strip(",: ") or not stamps or not is_alike:
            raise source.error(f"line {number} needs (time,value) pairs, alike in each channel.")
    source.limit_table(0, len(channels))
    if len(sizes := sorted(set(map(len, channels)))) > 1:
        raise source.error(f"the channels in line {number} have {sizes} steps, not the same.")
    values = np.array(channels, object).T
    with contextlib.suppress(ValueError):
        values = values.astype(float)
    return values, stamps


def _label(source: Source, number: int, label: str, known: list[str]) -> str:
    alike = [name for name in known if name.lower() == label.lower()]
    if label in known or (label and not known):
        return label
    if len(alike) != 1:
        fault = f"has the label {quoted(label)}, not one of {listed(known)}"
        raise source.error(f"line {number} {fault}.")
    return alike[0]
