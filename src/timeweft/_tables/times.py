"""Time columns as flat keys, and what kind of time those keys are."""

import datetime as dt
import functools
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from . import PANDAS, Array, Column, Library, Native
from .numpy import NAT, object_array, tick_of
from .values import decoded, labels

INT64, UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class TimeType:
    """A time column's type, less its zone. Equal types are the same object."""

    __slots__ = ("dtype", "family", "key_dtype", "real", "temporal", "tick", "zoned")

    def __init__(self, dtype: np.dtype[Any], zoned: bool) -> None:
        self.dtype = dtype
        self.zoned = zoned
        self.temporal = dtype.kind in "Mm"
        self.real = dtype.kind == "f"
        self.tick = tick_of(dtype) if self.temporal else 1
        self.key_dtype = FLOAT64 if self.real else UINT64 if dtype == UINT64 else INT64
        # Only times of one family can be compared.
        datetimes = "zoned datetimes" if zoned else "naive datetimes"
        self.family = {"M": datetimes, "m": "timedeltas"}.get(dtype.kind, "numbers")

    def __reduce__(self) -> tuple[Any, ...]:
        return time_type, (self.dtype, self.zoned)


@functools.cache
def time_type(dtype: np.dtype[Any], zoned: bool, /) -> TimeType:
    return TimeType(dtype, zoned)


# The type of a column with no time to tell by, as an empty query result has. It suits any other.
UNTYPED = time_type(np.dtype(object), False)


class Times:
    """Contiguous int64, uint64 or float64 keys. Nulls are NaT, NaN, or flagged in `mask`."""

    __slots__ = ("checked", "keys", "mask", "type", "zone")

    def __init__(
        self, keys: Array, type: TimeType, zone: Any = None, mask: Array | None = None
    ) -> None:
        self.keys = keys
        self.type = type
        self.zone = zone
        self.mask = mask
        self.checked = False  # whether the caller knows that they ascend, without a null

    def nulls(self) -> Array | None:
        """Where the time is null, or None if it is nowhere."""
        if self.type.real:
            flags = np.isnan(self.keys)
        elif self.type.temporal:
            flags = self.keys == NAT
        else:
            return self.mask
        return flags if flags.any() else None

    def starts_with_null(self) -> bool:
        """Whether there is a null that checking the order would not find."""
        if self.mask is not None:
            return True
        if not len(self.keys):
            return False
        first = self.keys.item(0)
        return bool(first != first or (first == NAT and self.type.temporal))

    def sortable(self) -> Array:
        """int64 or float64 keys in the same order."""
        if self.type.key_dtype is UINT64:
            return (self.keys ^ np.uint64(1 << 63)).view(np.int64)
        return self.keys

    def take(self, rows: Array) -> "Times":
        mask = None if self.mask is None else self.mask[rows]
        return Times(self.keys[rows], self.type, self.zone, mask)

    def native_in(self, library: Library) -> Native:
        """A column over the same memory where the type allows."""
        if self.type is UNTYPED:
            return library.build(self.keys, self.mask)
        dtype = self.type.dtype
        data = self.keys.view(dtype) if self.type.temporal else self.keys.astype(dtype, copy=False)
        return library.build(data, self.mask, self.zone)

    def show(self, row: int) -> str:
        column = PANDAS.column(self.take(np.array([row])).native_in(PANDAS))
        try:
            return str(labels(column, np.array([0]))[0])
        except (ValueError, OverflowError, NotImplementedError):  # a year that pandas cannot print
            return str(self.keys[row].view(self.type.dtype))


def read_times(column: Column) -> Times:
    data = column.data
    if data is None:
        column = decoded(column)
        if column.data is None:
            column = _parse_objects(column)
        data = column.data
        if data is None:
            size = len(column.native)
            return Times(
                np.zeros(size, np.int64), UNTYPED, None, np.ones(size, bool) if size else None
            )
    type = time_type(data.dtype, column.zone is not None)
    if type.temporal:
        return Times(np.ascontiguousarray(data).view(INT64), type, column.zone)
    if data.dtype.kind == "b":
        raise _not_times("booleans")
    return Times(np.ascontiguousarray(data, type.key_dtype), type, None, column.mask)


def _not_times(found: str) -> AlignError:
    text = any(word in found.lower() for word in ("str", "bytes", "binary"))
    if text:
        return AlignError(f"the times are text ({found}). Parse them first, with pd.to_datetime.")
    return AlignError(
        f"the times are {found}. Convert them to datetimes, dates, timedeltas, integers or floats."
    )


def _parse_objects(column: Column) -> Column:
    """Python objects as a typed column; the column itself if all are null."""
    type_name = column.type_name()
    if not type_name.lower().startswith(("object", "null")):
        raise _not_times(type_name)
    objects = object_array(column.library.objects(column.native))
    nulls = np.asarray(pd.isna(objects))
    present = objects[~nulls]
    if not len(present):
        return column
    kinds = set(map(type, present))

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
    return "ns" if any(wrap(time).unit == "ns" for time in present) else "us"


def _datetimes(present: Array, kinds: set[type]) -> tuple[Array, Any]:
    if kinds == {dt.date}:
        days = np.fromiter(map(dt.date.toordinal, present), np.int64, len(present))
        return (days - dt.date(1970, 1, 1).toordinal()).view("M8[D]"), None
    zone = getattr(present[0], "tzinfo", None)
    if any((getattr(time, "tzinfo", None) is None) != (zone is None) for time in present):
        raise AlignError("the times mix zoned and naive datetimes. Give all of them a zone.")
    unit = _unit(present, kinds)
    dtype = f"M8[{unit}]" if zone is None else pd.DatetimeTZDtype(unit, "UTC")
    return pd.DatetimeIndex(present, dtype=dtype).asi8.view(f"M8[{unit}]"), zone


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
