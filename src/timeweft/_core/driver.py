"""One axis with the series to match to it, and the table that such segments make."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd

from .. import _kernels
from .._errors import AlignError, Option
from .._rules.keys import Key
from .._rules.options import Options
from .._tables import PANDAS, native_of
from .._tables.pandas_internals import header_of
from .._time.grid import Grid
from .arrange import arrange, ordered_samples, refuse_null_times
from .axis import Axis, first_series_axis, generated_axis, given_axis, is_generated, sort_axis
from .group_list import GroupList, list_groups
from .groups import encode_groups
from .plan import Plan, check_distinct, plan_for
from .result import Result
from .rows import Rows
from .series import Series


class Segment(NamedTuple):
    """An axis with its series. `rows` are grouped by the common key, and `own_rows` by others."""

    axis: Axis
    rows: Rows
    series: list[Series]
    own_rows: Mapping[Key | None, Rows] = MappingProxyType({})

    def by_key(self, series: Sequence[Series | None]) -> Iterator[tuple[Rows, list[Series | None]]]:
        """Each key's rows, and the series with None in place of those that have another key."""
        rows_of = [one and self.own_rows.get(one.rule.own_by, self.rows) for one in series]
        for rows in (self.rows, *self.own_rows.values()):
            yield rows, [one if used is rows else None for one, used in zip(series, rows_of)]


class _Labels(Sequence[object]):
    """The tables' names, which are made only for a message."""

    def __init__(self, tables: Sequence[Series | Axis]) -> None:
        self._tables = tables

    def __len__(self) -> int:
        return len(self._tables)

    def __getitem__(self, number: Any) -> Any:
        return self._tables[number].label


def _encode(keyed: Sequence[Series | Axis], options: Options) -> int:
    """Give codes to those of the tables that have `by` columns, and return the number of groups."""
    grouped = [table for table in keyed if table.by]
    if not grouped:
        return 0
    found, groups = encode_groups([own.by for own in grouped], _Labels(grouped), options.threads)
    for table, codes in zip(grouped, found):
        table.codes = codes
    return groups


def arrange_alone(
    series: list[Series], options: Options, check_later: bool = False
) -> GroupList | None:
    """Arrange series with no axis, and return the groups that they have."""
    grouped = _kernels.with_groups(series)
    groups = _encode(grouped, options)
    arrange(series, groups, options.threads, check_later=check_later and not grouped)
    return list_groups(grouped, groups, options.threads) if grouped else None


def on_common_key(axis: Axis, series: list[Series]) -> list[Series]:
    """The series that have no key of their own. If they have groups, so must the axis."""
    if axis.own_keys:
        series = [one for one in series if one.rule.own_by not in axis.own_keys]
    if not axis.by and (grouped := _kernels.with_groups(series)):
        raise AlignError(
            *(grouped[0].label, " has groups but the axis, ", axis.label, ", has none. Pass "),
            *(Option("by"), " to the call, with an axis that has those columns."),
        )
    return series


def prepare(series: list[Series], at: Any, options: Options) -> Segment:
    """Make the axis, and arrange the series for it. `at` may be an Axis already."""
    threads, library = options.threads, series[0].table.library if series else PANDAS
    if at is None:
        first, series = series[0], series[1:]
        axis = first_series_axis(first, series, options)
    elif is_generated(at):
        groups = arrange_alone(series, options, isinstance(at, Grid) and len(at.spans) == 1)
        axis = generated_axis(at, series, groups, options)
        return Segment(axis, Rows(axis.times, None, threads, axis.pieces), series)
    else:
        axis = at if isinstance(at, Axis) else given_axis(at, series, options, library)
    common = on_common_key(axis, series)
    count = _encode([axis, *common], options) if axis.by else 0
    rows = Rows(axis.times, axis.codes, threads)
    if at is None and not rows.ascends:
        if first.rule.sort:
            refuse_null_times(first)
            sort_axis(axis)
            rows = Rows(axis.times, axis.codes, threads)
        else:
            first.codes = axis.codes
            ordered_samples(first, count, threads)
    _arrange_for(rows, common, count)
    if not axis.own_keys:
        return Segment(axis, rows, series)
    own_rows: dict[Key | None, Rows] = {}
    for key, columns in axis.own_keys.items():
        keyed = Axis(axis.label, axis.times, columns, axis.library, [], [])
        on_key = [one for one in series if one.rule.own_by == key]
        count = _encode([keyed, *on_key], options)
        own_rows[key] = Rows(axis.times, keyed.codes, threads)
        _arrange_for(own_rows[key], on_key, count)
    return Segment(axis, rows, series, own_rows)


def _arrange_for(rows: Rows, series: list[Series], groups: int) -> None:
    one_piece = rows.ascends or (not groups and len(rows.cut(False)[1].bounds) <= 2)
    ascending = rows.times.type if rows.ascends else None
    if rows.times.places is not None:
        rows.loose, one_piece, ascending = True, False, None
    arrange(series, groups, rows.threads, check_later=one_piece, ascending_axis=ascending)


def rows_in(segments: Sequence[Segment]) -> int:
    return sum(len(segment.axis.times.keys) for segment in segments)


def lay_out(result: Result, segments: Sequence[Segment], plans: Sequence[Plan], row: int) -> None:
    """Stack the segments from `row` on, ready to be filled. Their plans must suit the result."""
    for segment, plan in zip(segments, plans):
        result.lay_out(segment, plan, row)
        row += len(segment.axis.times.keys)


def result_for(segment: Segment, plan: Plan) -> Result:
    result = Result(plan, len(segment.axis.times.keys), segment.axis)
    result.lay_out(segment, plan)
    return result


def result_names(axis: Axis, series: list[Series], plan: Plan, *more: Hashable) -> Any:
    """The names as the axis' library takes them."""
    names = [*axis.names, *plan.names(series), *more]
    if axis.library.arrow_based and not _kernels.all_text(names):
        names = list(map(str, names))
    check_distinct(names)
    # As in pandas, the columns keep a name that all tables give them.
    title = None if axis.header is None else axis.header.name
    if title is not None and all(
        getattr(one.table.header, "name", None) == title for one in series
    ):
        return header_of(names).rename(title)
    return names


def copied_index(index: Any) -> Any:
    if index is None or isinstance(index, pd.RangeIndex):
        return None if index is None else index.view()
    if isinstance(index.dtype, pd.ArrowDtype):  # whose own copy shares its numbers
        return pd.Index(PANDAS.concat([native_of(index)]), name=index.name)
    named = type(index.name) is str and index.nlevels == 1
    # pandas takes longer to copy a name, unless it is given one, than a thousand times.
    return index.copy(name=index.name if named else None, deep=True)


def build_table(segment: Segment, options: Options) -> Any:
    axis, series = segment.axis, segment.series
    plan, threads = plan_for(axis, series, options), options.threads
    names = result_names(axis, series, plan)
    result = result_for(segment, plan)

    def table() -> Any:
        return result.table(names, copied_index(axis.index), threads)

    if plan.layout.wraps_unfilled:  # while the other threads begin
        return result.fill(threads, table)
    result.fill(threads)
    return table()
