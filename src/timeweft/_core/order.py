"""Checking and finding the order of times."""

import numpy as np

from .. import _kernels
from .._machine import threads_for
from .._time.times import Times
from .._time.units import SIGN, UINT64, Array, arange

# If the keys' ascending runs are this long on average, NumPy's merge sort beats the kernels' sort.
LONG_RUN = 256
# Moving one row to its group takes about this many nanoseconds.
PARTITION_COST = 4


def sorted_times(keys: Array) -> tuple[Array, Array]:
    """Sort int64 or float64 keys stably. Return them with the row that each came from."""
    if _kernels.find_runs(keys, None, len(keys) // LONG_RUN) is None:
        return _kernels.sort_times(keys)
    # NumPy's sort can go out of bounds if another thread changes the keys, so sort a copy.
    keys = keys.copy()
    order = np.argsort(keys, kind="stable")
    return keys[order], order


def time_order(keys: Array) -> Array:
    """Return the positions that sort the keys stably. Keys may be int64, uint64 or float64."""
    return sorted_times((keys ^ SIGN).view(np.int64) if keys.dtype == UINT64 else keys)[1]


def times_ascend(times: Times, threads: int | None) -> bool:
    """Tell whether the times ascend, ties allowed, and none of them is null."""
    if times.checked:
        return True
    workers = threads_for(len(times.keys) / 2, threads)
    return not times.starts_with_null() and _kernels.is_ascending(times.sortable(), workers)


def ascends_between(keys: Array, bounds: Array) -> bool:
    """Tell whether the keys ascend within each group. `bounds` has the groups' boundaries."""
    runs = _kernels.find_runs(keys, None, len(bounds))
    return runs is not None and bool((bounds[bounds.searchsorted(runs)] == runs).all())


def first_step_back(keys: Array, codes: Array | None = None) -> tuple[int, int] | None:
    """Return the first row whose key is less than its group's previous one, and that previous row.

    The result is None if every group ascends.
    """
    rows = arange(len(keys)) if codes is None else np.argsort(codes, kind="stable")
    steps_back = keys[rows[1:]] < keys[rows[:-1]]
    if codes is not None:
        steps_back &= codes[rows[1:]] == codes[rows[:-1]]
    places = np.flatnonzero(steps_back)
    if not len(places):
        return None
    first = places[rows[places + 1].argmin()]
    return int(rows[first + 1]), int(rows[first])
