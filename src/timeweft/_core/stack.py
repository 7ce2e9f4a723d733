"""Bringing several segments into one shape, and stacking their rows."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError, ColumnName
from .._rules.options import Options
from .._tables import PANDAS, Column, Library, is_blank, native_of, read_array, type_name
from .._time.times import UNTYPED, Times
from .._time.units import SECOND, arange, in_unit, tick_of
from .axis import GENERATED, Axis, rows_of_column
from .driver import Segment, copied_index, lay_out, prepare, result_names
from .group_list import join_labels
from .plan import Plan, findings_for, plan_for
from .series import Series, read_series
from .views import convertible


def stacked_table(
    items: list[tuple[Hashable, Any]], axes: list[Any], options: Options, label: Hashable | None
) -> Any:
    """`axes` has each segment's `at`."""
    read = [read_series(own, options, at is None, (key,)) for (key, own), at in zip(items, axes)]
    _lend_time_type([series for found in read for series in found])
    segments: list[Segment] = []
    for (key, _), found, at in zip(items, read, axes):
        segments.append(prepare(_in_order_of(read[0], found, at is None), at, options))
        _reorder_axis(segments[-1].axis, segments[0].axis.names)
        _check_same_columns(segments[0], segments[-1], items[0][0], key)
    first, library = segments[0], segments[0].axis.library
    for segment in segments:
        segment.axis.library = library
        segment.axis.owned &= len(segments) == 1
    plans = _plans(segments, options)
    names = result_names(first.axis, first.series, plans[0], *[label] * (label is not None))
    result = lay_out(segments, plans)
    result.fill(options.threads)
    labels = []
    if label is not None:
        keys = library.adopt(read_array(pd.Index([key for key, _ in items], tupleize_cols=False)))
        sizes = [len(segment.axis.times.keys) for segment in segments]
        labels.append(library.take(keys, arange(len(sizes)).repeat(sizes)))
    return result.table(
        names, _index([segment.axis for segment in segments]), options.threads, labels
    )


def _plans(segments: list[Segment], options: Options) -> list[Plan]:
    """Plans that agree on the layout, after bringing the columns to one type each."""
    axes, _, found = zip(*segments)
    library = axes[0].library
    for place, name in enumerate(axes[0].names):
        columns = [axis.columns[place] for axis in axes]
        is_label = axes[0].label is GENERATED and place < len(axes[0].names) - 1
        if place in axes[0].numeric:
            columns = _with_masks(columns)
        else:
            columns = (
                _joined_labels(columns, library) if is_label else unify(name, columns, library)
            )
        for axis, column in zip(axes, columns):
            axis.columns[place] = column
    for versions in zip(*found):
        for name, keys in zip(versions[0].rule.by, zip(*[own.by for own in versions])):
            unify(name, keys, library)
        unify_values(versions, library, options)
    ages = _age_tick(segments) if options.age else SECOND
    return [plan_for(axis, series, options, ages=ages) for axis, _, series in segments]


def unify_values(versions: Sequence[Series], library: Library, options: Options) -> None:
    """Give the value columns of one series, in several segments, one type each."""
    for position, name in enumerate(versions[0].names):
        columns = [series.columns[position] for series in versions]
        types = {column.type for column in columns}
        if len(types) == 1 and columns[0].type.dtype is not None:
            continue
        if options.dtype is None and any(m.name != "count" for m in versions[0].rule.methods):
            columns = unify(name, columns, library)
        elif options.dtype is not None:
            numbers = [series.view((convertible, position)) for series in versions]
            columns = _with_masks(numbers) if library.arrow_based else columns
        for series, column in zip(versions, columns):
            series.replace_column(position, column)


def unify(name: Hashable, columns: Sequence[Column], library: Library) -> list[Column]:
    """One column's segments in one type, which may differ only in units, categories and nulls."""
    first = columns[0]
    if first.type.dtype is not None and all(column.type is first.type for column in columns):
        return list(columns)
    type = first.library.type_of(first.native)
    if not all(c.library is first.library and c.library.type_of(c.native) == type for c in columns):
        natives = list(map(library.adopt, columns))
        blank = list(map(is_blank, columns))
        model = blank.index(False) if False in blank else 0
        for position, native in enumerate(natives):
            if blank[position]:
                natives[position] = natives[model][:0]
            elif library.family(native) != library.family(natives[model]):
                raise AlignError(
                    ColumnName(name),
                    f" is {type_name(columns[model])} in one segment but "
                    f"{type_name(columns[position])} in another (at positions {model} and "
                    f"{position}). Convert them to one type.",
                )
        columns = list(map(library.column, natives))
    return _one_type(columns)


