"""Reading anything array-like as a `Column`, and any form of series as a `Table`."""

import sys
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from .._kernels import Column, Table, TableReader
from .._time.units import Array, arange
from .numpy import EXACT_IN_FLOAT
from .pandas import LIBRARY as PANDAS
from .pandas import arrow_library, native_of
from .recognise import is_instance, polars_library, table_library

# This stands for the name of a value column that has none.
UNNAMED: Hashable = ...
# Arrays of these dtype kinds (text, bytes and records) are converted to Python objects.
OBJECT_KINDS = "USVT"


def read_array(thing: Any) -> Column:
    """Read anything array-like of one dimension."""
    if type(thing) is np.ndarray and thing.ndim == 1 and thing.dtype.kind not in OBJECT_KINDS:
        return PANDAS.column(thing)
    if isinstance(thing, pd.Series | pd.Index):
        return PANDAS.column(native_of(thing))
    if isinstance(thing, pd.api.extensions.ExtensionArray):
        return PANDAS.column(native_of(pd.Series(thing, dtype=thing.dtype, copy=False)))
    if is_instance(thing, "polars", "Series"):
        return polars_library().column(thing)
    if is_instance(thing, "pyarrow", "Array"):
        return arrow_library().column(sys.modules["pyarrow"].chunked_array([thing]))
    if is_instance(thing, "pyarrow", "ChunkedArray"):
        return arrow_library().column(thing)
    array = as_numpy(thing)
    if array.ndim != 1:
        given = f"shape {array.shape}" if array.ndim else type(thing).__name__
        raise AlignError(f"expected an array of one dimension, but got {given}.{_hint(thing)}")
    if array.dtype.kind in OBJECT_KINDS:
        array = array.astype(object)
    column = PANDAS.column(array)
    if isinstance(thing, np.ma.MaskedArray):
        rows = np.where(np.ma.getmaskarray(thing), -1, arange(len(array)))
        if column.data is not None:
            # A nullable array stops `take` from turning integers into floats at a masked row.
            array = PANDAS.build(column.data, np.zeros(len(array), bool))
        return PANDAS.column(PANDAS.take(array, rows))
    return column


def as_numpy(thing: Any) -> Array:
    """Convert as `np.asarray` does, but keep Python objects wherever it would change a value."""
    try:
        # A string is kept as an object, since NumPy's text types drop trailing NULs.
        array = np.asarray(thing, object if isinstance(thing, str | bytes) else None)
    except (ValueError, TypeError) as error:
        raise AlignError(f"expected an array, but NumPy says: {error}") from None
    if not isinstance(thing, list | tuple):
        return array
    if array.dtype == np.int32 and type(thing[0]) in (int, list, tuple):
        return array.astype(np.int64)  # NumPy 1 on Windows gives Python's integers 32 bits.
    if array.dtype.kind not in "fMmUS":
        return array
    # To give a list one type, NumPy may round integers, overflow times or turn numbers into text.
    objects = np.asarray(thing, object)
    if array.dtype.kind == "f":
        large = objects[np.abs(array) >= float(EXACT_IN_FLOAT)]
        keep_objects = not array.size or any(isinstance(item, Integral) for item in large)
    else:
        dtypes = {getattr(item, "dtype", None) for item in objects.flat}
        keep_objects = len(dtypes) > 1 or array.dtype.kind in "US"
    return objects if keep_objects else array


def _package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _hint(thing: object) -> str:
    """Return advice to append to an error about a lazy or distributed table, or else ""."""
    package = _package_of(type(thing))
    if package.startswith("dask"):
        return (
            " A Dask collection is not in memory. Call compute() first or, if it is too large for "
            "that, pass align_batches (part.compute() for part in frame.partitions)."
        )
    if package == "pyspark":
        return " For Spark's tables, call timeweft.spark.align."
    return " Call collect() first." if hasattr(thing, "collect") else ""


def _class_name(cls: type) -> str:
    """Name a class together with its package, since several packages have a DataFrame."""
    package = _package_of(cls)
    return cls.__name__ if package == "builtins" else f"{package}.{cls.__name__}"


def _read_series(data: Any, on: Hashable) -> Table:
    """Read any form of series as a table. For `(times, values)`, `on` names the time column."""
    library = table_library(data)
    if library is not None:
        return library.read(data)
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Series):
        table = PANDAS.reader.series(data)
        if table is None:
            raise AlignError(
                "a Series needs its times in its index, but this one has the default index. "
                "Use set_index, as in frame.set_index('time')['value']."
            )
        return table
    if isinstance(data, tuple | list) and len(data) == 2:
        return _read_pair(data[0], data[1], on)
    raise AlignError(
        f"got {_class_name(type(data))}, but a series is a pandas or Polars DataFrame, a pandas "
        f"Series, an Arrow table or stream, or a (times, values) pair.{_hint(data)}"
    )


def _read_pair(times: Any, values: Any, on: Hashable) -> Table:
    """Read `(times, values)` as a table. A 2-D `values` gives one value column per column."""
    if isinstance(values, list | tuple):
        values = as_numpy(values) if len(values) else np.empty(0)
    dimensions = getattr(values, "ndim", 1)
    if dimensions > 2:
        raise AlignError(
            f"its values have shape {values.shape}, but may have one or two dimensions."
        )
    if dimensions == 2:
        if isinstance(values, pd.DataFrame):
            cells = values.iloc
        else:
            cells = values if np.ma.isMA(values) else as_numpy(values)
        columns = [cells[:, position] for position in range(values.shape[1])]
        names: list[Hashable] = [(UNNAMED, position) for position in range(len(columns))]
    else:
        name = getattr(values, "name", None)
        columns = [values]
        names = [UNNAMED if name in (None, "") or name == on else name]
    natives = [PANDAS.adopt(read_array(column)) for column in (times, *columns)]
    if len(natives[-1]) != len(natives[0]):
        raise AlignError(f"it has {len(natives[0])} times but {len(natives[-1])} values.")
    return Table(PANDAS, [on, *names], natives)


class _Readers(dict[type, TableReader | None]):
    """A cache of the compiled reader for each class of series, filled on first use.

    A class without a compiled reader gives None, and the compiled code then calls `any_table`.
    """

    any_table = staticmethod(_read_series)

    def __missing__(self, cls: type) -> TableReader | None:
        if cls in (pd.DataFrame, pd.Series, tuple):
            return self.setdefault(cls, PANDAS.reader)
        name = _class_name(cls)
        if name == "polars.DataFrame":
            return self.setdefault(cls, polars_library().reader)
        if name == "pyarrow.Table":
            return self.setdefault(cls, arrow_library().reader)
        return None


READERS = _Readers()
