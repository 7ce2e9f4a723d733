"""pandas tables, which also stand for bare NumPy arrays."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import take
from pandas.api.types import union_categoricals
from pandas.arrays import (
    ArrowExtensionArray,
    BooleanArray,
    DatetimeArray,
    FloatingArray,
    IntegerArray,
    NumpyExtensionArray,
    TimedeltaArray,
)

from .._errors import AlignError
from .._kernels import Column, ColumnType, Export, PandasReader, Table, column_type, take_objects
from .._time.calendar import tzinfo_of
from .._time.units import NANOSECONDS, Array, in_unit
from .base import Block, Library, Native
from .numpy import PLAIN, plain, stacked

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

# The styles of fixed-width columns that are no bare NumPy array. Arrow's own follows ARROW.
NULLABLE, ARROW, SPARSE = "nullable", "arrow ", "sparse"
# The major versions whose insides the compiled reader is tested on.
KNOWN_VERSIONS = ("2", "3")
# Whether a frame is built over the given blocks, and never over copies.
KEEPS_BLOCKS = create_dataframe_from_blocks is not None
MASKED = {"b": BooleanArray, "i": IntegerArray, "u": IntegerArray, "f": FloatingArray}


@functools.cache
def _arrow() -> Library:
    from .arrow import LIBRARY

    return LIBRARY


def native_of(values: pd.Series | pd.Index) -> Native:
    if isinstance(values, pd.MultiIndex):
        return values.to_numpy()
    array = values.array
    return array.to_numpy() if type(array) is NumpyExtensionArray else array


def _private() -> bool:
    """Whether to use pandas' own unchecked constructors, which are ten times faster."""
    return LIBRARY.reader.private


def _temporal_array(data: Array, zone: Any) -> Native:
    dtype = data.dtype
    if zone is not None:
        dtype = pd.DatetimeTZDtype(np.datetime_data(dtype)[0], tzinfo_of(zone))
    if _private():
        return (DatetimeArray if dtype.kind == "M" else TimedeltaArray)._simple_new(
            data, dtype=dtype
        )
    return (
        data
        if zone is None
        else pd.DatetimeIndex(data.view(np.int64), dtype=dtype, copy=False).array
    )


@functools.lru_cache(maxsize=32)
def _text_index(names: tuple[Hashable, ...]) -> pd.Index:
    return pd.Index(names)


def header_of(names: list[Hashable] | pd.Index) -> pd.Index:
    if isinstance(names, pd.Index):
        return names
    if set(map(type, names)) == {str}:
        known = _text_index(tuple(names))
        return pd.Index._simple_new(known._data.copy()) if _private() else known.copy(deep=True)
    return pd.Index(names, tupleize_cols=False)


@functools.lru_cache(maxsize=1024)
def _placement(position: int) -> Array:
    return np.array([position], np.intp)


def _like(native: ArrowExtensionArray, array: Any) -> Native:
    """An Arrow column, held as `native` holds its own."""
    if type(native) is ArrowExtensionArray:
        return ArrowExtensionArray(array)
    if _private() and hasattr(native, "_from_pyarrow_array"):
        return native._from_pyarrow_array(array)
    return native.dtype.__from_arrow__(array)


def _is_temporal(native: Native) -> bool:
    return not isinstance(native, ArrowExtensionArray) and native.dtype.kind in "Mm"


