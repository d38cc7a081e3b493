"""Where in the week uneven times fall."""

import numpy as np

from seqwgan.data.profile.policy import Policy
from seqwgan.data.schema.column import TimeScale
from seqwgan.data.schema.time.calendar import SECONDS
from seqwgan.data.schema.time.opening_hours import LONG_GAP, OpeningHours, seconds_of
from seqwgan.data.spans import Floats, Indices, Mask

_DAY, _WEEK = SECONDS["day"], SECONDS["week"]
_CHANCE, _ROWS_PER_SLOT = 1e-4, 10
_KEPT_SHARE = 0.9  # of the first rows, in slots that several share; else they fall as all rows do


def find_opening_hours(
    ticks: Floats, scale: TimeScale, policy: Policy, starts: Indices, step: float, offset: float
) -> OpeningHours | None:
    """None unless the rows clearly prefer some days or hours. `starts` are the first rows."""
    seconds, daily = seconds_of(ticks, scale), 96 if len(ticks) >= 96 * _ROWS_PER_SLOT else 24
    daily = daily if scale.unit == "second" and step < _DAY else 1
    shares, is_clear = _shares(seconds, np.ones(len(ticks), np.bool_), daily, policy)
    if not (is_clear and shares) or np.ptp(seconds) < 3 * _DAY:
        return None

    def shares_of(chosen: Mask) -> list[float]:
        found = _shares(seconds, chosen, daily, policy, _KEPT_SHARE)[0] if chosen.any() else []
        found = [own * bool(usual) for own, usual in zip(found, shares, strict=False)]
        return [own / sum(found) for own in found] if any(found) else []

    has_waited = (np.diff(ticks, prepend=0) >= LONG_GAP) & (policy.rows.step > 0) & (daily > 1)
    is_first = np.isin(np.arange(len(ticks)), starts)
    is_last = np.roll(is_first, -1) & np.array_equal(starts, policy.rows.starts)  # not of a window
    waited, last = shares_of(has_waited & ~is_last), shares_of(has_waited & is_last)
    return OpeningHours(shares, shares_of(is_first) or shares, step, offset, waited or last, last)


def _shares(
    seconds: Floats, chosen: Mask, daily: int, policy: Policy, least: float = 0
) -> tuple[list[float], bool]:
    """Of the chosen rows in the week's slots, and whether they are uneven beyond chance.

    There are none unless the slots that are shared hold more than the `least` share of those rows.
    """

    def counted(length: float, count: int) -> tuple[Indices, Indices, Mask]:
        slots = np.where(chosen, seconds % length // (length / count), -1).astype(np.intp)
        return slots, np.bincount(slots[chosen], minlength=count), policy.are_shared(slots, count)

    days, day_counts, is_usual_day = counted(_WEEK, 7)
    times, time_counts, is_usual_time = counted(_DAY, daily)
    is_clear = daily > 1 and _differ(time_counts, np.ones(daily))
    by_day = np.full(7, 1 / 7)
    dates = np.arange(seconds.min() // _DAY, seconds.max() // _DAY + 1).astype(np.intp)
    if len(dates) >= 7:  # a short log has some weekdays more often than others
        repeats = np.bincount(dates % 7)
        is_clear |= _differ(day_counts, repeats)
        by_day = day_counts / repeats * is_usual_day / (day_counts / repeats).sum()
    by_time = time_counts * is_usual_time / chosen.sum()
    hours = np.stack([_open_on(by_time, times[days == day]) for day in range(7)])
    week = (by_day[:, None] * hours).ravel()
    return (week / week.sum()).tolist() if week.sum() > least else [], is_clear


def _differ(counts: Indices, weights: np.ndarray) -> bool:
    """Whether the counts are out of proportion to the weights, by a chi-squared test."""
    from scipy import special  # noqa: PLC0415 (slow to import)

    expected = weights / weights.sum() * counts.sum()
    return special.chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum()) < _CHANCE


def _open_on(shares: Floats, taken: Indices) -> Floats:
    """The `shares` of a day's slots, without the hours before and after a weekday's own rows, if
    those are empty beyond chance."""
    if not len(taken) or not shares.any():
        return shares
    hours, kept = np.arange(len(shares)) * 24 // len(shares), shares.copy()
    for is_shut in (hours < hours[taken.min()], hours > hours[taken.max()]):
        if len(taken) * shares[is_shut].sum() > -np.log(_CHANCE):
            kept[is_shut] = 0
    return kept * shares.sum() / kept.sum() if kept.any() else shares
