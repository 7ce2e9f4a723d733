"""Wall clocks and months. All times here are int64 arrays of seconds since 1970."""

import datetime as dt
import functools
import re
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .._errors import AlignError
from .units import Array, arange

DAY_SECONDS = 86_400
# Zones have rules only for the years 1 to 9999.
ZONED_SECONDS = (-62_135_424_000, 253_402_128_000)
# A zone's changes are looked up for 2**25 seconds at a time, which is about a year.
ERA_BITS = 25
# The years 1800 to 2100, outside which no zone moves across the date line.
DATE_LINE_ERAS = range(-160, 123)
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


class _Zone:
    """A zone as a key for caches, which not every tzinfo can be."""

    def __init__(self, zone: Any) -> None:
        self.zone = zone

    def __hash__(self) -> int:
        return hash(self.zone) if isinstance(self.zone, str) else id(self.zone)

    def __eq__(self, other: Any) -> bool:
        return bool(self.zone == other.zone)


@functools.lru_cache(maxsize=256)
def _named(name: str) -> dt.tzinfo | None:
    """The zone that Arrow and Polars mean by a name, or None if it is unknown.

    pandas reads "+0530" as five hours, and pandas 2 takes rules that end in 2037 from pytz.
    """
    try:
        if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)?", name):
            length = dt.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return dt.timezone(-length if offset[1] == "-" else length)
        zone: dt.tzinfo = pd.Timestamp(0, tz=name).tzinfo
        pytz_name = getattr(zone, "zone", None)
        return zone if pytz_name is None else ZoneInfo(pytz_name)
    except (KeyError, ValueError, OSError, TypeError):
        return None


def tzinfo_of(zone: Any) -> dt.tzinfo:
    found = _named(zone) if isinstance(zone, str) else zone
    if found is None:
        raise AlignError(f"the time zone {zone!r} is unknown.")
    return found


def has_changes(zone: Any) -> bool:
    """Whether the zone's offset may ever change."""
    found = _named(zone) if isinstance(zone, str) else zone
    return zone is not None and (found is None or found.utcoffset(None) is None)


def _offset_at(zone: dt.tzinfo, second: int) -> int:
    second = min(max(second, ZONED_SECONDS[0]), ZONED_SECONDS[1])
    offset = (EPOCH + dt.timedelta(seconds=second)).astimezone(zone).utcoffset()
    assert offset is not None
    return round(offset.total_seconds())


