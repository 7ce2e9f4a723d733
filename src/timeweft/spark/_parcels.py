"""Rows packed for the shuffle. Spark moves one Arrow message far faster than its rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import pyarrow as pa

T = TypeVar("T")

ADDRESS = ["_tw_band", "_tw_shard", "_tw_part"]
SCHEMA = ", ".join([*(f"{name} int" for name in ADDRESS), "_tw_rows binary"])
_ARROW_SCHEMA = pa.schema([*((name, pa.int32()) for name in ADDRESS), ("_tw_rows", pa.binary())])
BYTES = 4 << 20


class Parcel(NamedTuple):
    band: int
    shard: int
    part: int
    rows: pa.Buffer

    def opened(self, schema: pa.Schema) -> pa.RecordBatch:
        # Arrow's buffers must be aligned, and a slice of a binary column may not be.
        return opened(self.rows.to_pybytes(), schema)


def opened(message: bytes, schema: pa.Schema) -> pa.RecordBatch:
    return pa.ipc.read_record_batch(pa.py_buffer(message), schema)


def gathered(items: Iterable[T], size_of: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """The items in lists that end as soon as their sizes add up to `enough`."""
    held, size = [], 0
    for item in items:
        held.append(item)
        size += size_of(item)
        if size >= enough:
            yield held
            held, size = [], 0
    if held:
        yield held


def slices(table: pa.Table) -> list[pa.RecordBatch]:
    """Batches of about `BYTES`, which the JVM holds with ease."""
    rows = len(table) * BYTES // max(table.nbytes, 1)
    return list(table.to_batches(max(rows, 1))) if len(table) else []


def to_batches(parcels: Iterable[Parcel]) -> Iterator[pa.RecordBatch]:
    for held in gathered(parcels, lambda parcel: parcel.rows.size, BYTES):
        *address, rows = zip(*held)
        # As bytes, because pyarrow never frees a buffer that it is given as a memoryview.
        yield pa.record_batch([*address, [own.to_pybytes() for own in rows]], schema=_ARROW_SCHEMA)


def from_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Parcel]:
    for batch in batches:
        *address, rows = batch.columns
        messages = (message.as_buffer() for message in rows)
        yield from map(Parcel, *(column.to_pylist() for column in address), messages)
