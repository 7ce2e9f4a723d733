"""Views of a column's values: as numbers, as Python objects, as what is present."""

import datetime as dt
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._errors import AlignError
from . import PANDAS, Array, Column
from .numpy import object_array


def decoded(column: Column) -> Column:
    if column.data is not None:
        return column
    return column.library.column(column.library.decoded(column.native))


def absent(column: Column) -> Array | None:
    """Where the column is null or NaN, or None if it is nowhere."""
    column = decoded(column)
    data = column.data
    if data is None:
        flags: Array | None = column.library.nulls(column.native)
    elif data.dtype.kind == "f":
        flags = np.isnan(data)
    else:
        flags = np.isnat(data) if data.dtype.kind in "Mm" else column.mask
    return flags if flags is not None and flags.any() else None


def as_numbers(column: Column) -> Column:
    """The column as data that the kernels can turn into floats, with NaN for null."""
    if column.numbers is not None:
        return column.numbers
    source = decoded(column)
    data, mask = source.data, source.mask
    if data is None:
        data, mask = _objects_as_floats(source)
    elif data.dtype.kind in "Mm":
        raise AlignError(f"is {column.type_name()}, not numeric")
    elif data.dtype == np.float16:
        data = data.astype(np.float32)
    elif mask is not None and data.dtype.kind != "f":
        data = np.where(mask, np.nan, data.astype(np.float64))
    column.numbers = Column(PANDAS, data, data, mask)
    return column.numbers


def _objects_as_floats(column: Column) -> tuple[Array, Array | None]:
    library, native = column.library, column.native
    type_name = column.type_name().lower()
    if not type_name.startswith(("object", "null", "decimal", "float", "int", "uint")):
        raise AlignError(f"is {column.type_name()}, not numeric")
    objects, mask = object_array(library.objects(native)), library.nulls(native)
    objects[mask] = np.nan
    for kind in set(map(type, objects)):
        if not issubclass(kind, Real | Decimal | np.bool_):
            raise AlignError(f"holds {kind.__name__} values, not numbers")
    try:
        return objects.astype(np.float64), mask if mask.any() else None
    except (OverflowError, ValueError) as error:
        raise AlignError(f"holds a number that is no float ({error})") from None


def as_floats(column: Column) -> Array:
    data = as_numbers(column).data
    assert data is not None
    return data if data.dtype.kind == "f" else data.astype(np.float64)


def as_ranks(column: Column) -> Array:
    """Floats that order the present values exactly as the values themselves do."""
    if column.library.is_ordered(column.native):
        return np.asarray(column.library.encodable(column.native), np.float64)
    column = decoded(column)
    data = column.data
    if data is None:
        objects = object_array(column.library.objects(column.native))
        present = ~column.library.nulls(column.native)
        ranks = np.zeros(len(objects))
        try:
            ranks[present] = np.unique(objects[present], return_inverse=True)[1]
        except (TypeError, ValueError):
            raise AlignError(f"is {column.type_name()}, whose values have no order") from None
        return ranks
    if data.dtype.kind in "Mm":
        data = data.view(np.int64)
    if data.dtype.kind == "f":
        return as_floats(column)
    if len(data) and max(-int(data.min()), int(data.max())) > 2**53:
        data = np.unique(data, return_inverse=True)[1]
    return data.astype(np.float64)


def labels(column: Column, rows: Array) -> list[Any]:
    """Some rows as Python objects that compare by value across libraries, None for null."""
    if column.data is None:
        objects = column.library.objects(column.library.take(column.native, rows))
    elif column.data.dtype.kind in "Mm":
        objects = pd.Index(PANDAS.build(column.data[rows], None, column.zone)).tolist()
    else:
        objects = column.data[rows].tolist()
    if column.mask is not None:
        objects = [None if null else label for label, null in zip(objects, column.mask[rows])]
    return comparable(objects)


def comparable(objects: list[Any]) -> list[Any]:
    if set(map(type, objects)) <= {str, int, bool, bytes, type(None)}:
        return objects
    return [
        None if null else pd.Timestamp(label) if type(label) in (dt.date, np.datetime64) else label
        for label, null in zip(objects, pd.isna(object_array(objects)))
    ]
