"""The `at` argument as rows to match and columns to pass through."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .. import _kernels
from .._errors import AT, AlignError, Option
from .._machine import check_result_fits
from .._rules.keys import Key, has_own_key, two_readings_error
from .._rules.options import Options
from .._tables import Column, Library, Table, read_array, table_library
from .._tables.times import read_times, time_column
from .._tables.values import rows_of_column
from .._time.durations import Duration
from .._time.grid import Grid, PlacedRows
from .._time.grid_rows import Extent, GridRows, resolve
from .._time.row_edges import finest_tick
from .._time.time_types import UNTYPED, check_comparable
from .._time.times import Times
from .._time.union import delayed_keys
from .._time.units import FLOAT64, INT64, SIGN, UINT64, Array
from .arrange import check_order, with_keys
from .group_list import GroupList
from .order import time_order
from .rows import Pieces, one_piece
from .series import Series, key_column, key_names, read_alone
from .union import union
from .views import as_type

GENERATED = "the axis"


@dataclass(slots=True)
class Axis:
    label: object
    times: Times
    by: list[Column]
    library: Library
    names: list[Hashable]
    columns: list[Column]
    index: Any = None  # the pandas index that the result keeps
    numeric: tuple[int, ...] = ()  # the places of the columns that `dtype` converts
    owned: bool = False  # whether the columns are new, and need no copy
    pieces: Pieces | None = None
    header: Any = None  # the pandas Index of its table's names
    codes: Array | None = None
    grain: Duration | None = None  # stands for the offsets that its rows are shifted by
    # `by` is the common key. These are the columns for the series that have keys of their own.
    own_keys: dict[Key, list[Column]] = field(default_factory=dict)


def is_generated(at: object) -> bool:
    """Whether the axis is worked out from the series."""
    if isinstance(at, str):
        if at != "union":
            raise AlignError(f"at={at!r} is not 'union'. For a regular axis, pass grid({at!r}).")
        return True
    return isinstance(at, Grid)


def _own_keys(keyed: Series, matched: list[Series], options: Options) -> dict[Key, list[Column]]:
    """The columns of an axis table that some series are matched on, apart from the common key."""
    labels = {one.rule: one.label for one in reversed(_kernels.with_groups(matched))}
    if not labels:
        return {}
    call_by, common_key = tuple(options.rule.by), tuple(keyed.rule.by)
    names = key_names(keyed.table, keyed.rule.on)
    # A first series' own `by` stands for the call's only if it lacks the call's columns.
    is_in_doubt = common_key != call_by and len(common_key) == len(call_by) and {*call_by} <= names
    own_keys = {}
    for rule, label in labels.items():
        if has_own_key(rule, label, call_by, common_key, names):
            own_keys[tuple(rule.by)] = _key_columns(keyed.table, tuple(rule.by), keyed.label)
        elif rule.own_by is None and is_in_doubt:
            raise two_readings_error(keyed.label, common_key, call_by)
    return own_keys


def _key_columns(table: Table, key: Key, label: object) -> list[Column]:
    try:
        return [key_column(table, name) for name in key]
    except AlignError as error:
        raise error.about(label) from None


def first_series_axis(series: Series, matched: list[Series], options: Options) -> Axis:
    table = series.table
    names, columns, places = series.passed_on()
    index = table.index if series.keys_in_index else None
    axis = Axis(series.label, series.times, series.by, table.library, names, columns, index)
    axis.header, axis.own_keys = table.header, _own_keys(series, matched, options)
    if options.dtype is not None:
        axis.numeric = tuple(places)
        for number, place in enumerate(places):
            columns[place] = series.view(as_type(number, options.dtype))
    return axis


def sort_axis(axis: Axis) -> None:
    """Sort the first series' rows by time."""
    order = time_order(axis.times.sortable())
    axis.times = axis.times.take(order)
    axis.columns = [rows_of_column(column, order) for column in axis.columns]
    axis.index = None if axis.index is None else axis.index.take(order)
    axis.codes = None if axis.codes is None else axis.codes[order]
    for key, columns in axis.own_keys.items():
        axis.own_keys[key] = [rows_of_column(column, order) for column in columns]


def given_axis(at: Any, matched: list[Series], options: Options, library: Library) -> Axis:
    """A table, or bare times that become a column of `library`, for the `matched` series."""
    rule = options.keys_rule
    if isinstance(at, PlacedRows):
        axis = given_axis(at.table, matched, options, library)
        axis.times = at.times
        return axis
    if table_library(at) is not None:
        keyed = read_alone(at, AT, rule)
        table = keyed.table
        columns = list(map(table.column, range(len(table.names))))
        axis = Axis(AT, keyed.times, keyed.by, table.library, table.names, columns, table.index)
        axis.header, axis.own_keys = table.header, _own_keys(keyed, matched, options)
        return axis
    try:
        if rule.by:
            raise AlignError(
                "bare times have no groups. With ",
                Option("by"),
                ", pass a table, a grid or 'union'.",
            )
        column = read_array(at)
        times = read_times(column)
    except AlignError as error:
        raise error.about(AT) from None
    if column.type.dtype is None and (times.type is not UNTYPED or library.arrow_based):
        column = time_column(times)
    index = at.index if isinstance(at, pd.Series) and not library.arrow_based else None
    return Axis(AT, times, [], library, [rule.on], [column], index)


