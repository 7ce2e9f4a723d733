"""Putting a series' samples in the order that the kernels search: by group, and then by time.

The result is a `SearchOrder`. Only keys move. Values stay in the table, at the positions in `rows`:

    table   time   1  2  3  4        keys    1  3  2  4       starts  0  2
            group  a  b  a  b        rows    0  2  1  3       stops   2  4

Cheaper forms are used where possible. A sorted series without groups is searched in place, as is
one in which each group's rows are adjacent. If the series and the axis both ascend throughout,
the groups can stay interleaved, with a code for each sample.
"""

import functools
from collections.abc import Sequence

import numpy as np

from .. import _kernels
from .._errors import SORT_ADVICE, Advice, AlignError, Option, Row, null_time_error, unsorted_error
from .._kernels import SearchOrder
from .._machine import take_each, threads_for
from .._rules.revisions import followed_by_version, order_by_known
from .._rules.rule import Rule
from .._time.row_edges import known_keys
from .._time.time_types import TimeType
from .._time.units import UINT64, Array, arange
from .groups import group_labels
from .order import PARTITION_COST, ascends_between, first_step_back, sorted_times, times_ascend
from .series import Series

# These functions cannot sort, so their error for an unsorted series must not advise `sort=True`.
CANNOT_SORT = ("merge_asof", "align_batches")
# `SearchOrder.replaced` holds this time for a sample that is never corrected.
NEVER = 2**63 - 1


