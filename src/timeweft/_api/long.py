"""Splitting `(time, name, value)` rows into series."""

from collections.abc import Hashable, Iterable
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd

from .. import _kernels
from .._core.groups import ascending, check_alike, factorize, recode
from .._core.series import position_of
from .._errors import AlignError
from .._machine import threads_for
from .._rules.options import Names
from .._rules.rule import as_names
from .._tables import PANDAS, Column, Library, Native, native_of, table_library
from .._tables.pandas_internals import row_numbers
from .._tables.values import comparable
from .._time.units import Array


def from_long(
    table: Any,
    *,
    name: Hashable,
    value: Names,
    on: Hashable = "time",
    by: Names | None = None,
    names: Iterable[Hashable] | None = None,
) -> dict[Any, Any]:
    """Split a long table into a dict of series for `align`, in sorted name order.

    Args:
        table: A pandas, Polars or Arrow table, with rows interleaved or ordered by name.
        name: The column that says which series a row belongs to.
        value: The value column, or a list of them.
        on: The time column. Pass `align` the same.
        by: Group columns to keep. Pass `align` the same.
        names: The series to return, in order. One that has no rows is empty.
    """
    library = table_library(table)
    if library is None:
        raise AlignError(
            f"from_long needs a table with named columns, not {type(table).__name__}. Read a "
            "query with pd.read_sql, or wrap its rows in pd.DataFrame(rows, columns=[...])."
        )
    value = as_names("value", value)
    name, *kept = (
        key
        for option, given in (("name", [name]), ("by", by), ("on", [on]), ("value", value))
        for key in as_names(option, given)
    )
    if len({name, *kept}) <= len(kept):
        raise AlignError("name, value, on and by must all be different columns.")
    if library is PANDAS and not all(key in table for key in (name, *kept)):
        timed = isinstance(table.index, pd.DatetimeIndex | pd.TimedeltaIndex) and on not in table
        table = table.rename_axis([on]) if timed else table
        table = table.reset_index(
            [key for key in table.index.names if key in (name, *kept) and key not in table]
        )
    rows = library.read(table)
    try:
        tags, *columns = (rows.column(position_of(rows, key, "")) for key in (name, *kept))
    except AlignError as error:
        raise error.about("the long table") from None

    codes, labels = factorize(tags, None)
    if not all(issubclass(kind, Hashable) for kind in set(map(type, labels))):
        raise AlignError(f"column {name!r} of the long table holds lists or the like, not names.")
    if names is None:
        if None in labels:
            row = int(np.isin(codes, [i for i, tag in enumerate(labels) if tag is None]).argmax())
            raise AlignError(
                f"the long table has a null {name!r} in row {row}. Drop such rows, or pass `names`."
            )
        if not labels:
            raise AlignError("the long table has no rows. Pass `names` to get empty series.")
        distinct = list(dict.fromkeys(labels))
        wanted = [distinct[i] for i in ascending([(label,) for label in distinct])]
    else:
        wanted = as_names("names", names)
        check_alike([comparable(wanted), labels], ["`names`", f"column {name!r}"])
    places = {label: place for place, label in enumerate(comparable(wanted))}
    unwanted = len(wanted)
    recode(codes, np.array([places.get(label, unwanted) for label in labels], np.int32), None)

    bounds, natives = _grouped(columns, codes, unwanted + 1, library)
    first_value = len(kept) - len(value)
    mixed = [
        position
        for position in range(first_value, len(kept))
        if library is PANDAS and natives[position].dtype == object
    ]

    def table_of(rows: slice) -> Any:
        own = {position: native[rows] for position, native in enumerate(natives)}
        own.update({position: _own_type(own[position]) for position in mixed})
        return library.table(kept, own, [], row_numbers(rows.stop - rows.start))

    pieces = starmap(slice, pairwise(bounds.tolist()))
    # Slicing one table is far quicker than making many, but gives them all its types.
    tables = (
        map(table_of, pieces) if mixed else library.slices(table_of(slice(0, len(codes))), pieces)
    )
    return dict(zip(wanted, tables))


def _own_type(objects: Array) -> Native:
    """One name's Python objects in the type that they would have had in a column of their own."""
    kind = pd.api.types.infer_dtype(objects, skipna=True)
    nulls = pd.isna(objects)
    if nulls.all():
        return objects
    if kind in ("floating", "mixed-integer-float"):
        floats = np.where(nulls, np.nan, objects).astype(np.float64)
        return floats if (floats[~nulls].astype(object) == objects[~nulls]).all() else objects
    typed = pd.Series(objects[~nulls], dtype=object).infer_objects()
    if not nulls.any():
        return native_of(typed)
    native = pd.array(typed.to_numpy()) if typed.dtype.kind in "biu" else native_of(typed)
    return PANDAS.take(native, np.where(nulls, -1, np.cumsum(~nulls) - 1))


def _grouped(
    columns: list[Column], codes: Array, groups: int, library: Library
) -> tuple[Array, list[Native]]:
    """The columns in the order of their codes, moved by a kernel where it can."""
    movable = [c.data is not None and c.mask is None for c in columns]
    sources = [c.data for c, moves in zip(columns, movable) if moves] + [None] * (not all(movable))
    bounds, moved = _kernels.partition(codes, groups, sources, threads_for(len(codes), None))
    arrays = iter(moved)
    natives = []
    for column, moves in zip(columns, movable):
        if not moves:
            natives.append(library.take(column.native, moved[-1]))
            continue
        natives.append(library.build(next(arrays), None, column.zone, column.type.style))
    return bounds, natives
