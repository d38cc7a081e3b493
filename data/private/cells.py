"""Reads a column in one of a fixed list of ways. A noisy vote chooses the way.

A cell that does not fit it is a blank. So no cell has any effect on how another is read.
"""

import functools
import re
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqwgan._config.schema import DECIMAL_MARKS, ReadingConfig
from seqwgan._errors import DataError, quoted
from seqwgan._privacy.allowance import Allowance
from seqwgan.data.read import as_floats, as_level, cells_as_text, is_date, is_missing, number
from seqwgan.data.spans import Floats, Indices
from seqwgan.data.spreadsheet_text import unescaped

TEXT, TRUTH, COMPACT, ISO = "text", "truth", "%Y%m%d", "ISO8601"
_DAYS = [order.replace("/", mark) for mark in "/.-" for order in ("%d/%m/%Y", "%m/%d/%Y")]
_DAYS += ["%d/%m/%y", "%m/%d/%y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y"]
DATES = [COMPACT, ISO, *(day + clock for day in _DAYS for clock in ("", " %H:%M", " %H:%M:%S"))]
_READINGS = [TRUTH, COMPACT, *DECIMAL_MARKS.values(), *DATES[1:]]  # the earlier wins a close vote
_YEARS = (-8.5e9, 8.5e9)  # in seconds from 1970, which every version of pandas can hold
_MAX_MAGNITUDE = 1e18


class Cells:
    def __init__(self, cells: pd.Series, options: ReadingConfig, tokens: str | None = None) -> None:
        """The results do not depend on the column's dtype, which one odd cell can change."""
        self.name, self._options, self.tokens = str(cells.name), options, tokens
        self._read = functools.cache(self._parsed)
        self._missing = {as_level(code) for code in options.missing_values or ()}
        if tokens or cells.dtype.kind in "fm":
            cells = cells if tokens else pd.Series(as_floats(cells))
            self._codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            self._distinct = pd.Series(distinct)
            return
        plain = [x.total_seconds() if isinstance(x, timedelta) else x for x in cells.tolist()]
        codes, texts = pd.factorize(cells_as_text(pd.Series(plain, dtype=object)))
        is_float = np.array([isinstance(cell, float) for cell in plain], bool)
        self._codes, kept = pd.factorize(2 * codes + is_float)
        self._is_float = kept % 2 == 1  # its mark is a point, whatever the texts have
        given = ["" if is_missing(text) else unescaped(text) for text in texts[kept // 2]]
        self._distinct = pd.Series(given, dtype=object)

    def reading(
        self, entity: Indices, allowance: Allowance, asked: str | None, declared: list[Any] | None
    ) -> str:
        """Of a column that is not the time. `asked` is its entry in data.kinds."""
        are_names = any(isinstance(each, str | bool) for each in declared or ())
        are_dates = [is_date(str(each)) for each in declared or ()] == [True, True]
        if self.tokens or asked == "category" or (are_names and not are_dates):
            return TEXT
        is_known = declared is not None or asked in ("decimal", "integer", "mass")
        return self.vote(entity, allowance.part(0.1), is_time=False, may_be_text=not is_known)

    def vote(
        self, entity: Indices, allowance: Allowance, *, is_time: bool, may_be_text: bool = False
    ) -> str:
        """`entity` is -1 for a row that has no vote."""
        readings = [each for each in _READINGS if self._may_be(each, is_time=is_time)]
        fits = ~np.isnan([self._read(each) for each in readings])
        is_given = self._distinct.notna() & (self._distinct != "")
        if self._missing:
            is_given &= ~self._distinct.map(as_level).isin(self._missing)
        fits = np.r_[fits, [is_given.to_numpy() & ~fits.any(0)]]
        codes, voters, noise = self._codes[entity >= 0], entity[entity >= 0], allowance.noise
        counts = np.array([np.bincount(voters, each[codes]) for each in fits], np.float64).T
        *votes, text = allowance.sums(counts * 1e6)[0]  # which cuts each entity's to length 1
        if text > max(votes) and may_be_text:
            return TEXT
        least = max(votes) - abs(min(4 * noise, max(votes) / 3))
        close = [each for each, vote in zip(readings, votes, strict=True) if vote >= least]
        if text > max(votes) + 5 * noise:
            raise DataError(
                f"Column {quoted(self.name)} must hold numbers, or whole dates such as "
                "2025-01-31 08:00."
            )
        is_unclear = re.sub("^%d(.)%m", r"%m\1%d", close[0]) in close[1:]
        if is_unclear and max(votes) > 5 * noise:
            raise DataError(
                f"The dates in {quoted(self.name)} may have the day or the month first. Set "
                "data.date_order=dmy or data.date_order=mdy."
            )
        return close[0]

    def read(self, reading: str) -> NDArray[Any]:
        """Texts, or numbers. Dates are seconds since 1970."""
        return self.texts() if reading == TEXT else self._read(reading)[self._codes]

    def texts(self) -> NDArray[Any]:
        """A blank is empty."""
        texts = self._distinct.tolist()
        if not self.tokens:
            texts = ["" if text in self._missing else text for text in map(as_level, texts)]
        return np.array(texts, object)[self._codes]

    def _may_be(self, reading: str, *, is_time: bool) -> bool:
        mark, order = DECIMAL_MARKS.get(self._options.decimal or ""), self._options.date_order
        if reading in DECIMAL_MARKS.values():
            return mark in (None, reading)
        if reading in (COMPACT, TRUTH):
            return is_time == (reading == COMPACT)
        return order is None or "%m" not in reading or reading[1] == order[0]

    def _parsed(self, reading: str) -> Floats:
        cells, is_float = self._distinct, self._distinct.dtype.kind == "f"
        found = np.full(len(cells), np.nan)
        if reading == COMPACT:
            numbers = pd.Series(self._read("."))
            whole = numbers[numbers.between(1900_00_00, 2100_00_00) & (numbers % 1 == 0)]
            found[whole.index] = _seconds(whole.astype(np.int64).astype(str), reading)
        elif is_float:
            found = cells.to_numpy().copy() if reading in DECIMAL_MARKS.values() else found
        elif reading == TRUTH:
            found = cells.str.lower().map({"true": 1.0, "false": 0.0}).to_numpy(float)
        elif reading in DATES:
            found[self._dates] = _seconds(cells[self._dates], reading)
        else:
            found = np.array([number(cell, reading) for cell in cells.tolist()], float)
            if reading == ",":
                found = np.where(np.isnan(found) | self._is_float, self._read("."), found)
        is_code = np.isin(found, np.array([number(code, ".") for code in self._missing], float))
        return np.where((abs(found) < _MAX_MAGNITUDE) & ~is_code, found, np.nan)

    @functools.cached_property
    def _dates(self) -> NDArray[np.bool_]:
        return self._distinct.map(is_date).to_numpy(bool)


def _seconds(cells: pd.Series, format: str) -> Floats:
    dates = pd.to_datetime(cells, format=format, errors="coerce", utc=True).dt.tz_localize(None)
    seconds = dates.to_numpy("datetime64[us]").astype(np.int64) / 1e6  # a blank is far too early
    return np.where((_YEARS[0] < seconds) & (seconds < _YEARS[1]), seconds, np.nan)
