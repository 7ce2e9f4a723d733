"""The arithmetic of `at="union"`, whose rows are the times of all series, each plus its delay.

This module picks a type that holds those times, converts each series to it, and removes the float
times that differ from a neighbour only by rounding. `_core/union.py` does the merging.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._errors import AlignError
from .durations import Duration
from .float_margin import Margin, margin_of
from .moved_times import Moved
from .rescaling import exact_floats, running_latest
from .row_edges import finest_tick, is_real
from .time_types import REAL, UNSIGNED, UNTYPED, WHOLE, TimeType, time_type
from .times import Times
from .units import NAT, UINT64, Array, arange

# This pairs the type of a series' times with the series' delay.
TypeAndDelay: TypeAlias = tuple[TimeType, Duration | None]


def union_type(series: Sequence[TypeAndDelay], model: TimeType) -> TimeType:
    """Return the type of the union's times. If all series are untyped, the type is `model`."""
    typed = [(type, delay) for type, delay in series if type is not UNTYPED]
    if not typed:
        return model
    if model.temporal:
        return model.with_tick(min(finest_tick(type, delay) for type, delay in typed))
    dtype = np.result_type(*(type.dtype for type, _ in typed))
    delayed = any(delay for _, delay in typed)
    if any(is_real(type, delay) for type, delay in typed):
        return REAL if delayed else time_type(dtype)
    # Use int64 where NumPy would promote uint64 with a signed type to floats, which would round,
    # and where a delay could overflow a narrow integer type.
    return WHOLE if dtype.kind == "f" or (delayed and dtype != UINT64) else time_type(dtype)


def delayed_keys(
    times: Times, delay: Duration | None, starts: Array | None, type: TimeType
) -> Array:
    """Return the times plus the delay, as int64 or float64 keys in the unit of the union's `type`.

    The keys of an unsigned union are lowered by 2**63, so that they sort as int64. A calendar delay
    could reorder the times, so they are kept ascending in each group. The groups begin at `starts`.
    """
    if type.real:
        keys = exact_floats(times.keys)
        return keys if delay is None else margin_of([delay], None).ends(keys, 0)
    if not len(times.keys):
        return times.keys.view(np.int64)
    moved = Moved(times, NAT if type is UNSIGNED else 0).by(delay).keys(type.tick)
    if moved is None or (type.temporal and moved is not times.keys and NAT in moved):
        raise AlignError(
            f"it has a time that the union's type, {type.dtype}, cannot hold. Convert all series "
            "to one type that holds every time."
        )
    return running_latest(moved, starts) if delay and delay.varies(times.type) else moved


def is_rounded(delay: Duration | None, type: TimeType) -> bool:
    """Return whether adding the delay can round the times of a union of this type."""
    return type.real and delay is not None and not delay.is_zero


def _with_groups(keys: Array, counts: Array) -> Array:
    """Pair each key with its group in a complex number, which sorts by group and then by key."""
    pairs = np.empty(len(keys), np.complex128)
    pairs.real, pairs.imag = arange(len(counts)).repeat(counts), keys
    return pairs


def repeat_margin(series: Sequence[TypeAndDelay]) -> Margin:
    """Return the margin within which a delayed float time counts as a repeat of another time."""
    rounded = [(type, delay) for type, delay in series if delay and not delay.is_zero]
    narrowest = max((type for type, _ in rounded), key=lambda type: type.rounding)
    longest = max((delay for _, delay in rounded), key=lambda delay: delay.amount)
    return margin_of([longest], None, narrowest)._replace(shift=0.0)


def without_near_repeats(
    union: tuple[Array, Array], given: tuple[Array, Array], series: Sequence[TypeAndDelay]
) -> tuple[Array, Array]:
    """Drop the delayed times of a float union that differ from a neighbour only by rounding.

    `union`, `given` and the result are each a pair of keys and their counts by group. `given` is
    the union of the series that have no delay, and none of its times is dropped.
    """
    keys, counts = union
    margin = repeat_margin(series)
    pairs, given_pairs = _with_groups(keys, counts), _with_groups(*given)
    near = (margin.ends(keys[:-1], 1) >= keys[1:]) & (pairs.real[:-1] == pairs.real[1:])
    if not near.any():
        return union
    stays = np.zeros(len(keys), bool)
    stays[pairs.searchsorted(given_pairs)] = True
    # A run of nearly equal times that has no time from `given` keeps only its last time.
    runs = np.append(0, np.cumsum(~near))
    stays |= np.append(~near, True) & (np.bincount(runs, stays) == 0)[runs]
    return keys[stays], np.bincount(pairs.real[stays].astype(np.intp), minlength=len(counts))
