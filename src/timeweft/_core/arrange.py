"""Putting a series' samples in the order that the kernels search."""

import functools
from collections.abc import Sequence

import numpy as np

from .. import _kernels
from .._errors import SORT_ADVICE, Advice, AlignError, Option, Row, null_time_error, unsorted_error
from .._kernels import SearchOrder
from .._machine import take_each, threads_for
from .._rules.rule import Rule
from .._time.row_edges import known_keys
from .._time.time_types import TimeType
from .._time.units import UINT64, Array, arange
from .groups import group_labels
from .order import ascends_between, first_step_back, sorted_times, times_ascend
from .series import Series

CANNOT_SORT = ("merge_asof", "align_batches")


def arrange(
    series: list[Series],
    groups: int,
    threads: int | None,
    *,
    check_later: bool = False,
    ascending_axis: TimeType | None = None,
) -> None:
    """Give each series its samples. Those with `by` must have their `codes`.

    With `check_later` the kernels check the order as they go, which needs an axis of one piece.
    For an axis that ascends throughout, groups may stay interleaved.
    """
    left = _kernels.unarranged(series, check_later, threads_for, threads)
    if left:
        arrange_one = functools.partial(_arrange, groups, threads, check_later, ascending_axis)
        # One thread sorts a series, so several are sorted side by side.
        sorting = sum(len(one.times.keys) for one in left if one.rule.sort)
        take_each(arrange_one, left, sorting // len(left), threads)


def _arrange(
    groups: int, threads: int | None, check_later: bool, axis: TimeType | None, one: Series
) -> None:
    if check_later and _ready_as_it_is(one):
        one.samples = SearchOrder(one.times.keys, len(one.times.keys))
        one.samples.unchecked = not one.times.checked
        return
    interleave = _can_interleave(one.rule, one.time_type, axis)
    one.samples = ordered_samples(one, groups, threads, interleave, one.samples)
    if one.rule.rearranges:
        one.samples = _revised(one, one.samples)


def _ready_as_it_is(series: Series) -> bool:
    rule = series.rule
    return not (series.by or rule.sort or rule.rearranges or series.times.starts_with_null())


@functools.lru_cache(maxsize=256)
def _can_interleave(rule: Rule, series: TimeType, axis: TimeType | None) -> bool:
    return axis is not None and not (
        rule.rearranges
        or rule.unique
        or any(method.covers for method in rule.methods)
        or any(d.varies(axis) or d.varies(series) for d in rule.durations)
        # A time that is computed from narrow floats settles on a sample of its own group.
        or (rule.durations and (axis.rounding or series.rounding))
    )


def check_order(series: Sequence[Series | None]) -> None:
    """Raise the error of the first series that is unsorted, among those not yet checked."""
    for one in series:
        if one is not None:
            checked(one)


def checked(series: Series) -> SearchOrder:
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
    """A series in search order. `interleave` allows groups to stay mixed if all times ascend.

    `samples` are its own, if those are known to ascend.
    """
    codes, ascends, keys = series.codes, True, None
    if samples is None:
        times = series.times
        keys, ascends = times.sortable(), times_ascend(times, threads)
        samples = SearchOrder(times.keys, len(keys))
    samples.groups = groups
    if ascends and (codes is None or interleave):
        samples.codes = codes
        return samples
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

    workers = threads_for(4 * len(keys), threads)
    bounds, (keys_by_group, rows) = _kernels.partition(codes, groups, [keys, None], workers)
    if not ascends and not ascends_between(keys_by_group, bounds):
        columns = list(_sorted(series, keys))
        bounds, (keys_by_group, rows) = _kernels.partition(
            codes[columns[1]], groups, columns, workers
        )
    samples = SearchOrder(stored[rows] if unsigned else keys_by_group, len(keys), rows, groups)
    samples.starts, samples.stops = bounds[:-1], bounds[1:]
    return samples


def refuse_null_times(series: Series) -> None:
    nulls = series.times.nulls()
    if nulls is not None:
        raise null_time_error(series.label, int(nulls.argmax()))


def _sorted(series: Series, keys: Array) -> tuple[Array, Array]:
    """The keys and rows of an unsorted series in order, which is an error unless it asked."""
    if series.rule.sort:
        return sorted_times(keys)
    found = first_step_back(keys, series.codes)
    if found is None:
        raise changed_error()
    late, early = ((row, series.times.show(row)) for row in found)
    advice = Advice("sort", "Sort it first.") if series.rule.caller in CANNOT_SORT else SORT_ADVICE
    raise unsorted_error(series.label, _group_at(series, found[0]), late, early, advice)


def _group_at(series: Series, row: int) -> tuple[object, ...]:
    return group_labels(series.by, arange(row, row + 1), shown=True)[0] if series.by else ()


def changed_error() -> AlignError:
    return AlignError("a series changed during the call. Do not write to it from another thread.")


def with_keys(samples: SearchOrder, keys: Array) -> SearchOrder:
    """The same samples on another scale."""
    other = SearchOrder(keys, samples.table_rows, samples.rows, samples.groups)
    other.starts, other.stops, other.codes = samples.starts, samples.stops, samples.codes
    other.known, other.replaced = samples.known, samples.replaced
    other.knowledge = samples.knowledge
    return other


def only(samples: SearchOrder, kept: Array) -> SearchOrder:
    """The samples at some ascending positions."""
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
    """Apply `known_at` and `revisions` to samples that share a time and a group."""
    keys, rule = samples.keys, series.rule
    repeats = np.zeros(len(keys) + 1, bool)  # whether a sample has the time of the one before it
    repeats[1:-1] = keys[1:] == keys[:-1]
    if samples.starts is not None:
        repeats[samples.starts] = False
    followed = repeats[1:]
    if series.known is None:
        return only(samples, np.flatnonzero(~followed)) if followed.any() else samples

    if (nulls := series.known.nulls()) is not None:
        raise AlignError(
            *(series.label, " has a null ", Option("known_at"), " in ", Row(int(nulls.argmax()))),
            ". Give each sample the time at which it became known, or drop it.",
        )
    known, replaced = known_keys(series.known), None
    known = known if samples.rows is None else known[samples.rows]
    tied = np.flatnonzero(repeats[:-1] | followed)
    revised = tied[repeats[tied]]
    revised = revised[known[revised] != known[revised - 1]]
    if len(revised) and rule.revisions is None:
        _refuse_revisions(
            series, int(revised[0] if samples.rows is None else samples.rows[revised[0]])
        )
    if (known[revised] < known[revised - 1]).any():
        order = arange(len(keys))
        order[tied] = tied[np.lexsort((known[tied], np.cumsum(~repeats[tied])))]
        known, samples.rows = known[order], order if samples.rows is None else samples.rows[order]
    if rule.revisions == "replace" and len(tied):
        replaced = np.where(followed, np.roll(known, -1), 2**63 - 1)
    _set_known(samples, known, replaced)
    return samples


def _refuse_revisions(series: Series, row: int) -> None:
    for method in series.rule.methods:
        if not method.takes_latest:
            group = _group_at(series, row)
            within = f" in group {group if len(group) > 1 else group[0]!r}" if group else ""
            raise AlignError(
                *(series.label, f" has samples for {series.times.show(row)}{within} that became "),
                *(
                    "known at different times, such as ",
                    Row(row),
                    ", and ",
                    Option("method", method.name),
                ),
                *(
                    " would use them all. Pass ",
                    Option("revisions", "replace"),
                    " if the later ones ",
                ),
                *("are corrections, or ", Option("revisions", "add"), " if each is an event."),
            )