def model_series(kinds: Sequence[Series]) -> Series:
    """The first with typed times, once it is known that all series can share an axis."""
    model = kinds[0]
    if model.time_type is UNTYPED:
        model = next((one for one in kinds if one.time_type is not UNTYPED), model)
    for one in kinds:
        if one is not model:
            check_comparable(model.time_type, model.label, one.time_type, one.label)
        if one.rule.delay is not None:
            one.rule.delay.check_suits(model.time_type)
    return model


def _extent(alike: list[Series], codes: Array | None) -> Extent:
    first = alike[0]
    type, timing = first.time_type, first.rule.timing
    samples = _kernels.all_samples(alike)
    if type.key_dtype is UINT64:
        samples = [with_keys(own, (own.keys ^ SIGN).view(np.int64)) for own in samples]
    earliest, latest, seen = _kernels.extent(samples, codes, FLOAT64 if type.real else INT64)
    if type.key_dtype is UINT64:
        earliest, latest = earliest.view(np.uint64) ^ SIGN, latest.view(np.uint64) ^ SIGN
    return Extent(Times(earliest, type), Times(latest, type), seen, timing)


def _delayed_extent(series: Series, codes: Array | None) -> Extent:
    """With a delay that varies, the last sample may wait for an earlier one."""
    samples, timing = series.samples, series.rule.timing
    type = series.time_type.with_tick(finest_tick(series.time_type, timing.delay))
    times = Times(samples.keys, series.time_type, series.times.zone)
    keys = delayed_keys(times, timing.delay, samples.starts, type)
    earliest, latest, seen = _kernels.extent([with_keys(samples, keys)], codes, np.int64)
    return Extent(Times(earliest, type), Times(latest, type), seen, timing._replace(delay=None))


def extents_of(kinds: list[list[Series]], groups: GroupList | None) -> list[Extent]:
    """Those of arranged series, in lists that are alike. Beside groups, shared ones have none."""
    codes = None if groups is None else groups.codes.astype(np.intp)
    extents = []
    for alike in kinds:
        delay = alike[0].rule.delay
        if groups is not None and not alike[0].by:
            continue
        if delay is not None and delay.varies(alike[0].time_type):
            extents += [_delayed_extent(one, codes) for one in alike]
        else:
            extents.append(_extent(alike, codes))
    return extents


def grid_ticks(grid: Grid, series: list[Series], groups: GroupList | None) -> GridRows:
    """The grid over some arranged series."""
    kinds = _kernels.alike(series)
    model = model_series([alike[0] for alike in kinds])
    count = 1 if groups is None else len(groups.codes)
    bin_offsets = [offset for rule in {one.rule for one in series} for offset in rule.bin_offsets]
    extents = extents_of(kinds, groups)
    return resolve(grid, extents, count, model.time_type, model.zone, bin_offsets)


def pieces_of(counts: Array, groups: Array | None) -> Pieces:
    if len(counts) == 1 and groups is None:
        return one_piece(counts.item())
    used = counts > 0
    bounds = np.zeros(np.count_nonzero(used) + 1, np.intp)
    np.cumsum(counts[used], out=bounds[1:])
    return Pieces(bounds, None if groups is None else groups[used])


def _check_grid_fits(ticks: GridRows, series: list[Series], keys: int, options: Options) -> None:
    """Refuse a grid before its times are made, counting the least that the result will need."""
    if ticks.total < 1 << 20:
        return
    row_bytes = ticks.row_bytes + 16 * keys
    for one in series:
        widths = [getattr(options.dtype or c.type.dtype, "itemsize", 8) for c in one.columns]
        row_bytes += (sum(widths) + 8 * len(widths) * options.age) * len(one.rule.matches)
    check_result_fits(ticks.total, row_bytes)


def generated_axis(
    at: Grid | str, series: list[Series], groups: GroupList | None, options: Options
) -> Axis:
    """A grid or union over series that are arranged."""
    if groups is None and options.rule.by:
        raise AlignError(
            Option("by"), " is set, but every series is shared, so there are no groups."
        )
    if isinstance(at, Grid):
        try:
            ticks = grid_ticks(at, series, groups)
            _check_grid_fits(ticks, series, 0 if groups is None else groups.keys, options)
        except AlignError:
            check_order(series)  # an unsorted series gives senseless bounds
            raise
        times, counts, spans = ticks.all_times(), ticks.counts, len(at.spans)
    else:
        model = model_series([alike[0] for alike in _kernels.alike(series)]).times
        codes = None if groups is None else groups.codes
        shaping = series if groups is None else [one for one in series if one.by]
        (times, counts), spans = union(shaping, codes, model, options.threads), 1

    library = series[0].table.library
    names: list[Hashable] = []
    columns = []
    if groups is not None:
        names += options.rule.by or groups.holders[0][0].rule.by
        if len(names) != groups.keys:
            holder = groups.holders[0][0].label
            raise AlignError(holder, " needs as many ", Option("by"), " columns as the call.")
        sizes = counts.reshape(len(groups.codes), spans).sum(axis=1)
        columns += [groups.column(key, library, sizes) for key in range(len(names))]
    axis = Axis(
        GENERATED, times, [], library, [*names, options.rule.on], [*columns, time_column(times)]
    )
    axis.owned = True
    axis.pieces = pieces_of(counts, None if groups is None else groups.codes.repeat(spans))
    return axis
