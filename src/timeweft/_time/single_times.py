"""Single times as Python numbers, which compare exactly whatever their types and units."""

import math
from typing import Any, TypeAlias

import numpy as np

from .durations import as_float
from .times import Times
from .units import INT64_MIN, UINT64, Array

# A moment counts nanoseconds for datetimes and timedeltas, and is otherwise the number itself.
# It may be infinite.
Moment: TypeAlias = int | float
# Float moments are clamped to this magnitude, because an infinity cannot be rounded to an int.
BEYOND_ALL_KEYS = 2**200


def moment_at(times: Times, row: int) -> Moment:
    moment: Moment = times.keys.item(row) * times.type.tick
    return moment


def _last_key(times: Times, moment: Moment, strictly: bool) -> Any:
    """Return the greatest possible key at or before the moment, or None if there is none.

    With `strictly`, a key that equals the moment does not count.
    """
    if times.type.real:
        key = as_float(moment)
        if key < moment or (key == moment and not strictly):
            return key
        return None if key == -math.inf else math.nextafter(key, -math.inf)
    least = 0 if times.type.key_dtype is UINT64 else INT64_MIN
    if type(moment) is not int:
        moment = min(max(moment, -BEYOND_ALL_KEYS), BEYOND_ALL_KEYS)
    key = (math.ceil(moment) - 1 if strictly else math.floor(moment)) // times.type.tick
    return None if key < least else times.type.key_dtype.type(min(key, least + 2**64 - 1))


def count_before(times: Times, moment: Moment) -> int:
    """Count the times that are before the moment. The times must ascend."""
    key = _last_key(times, moment, True)
    return 0 if key is None else int(times.keys.searchsorted(key, "right"))


def count_through(times: Times, moment: Moment) -> int:
    """Count the times that are at or before the moment. The times must ascend."""
    key = _last_key(times, moment, False)
    return 0 if key is None else int(times.keys.searchsorted(key, "right"))


def at_or_before(times: Times, moment: Moment) -> Array:
    """Flag the times that are at or before the moment. The times may be in any order."""
    key = _last_key(times, moment, False)
    return np.zeros(len(times.keys), bool) if key is None else np.asarray(times.keys <= key)
