"""The units and NumPy types of times.

A tick is the unit of a column of times, given as its length in nanoseconds: 1,000 for
`datetime64[us]`. A key is a time as a count of ticks. Times that are plain numbers have the tick 1.
"""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import AlignError

Array: TypeAlias = NDArray[Any]

INT64, UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
NAT = INT64_MIN  # This is the key of a null datetime or timedelta.
SIGN = np.uint64(1 << 63)  # Flipping this bit maps uint64 to int64 in the same order, and back.
SECOND = 10**9
DAY = 86_400 * SECOND
# `coarsest_tick` relies on the order, which is from coarse to fine.
NANOSECONDS = {"D": DAY, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
UNITS = {tick: unit for unit, tick in NANOSECONDS.items()}


def arange(*bounds: int) -> Array:
    """Return `np.arange` as int64, which the kernels need. NumPy 1 on Windows would give int32."""
    return np.arange(*bounds, dtype=np.int64)


@functools.cache
def tick_of(dtype: np.dtype[Any]) -> int:
    """Return the nanoseconds in one unit of a datetime or timedelta type."""
    return NANOSECONDS[np.datetime_data(dtype)[0]]


@functools.lru_cache(maxsize=1024)
def coarsest_tick(*nanoseconds: int) -> int:
    """Return the largest tick that divides all of these lengths."""
    divisor = math.gcd(*nanoseconds)
    return next(tick for tick in UNITS if divisor % tick == 0)


def in_unit(times: Array, unit: str) -> Array:
    """Convert times to a finer unit, and raise an error where NumPy would overflow silently."""
    dtype = np.dtype(f"{times.dtype.kind}8[{unit}]")
    if times.dtype == dtype:
        return times
    present = times[~np.isnat(times)]
    if len(present):
        for end in (present.min(), present.max()):
            try:
                fits = end.astype(dtype).astype(times.dtype) == end
            except OverflowError:
                fits = False
            if not fits:
                raise AlignError(f"{end} does not fit in {dtype}. Use one unit that holds all.")
    return times.astype(dtype)
