"""How times run within each series. `ids` says which series a row is of."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan.data.read.dates import DAY, HOUR, Times
from seqwgan.data.spans import Indices


def steps_within(times: Times, ids: Indices, *, sort: bool = False) -> Times:
    """The time from each row to the next of its series, in the file's order or in time order."""
    order = np.lexsort((times, ids)) if sort else np.argsort(ids, kind="stable")
    return np.diff(times[order])[np.diff(ids[order]) == 0]


def direction(times: Times, ids: Indices, *, is_clock: bool = False) -> int:
    """1 if time goes forwards in every series, -1 if it goes backwards in every one, and else 0."""
    steps = steps_within(times, ids)
    if is_clock:  # from 23:00 to 01:00 is two hours forwards
        steps = (steps + DAY / 2) % DAY - DAY / 2
    return 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0


def is_even(times: Times, ids: Indices) -> bool:
    steps = steps_within(times, ids, sort=True)
    return bool(len(steps) and steps[0] > 0 and np.allclose(steps, steps[0], 1e-3, 0))


def has_repeats(times: Times, ids: Indices) -> bool:
    return not steps_within(times, ids, sort=True).all()


def without_summer_time(times: Times, ids: Indices) -> Times:
    """Takes out the jumps of a local clock, in a file that is otherwise in time order."""
    steps = pd.Series(times).groupby(ids).diff()
    if not 0 < abs(usual := steps.dropna().median()) <= HOUR:
        return times
    jumps = (steps - usual)[((steps - usual).abs() - HOUR).abs() < abs(usual) / 2]
    when = pd.to_datetime(times[jumps.index] + HOUR, unit="s")
    is_night = (when.hour <= 4) & when.month.isin([2, 3, 4, 9, 10, 11])
    jumps = jumps[is_night & ((when.day_of_week == 6) | (steps[jumps.index] * usual < 0))]
    shifts = (jumps / jumps.abs()).reindex(steps.index, fill_value=0).groupby(ids).cumsum()
    steady = times - HOUR * shifts.to_numpy()
    return steady if len(jumps) and direction(steady, ids) else times


def gaps(times: Times, ids: Indices, *, are_dates: bool) -> NDArray[np.bool_]:
    """Which rows follow a gap. The rows must be in order."""
    # A gap is over a week for working days, over 1.5 median steps where most steps are regular,
    # and else over 20 times the 95th percentile, as between a patient's visits.
    steps = pd.Series(times).groupby(ids).diff().where(lambda step: step > 0)
    ratios = steps / steps.groupby(ids).transform("median")
    if are_dates and abs(steps.dropna().median() - DAY) <= HOUR:
        weekdays = np.bincount((times // DAY % 7).astype(int), minlength=7)
        if weekdays.min() < weekdays.max() / 4:  # working days, with weekends and holidays
            return ((steps > 7.5 * DAY) & (ratios > 1.5)).to_numpy()
    is_regular = ratios.dropna().between(0.88, 1.12).mean() >= 0.8  # months have 28 to 31 days
    return (ratios > (1.5 if is_regular else 20 * ratios.quantile(0.95))).to_numpy()
