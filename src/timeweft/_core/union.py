"""Every distinct time of several series, group by group."""

from collections.abc import Sequence

import numpy as np

from .. import _kernels
from .._errors import AlignError
from .._machine import threads_for
from .._tables import Array
from .._tables.numpy import NAT, UNITS
from .._tables.times import FLOAT64, INT64, UINT64, UNTYPED, Times, TimeType, time_type
from .._time.clock import Scale, finest_tick, is_real, rescale
from .samples import Samples
from .series import Series


def _union_type(series: Sequence[Series], model: TimeType) -> TimeType:
    typed = [one for one in series if one.times.type is not UNTYPED]
    if not typed:
        return model
    if model.temporal:
        unit = UNITS[min(finest_tick(one.times.type, one.rule.delay) for one in typed)]
        return time_type(np.dtype(f"{model.dtype.kind}8[{unit}]"), model.zoned)
    dtype = np.result_type(*(one.times.type.dtype for one in typed))
    delayed = any(one.rule.delay for one in typed)
    if any(is_real(one.times.type, one.rule.delay) for one in typed):
        return time_type(FLOAT64 if delayed else dtype, False)
    # NumPy makes floats of uint64 with int64.
    return time_type(INT64 if dtype.kind == "f" or (delayed and dtype != UINT64) else dtype, False)


def _delayed_keys(series: Series, samples: Samples, type: TimeType) -> Array:
    """Keys in the union's unit, as int64 or float64 of the same order."""
    delay = series.rule.delay.amount if series.rule.delay else 0
    if type.real:
        scale = Scale(True, 1, delay)
    else:
        to_signed = -(2**63) if type.key_dtype is UINT64 else 0
        scale = Scale(False, series.times.type.tick // type.tick, delay // type.tick + to_signed)
    try:
        keys = rescale(samples.keys, scale)
    except AlignError as error:
        raise AlignError(f"{series.label}: {error}") from None
    if keys is None or (type.temporal and keys is not samples.keys and NAT in keys):
        raise AlignError(
            f"{series.label} has a time that the union's type, {type.dtype}, cannot hold. "
            "Convert all series to one type that holds every time."
        )
    return keys


def union(
    series: Sequence[Series],
    samples: Sequence[Samples],
    groups: Array,
    model: Times,
    threads: int | None,
) -> tuple[Times, Array]:
    """The times in the order of the `groups` codes, and how many each group has."""
    type = _union_type(series, model.type)
    lists = []
    for one, own in zip(series, samples):
        starts, stops = own.stretches()
        lists.append((_delayed_keys(one, own, type), starts[groups], stops[groups]))
    workers = threads_for(3 * sum(len(keys) for keys, _, _ in lists), threads)
    if len(lists) == 1:
        lists *= 2  # it still has duplicates to lose
    while len(lists) > 1:
        lists.sort(key=lambda entry: len(entry[0]))
        pairs = list(zip(lists[::2], lists[1::2]))
        lists = _kernels.merge_pairs(pairs, workers) + lists[2 * len(pairs) :]
    keys, starts, stops = lists[0]
    if type.key_dtype is UINT64:
        keys = keys.view(np.uint64) ^ np.uint64(1 << 63)
    elif keys.base is not None and keys.base.nbytes > 1.1 * keys.nbytes:
        keys = keys.copy()  # or the result would keep the room that duplicates left
    return Times(keys, type, model.zone), stops - starts
