"""Checking and finding the order of times."""

import numpy as np

from .. import _kernels
from .._machine import threads_for
from .._time.times import Times
from .._time.units import SIGN, UINT64, Array, arange

# NumPy's merging is faster for keys that ascend for this long at a time.
LONG_RUN = 256


def sorted_times(keys: Array) -> tuple[Array, Array]:
    """int64 or float64 keys in stable order, and the row that each came from."""
    if _kernels.find_runs(keys, None, len(keys) // LONG_RUN) is None:
        return _kernels.sort_times(keys)
    # A copy, because NumPy's sorts run out of bounds if another thread changes the keys.
    keys = keys.copy()
    order = np.argsort(keys, kind="stable")
    return keys[order], order


def time_order(keys: Array) -> Array:
    return sorted_times((keys ^ SIGN).view(np.int64) if keys.dtype == UINT64 else keys)[1]


def times_ascend(times: Times, threads: int | None) -> bool:
    """Whether no time is null, or earlier than the one before it."""
    if times.checked:
        return True
    workers = threads_for(len(times.keys) / 2, threads)
    return not times.starts_with_null() and _kernels.is_ascending(times.sortable(), workers)


def ascends_between(keys: Array, bounds: Array) -> bool:
    runs = _kernels.find_runs(keys, None, len(bounds))
    return runs is not None and bool((bounds[bounds.searchsorted(runs)] == runs).all())


def first_step_back(keys: Array, codes: Array | None = None) -> tuple[int, int] | None:
    """The first row that is earlier than the one before it in its group, and that one."""
    rows = arange(len(keys)) if codes is None else np.argsort(codes, kind="stable")
    steps_back = keys[rows[1:]] < keys[rows[:-1]]
    if codes is not None:
        steps_back &= codes[rows[1:]] == codes[rows[:-1]]
    found = np.flatnonzero(steps_back)
    if not len(found):
        return None
    first = found[rows[found + 1].argmin()]
    return int(rows[first + 1]), int(rows[first])
