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

# An object of these classes is never a null, so a column of only these needs no search for nulls.
NEVER_NULL = {dt.date, dt.datetime, dt.timedelta, pd.Timestamp, pd.Timedelta, int}


def read_times(column: Column) -> Times:
    """Read a column as times, in place where possible.

    A column of object or null type that has no values gets the time type UNTYPED.
    """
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
            nulls = np.ones(size, bool) if size else None
            return Times(np.zeros(size, np.int64), UNTYPED, None, nulls)
    if data.dtype.kind == "b":
        raise _not_times("booleans")
    times = times_of(data, column.zone, column.mask)
    # Caching the time type lets later columns of this type take the early return above.
    column.type.time_type = times.type
    return times


def time_column(times: Times) -> Column:
    """Return times as a column that any library can adopt, without a copy where possible."""
    return Column(PANDAS, None, times.values(), times.mask, times.zone)


def _not_times(what: str) -> AlignError:
    if re.match(r"(large_)?(str|bytes|binary)(ing)?(_view)?\b", what.lower()):
        return AlignError(f"the times are text ({what}). Parse them first, with pd.to_datetime.")
    return AlignError(
        f"the times are {what}. Convert them to datetimes, dates, timedeltas, integers or floats."
    )


def _parse_objects(column: Column) -> Column:
    """Convert Python objects to a column of fixed width, unless all of them are null."""
    if is_database_decimal(column):
        raise AlignError(f"the times are text. {DATABASE_DECIMALS}, to bigint or float8.")
    if not type_name(column).lower().startswith(("object", "null")):
        raise _not_times(type_name(column))
    objects = column.native
    if not isinstance(objects, np.ndarray):
        objects = object_array(column.library.objects(objects))
    present = objects
    nulls = np.zeros(len(objects), bool)
    classes = object_classes(objects)
    if not classes <= NEVER_NULL:
        nulls = np.asarray(pd.isna(objects))
        present = objects[~nulls]
        classes = object_classes(present)
    if not len(present):
        return column

    def all_are(*bases: type) -> bool:
        return all(issubclass(cls, bases) and cls is not bool for cls in classes)

    try:
        if all_are(dt.date, np.datetime64):
            data, zone = _datetimes(present, classes)
        elif all_are(dt.timedelta, np.timedelta64):
            data, zone = pd.array(present, f"m8[{_unit(present, classes)}]").to_numpy(), None
        elif all_are(Integral, float, np.floating):
            data, zone = _numbers(present, whole=all_are(Integral)), None
        else:
            raise _not_times(" and ".join(sorted(cls.__name__ for cls in classes)) + " objects")
    except (OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta) as error:
        raise AlignError(f"no 64-bit type holds all of the times ({error}).") from None
    if not nulls.any():
        return Column(PANDAS, data, data, None, zone)
    whole = data.dtype.kind in "iu"
    spread = np.zeros(len(objects), data.dtype)
    spread[~nulls] = data
    spread[nulls] = 0 if whole else None  # NumPy stores None as NaN or NaT.
    return Column(PANDAS, spread, spread, nulls if whole else None, zone)


def _unit(present: Array, classes: set[type]) -> str:
    """Return "ns" if any of the datetimes or timedeltas is held in that unit, or else "us"."""
    if classes <= {dt.date, dt.datetime, dt.timedelta}:
        return "us"
    wrap = pd.Timedelta if isinstance(present[0], dt.timedelta | np.timedelta64) else pd.Timestamp
    times = present if classes == {wrap} else map(wrap, present)
    return "ns" if "ns" in map(attrgetter("unit"), times) else "us"


def _datetimes(present: Array, classes: set[type]) -> tuple[Array, Any]:
    """Return dates or datetimes as an array (in UTC if zoned), and the zone of the first one."""
    if classes == {dt.date}:
        days = np.fromiter(map(dt.date.toordinal, present), np.int64, len(present))
        return (days - dt.date(1970, 1, 1).toordinal()).view("M8[D]"), None
    zone = getattr(present[0], "tzinfo", None)
    mixed = AlignError("the times mix zoned and naive datetimes. Give all of them a zone.")
    # pandas would silently read naive times among zoned ones as UTC, so check for them here. It
    # raises for zoned times among naive ones, which is caught below.
    if zone is not None and any(getattr(time, "tzinfo", None) is None for time in present):
        raise mixed
    unit = _unit(present, classes)
    dtype = f"M8[{unit}]" if zone is None else pd.DatetimeTZDtype(unit, "UTC")
    try:
        return pd.DatetimeIndex(present, dtype=dtype).asi8.view(f"M8[{unit}]"), zone
    except ValueError:
        if zone is None and any(getattr(time, "tzinfo", None) for time in present):
            raise mixed from None
        raise


def _numbers(present: Array, *, whole: bool) -> Array:
    """Return numbers as an array that holds them exactly. `whole` means that all are integers."""
    if whole:
        integers = list(map(int, present))
        needs_unsigned = min(integers) >= 0 and max(integers) >= 2**63
        return np.array(integers, np.uint64 if needs_unsigned else np.int64)
    floats = present.astype(np.float64)
    if any(int(a) != b for a, b in zip(present, floats.tolist()) if isinstance(a, Integral)):
        raise AlignError("the times mix floats with integers that a float would round.")
    return floats
