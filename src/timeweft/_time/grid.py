"""A regular axis as the user describes it, and its bounds as numbers."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._kernels import object_classes
from .calendar import tzinfo_of
from .durations import Duration, nanoseconds_in, read_duration, read_number
from .time_types import WHOLE, TimeType, time_type
from .times import Times
from .units import tick_of

MANY_BOUNDS = 16
NO_DATE = re.compile(r"\s*(\d\d?:[\d:.]+|([\d.]+ ?(h|m|s|hours?|min|sec) ?)+)\s*([ap]m)?\s*", re.I)
DEFAULT_BOUNDS = ((None, None),)


@dataclass(frozen=True)
class Grid:
    """What `grid` returns. A bound of None is taken from the series."""

    every: Duration
    spans: tuple[tuple[Any, Any], ...]
    cuts_bins: bool = False  # Whether it was given as `spans`, inside which bins stay.

    @property
    def sides(self) -> list[Sequence[Any]]:
        """All starts, and all ends."""
        return [list(map(itemgetter(side), self.spans)) for side in (0, 1)]

    @property
    def is_bounded(self) -> bool:
        return all(start is not None and end is not None for start, end in self.spans)


@dataclass(frozen=True)
class PlacedRows:
    """Some rows of a grid as an axis: their table, and its times with their step and places."""

    table: Any
    times: Times


def guess_type(grid: Grid) -> tuple[TimeType, Any]:
    """A type and zone for a grid over series that have no times at all."""
    if not grid.every.temporal:
        return WHOLE, None
    bound = next((bound for span in grid.spans for bound in span if bound is not None), None)
    if isinstance(bound, dt.timedelta | np.timedelta64):
        return time_type(np.dtype("m8[us]")), None
    zone = getattr(bound, "tzinfo", None)
    return time_type(np.dtype("M8[us]"), zone), zone


def _instants(stamps: Any, type: TimeType, zone: Any, on_wall: bool) -> Any:
    """A Timestamp or a DatetimeIndex, as the grid counts it."""
    if stamps.tz is not None and not type.zoned:
        raise ValueError("it has a zone but the times are naive")
    if stamps.tz is not None:
        return stamps.tz_convert(tzinfo_of(zone)).tz_localize(None) if on_wall else stamps
    return (
        stamps if on_wall or not type.zoned else stamps.tz_localize(tzinfo_of(zone), "NaT", "NaT")
    )


def _timestamp(bound: Any, type: TimeType, zone: Any, on_wall: bool) -> int:
    if not isinstance(bound, str | dt.date | np.datetime64):
        raise ValueError(f"the times are {type.family}")
    given = pd.Timestamp(bound)
    if given is pd.NaT:
        raise ValueError("it is null")
    # pandas puts "8h" in the year 1, and "08:00" on the day of the call.
    if isinstance(bound, str) and NO_DATE.fullmatch(bound):
        raise ValueError("it has no date")
    stamp = _instants(given, type, zone, on_wall)
    if stamp is pd.NaT:
        if given != given.normalize():  # a day starts even if its midnight is skipped
            raise ValueError(f"the clocks of {zone} skip or repeat it, so give it an offset")
        stamp = given.tz_localize(tzinfo_of(zone), True, "shift_forward")
    exact = stamp.asm8
    return int(exact.view(np.int64)) * tick_of(exact.dtype)


def read_bound(
    bound: Any, type: TimeType, zone: Any, on_wall: bool = False, what: str = "the grid bound"
) -> Any:
    """A grid bound as a number: nanoseconds for temporal keys, by the wall clock if `on_wall`."""
    if bound is None:
        return None
    try:
        if type.dtype.kind == "M":
            return _timestamp(bound, type, zone, on_wall)
        if type.temporal and isinstance(bound, str):
            duration = read_duration("bound", bound, signed=True)
            duration.check_suits(type)
            return duration.amount
        if isinstance(bound, dt.timedelta | np.timedelta64):
            if type.temporal and not pd.isna(bound):
                return nanoseconds_in(bound)
        elif not type.temporal and isinstance(bound, Real | Decimal) and bound is not bool(bound):
            number = read_number(bound)
            if isinstance(number, float) and not math.isfinite(number):
                raise ValueError("it is not finite")
            return number
        raise ValueError(f"the times are {type.family}")
    except (ValueError, ArithmeticError) as error:
        reason = str(error).removesuffix(".")
        raise AlignError(f"{what} {bound!r} cannot be used: {reason}.") from None


def read_bounds(bounds: Sequence[Any], type: TimeType, zone: Any, on_wall: bool) -> list[Any]:
    """`read_bound` for each. pandas reads many datetimes of one kind at once."""
    if len(bounds) > MANY_BOUNDS and type.dtype.kind == "M":
        exact = _many_timestamps(bounds, type, zone, on_wall)
        if exact is not None:
            return exact
    return [read_bound(bound, type, zone, on_wall) for bound in bounds]


def _many_timestamps(
    bounds: Sequence[Any], kind: TimeType, zone: Any, on_wall: bool
) -> list[int] | None:
    objects = np.fromiter(bounds, object, len(bounds))
    classes = object_classes(objects)
    try:
        if classes == {np.datetime64} and len({bound.dtype for bound in bounds}) == 1:
            stamps = pd.DatetimeIndex(np.array(bounds, bounds[0].dtype))
        elif classes <= {pd.Timestamp, dt.datetime}:
            stamps = pd.DatetimeIndex(objects)
        else:
            return None
        stamps = _instants(stamps, kind, zone, on_wall)
    except (ValueError, TypeError, OverflowError):  # which reading them one by one will explain
        return None
    tick = tick_of(np.dtype(f"M8[{stamps.unit}]"))
    keys: list[int] = stamps.asi8.tolist()
    return None if stamps.hasnans else keys if tick == 1 else [key * tick for key in keys]
