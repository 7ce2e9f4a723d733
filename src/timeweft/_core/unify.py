"""Giving each column one type in all segments, or in all batches."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from .._errors import AlignError, ColumnName
from .._rules.options import Options
from .._tables import Column, Library, is_blank, type_name
from .._tables.values import rows_of_column
from .._time.units import SECOND, in_unit, tick_of
from .axis import GENERATED
from .driver import Segment
from .group_list import join_labels
from .plan import Plan, findings_for, plan_for
from .series import Series
from .views import convertible


def common_plans(segments: list[Segment], options: Options) -> list[Plan]:
    """Plans that agree on the layout, after bringing the columns to one type each."""
    axes, _, found, _ = zip(*segments)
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
    return [plan_for(axis, series, options, ages=ages) for axis, series in zip(axes, found)]


def unify_values(versions: Sequence[Series], library: Library, options: Options) -> None:
    """Give the value columns of one series, in several segments, one type each."""
    for position, name in enumerate(versions[0].names):
        columns = [series.columns[position] for series in versions]
        types = {column.type for column in columns}
        if len(types) == 1 and columns[0].type.dtype is not None:
            continue
        if options.dtype is None and not versions[0].rule.only_counts:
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
