"""Views of a column's values: as numbers, as Python objects, as what is present."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from .. import _kernels
from .._errors import AlignError
from .._kernels import Column
from .._time.units import Array
from .base import type_name
from .numpy import object_array
from .pandas import LIBRARY as PANDAS

DATABASE_DECIMALS = "ADBC hands PostgreSQL's NUMERIC over as text. Cast it in the query"


def is_database_decimal(column: Column) -> bool:
    """Whether it is a NUMERIC column that a database driver has left as text."""
    return "type_name=numeric" in type_name(column).lower()


def array_column(data: Array, mask: Array | None = None) -> Column:
    return Column(PANDAS, None, data, mask)


def rows_of_column(column: Column, rows: slice | Array) -> Column:
    """A slice shares the column's memory, and an array of positions lets go of it."""
    library, type, data = column.library, column.type, column.data
    if data is None:
        native = column.native
        return library.column(
            native[rows] if isinstance(rows, slice) else library.take(native, rows)
        )
    mask = None if column.mask is None else column.mask[rows]
    return Column(library, None, data[rows], mask, type.zone, type.style)


def join_columns(columns: Sequence[Column]) -> Column:
    library, type = columns[0].library, columns[0].type
    if type.dtype is not None and not type.has_nulls and all(c.type is type for c in columns):
        parts: list[Any] = [column.data for column in columns]
        return Column(library, None, np.concatenate(parts), None, type.zone, type.style)
    natives = [column.native for column in columns]
    return library.column(library.concat(natives))


def decoded(column: Column) -> Column:
    if column.type.dtype is not None:
        return column
    return column.library.column(column.library.decoded(column.native))


def absent(column: Column) -> Array | None:
    """Where the column is null or NaN, or None if it is nowhere."""
    if column.type.dtype is None and column.library.hides_nulls(column.native):
        column = decoded(column)
    data = column.data
    if data is None:
        flags: Array | None = column.library.nulls(column.native)
    elif data.dtype.kind == "f":
        flags = np.isnan(data)
    else:
        flags = np.isnat(data) if data.dtype.kind in "Mm" else column.mask
    return flags if flags is not None and flags.any() else None


def present_rows(column: Column, rows: Array | None, threads: int = 1) -> Array | None:
    """The positions among `rows`, or all rows, that are not absent. None if all are there."""
    if column.type.dtype is None or column.type.dtype == np.float16:
        flags = absent(column)
        if flags is None:
            return None
        column = array_column(flags, flags)
    return _kernels.present_samples(column, rows, threads)


def _typed_numbers(column: Column) -> Column:
    """The column with a fixed width, which is that of integers if it holds nothing else."""
    source = decoded(column)
    if source.type.dtype is None:
        source = source.library.column(source.library.numbers(source.native))
    dtype = source.type.dtype
    if dtype is not None and dtype.kind not in "Mm":
        return source
    if dtype is not None or not type_name(source).lower().startswith(("object", "null", "float")):
        raise AlignError(f"is {type_name(column)}, not numeric")
    objects = object_array(source.library.objects(source.native))
    nulls = source.library.nulls(source.native)
    kinds = set(map(type, objects[~nulls]))
    for kind in kinds:
        if issubclass(kind, np.ndarray | list | tuple):
            raise AlignError(f"holds {kind.__name__} values, not numbers or equal vectors of them")
        if not issubclass(kind, Real | Decimal | np.bool_):
            raise AlignError(f"holds {kind.__name__} values, not numbers")
    whole = bool(kinds) and all(issubclass(kind, Integral | np.bool_) for kind in kinds)
    objects[nulls] = 0
    whole = whole and int(objects.min()) >= -(2**63) and int(objects.max()) < 2**63
    objects[nulls] = 0 if whole else np.nan
    try:
        data = objects.astype(np.int64 if whole else np.float64)
    except (OverflowError, ValueError) as error:
        raise AlignError(f"holds a number that is no float ({error})") from None
    return array_column(data, nulls if nulls.any() else None)


def as_numbers(column: Column) -> Column:
    """The column as numbers of a fixed width. Integers have 0 for null, and floats NaN."""
    numbers = _typed_numbers(column)
    if numbers.type.dtype == np.float16:
        assert numbers.data is not None
        return array_column(numbers.data.astype(np.float32), numbers.mask)
    return numbers


