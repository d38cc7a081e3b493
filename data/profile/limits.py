"""How far a new sequence may go. A draw beyond a limit is reflected back."""

import math

import numpy as np

from seqwgan.data.profile.policy import Policy
from seqwgan.data.schema import Codec
from seqwgan.data.spans import Floats

_MIN_MARGIN = 0.15  # of the range, by which a new entity may pass it
_MAX_MARGIN = 3.0  # standard deviations
_VISITS, _NEAR = 10, 0.03  # so many separate peaks within this share of the range make a wall
_GRID = 128  # places in a standard deviation, to which a limit is rounded outwards
_OUT = np.array([-1, 1])
_INSIDE = 1e-4  # a draw right on a lattice's outer border would not be rounded to it


def limits_of(codec: Codec, cells: Floats, x: Floats, ends: Floats, policy: Policy) -> list[float]:
    """Somewhat beyond the range that several entities reach: the more there are, the less far.

    A long series may pass its range by as much again, but not a wall. The margin is in the data's
    units, since a little way on a logarithmic scale is several times the record. `x` are the
    encoded cells, and `ends` their range in the data's units, without the most extreme few.
    """
    share, walls = 1.0, np.array([-math.inf, math.inf])
    if policy.has_enough_entities:
        extremes = policy.extremes(cells)
        ends = np.array([policy.shared_end(own) for own in extremes])
        share = max(_MIN_MARGIN, 3 / math.sqrt(extremes.shape[1]))
        walls = codec.encoded(ends) + _OUT * share * np.ptp(codec.encoded(ends))
    elif (changes := policy.rows.changes(x)[1]).any():
        # A series that keeps its direction gets a step of room, or each overshoot leaves a kink.
        room = codec.step * max(float(changes[1:] @ changes[:-1] / (changes @ changes)), 0)
        x = x[~np.isnan(x)]
        walls = np.array([-_wall(-x, room), _wall(x, room)])
    reach = np.minimum(_OUT * walls, _OUT * codec.encoded(ends + _OUT * share * np.ptp(ends)))
    reach = np.minimum(reach, _OUT * codec.usual_range + _MAX_MARGIN)
    reach = np.ceil(_GRID * reach) / _GRID
    if codec.borders:  # a draw is reflected before it is rounded, so a lattice keeps all its cells
        reach = np.maximum(reach, _OUT * np.array(codec.borders)[[0, -1]] - _INSIDE)
    return (_OUT * reach).tolist()


def _wall(x: Floats, room: float) -> float:
    """A level that a series nears time and again but never passes, as the top of a sensor's range.

    Two peaks are separate if the series falls below its mid-range in between.
    """
    least, greatest = x.min(), x.max()
    is_high = x > (least + greatest) / 2
    arrivals = np.flatnonzero(is_high & ~np.append(False, is_high[:-1]))
    peaks = np.sort(np.maximum.reduceat(x, arrivals))[-_VISITS:]
    if len(peaks) < _VISITS or np.ptp(peaks) > _NEAR * (greatest - least):
        return math.inf
    return peaks.mean() + np.ptp(peaks) + room
