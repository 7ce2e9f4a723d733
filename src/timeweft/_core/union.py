"""Every distinct time of several series, group by group."""

import numpy as np

from .. import _kernels
from .._errors import AlignError
from .._kernels import SearchOrder
from .._machine import threads_for
from .._time.time_types import TimeType
from .._time.times import Times
from .._time.union import delayed_keys, is_rounded, union_type, without_near_repeats
from .._time.units import SIGN, UINT64, Array
from .arrange import with_keys
from .series import Series


def union(
    series: list[Series], groups: Array | None, model: Times, threads: int | None
) -> tuple[Times, Array]:
    """The times in the order of the `groups` codes, and how many each group has."""
    by_kind = _kernels.alike(series)
    kinds = list(dict.fromkeys((alike[0].time_type, alike[0].rule.delay) for alike in by_kind))
    type = union_type(kinds, model.type)
    lists: list[SearchOrder] = []
    given: list[SearchOrder] = []
    for alike in by_kind:
        delay = alike[0].rule.delay
        if delay is None and alike[0].time_type is type and type.key_dtype is not UINT64:
            samples = _kernels.all_samples(alike)
        else:
            samples = [_on_union_scale(one, type) for one in alike]
        lists += samples
        given += [] if is_rounded(delay, type) else samples
    workers = threads_for(3 * sum(map(len, lists)), threads)
    keys, counts = _merged(lists, groups, workers)
    if len(given) < len(lists):
        exact = _merged(given, groups, workers) if given else (keys[:0], 0 * counts)
        keys, counts = without_near_repeats((keys, counts), exact, kinds)
    if type.key_dtype is UINT64:
        keys = keys.view(np.uint64) ^ SIGN
    elif keys.base is not None and keys.base.nbytes > 1.1 * keys.nbytes:
        keys = keys.copy()  # or the result would keep the room that duplicates left
    return Times(keys, type, model.zone), counts


def _on_union_scale(series: Series, type: TimeType) -> SearchOrder:
    samples = series.samples
    try:
        times = Times(samples.keys, series.time_type, series.zone)
        return with_keys(samples, delayed_keys(times, series.rule.delay, samples.starts, type))
    except AlignError as error:
        raise error.about(series.label) from None


def _merged(lists: list[SearchOrder], groups: Array | None, workers: int) -> tuple[Array, Array]:
    order = None if groups is None else groups.astype(np.intp)
    return _kernels.merge_all(sorted(lists, key=len), order, workers)
