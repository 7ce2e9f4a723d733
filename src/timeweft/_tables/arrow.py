"""pyarrow tables, and anything else that offers an Arrow stream."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from .._errors import AlignError
from .base import Array, Block, Column, Library, Native, Table
from .numpy import plain

VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
TEXT = {pa.string(), pa.binary(), *VIEWS, *VIEWS.values()}


def _is_temporal(type: pa.DataType) -> bool:
    return bool(types.is_timestamp(type) or types.is_duration(type) or types.is_date(type))


def _without_views(type: pa.DataType) -> pa.DataType:
    if types.is_struct(type):
        return pa.struct([field.with_type(_without_views(field.type)) for field in type])
    if types.is_list(type) or types.is_large_list(type):
        field = type.value_field.with_type(_without_views(type.value_type))
        return pa.list_(field) if types.is_list(type) else pa.large_list(field)
    return VIEWS.get(type, type)


def _bitmap(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


class Arrow(Library):
    def read(self, table: Any) -> Table:
        if not isinstance(table, pa.Table):
            table = pa.RecordBatchReader.from_stream(table).read_all()
        return Table(self, table.column_names, table.columns)

    def column(self, native: Native) -> Column:
        type = native.type
        exact = types.is_integer(type) or types.is_boolean(type)
        if not (exact or types.is_floating(type) or _is_temporal(type)):
            return Column(self, native)
        array = native.chunk(0) if native.num_chunks == 1 else native.combine_chunks()
        mask = None
        if array.null_count and not _is_temporal(type):
            mask = self.nulls(array)
            array = array.fill_null(pa.scalar(0).cast(type)) if exact else array
        data = plain(array.to_numpy(zero_copy_only=False))
        return Column(self, native, data, mask, getattr(type, "tz", None))

    def type_of(self, native: Native) -> Any:
        return native.type

    def family(self, native: Native) -> Any:
        type = native.type
        if types.is_timestamp(type):
            return "M", str(type.tz)
        if types.is_dictionary(type):
            return "category", type.value_type
        return "m" if types.is_duration(type) else type

    def decoded(self, native: Native) -> Native:
        if types.is_dictionary(native.type):
            chunks = [chunk.dictionary_decode() for chunk in native.chunks]
            return pa.chunked_array(chunks, native.type.value_type)
        return native

    def is_ordered(self, native: Native) -> bool:
        return bool(types.is_dictionary(native.type) and native.type.ordered)

    def encodable(self, native: Native) -> Any:
        if types.is_dictionary(native.type):
            indices = native.combine_chunks().indices
            if indices.null_count:
                indices = indices.cast(pa.int64()).fill_null(-1)
            return plain(indices.to_numpy())
        return native if native.type in TEXT else None

    def objects(self, native: Native) -> list[Any]:
        return list(native.to_pylist())

    def nulls(self, native: Native) -> Array:
        return np.asarray(native.is_null())

    def take(self, native: Native, rows: Array) -> Native:
        indices = self.build(rows, rows < 0)
        takeable = _without_views(native.type)  # Arrow cannot take from views
        try:
            if takeable != native.type:
                return native.cast(takeable).take(indices).cast(native.type)
            return native.take(indices)
        except NotImplementedError:
            raise AlignError(
                f"Arrow cannot take rows of a {native.type} column. Cast it, or leave it out."
            ) from None

    def concat(self, natives: Sequence[Native]) -> Native:
        if len(natives) == 1:
            return natives[0]
        try:
            tables = [pa.table([native], names=[""]) for native in natives]
            joined = pa.concat_tables(tables, promote_options="permissive").column(0)
        except pa.ArrowException as error:
            raise AlignError(f"the columns cannot be joined: {error}") from None
        return joined.unify_dictionaries() if types.is_dictionary(joined.type) else joined

    def build(
        self, data: Array, mask: Array | None, zone: Any = None, like: Native = None
    ) -> Native:
        kind = data.dtype.kind
        if kind in "Mm":
            array = pa.array(data)
            if zone is not None:
                array = array.view(pa.timestamp(array.type.unit, zone))
            if like is not None and types.is_date64(like.type):
                array = array.cast(like.type)
        else:
            valid = _bitmap(~mask) if mask is not None and mask.any() else None
            values = _bitmap(data) if kind == "b" else pa.py_buffer(np.ascontiguousarray(data))
            type = pa.from_numpy_dtype(data.dtype)
            array = pa.Array.from_buffers(type, len(data), [valid, values])
        return pa.chunked_array([array])

    def to_arrow(self, native: Native) -> Any:
        return native

    def from_arrow(self, array: Any) -> Native:
        return array

    def table(
        self, names: list[Hashable], natives: dict[int, Native], blocks: list[Block], index: Any
    ) -> pa.Table:
        return pa.table([natives[i] for i in range(len(names))], names=list(map(str, names)))


LIBRARY = Arrow()
