"""Moving keys to another unit and along it, without rounding or overflow."""

import functools
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._errors import AlignError
from .units import FLOAT64, INT64, SECOND, UINT64, Array, arange

WIDE = np.dtype([("high", np.int64), ("low", np.uint64)], align=True)
# No two 64-bit times in any unit are this far apart, and sums of it stay within 128 bits.
FARTHEST = 1 << 120
# Seconds beyond this, which is 30 billion years, count as this for the calendar.
CALENDAR_SECONDS = 10**18


class Scale(NamedTuple):
    """key * factor + offset."""

    factor: int = 1
    offset: int = 0


@functools.lru_cache(maxsize=1024)
def _wrapped(scale: Scale, unsigned: bool) -> tuple[int, ...] | None:
    """The scale and the range of keys that stay in int64 on it, all modulo 2**64."""
    factor, offset = scale
    low = max(-((2**63 + offset) // factor), 0 if unsigned else -(2**63))
    high = min((2**63 - 1 - offset) // factor, 2**64 - 1 if unsigned else 2**63 - 1)
    return tuple(n % 2**64 for n in (factor, offset, low, high)) if low <= high else None


def rescale(
    keys: Array, scale: Scale, wide: bool = False, more: tuple[Array, int] | None = None
) -> Array | None:
    """Integer keys on `scale`, plus `more[0] * more[1]` ticks. None if they must be `wide`."""
    if wide:  # which is slow, and rare
        exact = keys.astype(object) * scale.factor + scale.offset
        exact = exact if more is None else exact + more[0].astype(object) * more[1]
        widened = np.empty(len(keys), WIDE)
        widened["high"], widened["low"] = exact >> 64, exact & (2**64 - 1)
        return widened
    if scale != (1, 0) or keys.dtype != INT64:
        wrapped = _wrapped(scale, keys.dtype == UINT64) if len(keys) else (1, 0, 0, 0)
        moved = None if wrapped is None else _kernels.scaled(keys, *wrapped)
        if moved is None:
            return None
        keys = moved
    if more is None:
        return keys
    extra = rescale(more[0], Scale(more[1]))
    if extra is None:
        return None
    total = keys + extra
    return None if ((total < keys) != (extra < 0)).any() else total


def as_numbers(keys: Array) -> Array:
    """Keys that NumPy can compute with: Python ints for wide ones."""
    return (keys["high"].astype(object) << 64) + keys["low"] if keys.dtype == WIDE else keys


def steps_back(keys: Array) -> Array:
    """Whether each key but the first is less than the one before it."""
    if keys.dtype != WIDE:
        return np.asarray(keys[1:] < keys[:-1])
    high, low = keys["high"], keys["low"]
    return np.asarray(steps_back(high) | ((high[1:] == high[:-1]) & steps_back(low)))


def exact_floats(keys: Array) -> Array:
    if keys.dtype == FLOAT64:
        return keys
    floats = keys.astype(np.float64)
    if len(keys) and max(-floats.min(), floats.max()) >= 2.0**53:
        large = np.abs(floats) >= 2.0**53
        for key, rounded in zip(keys[large].tolist(), floats[large].tolist()):
            if key != rounded:
                raise AlignError(
                    f"the integer time {key} must be compared with floats, but a float would "
                    "round it. Use integers for all times and durations."
                )
    return floats


def whole_seconds(keys: Array, tick: int, nanoseconds: int = 0) -> Array:
    """Temporal keys plus some nanoseconds, rounded down to seconds for the calendar."""
    seconds, rest = divmod(nanoseconds, SECOND)
    seconds = min(max(seconds, -CALENDAR_SECONDS), CALENDAR_SECONDS)
    if tick >= SECOND:
        most = CALENDAR_SECONDS // (tick // SECOND)
        return np.asarray(keys.clip(-most, most) * (tick // SECOND) + seconds)
    whole, part = np.divmod(keys, SECOND // tick)
    return np.asarray(whole + (part >= -(-(SECOND - rest) // tick)) + seconds)


def running_latest(keys: Array, starts: Array | None = None) -> Array:
    """The keys, each raised to the latest before it in its stretch. Those begin at `starts`."""
    back = steps_back(keys)
    if starts is not None:
        back[starts[(starts > 0) & (starts < len(keys))] - 1] = False
    if not back.any():
        return keys
    if starts is None and keys.dtype != WIDE:
        return np.maximum.accumulate(keys)
    # In the order of stretch, then key, a running maximum never crosses a stretch's start.
    stretch = np.sort(np.zeros(1, np.intp) if starts is None else starts)
    parts = [keys["low"], keys["high"]] if keys.dtype == WIDE else [keys]
    order = np.lexsort([*parts, stretch.searchsorted(arange(len(keys)), "right")])
    ranks = np.empty_like(order)
    ranks[order] = arange(len(order))
    return keys[order[np.maximum.accumulate(ranks)]]


def order_keys(floats: Array) -> Array:
    """int64 keys in the order of some floats."""
    bits = (floats + 0.0).view(np.int64)
    return np.asarray(bits ^ ((bits >> 63) & (2**63 - 1)))
