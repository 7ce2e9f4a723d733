"""Recognising the caller's tables and arrays. Optional libraries load only when met."""

import functools
import sys
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._kernels import Column, Table, TableReader
from .._time.units import Array, arange
from .base import Block, Library, Native, exact_type, is_blank, type_name
from .formats import ArrowBased
from .pandas import LIBRARY as PANDAS
from .pandas import native_of

__all__ = [
    "PANDAS",
    "READERS",
    "UNNAMED",
    "Block",
    "Column",
    "Library",
    "Native",
    "Table",
    "as_numpy",
    "exact_type",
    "is_blank",
    "is_in_memory",
    "lazy_copies",
    "native_of",
    "read_array",
    "table_library",
    "type_name",
]

# The name of a value column that has none.
UNNAMED: Hashable = ...


def _is_instance(thing: object, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


@functools.cache
def _polars_library() -> ArrowBased:
    from .polars import LIBRARY

    return LIBRARY


@functools.cache
def _arrow_library() -> ArrowBased:
    from .arrow import LIBRARY

    return LIBRARY


def table_library(thing: object) -> Library | None:
    """The library that reads `thing`, or None if it is no table."""
    if isinstance(thing, pd.DataFrame):
        return PANDAS
    if _is_instance(thing, "polars", "DataFrame") or _is_instance(thing, "polars", "LazyFrame"):
        return _polars_library()
    if _is_instance(thing, "pyarrow.dataset", "Dataset"):
        return _arrow_library()
    if not hasattr(thing, "__arrow_c_stream__"):
        return None
    is_column = (
        isinstance(thing, pd.Series)
        or _is_instance(thing, "polars", "Series")
        or _is_instance(thing, "pyarrow", "ChunkedArray")
    )
    return None if is_column else _arrow_library()


def is_in_memory(thing: object) -> bool:
    """Whether it is a table or a pandas Series whose length is known. A query's is not."""
    return (
        isinstance(thing, pd.DataFrame | pd.Series)
        or _is_instance(thing, "polars", "DataFrame")
        or _is_instance(thing, "pyarrow", "Table")
        or _is_instance(thing, "pyarrow", "RecordBatch")
    )


def lazy_copies(things: Iterable[object]) -> list[object]:
    """What to hold for as long as the arrays of any pandas objects among `things` are read.

    pandas copies a column before it writes to it only while another of its own objects shares it.
    """
    copies: list[object] = []
    for thing in things:
        if isinstance(thing, pd.DataFrame | pd.Series | pd.Index):
            copies.append(thing.copy(deep=False))
        elif isinstance(thing, tuple | list) and len(thing) == 2:
            copies += lazy_copies(thing)
    return copies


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
        rows = np.where(np.ma.getmaskarray(thing), -1, arange(len(array)))
        if column.data is not None:
            array = PANDAS.build(column.data, np.zeros(len(array), bool))
        return PANDAS.column(PANDAS.take(array, rows))
    return column


def as_numpy(thing: Any) -> Array:
    try:
        # NumPy's own text types drop NULs at the end.
        array = np.asarray(thing, object if isinstance(thing, str | bytes) else None)
    except (ValueError, TypeError) as error:
        raise AlignError(f"expected an array, but NumPy says: {error}") from None
    if not isinstance(thing, list | tuple):
        return array
    if array.dtype == np.int32 and type(thing[0]) in (int, list, tuple):  # NumPy 1 on Windows
        return array.astype(np.int64)
    if array.dtype.kind not in "fMmUS":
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
    library = type(thing).__module__.partition(".")[0]
    if library.startswith("dask"):
        return (
            " A Dask collection is not in memory. Call compute() first or, if it is too large for "
            "that, pass align_batches (part.compute() for part in frame.partitions)."
        )
    if library == "pyspark":
        return " For Spark's tables, call timeweft.spark.align."
    return " Call collect() first." if hasattr(thing, "collect") else ""


def _class_name(thing: object) -> str:
    """With its library, since several have a DataFrame."""
    library = type(thing).__module__.partition(".")[0]
    return type(thing).__name__ if library == "builtins" else f"{library}.{type(thing).__name__}"


def _read_series(data: Any, on: Hashable) -> Table:
    """Any kind of series as a table. A pair's times get the name `on`."""
    library = table_library(data)
    if library is not None:
        return library.read(data)
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Series):
        return _read_indexed(data)
    if isinstance(data, tuple | list) and len(data) == 2:
        return _read_pair(data[0], data[1], on)
    raise AlignError(
        f"got {_class_name(data)}, but a series is a pandas or Polars DataFrame, a pandas Series, "
        f"an Arrow table or stream, or a (times, values) pair.{_hint(data)}"
    )


def _read_indexed(series: pd.Series) -> Table:
    table = PANDAS.reader.series(series)
    if table is None:
        raise AlignError(
            "a Series needs its times in its index, but this one has the default index. "
            "Use set_index, as in frame.set_index('time')['value']."
        )
    return table


class _Readers(dict[type, TableReader | None]):
    """By a series' class, the compiled reader that takes it as it is, if one does."""

    any_table = staticmethod(_read_series)

    def __missing__(self, kind: type) -> TableReader | None:
        libraries = {"polars.DataFrame": _polars_library, "pyarrow.Table": _arrow_library}
        library = libraries.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}")
        return None if library is None else self.setdefault(kind, library().reader)


READERS = _Readers(dict.fromkeys([pd.DataFrame, pd.Series, tuple], PANDAS.reader))


def _read_pair(times: Any, values: Any, on: Hashable) -> Table:
    if isinstance(values, list | tuple):
        values = as_numpy(values) if len(values) else np.empty(0)
    if getattr(values, "ndim", 1) > 2:
        raise AlignError(
            f"its values have shape {values.shape}, but may have one or two dimensions."
        )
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
    natives = [PANDAS.adopt(read_array(column)) for column in (times, *columns)]
    if len(natives[-1]) != len(natives[0]):
        raise AlignError(f"it has {len(natives[0])} times but {len(natives[-1])} values.")
    return Table(PANDAS, [on, *names], natives)
