"""Bringing several segments into one shape, and stacking their rows."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pandas as pd

from .._errors import AlignError
from .._rules.options import Options, Source
from .._tables import (
    PANDAS,
    is_in_memory,
    native_of,
    read_array,
)
from .._time.time_types import UNTYPED
from .._time.times import Times
from .._time.units import arange
from .axis import Axis
from .driver import Segment, copied_index, lay_out, prepare, result_names, rows_in
from .plan import Plan, plan_for
from .result import Result
from .series import Series, read_series
from .unify import common_plans, unify

# So many segments are read while as many are filled.
AT_ONCE = 8


def stacked_table(
    items: list[tuple[Hashable, Any]], axes: list[Any], options: Options, label: Hashable | None
) -> Any:
    """`axes` has each segment's `at`."""
    coming = _segments(items, axes, options)
    segments = list(islice(coming, AT_ONCE))
    result, plans = None, list[Plan]()
    if len(items) > AT_ONCE and (rows := _expected_rows(items, axes)):
        result, plans = _fill_while_reading(segments, coming, rows, options)
    segments += coming
    first, library = segments[0], segments[0].axis.library
    for segment in segments:
        segment.axis.owned &= len(segments) == 1
    filled = len(plans)
    if filled < len(segments) or not _has_only_numbers(first, plans[0]):
        plans = common_plans(segments, options)
    names = result_names(first.axis, first.series, plans[0], *[label] * (label is not None))
    # A later segment may have changed the type of a column in all of them.
    holds = result is not None and all(plan.layout is result.layout for plan in plans[:filled])
    if result is None or not holds or result.rows != rows_in(segments):
        result, filled = Result(plans[0], rows_in(segments), first.axis), 0
    lay_out(result, segments[filled:], plans[filled:], rows_in(segments[:filled]))
    result.fill(options.threads)
    labels = []
    if label is not None:
        keys = library.adopt(read_array(pd.Index([key for key, _ in items], tupleize_cols=False)))
        sizes = [len(segment.axis.times.keys) for segment in segments]
        labels.append(library.take(keys, arange(len(sizes)).repeat(sizes)))
    return result.table(
        names, _index([segment.axis for segment in segments]), options.threads, labels
    )


def _segments(
    items: list[tuple[Hashable, Any]], axes: list[Any], options: Options
) -> Iterator[Segment]:
    """Each segment as it is read, with the library and the order of columns of the first."""
    coming = (read_series(own, options, at is None, (key,)) for (key, own), at in zip(items, axes))
    read, typed = [], None
    for found in coming:
        read.append(found)
        if typed := next((one for one in found if one.time_type is not UNTYPED), None):
            break
    names, first = _names_in(read[0]), None
    for found, (key, _), at in zip(chain(read, coming), items, axes):
        if typed is not None:
            _lend_time_type(typed, found)
        alike = _names_in(found) == names
        segment = prepare(found if alike else _in_order_of(read[0], found, at is None), at, options)
        first = first or segment
        segment.axis.library = first.axis.library
        _reorder_axis(segment.axis, first.axis.names)
        _check_same_columns(first, segment, items[0][0], key, alike)
        yield segment


def _expected_rows(items: list[tuple[Hashable, Any]], axes: list[Any]) -> int:
    """The rows of the result, if each axis is a table that tells them unread. Else 0."""
    total = 0
    for (_, series), at in zip(items, axes):
        if at is None and isinstance(series, list | tuple | Mapping):
            at = next(iter(series.values() if isinstance(series, Mapping) else series), None)
            at = at.data if isinstance(at, Source) else at
        if not is_in_memory(at):
            return 0
        total += len(at)
    return total


