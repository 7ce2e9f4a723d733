"""Every distinct time of several series, group by group."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .. import _kernels
from .._errors import AlignError
from .._machine import threads_for
from .._time.times import Times
from .._time.union import delayed_keys, is_rounded, union_type, without_near_repeats
from .._time.units import SIGN, UINT64, Array
from .series import Series

# Keys, and where each group starts and stops among them.
Stretches: TypeAlias = tuple[Array, Array, Array]


def union(
    series: Sequence[Series], groups: Array | None, model: Times, threads: int | None
) -> tuple[Times, Array]:
    """The times in the order of the `groups` codes, and how many each group has."""
    kinds = list(dict.fromkeys((one.time_type, one.rule.delay) for one in series))
    type = union_type(kinds, model.type)
    lists, given, zero = [], [], np.zeros(1, np.intp)
    for one in series:
        samples, delay = one.samples, one.rule.delay
        keys = samples.keys
        if delay is not None or one.time_type is not type or keys.dtype == UINT64:
            try:
                times = Times(keys, one.time_type, one.times.zone)
                keys = delayed_keys(times, delay, samples.starts, type)
            except AlignError as error:
                raise error.about(one.label) from None
        if groups is None or samples.starts is None or samples.stops is None:
            lists.append((keys, zero, np.array([len(keys)], np.intp)))
        else:
            lists.append((keys, samples.starts, samples.stops))
        if not is_rounded(delay, type):
            given.append(lists[-1])
    workers = threads_for(3 * sum(len(keys) for keys, _, _ in lists), threads)
    keys, counts = _merged(lists, groups, workers)
    if len(given) < len(lists):
        exact = _merged(given, groups, workers) if given else (keys[:0], 0 * counts)
        keys, counts = without_near_repeats((keys, counts), exact, kinds)
    if type.key_dtype is UINT64:
        keys = keys.view(np.uint64) ^ SIGN
    elif keys.base is not None and keys.base.nbytes > 1.1 * keys.nbytes:
        keys = keys.copy()  # or the result would keep the room that duplicates left
    return Times(keys, type, model.zone), counts


def _merged(lists: list[Stretches], groups: Array | None, workers: int) -> tuple[Array, Array]:
    by_size = sorted(lists, key=lambda entry: len(entry[0]))
    return _kernels.merge_all(by_size, None if groups is None else groups.astype(np.intp), workers)
