"""NumPy arrays in the form that the kernels and the table libraries take."""

from typing import Any

import numpy as np

from .._errors import AlignError
from .base import Array

NAT = np.iinfo(np.int64).min
NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
UNITS = {tick: unit for unit, tick in NANOSECONDS.items()}

# Types that the kernels read as they are.
PLAIN = frozenset(
    [np.dtype(code) for code in "?bhilqBHILQefd"]
    + [np.dtype(f"{kind}8[{unit}]") for kind in "Mm" for unit in ("s", "ms", "us", "ns")]
    + [np.dtype("M8[D]")]
)


def plain(array: Array) -> Array | None:
    """`array` with native byte order, alignment and a usual time unit; None if not fixed-width."""
    dtype = array.dtype
    if dtype in PLAIN and array.flags.aligned:
        return array
    dtype = dtype.newbyteorder("=") if dtype.kind in "biufMm" else dtype
    if dtype.kind in "Mm" and dtype not in PLAIN:
        unit = np.datetime_data(dtype)[0]
        if unit in ("ps", "fs", "as") or (dtype.kind == "m" and unit in ("Y", "M")):
            raise AlignError(f"{dtype} is not supported. Convert it to a unit from days to ns.")
        if dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
            return in_unit(array.astype(dtype), "D")
        return in_unit(array.astype(dtype), unit if unit in ("ms", "us", "ns") else "s")
    return array.astype(dtype) if dtype in PLAIN else None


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


def tick_of(dtype: np.dtype[Any]) -> int:
    """Nanoseconds per unit."""
    return NANOSECONDS[np.datetime_data(dtype)[0]]


def object_array(items: Any) -> Array:
    """One dimension, even if the items are tuples."""
    return np.fromiter(items, object, len(items))
