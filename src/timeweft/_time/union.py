"""The arithmetic of a union: its type, each series' delayed times in it, and float repeats."""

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

# The type of a series' times, and its delay.
Kind: TypeAlias = tuple[TimeType, Duration | None]


def union_type(kinds: Sequence[Kind], model: TimeType) -> TimeType:
    typed = [kind for kind in kinds if kind[0] is not UNTYPED]
    if not typed:
        return model
    if model.temporal:
        return model.with_tick(min(finest_tick(*kind) for kind in typed))
    dtype = np.result_type(*(type.dtype for type, _ in typed))
    delayed = any(delay for _, delay in typed)
    if any(is_real(*kind) for kind in typed):
        return REAL if delayed else time_type(dtype)
    # NumPy makes floats of uint64 with int64.
    return WHOLE if dtype.kind == "f" or (delayed and dtype != UINT64) else time_type(dtype)


def delayed_keys(
    times: Times, delay: Duration | None, starts: Array | None, type: TimeType
) -> Array:
    """Keys in the union's unit, as int64 or float64 of the same order. `starts` begin groups."""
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
    return type.real and delay is not None and not delay.is_zero


def _with_groups(keys: Array, counts: Array) -> Array:
    """Complex numbers, which sort by group and then by key."""
    pairs = np.empty(len(keys), np.complex128)
    pairs.real, pairs.imag = arange(len(counts)).repeat(counts), keys
    return pairs


def repeat_margin(kinds: Sequence[Kind]) -> Margin:
    """How near two times of a float union are, if only a delay's rounding sets them apart."""
    rounded = [(type, delay) for type, delay in kinds if delay and not delay.is_zero]
    narrowest = max((type for type, _ in rounded), key=lambda type: type.rounding)
    longest = max((delay for _, delay in rounded), key=lambda delay: delay.amount)
    return margin_of([longest], None, narrowest)._replace(shift=0.0)


def without_near_repeats(
    union: tuple[Array, Array], given: tuple[Array, Array], kinds: Sequence[Kind]
) -> tuple[Array, Array]:
    """A union's keys and its counts by group, less delayed times that only rounding sets apart.

    `given` is the union of the times without a delay, which all stay.
    """
    keys, counts = union
    margin = repeat_margin(kinds)
    pairs, fixed = _with_groups(keys, counts), _with_groups(*given)
    near = (margin.ends(keys[:-1], 1) >= keys[1:]) & (pairs.real[:-1] == pairs.real[1:])
    if not near.any():
        return union
    stays = np.zeros(len(keys), bool)
    stays[pairs.searchsorted(fixed)] = True
    # Of each run of near times, the given ones stay or, if there is none, the last.
    runs = np.append(0, np.cumsum(~near))
    stays |= np.append(~near, True) & (np.bincount(runs, stays) == 0)[runs]
    return keys[stays], np.bincount(pairs.real[stays].astype(np.intp), minlength=len(counts))
