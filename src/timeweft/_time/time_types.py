"""What kind of time a column holds: its unit, what it compares with, and if its days vary."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._errors import Advice, AlignError
from .calendar import has_changes
from .units import FLOAT64, INT64, UINT64, UNITS, tick_of


class TimeType:
    """The type of a column of times, without the name of its zone.

    Get instances from `time_type`. Equal types are then the same object, so `is` compares them.

    Attributes:
        zoned: Whether the times are datetimes with a time zone.
        changes: Whether the zone's offset may change, so that a day need not last 24 hours.
        temporal: Whether the times are datetimes or timedeltas.
        real: Whether the times are floats.
        tick: The nanoseconds in one unit of a temporal type, and otherwise 1.
        key_dtype: The 64-bit type in which the times are held and compared.
        rounding: The relative rounding error of a float narrower than 64 bits, and otherwise 0.
        family: What error messages call such times. Only times of one family can be compared.
    """

    def __init__(self, dtype: np.dtype[Any], zoned: bool, changes: bool) -> None:
        self.dtype = dtype
        self.zoned = zoned
        self.changes = changes
        self.temporal = dtype.kind in "Mm"
        self.real = dtype.kind == "f"
        self.tick = tick_of(dtype) if self.temporal else 1
        self.key_dtype: np.dtype[Any] = UINT64 if dtype == UINT64 else INT64
        if self.real:
            self.key_dtype = FLOAT64
        self.rounding = float(np.finfo(dtype).eps) if self.real and dtype.itemsize < 8 else 0.0
        datetimes = "zoned datetimes" if zoned else "naive datetimes"
        self.family = {"M": datetimes, "m": "timedeltas"}.get(dtype.kind, "numbers")

    def __reduce__(self) -> tuple[Any, ...]:
        return _interned, (self.dtype, self.zoned, self.changes)

    # The cache keeps each instance alive, which is harmless because `_interned` does so too.
    @functools.lru_cache(maxsize=None)  # noqa: B019, UP033
    def with_tick(self, tick: int) -> TimeType:
        """Return this temporal type in another unit."""
        dtype = np.dtype(f"{self.dtype.kind}8[{UNITS[tick]}]")
        return _interned(dtype, self.zoned, self.changes)


@functools.cache
def _interned(dtype: np.dtype[Any], zoned: bool, changes: bool) -> TimeType:
    return TimeType(dtype, zoned, changes)


def time_type(dtype: np.dtype[Any], zone: Any = None) -> TimeType:
    return _interned(dtype, zone is not None, has_changes(zone))


# UNTYPED is for a column with neither times nor a time type, such as an empty query result. Such a
# column can be compared with times of any type.
UNTYPED = time_type(np.dtype(object))
WHOLE, UNSIGNED, REAL = map(time_type, (INT64, UINT64, FLOAT64))


def check_comparable(a: TimeType, a_label: object, b: TimeType, b_label: object) -> None:
    """Refuse two types of different families. The labels name their owners in the message."""
    if a.family != b.family and UNTYPED not in (a, b):
        advice = Advice("convert", "Convert one.")
        if a.dtype.kind == b.dtype.kind == "M":
            advice = Advice("zone", "Give the naive one a zone with tz_localize.")
        raise AlignError(
            a_label,
            f" has {a.family} ({a.dtype}) but ",
            b_label,
            f" has {b.family} ({b.dtype}), which cannot be compared.",
            advice,
        )
