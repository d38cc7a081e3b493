"""An age, which is the whole years since a date of birth. A static age is that at the first row."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seqwgan.data.rules.group import Draft, RuleGroup
from seqwgan.data.rules.groups.bounds import Bounds
from seqwgan.data.rules.groups.changes import Changes
from seqwgan.data.rules.groups.copies import Copies
from seqwgan.data.rules.groups.orders import Orders, since_first
from seqwgan.data.rules.search import Search, needed_breaks
from seqwgan.data.schema import Rule, calendar
from seqwgan.data.spans import Floats, Mask, Rows

_YEAR = 365.25
_LEAP_DAYS = 2.5  # by which a birthday may be off a whole number of years


class Ages(RuleGroup):
    """A rule names the age, the birth and any gaps. Its factors turn the last two into days.

    Its value is the days in a year, or 0 if the age counts birthdays.
    """

    texts = {"age": "{a} is the whole years since {b}"}
    search_rank, projection_rank = 40, 80

    @classmethod
    def find(cls, search: Search) -> Iterator[Rule]:
        columns, rows, timeline = search.columns, search.rows, search.schema.timeline
        births = [f for f, c in enumerate(columns) if c.since == "first" and c.tick_in_days]
        if timeline is None or not (tick := timeline.scale.tick_in_days):
            return
        group, gap = cls(search.schema), search.schema.gap
        ages = [f for f in search.usable if (columns[f].kind, columns[f].decimals) == ("number", 0)]
        for age, born in ((age, born) for age in ages for born in births if age in search.usable):
            is_static = columns[age].static
            factors = [-columns[born].tick_in_days, tick * (timeline.step or 1) * (not is_static)]
            named = [age, born] if gap is None or is_static else [age, born, gap]
            rule = Rule("age", named, factors=factors)
            cells = [search.cells(f) for f in rule.columns]
            is_new = rows.arrivals(cells[0]) & ~np.isnan(cells[0] + cells[1])
            is_varied = len(np.unique(cells[0][is_new])) > 2
            is_sure = is_varied and is_new.sum() >= needed_breaks(len(columns) ** 2)
            if is_sure and not group.broken(rule, cells, rows).any():
                search.usable.remove(age)
                search.pinned.add(born)
                yield group._with_year(rule, search)

    def _with_year(self, rule: Rule, search: Search) -> Rule:
        """It counts birthdays, unless only years of 365.25 days give the data's ages."""
        timeline, rows, start = self.schema.timeline, search.rows, self.schema.start
        if timeline is None or (start is None and timeline.origin is None):
            return rule
        began = np.full(len(rows.step), timeline.origin) if start is None else search.cells(start)
        gap, (age, born) = self.schema.gap, search.values[:, rule.columns[:2]].T
        gaps = np.full(len(age), timeline.step or 0.0) if gap is None else search.cells(gap)
        now = began + rows.elapsed(gaps)
        even = dataclasses.replace(rule, value=_YEAR)
        return min(rule, even, key=lambda r: (abs(self._at(r, born, now, began) - age) > 0).sum())

    @property
    def computed(self) -> set[int]:
        return {rule.columns[0] for rule in self.rules}

    def overruled(self) -> Iterator[Rule]:
        for position in self.computed:
            yield from Bounds(self.schema).passed(position, down=True, up=True)
        others = *Changes(self.schema).rules, *Orders(self.schema).comparisons
        yield from (rule for rule in others if self.computed & set(rule.columns))

    def broken(self, rule: Rule, cells: list[Floats], rows: Rows) -> Mask:
        age, born, *gaps = cells
        elapsed = rows.elapsed(gaps[0]) if gaps else rows.step
        days = rule.factors[0] * born + rule.factors[1] * elapsed
        return np.abs(days - (age + 0.5) * _YEAR) > _YEAR / 2 + _LEAP_DAYS

    def project(self, draft: Draft) -> None:
        """To within a leap day, since the draft has no dates yet."""
        for rule in self.rules:
            age, born, *gaps = (draft.parts[position] for position in rule.columns)
            elapsed = since_first(gaps[0] if gaps else torch.ones_like(age))
            days = rule.factors[0] * born + rule.factors[1] * elapsed
            x = (days / days.new_tensor(rule.value or _YEAR)).floor() + 0.0
            draft.parts[rule.columns[0]] = torch.where(age.isnan() | x.isnan(), age, x)

    def to_the_day(self, x: Tensor, ticks: Tensor, first: float | None = None) -> Tensor:
        """Once (B, T, F) have their times. `first` is when their history began."""
        for rule in self.rules:
            (position, born, *_), now = rule.columns, ticks.numpy()
            began = now[:, :1] if first is None else np.full((len(now), 1), first)
            ages = torch.from_numpy(self._at(rule, x[..., born].numpy(), now, began))
            copies = [f for f, of in Copies(self.schema).originals.items() if of == position]
            for each in (position, *copies):
                x[..., each] = torch.where(x[..., each].isnan() | ages.isnan(), x[..., each], ages)
        return x

    def _at(self, rule: Rule, born: Floats, ticks: Floats, began: Floats) -> Floats:
        """`born` counts from the time `began`."""
        assert self.schema.timeline is not None
        scale, day = self.schema.timeline.scale, calendar.SECONDS["day"]
        now, first = (calendar.wall_clock(each, scale) / day for each in (ticks, began))
        now = np.floor(now if rule.factors[1] else first + 0 * now)
        birth = np.floor(first - rule.factors[0] * np.nan_to_num(born))
        if rule.value:
            years = (now - birth) // rule.value
        else:
            years = (_in_months(now) - _in_months(birth)) // 12
        return np.where(np.isnan(born), np.nan, years)


def _in_months(days: Floats) -> Floats:
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return months.astype(np.float64) + (dates - months).astype(np.float64) / 32
