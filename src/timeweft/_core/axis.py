"""The `at` argument as rows to match and columns to pass through."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._machine import check_result_fits
from .._rules.options import Options
from .._tables import Array, Column, Library, Native, read_array, table_library
from .._tables.times import UNTYPED, Times, read_times
from .._time.clock import check_comparable
from .._time.grid import Grid
from .._time.ticks import Ticks, resolve
from .group_list import GroupList, list_groups
from .matcher import Matcher, numbers_of
from .rows import Pieces, Rows
from .samples import time_order
from .series import Keyed, Series
from .union import union


@dataclass
class Axis:
    label: str
    times: Times
    by: list[Column]
    library: Library
    names: list[Hashable]
    natives: list[Native]
    index: Any = None  # the pandas index that the result keeps
    owned: bool = False  # whether the natives are new, and need no copy
    numbers: dict[int, Column] = field(default_factory=dict)  # those that `dtype` converts
    pieces: Pieces | None = None


def is_generated(at: object) -> bool:
    """Whether the axis is worked out from the series."""
    if isinstance(at, str) and at != "union":
        raise AlignError(f"at={at!r} is not 'union'. For a regular axis, pass grid({at!r}).")
    return isinstance(at, Grid | str)


def kept_positions(series: Series) -> list[int]:
    """The columns that the result has of a series that is the axis, in their order there."""
    keys, values = series.key_positions, iter(series.positions)  # `columns` orders the values
    return [slot if slot in keys else next(values) for slot in sorted(keys + series.positions)]


def first_series_axis(series: Series, options: Options) -> Axis:
    table = series.table
    renamed = dict(zip(series.positions, series.names))
    kept = kept_positions(series)
    axis = Axis(
        series.label,
        series.times,
        series.by,
        table.library,
        [renamed.get(position, table.names[position]) for position in kept],
        [table.natives[position] for position in kept],
        table.index if series.keys_in_index else None,
    )
    if options.dtype is not None:
        places = {position: place for place, position in enumerate(kept)}
        axis.numbers = {places[p]: numbers_of(series, i) for i, p in enumerate(series.positions)}
    return axis


def sort_axis(axis: Axis) -> Array:
    """Sort the first series' rows by time, and return their order."""
    order = time_order(axis.times.keys)
    axis.times = axis.times.take(order)
    axis.natives = [axis.library.take(native, order) for native in axis.natives]
    axis.index = None if axis.index is None else axis.index.take(order)
    for place, column in axis.numbers.items():
        data, mask = (None if part is None else part[order] for part in (column.data, column.mask))
        axis.numbers[place] = Column(column.library, data, data, mask)
    return order


def given_axis(at: Any, options: Options, library: Library) -> Axis:
    """A table, or bare times that become a column of `library`."""
    rule = options.rule
    try:
        own_library = table_library(at)
        if own_library is not None:
            table = own_library.read(at)
            keyed = Keyed(table, rule)
            return Axis(
                "`at`", keyed.times, keyed.by, own_library, table.names, table.natives, table.index
            )
        if rule.by:
            raise AlignError(
                "bare times have no groups. With `by`, pass a table, a grid or 'union'."
            )
        column = read_array(at)
        times = read_times(column)
    except AlignError as error:
        raise AlignError(f"`at`: {error}") from None
    if column.data is None and (times.type is not UNTYPED or library.arrow_based):
        native = times.native_in(library)
    else:
        native = column.native_in(library)
    index = at.index if isinstance(at, pd.Series) and not library.arrow_based else None
    return Axis("`at`", times, [], library, [rule.on], [native], index)


def model_times(series: Sequence[Series]) -> Times:
    """The first typed times, once it is known that all series can share an axis."""
    model = next((one for one in series if one.times.type is not UNTYPED), series[0])
    for one in series:
        if one.times.type.family != model.times.type.family:
            check_comparable(model.times.type, model.label, one.times.type, one.label)
        if one.rule.delay is not None:
            one.rule.delay.check_suits(model.times.type)
    return model.times


def _shaping(matcher: Matcher, groups: GroupList | None) -> tuple[Any, Any, Array, Times]:
    """The series that shape a generated axis, their samples, its groups, and its kind of time."""
    model = model_times(matcher.series)
    if groups is None:
        return matcher.series, matcher.samples, np.zeros(1, np.intp), model
    series, samples = zip(*(pair for pair in zip(matcher.series, matcher.samples) if pair[0].by))
    return series, samples, groups.codes, model


def grid_ticks(grid: Grid, matcher: Matcher, groups: GroupList | None) -> Ticks:
    return resolve(grid, *_shaping(matcher, groups))


def pieces_of(counts: Array, groups: Array | None) -> Pieces:
    used = counts > 0
    bounds = np.zeros(np.count_nonzero(used) + 1, np.intp)
    np.cumsum(counts[used], out=bounds[1:])
    return Pieces(bounds, None if groups is None else groups[used])


def generated_axis(at: Grid | str, matcher: Matcher, options: Options) -> Axis:
    groups = list_groups(matcher)
    if groups is None and options.rule.by:
        raise AlignError("`by` is set, but every series is shared, so there are no groups.")
    if isinstance(at, Grid):
        width = options.dtype.itemsize if options.dtype else None
        columns = [column for series in matcher.series for column in series.columns]
        row_bytes = 8 + sum(width or getattr(column.data, "itemsize", 8) for column in columns)
        try:
            ticks = grid_ticks(at, matcher, groups)
            check_result_fits(ticks.total, row_bytes + 8 * len(columns) * options.age)
        except AlignError:
            matcher.check_order()  # an unsorted series gives senseless bounds
            raise
        times, counts, spans = ticks.all_times(), ticks.counts, len(at.spans)
    else:
        (times, counts), spans = union(*_shaping(matcher, groups), options.threads), 1

    library = matcher.series[0].table.library
    names: list[Hashable] = []
    natives = []
    if groups is not None:
        names += options.rule.by or groups.holders[0][0].rule.by
        if len(names) != groups.keys:
            raise AlignError(
                f"{groups.holders[0][0].label} needs as many `by` columns as the call."
            )
        sizes = counts.reshape(len(groups.codes), spans).sum(axis=1)
        natives += [groups.column(key, library, sizes) for key in range(len(names))]
    return Axis(
        "the axis",
        times,
        [],
        library,
        [*names, options.rule.on],
        [*natives, times.native_in(library)],
        owned=True,
        pieces=pieces_of(counts, None if groups is None else groups.codes.repeat(spans)),
    )


def rows_of(axis: Axis, codes: Array | None, options: Options) -> Rows:
    return Rows(axis.times, codes, options.threads, axis.pieces)
