"""Time zones: their names, their standard time, and the one that UTC stamps were made in."""

from datetime import timezone
from functools import cache

import numpy as np
import pandas as pd

# A zone for each rule by which clocks change, and for each hour at which that rule applies.
_CLOCKS = (
    "UTC", "America/New_York", "Europe/Paris", "Europe/London", "Europe/Athens", "America/Chicago",
    "America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Halifax",
    "America/St_Johns", "America/Mexico_City", "America/Havana", "America/Sao_Paulo",
    "America/Santiago", "America/Asuncion", "Atlantic/Azores", "Europe/Moscow", "Europe/Istanbul",
    "Africa/Cairo", "Africa/Casablanca", "Asia/Jerusalem", "Asia/Beirut", "Asia/Tehran",
    "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland",
)  # fmt: skip
_LEAST_ON_TIME = 0.9


def zone_name(index: pd.DatetimeIndex) -> str | None:
    """The name that pandas knows the zone of `index` by, or None if it has no zone."""
    if index.tz is None:
        return None
    if (offset := index.tz.utcoffset(None)) is not None:
        return str(timezone(offset))
    path = getattr(index.tz, "_filename", None) or ""  # dateutil's zones print as a file's path
    name = getattr(index.tz, "key", None) or path.rpartition("zoneinfo/")[2] or str(index.tz)
    try:
        index[:1].tz_convert(name)
    except (KeyError, ValueError):
        raise ValueError(
            f"the time zone {index.tz} has no standard name; convert to one, like 'Europe/Paris'"
        ) from None
    return name


@cache
def standard_offset(zone: str | None) -> pd.Timedelta:
    """How far a zone's winter time is ahead of UTC. One year stands for all, so it is constant."""
    seasons = (pd.Timestamp(2025, month, 15, tz=zone or "UTC") for month in (1, 7))
    return pd.Timedelta(min(day.utcoffset() for day in seasons)).as_unit("s")


def wall_clock(dates: pd.DatetimeIndex | pd.Timestamp, zone: str | None) -> pd.DatetimeIndex:
    """What clocks in `zone` (by default the dates' own) read. Dates with no zone count as UTC."""
    if zone is not None:
        dates = (dates.tz_localize("UTC") if dates.tz is None else dates).tz_convert(zone)
    return dates.tz_localize(None)


def hidden_clock(index: pd.DatetimeIndex) -> str | None:
    """Another zone in which the dates keep to one time of day, preferably midnight, if any."""

    def fit(zone: str | None) -> tuple[float, bool, bool]:
        local = wall_clock(index, zone)
        times, counts = np.unique((local - local.normalize()).asi8, return_counts=True)
        return counts.max() / len(index), zone is None, times[counts.argmax()] == 0

    best = max((None, *_CLOCKS), key=fit)
    return best if fit(best)[0] >= _LEAST_ON_TIME else None
