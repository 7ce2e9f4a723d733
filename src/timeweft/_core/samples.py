"""A series' samples in the order that the kernels search, and the check of that order."""

import numpy as np

from .. import _kernels
from .._errors import AlignError, UnsortedError
from .._machine import threads_for
from .._tables import Array
from .._tables.times import INT64, UINT64, Times
from .._time.clock import Scale, rescale, widen
from .groups import group_labels
from .series import Series


class Samples:
    """Keys that ascend within each group. `rows` maps them to the table, unless they are as there.

    With groups, either each is the stretch `starts[g]:stops[g]`, or all keys ascend together and
    `codes` names each sample's group. If `unchecked`, the kernels check the order as they go.
    """

    rows: Array | None = None
    starts: Array | None = None
    stops: Array | None = None
    codes: Array | None = None
    groups = 0
    unchecked = False
    _rescaled: dict[tuple[Scale, bool], Array | None] | None = None

    def __init__(self, keys: Array, table_rows: int) -> None:
        self.keys = keys
        self.table_rows = table_rows

    def on_scale(self, scale: Scale, wide: bool) -> Array | None:
        """The keys on `scale`, kept for later calls; None if they need to be `wide`."""
        if self._rescaled is None:
            self._rescaled = {}
        if (scale, wide) not in self._rescaled:
            self._rescaled[scale, wide] = (widen if wide else rescale)(self.keys, scale)
        return self._rescaled[scale, wide]

    def in_order(self, values: Array) -> Array:
        return values if self.rows is None else values[self.rows]

    def without(self, absent: Array) -> "Samples":
        """These samples, less the table rows flagged in `absent`."""
        kept = np.flatnonzero(~self.in_order(absent))
        fewer = Samples(self.keys[kept], self.table_rows)
        fewer.rows = kept if self.rows is None else self.rows[kept]
        fewer.groups = self.groups
        if self.codes is not None:
            fewer.codes = self.codes[kept]
        if self.starts is not None and self.stops is not None:
            fewer.starts, fewer.stops = (
                kept.searchsorted(self.starts),
                kept.searchsorted(self.stops),
            )
        return fewer

    def stretches(self) -> tuple[Array, Array]:
        """Each group's start and stop. An ungrouped series is one group."""
        if self.starts is None or self.stops is None:
            return np.zeros(1, np.intp), np.full(1, len(self.keys), np.intp)
        return self.starts, self.stops


def time_order(keys: Array, *, stable: bool = True) -> Array:
    # A copy, because NumPy's sorts run out of bounds if another thread changes the keys.
    return np.argsort(keys.copy(), kind="stable" if stable else None)


def is_ascending(keys: Array, threads: int | None) -> bool:
    return _kernels.is_ascending(keys, threads_for(len(keys) / 2, threads))


def times_ascend(times: Times, threads: int | None) -> bool:
    """Whether no time is null, or earlier than the one before it."""
    return times.checked or (
        not times.starts_with_null() and is_ascending(times.sortable(), threads)
    )


def unchecked_samples(series: Series) -> Samples:
    """An ungrouped series as it is, for the kernels to check while it is in cache."""
    keys = series.times.keys
    samples = Samples(keys, len(keys))
    samples.unchecked = not series.times.checked
    return samples


def checked_samples(
    series: Series, codes: Array | None, groups: int, threads: int | None, *, interleave: bool
) -> Samples:
    """A series in search order. `interleave` allows groups to stay mixed if all times ascend."""
    times = series.times
    keys = times.sortable()
    samples = Samples(times.keys, len(keys))
    samples.groups = groups
    ascends = times_ascend(times, threads)
    if not ascends:
        refuse_null_times(series)
    if codes is None:
        if not ascends:
            samples.rows = _sorting_order(series, keys, None)
            samples.keys = times.keys[samples.rows]
        return samples
    if ascends and interleave:
        samples.codes = codes
        return samples

    bounds = _kernels.find_runs(keys, codes, groups)
    if bounds is not None:
        present = codes[bounds[:-1]]
        if len(np.unique(present)) == len(present):  # already one stretch per group
            samples.starts, samples.stops = np.zeros((2, groups), np.intp)
            samples.starts[present], samples.stops[present] = bounds[:-1], bounds[1:]
            return samples

    workers = threads_for(4 * len(keys), threads)
    bounds, (keys_by_group, rows) = _kernels.partition(codes, groups, [keys, None], workers)
    if not ascends and not ascends_between(keys_by_group, bounds):
        order = _sorting_order(series, keys, codes)
        columns = [keys[order], order]
        bounds, (keys_by_group, rows) = _kernels.partition(codes[order], groups, columns, workers)
    unsigned = times.keys.dtype == UINT64
    samples.keys = times.keys[rows] if unsigned else keys_by_group
    samples.rows, samples.starts, samples.stops = rows, bounds[:-1], bounds[1:]
    return samples


def ascends_between(keys: Array, bounds: Array) -> bool:
    runs = _kernels.find_runs(keys, None, len(bounds))
    return runs is not None and bool((bounds[bounds.searchsorted(runs)] == runs).all())


def refuse_null_times(series: Series) -> None:
    nulls = series.times.nulls()
    if nulls is not None:
        raise null_time_error(series.label, int(nulls.argmax()))


def null_time_error(label: str, row: int) -> AlignError:
    return AlignError(f"{label} has a null time in row {row}. Drop the rows that have no time.")


def _sorting_order(series: Series, keys: Array, codes: Array | None) -> Array:
    """The stable order of an unsorted series, which is an error unless it asked for that."""
    if series.rule.sort:
        return time_order(keys)
    rows = np.arange(len(keys), dtype=INT64) if codes is None else np.argsort(codes, kind="stable")
    steps_back = keys[rows[1:]] < keys[rows[:-1]]
    if codes is not None:
        steps_back &= codes[rows[1:]] == codes[rows[:-1]]
    if not steps_back.any():
        raise changed_error()
    found = np.flatnonzero(steps_back)
    first = found[rows[found + 1].argmin()]
    before, row = int(rows[first]), int(rows[first + 1])
    group = group_labels(series.by, np.array([row]))[0] if series.by else ()
    time, time_before = series.times.show(row), series.times.show(before)
    raise unsorted_error(series.label, group, row, time, before, time_before, series.rule.can_sort)


def unsorted_error(
    label: str,
    group: tuple[object, ...],
    row: int,
    time: str,
    row_before: int,
    time_before: str,
    can_sort: bool = True,
) -> UnsortedError:
    within = f" within group {group if len(group) > 1 else group[0]!r}" if group else ""
    advice = "Sort it, or pass sort=True" if can_sort else "Sort it first"
    return UnsortedError(
        f"{label} is not sorted by time{within}: row {row} has {time}, but row {row_before} has "
        f"{time_before}. {advice}."
    )


def changed_error() -> AlignError:
    return AlignError("a series changed during the call. Do not write to it from another thread.")