class Pandas(Library):
    arrow_based = False

    def __init__(self) -> None:
        self.reader = PandasReader(self, pd, pd.__version__.split(".")[0] in KNOWN_VERSIONS)

    def read(self, table: pd.DataFrame, on: Hashable = None) -> Table:
        return self.reader.frame(table)

    def native_at(self, origin: Any, position: int) -> Native:
        return origin[position]

    def natives_of(self, data: pd.DataFrame | pd.Series) -> list[Native]:
        """The columns, by pandas' public ways."""
        columns = [data] if isinstance(data, pd.Series) else (column for _, column in data.items())
        return list(map(native_of, columns))

    def ordinary_type(self, dtype: np.dtype[Any], zone: Any, nullable: bool) -> ColumnType | None:
        return (
            column_type(self, dtype, zone, NULLABLE * nullable, False) if dtype in PLAIN else None
        )

    def column(self, native: Native) -> Column:
        if (ordinary := self.reader.array(native)) is not None:
            return ordinary
        kind = type(native)
        if kind is np.ndarray:
            return Column(self, native, plain(native))
        if kind is DatetimeArray or kind is TimedeltaArray:
            dtype = native.dtype
            zone = getattr(dtype, "tz", None)
            return Column(self, native, plain(native.asi8.view(dtype.base)), None, zone)
        if kind in MASKED.values():
            dtype, mask = native.dtype.numpy_dtype, native.isna()
            if not mask.any():
                return Column(self, native, plain(native.to_numpy(dtype)), None, None, NULLABLE)
            filler = np.nan if dtype.kind == "f" else dtype.type(0)
            return Column(
                self, native, native.to_numpy(dtype, na_value=filler), mask, None, NULLABLE
            )
        if kind is pd.arrays.SparseArray and native.dtype.kind in "biu":  # a miss would round it
            return Column(self, native, plain(native.to_dense()), None, None, SPARSE)
        if kind is ArrowExtensionArray:
            own = _arrow().column(native.__arrow_array__())
            return own.held_by(self, native, ARROW + own.type.style)
        return (
            self.column(np.asarray(native))
            if isinstance(native, np.ndarray)
            else Column(self, native)
        )

    def type_of(self, native: Native) -> Any:
        return native.dtype

    def family(self, native: Native) -> Any:
        dtype = native.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return "category", dtype.ordered
        if isinstance(dtype, pd.ArrowDtype):
            return "arrow", _arrow().family(native.__arrow_array__())
        if isinstance(native, IntegerArray | BooleanArray):
            return str(dtype.numpy_dtype)
        if _is_temporal(native):
            return dtype.kind, str(getattr(dtype, "tz", None))
        return str(dtype.newbyteorder("=") if isinstance(dtype, np.dtype) else dtype)

    def decoded(self, native: Native) -> Native:
        if isinstance(native, pd.Categorical):
            column = self.column(native_of(native.categories))
            if column.data is not None and column.data.dtype.kind in "biu":
                return self.take(
                    self.build(column.data, np.zeros(len(column.data), bool)),
                    native.codes.astype(np.intp),
                )
            return self.take(column.native, native.codes.astype(np.intp))
        if isinstance(native, pd.arrays.SparseArray):
            return native.to_dense()
        if type(native) is ArrowExtensionArray:
            return ArrowExtensionArray(_arrow().decoded(native.__arrow_array__()))
        return native

    def is_ordered(self, native: Native) -> bool:
        if isinstance(native, ArrowExtensionArray):
            return _arrow().is_ordered(native.__arrow_array__())
        return isinstance(native, pd.Categorical) and bool(native.ordered)

    def encodable(self, native: Native) -> Any:
        if isinstance(native, pd.Categorical):
            return native.codes
        if isinstance(native, ArrowExtensionArray):
            return _arrow().encodable(native.__arrow_array__())
        if isinstance(native, pd.arrays.StringArray) or native.dtype == object:
            return np.asarray(native)
        return None

    def numbers(self, native: Native) -> Native:
        if type(native) is ArrowExtensionArray:
            return ArrowExtensionArray(_arrow().numbers(native.__arrow_array__()))
        return native

    def vector_items(self, native: Native) -> tuple[Native, int] | None:
        if type(native) is ArrowExtensionArray:
            found = _arrow().vector_items(native.__arrow_array__())
            return found and (ArrowExtensionArray(found[0]), found[1])
        return stacked(native) if type(native) is np.ndarray and native.dtype == object else None

    def ranks(self, native: Native) -> Array | None:
        return (
            _arrow().ranks(native.__arrow_array__())
            if type(native) is ArrowExtensionArray
            else None
        )

    def objects(self, native: Native) -> list[Any]:
        if isinstance(native, ArrowExtensionArray):
            return _arrow().objects(native.__arrow_array__())
        return list(native.tolist())

    def nulls(self, native: Native) -> Array:
        if isinstance(native, ArrowExtensionArray):  # pandas misses those of a union
            return _arrow().nulls(native.__arrow_array__())
        return np.asarray(pd.isna(native))

    def take(self, native: Native, rows: Array) -> Native:
        if isinstance(native, ArrowExtensionArray):
            return _like(native, _arrow().take(native.__arrow_array__(), rows))
        if type(native) is np.ndarray and native.dtype == object and native.flags.aligned:
            taken = np.empty(len(rows), object)
            take_objects(native, np.ascontiguousarray(rows, np.intp), np.nan, taken)
            return taken
        return take(native, rows, allow_fill=True)

    def hides_nulls(self, native: Native) -> bool:
        return not isinstance(native, pd.Categorical)

    def take_many(
        self, natives: list[Native], rows: list[Array], threads: int | None
    ) -> list[Native]:
        if not all(isinstance(native, ArrowExtensionArray) for native in natives):
            return super().take_many(natives, rows, threads)
        taken = _arrow().take_many([native.__arrow_array__() for native in natives], rows, threads)
        return list(map(_like, natives, taken))

    def format_of(self, dtype: np.dtype[Any], zone: Any, style: str) -> bytes | None:
        if not style.startswith(ARROW):
            return None
        return _arrow().format_of(dtype, zone, style.removeprefix(ARROW))

    def exported_natives(self, export: Export) -> list[Native]:
        return list(map(ArrowExtensionArray, _arrow().exported_natives(export)))

    def concat(self, natives: Sequence[Native]) -> Native:
        if len(natives) == 1:
            (native,) = natives
            # Arrow's own copy shares its numbers, which may lie in a NumPy array.
            if isinstance(native, np.ndarray | ArrowExtensionArray):
                own = self.column(native)
                if own.data is not None:
                    return self.build(own.data.copy(), own.mask, own.zone, own.type.style)
            return native.copy()
        if all(type(native) is ArrowExtensionArray for native in natives):
            copies = [self.concat([native]).__arrow_array__() for native in natives]
            return ArrowExtensionArray(_arrow().concat(copies))
        if all(isinstance(native, pd.Categorical) for native in natives):
            try:
                return _unite(natives)
            except TypeError as error:
                raise AlignError(f"the categories cannot be united: {error}") from None
        if all(map(_is_temporal, natives)):
            columns = [self.column(native) for native in natives]
            arrays = [column.data for column in columns if column.data is not None]
            unit = min((np.datetime_data(a.dtype)[0] for a in arrays), key=NANOSECONDS.__getitem__)
            joined = np.concatenate([in_unit(array, unit) for array in arrays])
            return self.build(joined, None, columns[0].zone)
        pieces = [pd.Series(native, dtype=native.dtype, copy=False) for native in natives]
        # pandas 2 would let empty pieces have no say in the type, unless all are empty.
        dtype = pd.concat([piece[:0] for piece in pieces]).dtype
        return native_of(pd.concat([piece.astype(dtype) for piece in pieces], ignore_index=True))

    def build(self, data: Array, mask: Array | None, zone: Any = None, style: str = "") -> Native:
        if style.startswith(ARROW):
            return ArrowExtensionArray(_arrow().build(data, mask, zone, style.removeprefix(ARROW)))
        kind = data.dtype.kind
        if kind in "Mm":
            data = in_unit(data, "s") if data.dtype == "M8[D]" else data
            return data if zone is None else _temporal_array(data, zone)
        if style != NULLABLE and (mask is None or kind == "f"):
            return data
        make = MASKED[kind]._simple_new if self.reader.private else MASKED[kind]
        return make(data, np.zeros(len(data), bool) if mask is None else mask)

    def to_arrow(self, native: Native) -> Any:
        import pyarrow as pa

        array = pa.array(native, from_pandas=True)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    def from_arrow(self, array: Any) -> Native:
        import pyarrow as pa

        # pandas' own conversion would round the integers inside lists and structs.
        if pa.types.is_nested(array.type):
            return ArrowExtensionArray(array)
        if pa.types.is_dictionary(array.type):  # pandas takes no unsigned codes
            array = array.cast(pa.dictionary(pa.int64(), array.type.value_type, array.type.ordered))
        native = native_of(array.to_pandas())
        if isinstance(native, pd.Categorical) and not len(native.categories):
            # They would be untyped, so that the type of the column depended on its rows.
            return native.set_categories(pa.array([], array.type.value_type).to_pandas())
        return native

    def table(self, names: Any, natives: dict[int, Native], blocks: list[Block], index: Any) -> Any:
        if create_dataframe_from_blocks is not None:
            placed = [
                (_temporal_array(block, None) if block.dtype.kind in "Mm" else block, positions)
                for block, positions in blocks
            ]
            for position, native in natives.items():
                flat = isinstance(native, np.ndarray)
                placed.append((native.reshape(1, -1) if flat else native, _placement(position)))
            return create_dataframe_from_blocks(placed, index, header_of(names))
        cells = sum(block.size for block, _ in blocks)
        if not natives and len(names) > 32 and cells < 300_000:
            return _frame_of_blocks(names, blocks, index)
        return _frame_of_columns(names, natives, blocks, index)