def _one_type(columns: Sequence[Column]) -> list[Column]:
    """Fixed-width columns of one family in the finest unit, and all with a mask if one has."""
    arrays = [column.data for column in columns if column.data is not None]
    if len(arrays) < len(columns):
        return list(columns)
    if arrays[0].dtype.kind in "Mm":
        unit = np.datetime_data(min((array.dtype for array in arrays), key=tick_of))[0]
        arrays = [in_unit(array, unit) for array in arrays]
    library, zone, style = columns[0].library, columns[0].zone, max(c.type.style for c in columns)
    return _with_masks(
        [Column(library, None, a, c.mask, zone, style) for a, c in zip(arrays, columns)]
    )


def _with_masks(columns: Sequence[Column]) -> list[Column]:
    if all(column.mask is None for column in columns):
        return list(columns)
    return [
        c
        if c.mask is not None
        else Column(c.library, None, c.data, np.zeros(len(c), bool), None, c.type.style)
        for c in columns
    ]


def _joined_labels(columns: Sequence[Column], library: Library) -> list[Column]:
    """The group keys of generated axes, which may differ in type as those of series may."""
    typed = [column for column in columns if not is_blank(column)] or columns
    joined = library.column(join_labels(list(map(library.adopt, typed)), library))
    bounds = pairwise([0, *accumulate(map(len, columns))])
    return [rows_of_column(joined, slice(start, stop)) for start, stop in bounds]


def _age_tick(segments: Sequence[Segment]) -> int:
    """The finest unit that any segment's ages need."""
    tick = SECOND
    for versions in zip(*(segment.series for segment in segments)):
        dtypes = {
            (place, finding.clock.age_dtype)
            for segment, series in zip(segments, versions)
            for place, finding in enumerate(findings_for(series, segment.axis, SECOND))
        }
        if len({(place, dtype.kind) for place, dtype in dtypes}) > len(versions[0].rule.matches):
            raise AlignError(versions[0].label, " has another type of time in another segment.")
        if len(dtypes) > len(versions[0].rule.matches):
            tick = min(tick, *(tick_of(dtype) for _, dtype in dtypes))
    return tick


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


def _lend_time_type(series: list[Series]) -> None:
    """A period without rows has no type of time to make its axis from."""
    untyped = [one for one in series if one.time_type is UNTYPED and not len(one.times.keys)]
    model = next((one for one in series if one.time_type is not UNTYPED), None) if untyped else None
    for one in untyped:
        if model is not None:
            one.parsed_times = Times(model.times.keys[:0], model.time_type, model.times.zone)
            one.time_type = model.time_type


def _permutation(names: list[Hashable], model: list[Hashable]) -> list[int] | None:
    """Where each of the model's names is, if the two differ only in order."""
    if names == model or len(names) != len(model) or set(names) != set(model):
        return None
    places = {name: place for place, name in enumerate(names)}
    return [places[name] for name in model]


def _names_of(series: Series) -> list[Hashable]:
    """What a series is known by. One of events has only its key."""
    return series.names or [series.key] * series.named


def _in_order_of(model: list[Series], found: list[Series], first_is_axis: bool) -> list[Series]:
    """The series of a later segment, and their columns, may come in another order."""
    if list(map(_names_of, found)) == list(map(_names_of, model)):
        return found
    places = {frozenset(_names_of(series)): place for place, series in enumerate(model)}
    movable = sorted(
        found[first_is_axis:], key=lambda one: places.get(frozenset(_names_of(one)), -1)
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


def _shape(segment: Segment) -> list[Any]:
    axis = segment.axis
    index = [] if axis.index is None else [f"an index of {axis.index.nlevels}"]
    return [*index, axis.names, *map(_names_of, segment.series)]


def _check_same_columns(first: Segment, other: Segment, first_key: Any, key: Any) -> None:
    if _shape(other) != _shape(first):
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