def _fill_while_reading(
    segments: list[Segment], coming: Iterator[Segment], rows: int, options: Options
) -> tuple[Result | None, list[Plan]]:
    """Fill the leading segments that share a plan, and give it for each. `segments` grows."""

    def plan_of(segment: Segment) -> Plan | None:
        with suppress(AlignError):  # which the types of other segments may yet resolve
            return plan_for(segment.axis, segment.series, options)
        return None

    if (plan := plan_of(segments[0])) is None:
        return None, []
    result, filled, row = Result(plan, rows, segments[0].axis), 0, 0

    def lay_out_more() -> bool:
        nonlocal filled, row
        segments.extend(islice(coming, filled + AT_ONCE - len(segments)))
        ready = segments[filled:]
        result.begin_again()
        # Another thread may have lengthened a table since its rows were counted.
        if row + rows_in(ready) > rows or any(plan_of(own) is not plan for own in ready):
            return False
        lay_out(result, ready, [plan] * len(ready), row)
        filled, row = len(segments), row + rows_in(ready)
        return bool(ready)

    more = lay_out_more()
    while more:
        more = result.fill(options.threads, lay_out_more)
    return result, [plan] * filled


def _has_only_numbers(segment: Segment, plan: Plan) -> bool:
    """Whether the plan tells the whole type of every column, as it does not for text or keys."""
    return not (plan.layout.taken or plan.layout.passed or segment.axis.by or segment.own_rows)


def _index(axes: Sequence[Axis]) -> Any:
    first = axes[0].index
    if first is None or len(axes) == 1:
        return copied_index(first)
    levels = []
    for level, name in enumerate(first.names):
        columns = [PANDAS.column(native_of(axis.index.get_level_values(level))) for axis in axes]
        native = PANDAS.concat([column.native for column in unify(name, columns, PANDAS)])
        levels.append(pd.Index(native, name=name, dtype=native.dtype))
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _lend_time_type(model: Series, series: list[Series]) -> None:
    """A period without rows has no type of time to make its axis from."""
    for one in series:
        if one.time_type is UNTYPED and not len(one.times.keys):
            one.parsed_times = Times(model.times.keys[:0], model.time_type, model.times.zone)
            one.time_type = model.time_type


def _permutation(names: list[Hashable], model: list[Hashable]) -> list[int] | None:
    """Where each of the model's names is, if the two differ only in order."""
    if names == model or len(names) != len(model) or set(names) != set(model):
        return None
    places = {name: place for place, name in enumerate(names)}
    return [places[name] for name in model]


def _names_in(series: list[Series]) -> list[list[Hashable]]:
    """What each series is known by. One of events has only its key."""
    return [one.names or [one.key] * one.named for one in series]


def _in_order_of(model: list[Series], found: list[Series], first_is_axis: bool) -> list[Series]:
    """The series of a later segment, and their columns, may come in another order."""
    places = {frozenset(names): place for place, names in enumerate(_names_in(model))}
    movable = sorted(
        found[first_is_axis:], key=lambda one: places.get(frozenset(_names_in([one])[0]), -1)
    )
    for one, like in zip(movable, model[first_is_axis:]):
        if order := _permutation(one.names, like.names):
            one.names = like.names
            one.columns = [one.columns[i] for i in order]
            one.positions = [one.positions[i] for i in order]
    return found[:first_is_axis] + movable


def _reorder_axis(axis: Axis, names: list[Hashable]) -> None:
    if order := _permutation(axis.names, names):
        axis.names, axis.columns = names, [axis.columns[i] for i in order]
        axis.numeric = tuple(new for new, old in enumerate(order) if old in axis.numeric)


def _shape(segment: Segment, with_names: bool = True) -> list[Any]:
    axis = segment.axis
    index = [] if axis.index is None else [f"an index of {axis.index.nlevels}"]
    return [
        *index,
        axis.names,
        *(_names_in(segment.series) if with_names else [len(segment.series)]),
    ]


def _check_same_columns(
    first: Segment, other: Segment, first_key: Any, key: Any, alike: bool
) -> None:
    """`alike` tells that the names of their series are known to agree."""
    if _shape(other, not alike) != _shape(first, not alike):
        raise AlignError(
            f"segment {key!r} has the columns {_shape(other)}, but segment {first_key!r} has "
            f"{_shape(first)}. Give every segment the same series, empty if need be."
        )
    for a, b in zip(first.series, other.series):
        if a.rule is not b.rule and _outputs(a) != _outputs(b):
            raise AlignError(b.label, " has another method, list or skipna than ", a.label, ".")


def _outputs(series: Series) -> list[Any]:
    rule = series.rule
    return [
        len(series.columns),
        *((m.method, m.suffix, rule.skips(m.method)) for m in rule.matches),
    ]