def arrange(
    series: list[Series],
    groups: int,
    threads: int | None,
    *,
    check_later: bool = False,
    ascending_axis: TimeType | None = None,
) -> None:
    """Set each series' `samples`. Series with `by` must have their `codes`, all below `groups`.

    `check_later` lets the kernels check the order as they search. The axis must then be one piece.
    `ascending_axis` is the type of the axis' times if those ascend throughout, and else None.
    """
    pending = _kernels.unarranged(series, check_later, threads_for, threads)
    if pending:
        arrange_one = functools.partial(_arrange, groups, threads, check_later, ascending_axis)
        # A sort uses only one thread, so several series are sorted side by side.
        to_sort = sum(len(each.times.keys) for each in pending if each.rule.sort)
        take_each(arrange_one, pending, to_sort // len(pending), threads)


def _arrange(
    groups: int, threads: int | None, check_later: bool, axis: TimeType | None, series: Series
) -> None:
    if check_later and _ready_as_it_is(series):
        series.samples = SearchOrder(series.times.keys, len(series.times.keys))
        series.samples.unchecked = not series.times.checked
        return
    interleave = _can_interleave(series.rule, series.time_type, axis)
    series.samples = ordered_samples(series, groups, threads, interleave, series.samples)
    if series.rule.rearranges:
        series.samples = _revised(series, series.samples)


def _ready_as_it_is(series: Series) -> bool:
    rule = series.rule
    return not (series.by or rule.sort or rule.rearranges or series.times.starts_with_null())


@functools.lru_cache(maxsize=256)
def _can_interleave(rule: Rule, series: TimeType, axis: TimeType | None) -> bool:
    """Tell whether the kernels can apply a rule while the series' groups stay interleaved.

    In that form they see only each group's closest sample on each side of a row. `axis` is None if
    the axis' times do not ascend throughout.
    """
    return axis is not None and not (
        rule.rearranges
        or rule.unique
        or any(method.covers for method in rule.methods)
        or any(d.varies(axis) or d.varies(series) for d in rule.durations)
        # With float32 or float16, a computed time snaps to a nearby sample of the same group.
        or (rule.durations and (axis.rounding or series.rounding))
    )


def check_order(series: Sequence[Series | None]) -> None:
    """Check the order of each series whose check was deferred, and raise for the first unsorted."""
    for each in series:
        if each is not None:
            checked_samples(each)


def checked_samples(series: Series) -> SearchOrder:
    """Return a series' samples, after checking their order if that check was deferred."""
    samples = series.samples
    if samples.unchecked:
        ordered_samples(series, 0, None)
        samples.unchecked = False
    return samples


def ordered_samples(
    series: Series,
    groups: int,
    threads: int | None,
    interleave: bool = False,
    samples: SearchOrder | None = None,
) -> SearchOrder:
    """Return a series' samples in search order. Raise if it is unsorted and its rule lacks `sort`.

    `interleave` allows groups to stay mixed if all times ascend. Pass the series' `samples` if they
    are known to ascend throughout, to save checking that again.
    """
    codes = series.codes
    ascends = True
    keys = None
    if samples is None:
        times = series.times
        keys, ascends = times.sortable(), times_ascend(times, threads)
        samples = SearchOrder(times.keys, len(keys))
    samples.groups = groups
    if ascends and (codes is None or interleave):
        samples.codes = codes
        return samples
    # Unsigned times are sorted as signed keys, but the result must hold the original, stored keys.
    stored, unsigned = samples.keys, series.time_type.key_dtype is UINT64
    keys = stored if keys is None else keys
    if not ascends:
        refuse_null_times(series)
    if codes is None:
        keys, rows = _sorted(series, keys)
        return SearchOrder(stored[rows] if unsigned else keys, len(keys), rows)

    if (stretches := _kernels.find_stretches(keys, codes, groups)) is not None:
        samples.starts, samples.stops = stretches[0], stretches[1]
        return samples

    workers = threads_for(PARTITION_COST * len(keys), threads)
    bounds, (keys_by_group, rows) = _kernels.partition(codes, groups, [keys, None], workers)
    if not ascends and not ascends_between(keys_by_group, bounds):
        keys, rows = _sorted(series, keys)
        bounds, (keys_by_group, rows) = _kernels.partition(
            codes[rows], groups, [keys, rows], workers
        )
    samples = SearchOrder(stored[rows] if unsigned else keys_by_group, len(keys), rows, groups)
    samples.starts, samples.stops = bounds[:-1], bounds[1:]
    return samples


def refuse_null_times(series: Series) -> None:
    nulls = series.times.nulls()
    if nulls is not None:
        raise null_time_error(series.label, int(nulls.argmax()))


def _sorted(series: Series, keys: Array) -> tuple[Array, Array]:
    """Return an unsorted series' keys in order, with their rows. Raise if `sort` is not set."""
    if series.rule.sort:
        return sorted_times(keys)
    step_back = first_step_back(keys, series.codes)
    if step_back is None:
        raise changed_error()
    late, early = ((row, series.times.show(row)) for row in step_back)
    advice = Advice("sort", "Sort it first.") if series.rule.caller in CANNOT_SORT else SORT_ADVICE
    raise unsorted_error(series.label, _group_at(series, step_back[0]), late, early, advice)


def _group_at(series: Series, row: int) -> tuple[object, ...]:
    return group_labels(series.by, arange(row, row + 1), shown=True)[0] if series.by else ()


def changed_error() -> AlignError:
    """Return the error for a series that was unsorted in one check and sorted in the next."""
    return AlignError("a series changed during the call. Do not write to it from another thread.")


def with_keys(samples: SearchOrder, keys: Array) -> SearchOrder:
    """Return the same samples with other keys, such as their times in a finer unit."""
    rekeyed = SearchOrder(keys, samples.table_rows, samples.rows, samples.groups)
    rekeyed.starts, rekeyed.stops, rekeyed.codes = samples.starts, samples.stops, samples.codes
    rekeyed.known, rekeyed.replaced = samples.known, samples.replaced
    rekeyed.knowledge = samples.knowledge
    return rekeyed


def subset(samples: SearchOrder, kept: Array) -> SearchOrder:
    """Return the samples at the ascending positions `kept`."""
    rows = kept if samples.rows is None else samples.rows[kept]
    fewer = SearchOrder(samples.keys.take(kept), samples.table_rows, rows, samples.groups)
    if samples.codes is not None:
        fewer.codes = samples.codes[kept]
    if samples.starts is not None and samples.stops is not None:
        fewer.starts, fewer.stops = map(kept.searchsorted, (samples.starts, samples.stops))
    if samples.known is not None:
        replaced = None if samples.replaced is None else samples.replaced[kept]
        _set_known(fewer, samples.known[kept], replaced)
    return fewer


def _set_known(samples: SearchOrder, known: Array, replaced: Array | None) -> None:
    samples.known, samples.replaced = known, replaced
    samples.knowledge = _kernels.summarise_knowledge(known, replaced)


def _revised(series: Series, samples: SearchOrder) -> SearchOrder:
    """Apply `known_at` and `revisions="replace"`. `_rules/revisions.py` explains the terms."""
    followed = followed_by_version(samples.keys, samples.starts)
    if series.known is None:
        # Without `known_at`, a correction is known from the start, so only last versions count.
        return subset(samples, np.flatnonzero(~followed)) if followed.any() else samples

    if (nulls := series.known.nulls()) is not None:
        raise AlignError(
            series.label, " has a null ", Option("known_at"), " in ", Row(int(nulls.argmax())),
            ". Give each sample the time at which it became known, or drop it.",
        )  # fmt: skip
    known = known_keys(series.known)
    if samples.rows is not None:
        known = known[samples.rows]
    replaced = None
    if followed.any():
        if series.rule.revisions is None:
            _check_unrevised(series, samples, followed, known)
        if (order := order_by_known(followed, known)) is not None:
            known = known[order]
            samples.rows = order if samples.rows is None else samples.rows[order]
        if series.rule.revisions == "replace":
            replaced = np.where(followed, np.roll(known, -1), NEVER)
    _set_known(samples, known, replaced)
    return samples


def _check_unrevised(series: Series, samples: SearchOrder, followed: Array, known: Array) -> None:
    """Refuse samples of one time with different `known_at`, if a method would use them all.

    Without `revisions`, they could be either corrections or separate events.
    """
    methods = [method for method in series.rule.methods if not method.takes_latest]
    if not methods:
        return
    revised = np.flatnonzero(followed[:-1] & (known[1:] != known[:-1])) + 1
    if len(revised):
        row = int(revised[0] if samples.rows is None else samples.rows[revised[0]])
        group = _group_at(series, row)
        within = f" in group {group if len(group) > 1 else group[0]!r}" if group else ""
        raise AlignError(
            series.label, f" has samples for {series.times.show(row)}{within} that became "
            "known at different times, such as ", Row(row), ", and ",
            Option("method", methods[0].name), " would use them all. Pass ",
            Option("revisions", "replace"), " if the later ones are corrections, or ",
            Option("revisions", "add"), " if each is an event.",
        )  # fmt: skip
