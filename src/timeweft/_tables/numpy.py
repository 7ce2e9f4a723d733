"""NumPy arrays in the form that the kernels and the table libraries take."""

from typing import Any

import numpy as np

from .._errors import AlignError
from .._time.units import Array, in_unit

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


def object_array(items: Any) -> Array:
    """One dimension, even if the items are tuples."""
    return np.fromiter(items, object, len(items))
