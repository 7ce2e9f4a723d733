"""Recognising the caller's tables and arrays. Optional libraries load only when met."""

import functools
import sys
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from .base import Array, Block, Column, Library, Native, Table
from .pandas import LIBRARY as PANDAS
from .pandas import native_of

__all__ = [
    "PANDAS",
    "UNNAMED",
    "Array",
    "Block",
    "Column",
    "IndexedTable",
    "Library",
    "Native",
    "Table",
    "as_numpy",
    "native_of",
    "read_array",
    "read_series_table",
    "table_library",
]

# The name of a value column that has none.
UNNAMED: Hashable = ...


def _is_instance(thing: object, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


@functools.cache
def _polars_library() -> Library:
    from .polars import LIBRARY

    return LIBRARY


@functools.cache
def _arrow_library() -> Library:
    from .arrow import LIBRARY

    return LIBRARY


def table_library(thing: object) -> Library | None:
    """The library that reads `thing`, or None if it is no table."""
    if isinstance(thing, pd.DataFrame):
        return PANDAS
    if _is_instance(thing, "polars", "DataFrame"):
        return _polars_library()
    if not hasattr(thing, "__arrow_c_stream__"):
        return None
    is_column = (
        isinstance(thing, pd.Series)
        or _is_instance(thing, "polars", "Series")
        or _is_instance(thing, "pyarrow", "ChunkedArray")
    )
    return None if is_column else _arrow_library()


def read_array(thing: Any) -> Column:
    """A column from anything array-like."""
    if type(thing) is np.ndarray and thing.ndim == 1 and thing.dtype.kind not in "USVT":
        return PANDAS.column(thing)
    if isinstance(thing, pd.Series | pd.Index):
        return PANDAS.column(native_of(thing))
    if isinstance(thing, pd.api.extensions.ExtensionArray):
        return PANDAS.column(native_of(pd.Series(thing, dtype=thing.dtype, copy=False)))
    if _is_instance(thing, "polars", "Series"):
        return _polars_library().column(thing)
    if _is_instance(thing, "pyarrow", "Array") or _is_instance(thing, "pyarrow", "ChunkedArray"):
        chunked = (
            thing if hasattr(thing, "chunks") else sys.modules["pyarrow"].chunked_array([thing])
        )
        return _arrow_library().column(chunked)
    array = as_numpy(thing)
    if array.ndim != 1:
        found = f"shape {array.shape}" if array.ndim else type(thing).__name__
        raise AlignError(f"expected an array of one dimension, but got {found}.{_hint(thing)}")
    if array.dtype.kind in "USVT":
        array = array.astype(object)
    column = PANDAS.column(array)
    if isinstance(thing, np.ma.MaskedArray):
        rows = np.where(np.ma.getmaskarray(thing), -1, np.arange(len(array)))
        if column.data is not None:
            array = PANDAS.build(column.data, np.zeros(len(array), bool))
        return PANDAS.column(PANDAS.take(array, rows))
    return column


def as_numpy(thing: Any) -> Array:
    try:
        array = np.asarray(thing)
    except (ValueError, TypeError) as error:
        raise AlignError(f"expected an array, but NumPy says: {error}") from None
    if not isinstance(thing, list | tuple) or array.dtype.kind not in "fMmUS":
        return array
    # To give a list one type, NumPy may round integers, overflow times or turn numbers into text.
    objects = np.asarray(thing, object)
    if array.dtype.kind == "f":
        large = objects[np.abs(array) >= 2.0**53]
        changed = not array.size or any(isinstance(item, Integral) for item in large)
    else:
        changed = len({getattr(item, "dtype", None) for item in objects.flat}) > 1
        changed = changed or array.dtype.kind in "US"
    return objects if changed else array


def _hint(thing: object) -> str:
    return " Call collect() first." if hasattr(thing, "collect") else ""


def read_series_table(data: Any, on: Hashable) -> Table:
    """Any kind of series as a table. A pair's times get the name `on`."""
    library = table_library(data)
    if library is not None:
        return library.read(data)
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Series):
        index = data.index
        if isinstance(index, pd.RangeIndex) and index.name is None:
            raise AlignError(
                "a Series needs its times in its index, but this one has the default index. "
                "Use set_index, as in frame.set_index('time')['value']."
            )
        name = UNNAMED if data.name is None else data.name
        return IndexedTable(PANDAS, [name], [native_of(data)], index)
    if isinstance(data, tuple | list) and len(data) == 2:
        return _read_pair(data[0], data[1], on)
    raise AlignError(
        f"got {type(data).__name__}, but a series is a DataFrame, a pandas Series, an Arrow table "
        f"or stream, or a (times, values) pair.{_hint(data)}"
    )


class IndexedTable(Table):
    """A pandas Series: its index holds the times, whatever it is called."""

    __slots__ = ()


def _read_pair(times: Any, values: Any, on: Hashable) -> Table:
    if isinstance(values, list | tuple):
        values = as_numpy(values) if len(values) else np.empty(0)
    if getattr(values, "ndim", 1) == 2:
        if isinstance(values, pd.DataFrame):
            cells = values.iloc
        else:
            cells = values if np.ma.isMA(values) else as_numpy(values)
        columns = [cells[:, position] for position in range(values.shape[1])]
        names: list[Hashable] = [(UNNAMED, position) for position in range(len(columns))]
    else:
        name = getattr(values, "name", None)
        columns, names = [values], [UNNAMED if name in (None, "") or name == on else name]
    natives = [read_array(times).native_in(PANDAS)]
    natives += [read_array(column).native_in(PANDAS) for column in columns]
    if len(natives[-1]) != len(natives[0]):
        raise AlignError(f"it has {len(natives[0])} times but {len(natives[-1])} values.")
    return Table(PANDAS, [on, *names], natives)