def _unite(natives: Sequence[pd.Categorical]) -> pd.Categorical:
    # A categorical without categories has no category type to agree with the others'.
    model = next((native for native in natives if len(native.categories)), natives[0])
    return union_categoricals(
        [n if len(n.categories) else n.set_categories(model.categories) for n in natives]
    )


def _frame_of_blocks(names: list[Hashable], blocks: list[Block], index: pd.Index) -> pd.DataFrame:
    """This may copy, which for many short columns is cheaper than handling each of them."""
    parts = [pd.DataFrame(block.T, index, dtype=block.dtype, copy=False) for block, _ in blocks]
    frame = pd.concat(parts, axis=1, ignore_index=True, copy=False)
    placed = [position for _, positions in blocks for position in positions.tolist()]
    if placed != sorted(placed):
        frame = frame.take(np.argsort(placed), axis=1)
    frame.columns = header_of(names)
    return frame


def _frame_of_columns(
    names: list[Hashable], natives: dict[int, Native], blocks: list[Block], index: pd.Index
) -> pd.DataFrame:
    columns = dict(natives)
    for block, positions in blocks:
        columns.update(zip(positions.tolist(), block))
    for position, native in columns.items():
        if native.dtype == object:  # or pandas would infer another type
            columns[position] = pd.Series(native, index, dtype=object, copy=False)
    frame = pd.DataFrame({i: columns[i] for i in range(len(names))}, index, copy=False)
    frame.columns = header_of(names)
    return frame


LIBRARY = Pandas()
