"""Putting an axis and a series on one scale, without rounding or overflow."""

import math
from typing import NamedTuple

import numpy as np

from .._errors import AlignError
from .._rules.options import Rule
from .._tables import Array
from .._tables.numpy import NANOSECONDS
from .._tables.times import FLOAT64, INT64, UNTYPED, TimeType
from .durations import Duration, coarsest_tick

WIDE = np.dtype([("high", np.int64), ("low", np.uint64)], align=True)
# No two 64-bit times in any unit are this far apart, and sums of it stay within 128 bits.
FARTHEST = 1 << 120


class Scale(NamedTuple):
    """key * factor + offset, in float64 if `real`."""

    real: bool
    factor: int
    offset: int | float


class Clock(NamedTuple):
    axis: Scale
    series: Scale
    tick: int | None  # nanoseconds per key, for temporal keys
    reach: int | float | None


def check_comparable(a: TimeType, a_label: str, b: TimeType, b_label: str) -> None:
    if a.family != b.family and UNTYPED not in (a, b):
        both_datetimes = a.dtype.kind == b.dtype.kind == "M"
        advice = "Give the naive one a zone with tz_localize" if both_datetimes else "Convert one"
        raise AlignError(
            f"{a_label} has {a.family} ({a.dtype}) but {b_label} has {b.family} ({b.dtype}), "
            f"which cannot be compared. {advice}."
        )


def finest_tick(type: TimeType, delay: Duration | None) -> int:
    """The unit that holds a series' delayed times."""
    if delay is None or not type.temporal:
        return type.tick
    return min(type.tick, coarsest_tick(int(delay.amount)))


def is_real(type: TimeType, delay: Duration | None) -> bool:
    return type.real or (delay is not None and isinstance(delay.amount, float))


def clock_for(axis: TimeType, series: TimeType, rule: Rule, coarsest: int | None = None) -> Clock:
    """The clock on which a series meets an axis, with ticks of at most `coarsest` nanoseconds."""
    axis = series if axis is UNTYPED else axis
    series = axis if series is UNTYPED else series
    for duration in (rule.reach, rule.delay):
        if duration is not None:
            duration.check_suits(series)
    delay = min(rule.delay.amount, FARTHEST if not series.real else math.inf) if rule.delay else 0
    reach = None if rule.reach is None or rule.reach.amount == math.inf else rule.reach.amount
    if axis.real or is_real(series, rule.delay):
        return Clock(Scale(True, 1, 0), Scale(True, 1, delay), None, reach)

    tick = min(axis.tick, finest_tick(series, rule.delay), coarsest or NANOSECONDS["D"])
    if reach is not None:
        # A look-back leaves out its far end.
        reach = min(int(-(-reach // tick)) - 1 if rule.aggregates else int(reach // tick), FARTHEST)
    # The axis moves back instead of the series forward, so that the series needs no copy.
    return Clock(
        Scale(False, axis.tick // tick, -(int(delay) // tick)),
        Scale(False, series.tick // tick, 0),
        tick if series.temporal else None,
        reach,
    )


def rescale(keys: Array, scale: Scale) -> Array | None:
    """The keys on `scale`, as they are if nothing changes; None if they leave int64."""
    real, factor, offset = scale
    if real:
        keys = keys if keys.dtype == FLOAT64 else _exact_floats(keys)
        return keys + offset if offset else keys
    if factor == 1 and not offset and keys.dtype == INT64:
        return keys
    if len(keys):
        low, high = int(keys.min()) * factor + offset, int(keys.max()) * factor + offset
        if low < -(2**63) or high >= 2**63:
            return None
    return wrapping_multiply_add(keys, factor, int(offset)).view(np.int64)


def wrapping_multiply_add(keys: Array, factor: int, offset: int) -> Array:
    """Modulo 2**64, which is exact whenever the result fits."""
    keys = keys.view(np.uint64)
    if factor == 1:
        return keys + np.uint64(offset % 2**64) if offset else keys
    keys = keys * np.uint64(factor % 2**64)
    if offset:
        keys += np.uint64(offset % 2**64)
    return keys


def widen(keys: Array, scale: Scale) -> Array:
    """Integer keys on `scale` in 128 bits. This is slow, and rare."""
    exact = keys.astype(object) * scale.factor + scale.offset
    wide = np.empty(len(keys), WIDE)
    wide["high"], wide["low"] = exact >> 64, exact & (2**64 - 1)
    return wide


def _exact_floats(keys: Array) -> Array:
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
