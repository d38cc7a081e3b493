"""Names for time zones, from which pandas makes the zone again."""

import contextlib
import datetime
import re
import zoneinfo
from collections.abc import Sequence

import pandas as pd

_PROBED = pd.date_range("2010-01-03 12:00", "2030-01-01", freq="7D", tz="UTC")


def zone_name(zone: datetime.tzinfo) -> str:
    """A zone that has no name gets that of one with the same offsets."""
    if file := re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(\w.*)'\)", str(zone)):
        return f"dateutil/{file[1]}"
    with contextlib.suppress(KeyError, ValueError, TypeError, OSError):
        if str(pd.DatetimeTZDtype(tz=str(zone)).tz) == str(zone) != "tzlocal()":
            return str(zone)
    local = _PROBED.tz_convert(zone).tz_localize(None)
    offsets = (local - _PROBED.tz_localize(None)).total_seconds()
    return zone_with(offsets.tolist(), [moment.timestamp() for moment in _PROBED])


def zone_with(offsets: Sequence[float], seconds: Sequence[float]) -> str:
    """A zone that is so many seconds ahead of UTC at these Unix times, or else UTC."""
    ahead = [datetime.timedelta(seconds=offset) for offset in offsets]
    if len(set(ahead)) == 1:
        return str(datetime.timezone(ahead[0]))
    epoch = datetime.datetime.fromtimestamp(0, datetime.timezone.utc)
    moments = [epoch + datetime.timedelta(seconds=second) for second in seconds]
    for name in sorted(name for name in zoneinfo.available_timezones() if "/" in name):
        zone = zoneinfo.ZoneInfo(name)
        if all(m.astimezone(zone).utcoffset() == a for m, a in zip(moments, ahead, strict=True)):
            return name
    return "UTC"
