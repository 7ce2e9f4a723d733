"""pyarrow tables and datasets, and anything else that offers an Arrow stream."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from .._errors import AlignError
from .._kernels import Column, Export, TakenTexts
from .._machine import threads_for
from .._time.units import Array, arange
from .._versions import require_version
from .base import Block, Native
from .formats import DATE64, ArrowBased
from .numpy import plain, times_of_day

require_version(pa, (16, 0), "Arrow tables and columns")

# By the id of a type, since not every extension type can be hashed.
VIEWS = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
SHORT_TEXT = {pa.string().id: pa.large_string(), pa.binary().id: pa.large_binary()}
PLAIN_TEXT = {*SHORT_TEXT, *(type.id for type in SHORT_TEXT.values())}
TEXT = {*VIEWS, *PLAIN_TEXT}
# What a chunk with 32-bit offsets can hold. Past it, some versions of Arrow wrap around.
MOST_ITEMS = 2**31 - 2


def _is_list(type: pa.DataType) -> bool:
    return bool(types.is_list(type) or types.is_large_list(type) or types.is_map(type))


def without_views(type: pa.DataType) -> pa.DataType:
    """The type with plain text in place of text views, which Arrow cannot take rows of."""

    def plain_field(field: pa.Field) -> pa.Field:
        return field.with_type(without_views(field.type))

    if types.is_struct(type):
        return pa.struct(map(plain_field, type))
    if types.is_map(type):
        return pa.map_(plain_field(type.key_field), plain_field(type.item_field), type.keys_sorted)
    if types.is_fixed_size_list(type):
        return pa.list_(plain_field(type.value_field), type.list_size)
    if types.is_list(type):
        return pa.list_(plain_field(type.value_field))
    if types.is_large_list(type):
        return pa.large_list(plain_field(type.value_field))
    return VIEWS.get(type.id, type)


def exportable(native: Native) -> Native:
    """pyarrow 21 crashes on exporting views with a null buffer, as a cast of short texts has."""
    if native.type.id in PLAIN_TEXT:
        return native
    if native.type.id in VIEWS and all(
        buffer is not None for chunk in native.chunks for buffer in chunk.buffers()[1:]
    ):
        return native
    type = without_views(native.type)
    return native if type == native.type else native.cast(type)


def _bitmap(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _items(array: pa.Array) -> Array:
    """For each row, no fewer than the bytes or items that it has behind any 32-bit offsets."""
    type = array.type
    if isinstance(type, pa.BaseExtensionType):
        return _items(array.storage)
    if type.id in SHORT_TEXT:
        return np.asarray(pc.binary_length(array).fill_null(0), np.int64)
    if types.is_struct(type):
        return np.asarray(sum(map(_items, array.flatten()), np.zeros(len(array), np.int64)))
    if not len(array) or not (_is_list(type) or types.is_fixed_size_list(type)):
        return np.zeros(len(array), np.int64)
    before = np.append(0, np.cumsum(_items(array.values) + 1))
    if types.is_fixed_size_list(type):
        rows: Array = array.offset + arange(len(array) + 1)
        return np.asarray(np.diff(before[rows * type.list_size]))
    offsets: Array = np.frombuffer(
        array.buffers()[1], np.int64 if types.is_large_list(type) else np.int32
    )
    return np.diff(before[offsets[array.offset : array.offset + len(array) + 1]])


def _cuts(native: Native, rows: Array) -> list[int]:
    """Where to cut the rows that are taken, so that no chunk overflows its offsets."""
    size = native.get_total_buffer_size()
    if size * len(rows) <= MOST_ITEMS or not (
        native.type.id in SHORT_TEXT
        or native.type.num_fields
        or hasattr(native.type, "storage_type")
    ):
        return [0, len(rows)]
    items = np.concatenate([*map(_items, native.chunks), [0]])  # the last is for a miss
    if int(items.max()) * len(rows) <= MOST_ITEMS:
        return [0, len(rows)]
    totals, cuts = np.append(0, np.cumsum(items[rows])), [0]
    while cuts[-1] < len(rows):
        fitting = int(totals.searchsorted(totals[cuts[-1]] + MOST_ITEMS, "right")) - 1
        cuts.append(max(fitting, cuts[-1] + 1))
    return cuts


def _united(native: Native) -> Native:
    """A dictionary column whose chunks share one dictionary, with no null or view in it."""
    type, chunks = native.type, []
    values = without_views(type.value_type)
    for chunk in native.chunks:
        indices, dictionary = chunk.indices, chunk.dictionary.cast(values)
        if dictionary.null_count:
            places = pa.array(
                np.cumsum(dictionary.is_valid()) - 1, mask=np.asarray(dictionary.is_null())
            )
            indices, dictionary = places.take(indices).cast(type.index_type), dictionary.drop_null()
        chunks.append(pa.DictionaryArray.from_arrays(indices, dictionary, ordered=type.ordered))
    if all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:]):
        return pa.chunked_array(chunks, pa.dictionary(type.index_type, values, type.ordered))
    everything = pa.concat_arrays([chunk.dictionary for chunk in chunks])
    # Ordered categories go by the fullest dictionary, if no other contradicts it.
    fullest = max((chunk.dictionary for chunk in chunks), key=len)
    united = pc.unique(pa.concat_arrays([fullest, everything]) if type.ordered else everything)
    fits = len(united) <= np.iinfo(type.index_type.to_pandas_dtype()).max
    index_type = type.index_type if fits else pa.int32()
    recoded, ordered = [], type.ordered and len(united) == len(fullest)
    for chunk in chunks:
        places = pc.index_in(chunk.dictionary, united)
        ordered = ordered and bool((np.diff(np.asarray(places)) > 0).all())
        recoded.append(places.take(chunk.indices).cast(index_type))
    if type.ordered and not ordered:
        raise AlignError(
            "ordered categories differ from chunk to chunk, so their order is not known. Give all "
            "chunks one dictionary."
        )
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(indices, united, ordered=ordered) for indices in recoded]
    )


class Arrow(ArrowBased):
    def in_memory(self, table: Any) -> pa.Table:
        if isinstance(table, pa.Table):
            return table
        if isinstance(table, pa.RecordBatch):
            return pa.Table.from_batches([table])
        if not hasattr(table, "__arrow_c_stream__"):
            return table.to_table()  # a dataset
        return pa.RecordBatchReader.from_stream(table).read_all()

    def native_at(self, origin: Any, position: int) -> Native:
        return origin.column(position)

    def column(self, native: Native) -> Column:
        return (
            self.reader.column(native) if types.is_primitive(native.type) else Column(self, native)
        )

    def type_of(self, native: Native) -> Any:
        return native.type

    def family(self, native: Native) -> Any:
        type = native.type
        if types.is_timestamp(type):
            return "M", str(type.tz)
        if types.is_dictionary(type):
            return "category", without_views(type.value_type), type.ordered
        return "m" if types.is_duration(type) else type

    def exact_type(self, native: Native) -> Hashable:
        type = native.type
        if isinstance(type, pa.BaseExtensionType):  # whose name leaves out its parameters
            return id(native)
        if not types.is_dictionary(type):
            return type.id if type.id in TEXT else str(type)
        # Slices of one column have the same dictionary, in the same memory.
        return str(type), *(
            (own.offset, len(own), *(buffer.address for buffer in own.buffers() if buffer))
            for own in (chunk.dictionary for chunk in native.chunks)
        )

    def decoded(self, native: Native) -> Native:
        type = native.type
        if types.is_run_end_encoded(type):
            runs = [
                (
                    chunk.values,
                    np.asarray(chunk.run_ends),
                    chunk.offset + arange(len(chunk)),
                )
                for chunk in native.chunks
            ]
            parts = [(values, ends.searchsorted(rows, "right")) for values, ends, rows in runs]
        elif types.is_dictionary(type):
            parts = [(chunk.dictionary, self._codes(chunk)) for chunk in native.chunks]
        else:
            return native
        taken = [self.take(pa.chunked_array([values]), rows) for values, rows in parts]
        return pa.chunked_array([c for part in taken for c in part.chunks], type.value_type)

    @staticmethod
    def _codes(chunk: pa.DictionaryArray) -> Array:
        return np.asarray(chunk.indices.cast(pa.int64()).fill_null(-1))

    def is_ordered(self, native: Native) -> bool:
        return bool(types.is_dictionary(native.type) and native.type.ordered)

    def encodable(self, native: Native) -> Any:
        if not types.is_dictionary(native.type):
            return exportable(native) if native.type.id in TEXT else None
        chunks = self.one_dictionary(native).chunks
        if len(chunks) == 1 and not chunks[0].null_count:
            return plain(chunks[0].indices.to_numpy())
        return np.concatenate([np.empty(0, np.int64), *map(self._codes, chunks)])

    @staticmethod
    def one_dictionary(native: Native) -> Native:
        try:
            return _united(native)
        except pa.ArrowException as error:
            raise AlignError(f"the categories cannot be united: {error}") from None

    def bare_values(self, native: Native) -> Native:
        """Integers and nested values without the runs or the extension type around them."""
        if types.is_run_end_encoded(native.type):
            native = self.decoded(native)
        type, stored = native.type, getattr(native.type, "storage_type", None)
        if stored is None or type.extension_name.startswith(("pandas.", "arrow.fixed_shape")):
            return native
        if not (types.is_integer(stored) or types.is_nested(stored)):
            return native
        return pa.chunked_array([chunk.storage for chunk in native.chunks], stored)

    def numbers(self, native: Native) -> Native:
        if not types.is_decimal(native.type):
            return native
        if native.type.precision > 15 or not 0 <= native.type.scale <= 22:
            return native.cast(pa.large_string()).cast(pa.float64())  # Arrow's own cast misrounds
        # The lowest word holds such a number, and one division of exact floats rounds it rightly.
        word = np.dtype(f"i{min(native.type.byte_width, 8)}")
        stride = native.type.byte_width // word.itemsize
        parts = [
            np.frombuffer(c.buffers()[1], word, (c.offset + len(c)) * stride)[
                c.offset * stride :: stride
            ]
            for c in native.chunks
            if len(c)
        ]
        whole = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, word), *parts])
        nulls = self.nulls(native) if native.null_count else None
        return self.build(whole / 10.0**native.type.scale, nulls)

    def vector_items(self, native: Native) -> tuple[Native, int] | None:
        type, order = native.type, None
        if isinstance(type, pa.FixedShapeTensorType):
            if type.permutation is not None:  # It is stored with its dimensions in another order.
                stored = arange(math.prod(type.shape)).reshape(type.shape)
                order = stored.transpose(type.permutation).ravel()
            type = type.storage_type
            native = pa.chunked_array([chunk.storage for chunk in native.chunks], type)
        if types.is_list(type) or types.is_large_list(type):
            least, most = pc.min_max(pc.list_value_length(native)).as_py().values()
            if not least or least != most:
                return None
            width = least
        elif types.is_fixed_size_list(type):
            width = type.list_size
        else:
            return None
        items = pc.list_flatten(native)
        if native.null_count:  # whose items are left out
            valid = np.repeat(~self.nulls(native), width)
            items = self.take(items, np.where(valid, np.cumsum(valid, dtype=np.intp) - 1, -1))
        if order is not None:
            items = self.take(items, (arange(len(native))[:, None] * width + order).ravel())
        inner, count = self.vector_items(items) or (items, 1)
        return inner, width * count

    def ranks(self, native: Native) -> Array | None:
        type = native.type
        if not (types.is_decimal(type) or types.is_time(type) or type.id in PLAIN_TEXT):
            return None
        try:
            return np.asarray(pc.rank(native, tiebreaker="dense"))
        except NotImplementedError:
            return None

    def objects(self, native: Native) -> list[Any]:
        if types.is_dictionary(native.type) and native.type.value_type == pa.time64("ns"):
            native = self.decoded(native)
        if native.type == pa.time64("ns"):
            return times_of_day(native.cast(pa.int64()).to_pylist())
        try:
            return list(native.to_pylist())
        except (ValueError, OverflowError, KeyError) as error:
            raise AlignError(f"a {native.type} column cannot be read as values: {error}") from None

    def nulls(self, native: Native) -> Array:
        if types.is_union(native.type):  # early versions ignore where a slice of one begins
            return np.array([value is None for value in self.objects(native)], bool)
        return np.asarray(native.is_null())

    def take(self, native: Native, rows: Array) -> Native:
        type = native.type
        if types.is_dictionary(type) and native.num_chunks > 1:
            native = self.one_dictionary(native)
            type = type if native.type.index_type == type.index_type else native.type
        takeable = native.type if types.is_dictionary(type) else without_views(type)
        if type.id in SHORT_TEXT and native.get_total_buffer_size() > MOST_ITEMS:
            takeable = SHORT_TEXT[type.id]  # Arrow joins the chunks first
        cuts, chunks = _cuts(native, rows), []
        try:
            source = native if takeable == native.type else native.cast(takeable)
            for start, stop in pairwise(cuts):
                taken = source.take(self.build(rows[start:stop], rows[start:stop] < 0))
                chunks += (taken if taken.type == type else taken.cast(type)).chunks
        except (NotImplementedError, pa.ArrowInvalid) as error:
            raise AlignError(
                f"Arrow cannot take rows of a {type} column ({error}). Cast it, or leave it out."
            ) from None
        return pa.chunked_array(chunks, type)

    def take_many(
        self, natives: list[Native], rows: list[Array], threads: int | None
    ) -> list[Native]:
        if all(n.type.id in PLAIN_TEXT and n.num_chunks == 1 and len(n) for n in natives):
            texts = TakenTexts(natives, rows, threads_for(5 * len(natives) * len(rows[0]), threads))
            if texts:
                return list(pa.Table.from_batches([pa.record_batch(texts)]).columns)
        return super().take_many(natives, rows, threads)

    def concat(self, natives: Sequence[Native]) -> Native:
        if len(natives) == 1:
            return natives[0]
        try:
            if all(native.type == natives[0].type for native in natives):
                chunks = [chunk for native in natives for chunk in native.chunks]
                joined = pa.chunked_array(chunks, natives[0].type)
            else:
                tables = [pa.table([native], names=[""]) for native in natives]
                joined = pa.concat_tables(tables, promote_options="permissive").column(0)
            if not types.is_dictionary(joined.type):
                return joined
            united = self.one_dictionary(joined)
            type = pa.dictionary(
                united.type.index_type, joined.type.value_type, joined.type.ordered
            )
            return united if united.type == type else united.cast(type)
        except pa.ArrowException as error:
            raise AlignError(f"the columns cannot be joined: {error}") from None

    def build(self, data: Array, mask: Array | None, zone: Any = None, style: str = "") -> Native:
        kind = data.dtype.kind
        if kind in "Mm":
            array = pa.array(data)
            if zone is not None:
                array = array.view(pa.timestamp(array.type.unit, zone))
            if style == DATE64:
                array = array.view(pa.date64())
        else:
            valid = _bitmap(~mask) if mask is not None and mask.any() else None
            values = _bitmap(data) if kind == "b" else pa.py_buffer(np.ascontiguousarray(data))
            type = pa.from_numpy_dtype(data.dtype)
            array = pa.Array.from_buffers(type, len(data), [valid, values])
        return pa.chunked_array([array])

    def from_export(self, export: Export) -> pa.Table:
        return pa.Table.from_batches([pa.record_batch(export)])

    def exported_natives(self, export: Export) -> list[Native]:
        return list(self.from_export(export).columns)

    def to_arrow(self, native: Native) -> Any:
        return native

    def from_arrow(self, array: Any) -> Native:
        return array

    def table(self, names: Any, natives: dict[int, Native], blocks: list[Block], index: Any) -> Any:
        return pa.table([natives[i] for i in range(len(names))], names=list(map(str, names)))


LIBRARY = Arrow(names="schema.names", converts=False)
