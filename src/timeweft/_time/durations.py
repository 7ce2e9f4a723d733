"""Tolerances, delays, look-backs and grid steps."""

import datetime as dt
import functools
import math
import re
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._tables.numpy import NANOSECONDS
from .._tables.times import UNTYPED, TimeType

DurationLike: TypeAlias = str | dt.timedelta | np.timedelta64 | float

_SECOND = 10**9
_SPELLINGS = {
    1: "ns nanos nanosecond nanoseconds",
    10**3: "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s micros microsecond microseconds",
    10**6: "ms millis millisecond milliseconds",
    _SECOND: "s sec secs second seconds",
    60 * _SECOND: "m min mins minute minutes",
    3600 * _SECOND: "h hr hrs hour hours",
    86_400 * _SECOND: "d day days",
    7 * 86_400 * _SECOND: "w week weeks",
}
_UNITS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
_TERM = r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([^\W\d]+)\s*"
_CALENDAR = re.compile(r"M|MS|ME|(?i:mo|mon|months?|q|qs|qe|y|ys|ye|yr|years?)")


class Duration(NamedTuple):
    name: str
    amount: int | float  # nanoseconds if temporal
    temporal: bool

    def check_suits(self, type: TimeType) -> None:
        if self.temporal == type.temporal or type is UNTYPED:
            return
        if self.temporal:
            raise AlignError(
                f"{self.name} is a length of time, but the times are numbers. "
                "Pass a number in the same unit as the times."
            )
        raise AlignError(
            f"{self.name}={self.amount} has no unit, but the times are {type.family}. "
            f"Pass a timedelta or a string such as '{self.amount}s'."
        )


def coarsest_tick(*nanoseconds: int) -> int:
    """The largest unit that holds all of these exactly."""
    return next(t for t in NANOSECONDS.values() if not any(n % t for n in nanoseconds))


def read_duration(name: str, value: object, *, positive: bool = False) -> Duration:
    try:
        amount, temporal = _amount(value)
        if amount < 0:
            raise AlignError("is negative")
        if positive and amount == 0:
            raise AlignError("must be more than zero")
        if amount == math.inf and name != "tolerance":
            raise AlignError("must be finite")
    except AlignError as error:
        raise AlignError(f"{name}={value!r} {error}.") from None
    return Duration(name, amount, temporal)


def _amount(value: object) -> tuple[int | float, bool]:
    if isinstance(value, str):
        return _parse(value), True
    if value is pd.NaT or (isinstance(value, np.timedelta64) and np.isnat(value)):
        raise AlignError("is not a length of time")
    if isinstance(value, dt.timedelta | np.timedelta64):
        return nanoseconds_in(value), True
    if isinstance(value, pd.offsets.Tick | pd.offsets.Day):
        return value.nanos, True
    if isinstance(value, bool | np.bool_) or not isinstance(value, Real | Decimal):
        raise AlignError("is not a timedelta, a string such as '250ms', or a number")
    if isinstance(value, Integral):
        return int(value), False
    number = float(value)
    if math.isnan(number):
        raise AlignError("is not a number")
    return int(number) if number.is_integer() else number, False


def nanoseconds_in(value: dt.timedelta | np.timedelta64) -> int:
    if isinstance(value, pd.Timedelta):
        value = value.to_timedelta64()
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1) * 1000
    unit, multiple = np.datetime_data(value.dtype)
    if unit == "generic":
        raise AlignError("has no unit")
    return int(value.astype(np.int64)) * multiple * _unit_size(unit)


def _unit_size(unit: str) -> int:
    if _CALENDAR.fullmatch(unit):
        raise AlignError("is in months or years, which have no fixed length; use days")
    if unit.lower() not in _UNITS:
        raise AlignError(f"has the unknown unit {unit!r}; use ns, us, ms, s, min, h, D or W")
    return _UNITS[unit.lower()]


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> int:
    text = text.strip()
    if text.startswith("-"):
        raise AlignError("is negative")
    if re.fullmatch(r"[\d.]+(e[+-]?\d+)?", text):
        raise AlignError(f"has no unit; write '{text}s' or '{text}ms', or pass a number")
    if re.fullmatch(f"(?:{_TERM})+", text):
        total = sum(Fraction(n) * _unit_size(unit) for n, unit in re.findall(_TERM, text))
        if total.denominator != 1:
            raise AlignError("is not a whole number of nanoseconds")
        return int(total)
    # Clock and ISO 8601 forms. pandas would read the months of 'P1M' as minutes.
    if ":" in text or re.fullmatch(r"P[\dWD]*(T.+)?", text):
        try:
            return nanoseconds_in(pd.Timedelta(text))
        except (ValueError, OverflowError):
            pass
    raise AlignError("is not a duration; write it like '250ms', '5min' or '1h30min'")
