"""What every format ends in: rows are grouped, put in time order, checked and filled in."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqwgan.data._readers.source import Source
from seqwgan.data._series import Series, Spans

MOST_CLASSES = 1000
_LARGEST = 1e100  # so that squares and sums stay finite
Names = tuple[NDArray[np.intp], list[str]]  # for each row, a position in the list


class Rows(NamedTuple):
    values: NDArray[np.float64]  # (R, F); NaN where one is missing
    columns: list[str]
    ids: NDArray[np.intp]  # (R,), counting from 0
    labels: Names | None
    times: NDArray[np.float64] | None
    where: Callable[[int, int], str]  # names a cell, given its row and column


def gather(source: Source, rows: Rows) -> Series:
    _check_values(source, rows)
    order = _order(source, rows)
    values, ids = rows.values, rows.ids[order]
    if (np.diff(order) != 1).any():
        values = values[order]
    labels, classes = np.zeros(len(ids), np.intp), list[str]()
    if rows.labels is not None:
        labels, classes = _classes(source, *rows.labels)
        labels = labels[order]

    new_series = np.diff(ids, prepend=-1) != 0
    if source.options.interpolate:
        _interpolate(source, rows, order, values, np.flatnonzero(new_series))
    starts = np.flatnonzero(new_series | (np.diff(labels, prepend=-1) != 0))
    if len(starts) > new_series.sum():
        source.note(f"Series are cut where their label changes, which gives {len(starts):,}.")
    spans = Spans(starts, np.diff(starts, append=len(ids)), labels[starts], ids[starts])
    return Series(values, rows.columns, spans, classes)


def _check_values(source: Source, rows: Rows) -> None:
    values = rows.values
    if max(abs(values.min()), abs(values.max())) <= _LARGEST:  # NaN is not
        return
    if (huge := np.abs(values) > _LARGEST).any():
        row, column = np.argwhere(huge)[0]
        cell = f"{rows.where(row, column)}: {values[row, column]}"
        raise source.error(f"{cell} is beyond the limit of {_LARGEST:g}. Correct it.")
    missing = np.isnan(values)
    if not source.options.interpolate:
        row = int(missing.any(1).argmax())
        raise source.error(
            f"{rows.where(row, int(missing[row].argmax()))} has no value ({missing.sum():,} "
            "missing in all). Fill them in, or set data.interpolate=true."
        )
    source.note(f"{missing.sum():,} missing value(s) are interpolated.")


def _order(source: Source, rows: Rows) -> NDArray[np.intp]:
    """Series by series, each in time order."""
    order = np.argsort(rows.ids, kind="stable")
    if rows.times is None:
        return order
    within = np.diff(rows.ids[order]) == 0
    steps = np.diff(rows.times[order])[within]
    if (steps < 0).any():
        source.note("The rows are put in time order.")
        ties = np.arange(len(order)) * (-1 if (steps <= 0).all() else 1)  # newest first, or not
        order = np.lexsort((ties, rows.times, rows.ids))
        steps = np.diff(rows.times[order])[within]
    if repeats := int((steps == 0).sum()):
        source.note(
            f"{repeats:,} row(s) have the time of the row before. If the file holds several "
            "series, set data.id_column."
        )
    return order


def _classes(source: Source, codes: NDArray[np.intp], names: list[str]) -> Names:
    """Sorted, as numbers if they all are. A 2.0 among whole numbers is the class 2."""
    whole = [re.fullmatch(r"(-?\d{1,18})(?:[.,]0+)?", name, re.ASCII) for name in names]
    if all(whole):
        names = [found[1] for found in whole if found]
    classes = sorted(set(names), key=lambda name: (int(name) if all(whole) else 0, name))
    if len(classes) > MOST_CLASSES:
        raise source.error(
            f"it has {len(classes):,} different labels, and the limit is {MOST_CLASSES:,}. "
            "A label names a class; a measurement is not one."
        )
    if len({name.casefold() for name in classes}) < len(classes):
        source.note("Some labels differ only in letter case, and are different classes.")
    positions = {name: position for position, name in enumerate(classes)}
    return np.array([positions[name] for name in names])[codes], classes


def _interpolate(
    source: Source,
    rows: Rows,
    order: NDArray[np.intp],
    values: NDArray[np.float64],
    starts: NDArray[np.intp],
) -> None:
    """In place: in a line between the neighbours in the series, and level beyond the outermost."""
    ends = np.append(starts[1:], len(values))
    for column in np.flatnonzero(np.isnan(values).any(0)):
        missing = np.isnan(values[:, column])
        for series in np.flatnonzero(np.logical_or.reduceat(missing, starts)):
            part = slice(starts[series], ends[series])
            cells, gaps = values[part, column], missing[part]
            if gaps.all():
                raise source.error(
                    f"{rows.where(order[part][0], int(column))} has no value, nor has the rest of "
                    "its series, so there is nothing to interpolate from."
                )
            at = np.arange(len(cells), dtype=np.float64)
            if rows.times is not None and (np.diff(times := rows.times[order[part]]) > 0).all():
                at = times
            cells[gaps] = np.interp(at[gaps], at[~gaps], cells[~gaps])
