"""How far a new sequence may go. A draw beyond a limit is reflected back."""

import math

import numpy as np

from seqwgan.data.sharing import extremes, is_crowd, shared_end
from seqwgan.data.spans import Floats, Rows
from seqwgan.models.autoregressive.codec import Codec

_MIN_MARGIN = 0.15  # of the range, by which a new entity may pass it
_VISITS, _NEAR = 10, 0.03  # so many separate peaks within this share of the range make a wall
_WALL_GRID = 128  # places in a standard deviation
_INSIDE = 1e-4  # a draw right on a lattice's outer border would not be rounded to it


def limits_of(codec: Codec, cells: Floats, rows: Rows) -> list[float]:
    """A draw is reflected before it is rounded, so the limits leave a lattice all of its cells."""
    found = (_of_entities if is_crowd(rows.entities) else _of_long_series)(codec, cells, rows)
    if found and codec.borders:
        low, high = codec.borders[0] + _INSIDE, codec.borders[-1] - _INSIDE
        return [min(found[0], low), max(found[1], high)]
    return found


def trimmed_range(values: Floats) -> Floats:
    """The two most extreme values on each side play no part."""
    skipped = min(2, (len(values) - 1) // 2)
    return np.sort(values)[[skipped, -1 - skipped]]


def _outwards(low: float, high: float) -> list[float]:
    return [math.floor(20 * low) / 20, math.ceil(20 * high) / 20]


def _of_entities(codec: Codec, cells: Floats, rows: Rows) -> list[float]:
    """Somewhat beyond the range that several entities reach: the more there are, the less far."""
    if not (ends := extremes(cells, rows)).size:
        return []
    shared = np.array([shared_end(own, rows.entities) for own in ends])
    margins = np.array([-1, 1]) * max(_MIN_MARGIN, 3 / math.sqrt(ends.shape[1]))
    in_data = codec.encoded(shared + margins * np.ptp(shared))
    in_codec = codec.encoded(shared) + margins * np.ptp(codec.encoded(shared))
    return _outwards(max(in_data[0], in_codec[0]), min(in_data[1], in_codec[1]))


def _of_long_series(codec: Codec, cells: Floats, rows: Rows) -> list[float]:
    """At walls: levels that a series nears time and again but never passes, as a sensor's range.

    A series that keeps its direction gets a step of room, or each overshoot would leave a kink.
    Without a wall it may pass its range by as much again. That is in the data's units, since a
    little way on a logarithmic scale is several times the record.
    """
    x = codec.encoded(cells)
    changes = rows.changes(x)[1]
    if not changes.any():
        return []
    room = codec.step * max(float(changes[1:] @ changes[:-1] / (changes @ changes)), 0)
    low, high = (_wall(sign * x[~np.isnan(x)], room) for sign in (-1, 1))
    ends = trimmed_range(cells[~np.isnan(cells)])
    least, greatest = _outwards(*codec.encoded(2 * ends - ends[::-1]))
    return [max(-low, least), min(high, greatest)]


def _wall(x: Floats, room: float) -> float:
    """The upper one. Two peaks are separate if the series falls below its mid-range in between."""
    is_high = x > (x.min() + x.max()) / 2
    arrivals = np.flatnonzero(is_high & ~np.append(False, is_high[:-1]))
    peaks = np.sort(np.maximum.reduceat(x, arrivals))[-_VISITS:]
    if len(peaks) < _VISITS or np.ptp(peaks) > _NEAR * np.ptp(x):
        return math.inf
    return math.ceil(_WALL_GRID * (peaks.mean() + np.ptp(peaks) + room)) / _WALL_GRID
