"""Columns as times, and times as columns."""

import datetime as dt
import re
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._kernels import Column, object_classes
from .._time.time_types import UNTYPED
from .._time.times import Times, times_of
from .._time.units import Array
from .base import type_name
from .numpy import object_array
from .pandas import LIBRARY as PANDAS
from .values import DATABASE_DECIMALS, decoded, is_database_decimal

NEVER_NULL = {dt.date, dt.datetime, dt.timedelta, pd.Timestamp, pd.Timedelta, int}


def read_times(column: Column) -> Times:
    type = column.type
    if type.time_type is not None and (keys := column.keys) is not None:
        return Times(keys, type.time_type, type.zone)
    data = column.data
    if data is None:
        column = decoded(column)
        if column.data is None:
            column = _parse_objects(column)
        data = column.data
        if data is None:
            size = len(column)
            return Times(
                np.zeros(size, np.int64), UNTYPED, None, np.ones(size, bool) if size else None
            )
    if data.dtype.kind == "b":
        raise _not_times("booleans")
    times = times_of(data, column.zone, column.mask)
    column.type.time_type = times.type
    return times


def time_column(times: Times) -> Column:
    """A column over the same memory, where the type allows. Any library can adopt it."""
    values = times.values()
    return Column(PANDAS, None, values, times.mask, times.zone)


def _not_times(found: str) -> AlignError:
    if re.match(r"(large_)?(str|bytes|binary)(ing)?(_view)?\b", found.lower()):
        return AlignError(f"the times are text ({found}). Parse them first, with pd.to_datetime.")
    return AlignError(
        f"the times are {found}. Convert them to datetimes, dates, timedeltas, integers or floats."
    )


def _parse_objects(column: Column) -> Column:
    """Python objects as a typed column; the column itself if all are null."""
    if is_database_decimal(column):
        raise AlignError(f"the times are text. {DATABASE_DECIMALS}, to bigint or float8.")
    if not type_name(column).lower().startswith(("object", "null")):
        raise _not_times(type_name(column))
    objects = column.native
    if not isinstance(objects, np.ndarray):
        objects = object_array(column.library.objects(objects))
    present, nulls, kinds = objects, np.zeros(len(objects), bool), object_classes(objects)
    if not kinds <= NEVER_NULL:
        nulls = np.asarray(pd.isna(objects))
        present = objects[~nulls]
        kinds = object_classes(present)
    if not len(present):
        return column

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) and kind is not bool for kind in kinds)

    try:
        if all_are(dt.date, np.datetime64):
            data, zone = _datetimes(present, kinds)
        elif all_are(dt.timedelta, np.timedelta64):
            data, zone = pd.array(present, f"m8[{_unit(present, kinds)}]").to_numpy(), None
        elif all_are(Integral, float, np.floating):
            data, zone = _numbers(present, whole=all_are(Integral)), None
        else:
            raise _not_times(" and ".join(sorted(kind.__name__ for kind in kinds)) + " objects")
    except (OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta) as error:
        raise AlignError(f"no 64-bit type holds all of the times ({error}).") from None
    if not nulls.any():
        return Column(PANDAS, data, data, None, zone)
    whole = data.dtype.kind in "iu"
    spread = np.zeros(len(objects), data.dtype)
    spread[~nulls] = data
    spread[nulls] = 0 if whole else None
    return Column(PANDAS, spread, spread, nulls if whole else None, zone)


def _unit(present: Array, kinds: set[type]) -> str:
    if kinds <= {dt.date, dt.datetime, dt.timedelta}:
        return "us"
    wrap = pd.Timedelta if isinstance(present[0], dt.timedelta | np.timedelta64) else pd.Timestamp
    times = present if kinds == {wrap} else map(wrap, present)
    return "ns" if "ns" in map(attrgetter("unit"), times) else "us"


def _datetimes(present: Array, kinds: set[type]) -> tuple[Array, Any]:
    if kinds == {dt.date}:
        days = np.fromiter(map(dt.date.toordinal, present), np.int64, len(present))
        return (days - dt.date(1970, 1, 1).toordinal()).view("M8[D]"), None
    zone = getattr(present[0], "tzinfo", None)
    mixed = AlignError("the times mix zoned and naive datetimes. Give all of them a zone.")
    # pandas would take naive times to be in the zone, but it refuses zoned ones among the naive.
    if zone is not None and any(getattr(time, "tzinfo", None) is None for time in present):
        raise mixed
    unit = _unit(present, kinds)
    dtype = f"M8[{unit}]" if zone is None else pd.DatetimeTZDtype(unit, "UTC")
    try:
        return pd.DatetimeIndex(present, dtype=dtype).asi8.view(f"M8[{unit}]"), zone
    except ValueError:
        if zone is None and any(getattr(time, "tzinfo", None) for time in present):
            raise mixed from None
        raise


def _numbers(present: Array, *, whole: bool) -> Array:
    if whole:
        integers = list(map(int, present))
        return np.array(
            integers, np.uint64 if min(integers) >= 0 and max(integers) >> 63 else np.int64
        )
    floats = present.astype(np.float64)
    if any(int(a) != b for a, b in zip(present, floats.tolist()) if isinstance(a, Integral)):
        raise AlignError("the times mix floats with integers that a float would round.")
    return floats
