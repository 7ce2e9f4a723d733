"""Tables that are read one batch at a time, so that they need not fit in memory.

A `Stream` holds no rows, only a function that reads them. Each step that changes a table wraps
that function in another, and no work is done until the last stream is read.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa

from .._time.units import arange

Batch: TypeAlias = pa.RecordBatch
# This column holds the position that each row had before it was moved. The control character keeps
# the name apart from those of real columns.
ORIGIN = "\x1forigin"
BATCH_CELLS = 1 << 19
LEAST_BATCH_ROWS = 1 << 12
TABLE_BYTES = 32 << 20


@dataclass(frozen=True)
class Stream:
    """A table that can be read any number of times.

    Attributes:
        label: What messages call the table.
        schema: The columns that iterating over the stream gives.
        rows: The number of rows, or 0 if they have not been counted.
        read: A function that takes column names and returns all batches of those columns.
        row_number: A function from a row's position here to the number by which a person finds
            that row in the original file. It may be slow, as it is only for messages.
    """

    label: str
    schema: pa.Schema
    rows: int = 0
    read: Callable[[list[str]], Iterable[Batch]] = lambda _: ()
    row_number: Callable[[int], int] = lambda row: row + 1

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.read(self.schema.names))

    def select(self, names: Iterable[str]) -> "Stream":
        return replace(self, schema=pa.schema(map(self.schema.field, names)))

    def with_origins(self) -> "Stream":
        """Return the stream with a last column `ORIGIN`, which every read must ask for last."""

        def read(names: list[str]) -> Iterator[Batch]:
            for start, batch in numbered(self.read(names[:-1])):
                yield batch.append_column(ORIGIN, pa.array(arange(start, start + len(batch))))

        return replace(self, schema=self.schema.append(pa.field(ORIGIN, pa.int64())), read=read)

    def traced_to(self, source: "Stream") -> "Stream":
        """Return the stream with `ORIGIN` hidden, and with the row numbers of `source`.

        The rows must have been taken from `source.with_origins()`, in any order.
        """

        def row_number(row: int) -> int:
            *_, last_batch = Cursor(self.select([ORIGIN])).take(row + 1)
            return source.row_number(last_batch[ORIGIN][-1].as_py())

        names = (name for name in self.schema.names if name != ORIGIN)
        return replace(self.select(names), row_number=row_number)


class Cursor:
    """A position in a stream, from which any number of rows can be taken. `row` is the next one."""

    def __init__(self, stream: Stream) -> None:
        self.row = 0
        self._batches = iter(stream)
        self._unread = pa.RecordBatch.from_pylist([], stream.schema)

    def take(self, rows: int) -> Iterator[Batch]:
        """Yield the next `rows` rows. The first batch may be empty, but shows the columns."""
        stop = self.row + rows
        while True:
            wanted = stop - self.row
            batch, self._unread = self._unread[:wanted], self._unread[wanted:]
            self.row += len(batch)
            yield batch
            if self.row == stop:
                return
            self._unread = next(self._batches)


def numbered(batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    """Yield each batch that has rows, after the position of its first row."""
    start = 0
    for batch in filter(len, batches):
        yield start, batch
        start += len(batch)


def batch_rows(columns: int) -> int:
    """Return how many rows a batch of so many columns should have."""
    return max(BATCH_CELLS // columns, LEAST_BATCH_ROWS)


def joined(batches: Iterable[Batch], least_bytes: int | None = None) -> Iterator[pa.Table]:
    """Gather batches into tables of `least_bytes`, or `TABLE_BYTES`. The last may be smaller."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= (least_bytes or TABLE_BYTES):
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def ahead(batches: Iterable[Batch], workers: Executor) -> Iterator[Batch]:
    """Yield the same batches, each made by a worker while the batch before it is in use."""
    source = iter(batches)
    coming = workers.submit(next, source, None)
    while (batch := coming.result()) is not None:
        coming = workers.submit(next, source, None)
        yield batch