def with_nan(numbers: Column) -> Column:
    """Numbers that the kernels can turn into floats, with NaN for null."""
    if numbers.mask is None or numbers.data is None or numbers.data.dtype.kind == "f":
        return numbers
    return array_column(np.where(numbers.mask, np.nan, numbers.data.astype(float)), numbers.mask)


def as_ranks(column: Column, threads: int = 1) -> Column:
    """Floats that order the present values exactly as the values themselves do."""
    library, dtype = column.library, column.type.dtype
    if dtype is None:
        if is_database_decimal(column):
            raise AlignError("holds numbers as text, which would compare letter by letter")
        codes = library.encodable(column.native)
        if library.is_ordered(column.native):
            return array_column(np.asarray(codes, np.float64))
        if codes is None or getattr(codes, "dtype", None) == np.dtype(object):
            return _ranks_of_values(decoded(column))
        # Only the distinct values need sorting.
        codes, rows = _kernels.encode([codes], threads)
        distinct = _ranks_of_values(decoded(library.column(library.take(column.native, rows))))
        assert distinct.data is not None
        with np.errstate(over="ignore"):
            narrow = distinct.data.astype(np.float32)
        if not (narrow == distinct.data).all():
            return array_column(distinct.data.take(codes))
        _kernels.recode(codes, narrow.view(np.int32), threads)
        return array_column(codes.view(np.float32))
    data = column.data
    assert data is not None
    if dtype.kind == "f":
        return as_numbers(column)
    data = data.view(np.int64) if dtype.kind in "Mm" else data
    if len(data) and max(-int(data.min()), int(data.max())) > 2**53:
        data = np.unique(data, return_inverse=True)[1]
    return array_column(data.astype(np.float64))


def _ranks_of_values(column: Column) -> Column:
    library = column.library
    if column.type.dtype is not None:
        return as_ranks(column)
    if (known := library.ranks(column.native)) is not None:
        return array_column(known.astype(np.float64))
    objects, present = object_array(library.objects(column.native)), ~library.nulls(column.native)
    ranks = np.zeros(len(objects))
    try:
        if pd.api.types.infer_dtype(objects[present]) in ("string", "bytes", "decimal"):
            ranks[present] = pd.factorize(objects[present], sort=True)[0]
        else:
            ranks[present] = np.unique(objects[present], return_inverse=True)[1]
    except (TypeError, ValueError):
        raise AlignError(f"is {type_name(column)}, whose values have no order") from None
    return array_column(ranks)


def shown_labels(column: Column, rows: Array) -> list[Any]:
    """Some rows as Python objects, with None for a null that is masked."""
    if column.data is None:
        objects = column.library.objects(column.library.take(column.native, rows))
    elif column.data.dtype.kind in "Mm":
        objects = pd.Index(PANDAS.build(column.data[rows], None, column.zone)).tolist()
    else:
        objects = column.data[rows].tolist()
    if column.mask is not None:
        objects = [None if null else label for label, null in zip(objects, column.mask[rows])]
    return comparable(objects, instants=False)


def labels(column: Column, rows: Array) -> list[Any]:
    """Some rows as Python objects that compare by value across libraries, None for null."""
    if column.zone is not None:
        column = Column(PANDAS, None, column.data, None, dt.UTC)
    found = shown_labels(column, rows)
    return comparable(found) if column.data is None else found


def _comparable(label: Any, instants: bool) -> Any:
    if type(label) in (dt.date, np.datetime64):
        return pd.Timestamp(label)
    # In a repeated hour, Python compares by the wall clock within a zone, and never equal across.
    if instants and isinstance(label, dt.datetime) and label.tzinfo is not None:
        return label.astimezone(dt.UTC)
    return label


def comparable(objects: list[Any], instants: bool = True) -> list[Any]:
    if set(map(type, objects)) <= {str, int, bool, bytes, type(None)}:
        return objects
    nulls = pd.isna(object_array(objects))
    return [None if null else _comparable(label, instants) for label, null in zip(objects, nulls)]