@functools.lru_cache(maxsize=4096)
def _era(key: _Zone, era: int) -> list[tuple[int, int]]:
    """The offset at the era's start, and from each change on."""
    offset = functools.partial(_offset_at, tzinfo_of(key.zone))
    low, last = era << ERA_BITS, ((era + 1) << ERA_BITS) - 1
    changes = [(low, offset(low))]
    while low < last:
        high = min(low + DAY_SECONDS, last)  # no zone changes and changes back within a day
        if offset(high) != changes[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == changes[-1][1] else (low, middle)
            changes.append((high, offset(high)))
        low = high
    return changes


class _Changes(NamedTuple):
    instants: Array
    offsets: Array


def _changes(seconds: Array, zone: Any) -> _Changes:
    """The zone's changes from two days before these times to two days after them."""
    ends = (int(seconds.min()), int(seconds.max())) if seconds.size else (0, 0)
    low, high = (min(max(end, ZONED_SECONDS[0]), ZONED_SECONDS[1]) for end in ends)
    near = 2 * DAY_SECONDS
    eras: Any = range((low - near) >> ERA_BITS, ((high + near) >> ERA_BITS) + 1)
    if len(eras) > 64:  # such as a few times in the year 9999
        within = seconds.clip(*ZONED_SECONDS)
        eras = np.union1d((within - near) >> ERA_BITS, (within + near) >> ERA_BITS).tolist()
    key = _Zone(zone)
    return _Changes(*np.array([row for era in eras for row in _era(key, era)], np.int64).T.copy())


def utc_offsets(seconds: Array, zone: Any) -> Array:
    """The zone's offset at each instant."""
    instants, offsets = _changes(seconds, zone)
    return offsets[instants[1:].searchsorted(seconds, "right")]


def wall_offsets(wall: Array, zone: Any) -> Array:
    """The offset at each wall-clock time. One that is repeated or skipped has the earlier one."""
    instants, offsets = _changes(wall, zone)
    settled = instants[1:] + np.maximum(offsets[1:], offsets[:-1])
    return offsets[settled.searchsorted(wall, "right")]


def skipped_days(zone: Any) -> Array:
    """The wall-clock times at which the zone left out a whole day, as Samoa did in 2011."""
    return _skipped_days(_Zone(zone))


@functools.lru_cache(maxsize=256)
def _skipped_days(key: _Zone) -> Array:
    zone = tzinfo_of(key.zone)
    offsets = [_offset_at(zone, era << ERA_BITS) for era in DATE_LINE_ERAS]
    starts = []
    for era, (first, last) in zip(DATE_LINE_ERAS, pairwise(offsets)):
        if last - first > DAY_SECONDS // 2:
            for (_, before), (instant, after) in pairwise(_era(key, era)):
                if after - before >= DAY_SECONDS:
                    starts.append(instant + before)
    return np.array(starts, np.int64)


def month_of(wall: Array) -> Array:
    """Months since January 1970."""
    return (wall // DAY_SECONDS).view("M8[D]").astype("M8[M]").view(np.int64)


def first_day(month: Array) -> Array:
    return month.view("M8[M]").astype("M8[D]").view(np.int64)


def months_later(wall: Array, months: Any, keeps_month_end: bool) -> Array:
    """The seconds to the same day of a later month, or to its last day if it is too short.

    With `keeps_month_end`, a month's last day always moves to the other month's last day.
    """
    days = wall // DAY_SECONDS
    if np.ndim(months) == 0 and days.size > 64:
        low, high = int(days.min()), int(days.max())
        if high - low < days.size // 2:  # NumPy's calendar is slow, so ask it once for each day.
            each_day = months_later(arange(low, high + 1) * DAY_SECONDS, months, keeps_month_end)
            return np.asarray(each_day[days - low])
    month = month_of(wall)
    later = month + months
    last_day = first_day(later + 1) - 1
    moved = np.minimum(first_day(later) + (days - first_day(month)), last_day)
    if keeps_month_end:
        moved = np.where(days + 1 == first_day(month + 1), last_day, moved)
    seconds: Array = (moved - days) * DAY_SECONDS
    return seconds


def seconds_later(
    seconds: Array, zone: Any, months: Any, wall_seconds: Any, keeps_month_end: bool
) -> Array:
    """The elapsed seconds from each instant to that many months and seconds on, by the wall."""
    offsets = 0 if zone is None else utc_offsets(seconds, zone)
    wall = seconds + offsets
    moves = np.asarray(wall_seconds, np.int64)
    if np.any(months):
        moves = moves + months_later(wall, months, keeps_month_end)
    if zone is None:
        return moves + np.zeros_like(wall)
    elapsed = moves + offsets - wall_offsets(wall + moves, zone)
    # A short move into a repeated or skipped hour could end on the wrong side of its start.
    return np.where(np.sign(elapsed) == np.sign(moves), elapsed, moves)


def move_limits(
    low: int, high: int, zone: Any, months: int, keeps_month_end: bool
) -> tuple[int, int]:
    """The least and most that `seconds_later` adds to its wall seconds, from `low` to `high`."""
    days = arange(low - 2 * DAY_SECONDS, high + 3 * DAY_SECONDS, DAY_SECONDS)
    leeway = 0 if zone is None else int(np.ptp(utc_offsets(days, zone)))
    moves = months_later(days, months, keeps_month_end)
    return int(moves.min()) - leeway, int(moves.max()) + leeway
