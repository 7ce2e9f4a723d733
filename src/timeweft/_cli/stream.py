"""Tables that are read a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import pyarrow as pa
from click import ClickException

from .._time.units import arange
from .cells import BadCell, Cells

Batch: TypeAlias = pa.RecordBatch
# What to make of some columns' cells, given the number of their first row.
Steps: TypeAlias = Mapping[str, Callable[[Cells, int], Cells]]
# The column of a stream that says which row each of its rows once was.
ORIGIN = "\x1forigin"
BATCH_CELLS, LEAST_BATCH_ROWS, TABLE_BYTES = 1 << 19, 1 << 12, 32 << 20


class BadData(ClickException):
    """The message names the file, the cause and what to do."""


@dataclass(frozen=True)
class Stream:
    """A table that can be read any number of times."""

    label: str
    schema: pa.Schema
    rows: int = 0
    read: Callable[[list[str]], Iterable[Batch]] = lambda _: ()  # of some columns
    row_number: Callable[[int], int] = lambda row: row + 1  # as a person finds it in the file

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.read(self.schema.names))

    def select(self, names: Iterable[str]) -> "Stream":
        return replace(self, schema=pa.schema(map(self.schema.field, names)))

    def with_origins(self) -> "Stream":
        def read(names: list[str]) -> Iterator[Batch]:
            for start, batch in numbered(self.read(names[:-1])):
                yield batch.append_column(ORIGIN, pa.array(arange(start, start + len(batch))))

        return replace(self, schema=self.schema.append(pa.field(ORIGIN, pa.int64())), read=read)

    def moved(self, rows: "Stream") -> "Stream":
        """Some of its `rows`, which have an `ORIGIN`, with their numbers from here."""

        def row_number(row: int) -> int:
            *_, last = Cursor(rows.select([ORIGIN])).take(row + 1)
            return self.row_number(last[0][-1].as_py())

        names = (name for name in rows.schema.names if name != ORIGIN)
        return replace(rows.select(names), row_number=row_number)

    def converted(self, steps: Steps, names: list[str]) -> Iterator[Batch]:
        for start, batch in numbered(self.read(names)):
            columns = dict(zip(names, batch.columns))
            for name in filter(steps.__contains__, names):
                with self.blaming(name):
                    columns[name] = steps[name](columns[name], start)
            yield pa.record_batch(columns)

    def mapped(self, steps: Steps) -> "Stream":
        """With some columns converted whenever they are read."""
        types = {field.name: field.type for field in self.schema}
        types |= {name: step(pa.nulls(0, types[name]), 0).type for name, step in steps.items()}
        return replace(self, schema=pa.schema(types), read=partial(self.converted, steps))

    @contextmanager
    def blaming(self, column: str) -> Iterator[None]:
        try:
            yield
        except BadCell as error:
            number = self.row_number(error.row)
            raise BadData(f"{self.label}, column {column!r}, row {number}: {error}") from None
        except pa.ArrowInvalid as error:
            raise BadData(f"{self.label}, column {column!r}: {error}") from None


class Cursor:
    def __init__(self, stream: Stream) -> None:
        self._batches, self.row = iter(stream), 0
        self._left = pa.RecordBatch.from_pylist([], stream.schema)

    def take(self, rows: int) -> Iterator[Batch]:
        """So many of the next rows. The first batch may be empty, and shows the columns."""
        stop = self.row + rows
        while True:
            batch, self._left = self._left[: stop - self.row], self._left[stop - self.row :]
            self.row += len(batch)
            yield batch
            if self.row == stop:
                return
            self._left = next(self._batches)


def numbered(batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    """Each batch that has rows, with the number of its first."""
    start = 0
    for batch in filter(len, batches):
        yield start, batch
        start += len(batch)


def batch_rows(columns: int) -> int:
    return max(BATCH_CELLS // columns, LEAST_BATCH_ROWS)


def joined(batches: Iterable[Batch], least_bytes: int = 0) -> Iterator[pa.Table]:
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
    """The same batches, each made by a worker while the one before it is in use."""
    source = iter(batches)
    coming = workers.submit(next, source, None)
    while (batch := coming.result()) is not None:
        coming = workers.submit(next, source, None)
        yield batch
