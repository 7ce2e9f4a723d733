"""The units and NumPy types of times."""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import AlignError

Array: TypeAlias = NDArray[Any]

INT64, UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
NAT = -(2**63)
SIGN = np.uint64(1 << 63)  # flipping it puts uint64 in the order of int64, and back
SECOND = 10**9
DAY = 86_400 * SECOND
NANOSECONDS = {"D": DAY, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
UNITS = {tick: unit for unit, tick in NANOSECONDS.items()}


def arange(*bounds: int) -> Array:
    """Positions of 64 bits, as the kernels take them. NumPy 1 on Windows would give 32."""
    return np.arange(*bounds, dtype=np.int64)


@functools.cache
def tick_of(dtype: np.dtype[Any]) -> int:
    """Nanoseconds per unit."""
    return NANOSECONDS[np.datetime_data(dtype)[0]]


@functools.lru_cache(maxsize=1024)
def coarsest_tick(*nanoseconds: int) -> int:
    """The largest unit that holds all of these exactly."""
    whole = math.gcd(*nanoseconds)
    return next(tick for tick in UNITS if not whole % tick)


def in_unit(times: Array, unit: str) -> Array:
    """`times` in a finer unit, where NumPy alone would overflow silently."""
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
