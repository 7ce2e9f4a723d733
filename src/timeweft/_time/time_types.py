"""What kind of time a column holds: its unit, its family, and whether its days vary."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._errors import Advice, AlignError
from .calendar import has_changes
from .units import FLOAT64, INT64, UINT64, UNITS, tick_of


class TimeType:
    """A time column's type, less its zone. Equal types are the same object."""

    def __init__(self, dtype: np.dtype[Any], zoned: bool, changes: bool) -> None:
        self.dtype = dtype
        self.zoned = zoned
        self.changes = changes  # whether its days may be other than 24 hours long
        self.temporal = dtype.kind in "Mm"
        self.real = dtype.kind == "f"
        self.tick = tick_of(dtype) if self.temporal else 1
        self.key_dtype = FLOAT64 if self.real else UINT64 if dtype == UINT64 else INT64
        # The relative rounding of a float that is narrower than its key.
        self.rounding = float(np.finfo(dtype).eps) if self.real and dtype.itemsize < 8 else 0.0
        # Only times of one family can be compared.
        datetimes = "zoned datetimes" if zoned else "naive datetimes"
        self.family = {"M": datetimes, "m": "timedeltas"}.get(dtype.kind, "numbers")

    def __reduce__(self) -> tuple[Any, ...]:
        return _interned, (self.dtype, self.zoned, self.changes)

    @functools.lru_cache(maxsize=None)  # noqa: B019, UP033 (the types live for ever anyway)
    def with_tick(self, tick: int) -> TimeType:
        dtype = np.dtype(f"{self.dtype.kind}8[{UNITS[tick]}]")
        return _interned(dtype, self.zoned, self.changes)


@functools.cache
def _interned(dtype: np.dtype[Any], zoned: bool, changes: bool) -> TimeType:
    return TimeType(dtype, zoned, changes)


def time_type(dtype: np.dtype[Any], zone: Any = None) -> TimeType:
    return _interned(dtype, zone is not None, has_changes(zone))


# The type of a column with no time to tell by, as an empty query result has. It suits any other.
UNTYPED = time_type(np.dtype(object))
WHOLE, UNSIGNED, REAL = map(time_type, (INT64, UINT64, FLOAT64))


def check_comparable(a: TimeType, a_label: object, b: TimeType, b_label: object) -> None:
    if a.family != b.family and UNTYPED not in (a, b):
        advice = Advice("convert", "Convert one.")
        if a.dtype.kind == b.dtype.kind == "M":
            advice = Advice("zone", "Give the naive one a zone with tz_localize.")
        raise AlignError(
            *(a_label, f" has {a.family} ({a.dtype}) but "),
            *(b_label, f" has {b.family} ({b.dtype}), which cannot be compared.", advice),
        )
