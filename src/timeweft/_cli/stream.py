"""Tables that are read a batch at a time, and the scratch file that holds those made here."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa
from click import ClickException

Batch: TypeAlias = pa.RecordBatch
# Where a batch lies in the scratch file, and how many rows it has.
Extent: TypeAlias = tuple[int, int, int]

BATCH_CELLS = 1 << 19
LEAST_BATCH_ROWS = 1 << 12


class BadData(ClickException):
    """The message names the file, the cause and what to do."""


def cell_error(path: str, column: str, row_number: int, problem: object) -> BadData:
    return BadData(f"{path}, column {column!r}, row {row_number}: {problem}")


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


def batch_rows(columns: int) -> int:
    return max(BATCH_CELLS // columns, LEAST_BATCH_ROWS)


def joined(batches: Iterable[Batch], least_bytes: int) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= least_bytes:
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


class Scratch:
    """Batches on disk, in one nameless file that goes when the process does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()

    def close(self) -> None:
        self._file.close()

    def put(self, batch: Batch) -> Extent:
        data = batch.serialize()
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            try:
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                raise BadData(
                    f"cannot write scratch data in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room."
                ) from None
        return start, data.size, batch.num_rows

    def stream(self, model: Stream, extents: list[Extent]) -> Stream:
        """The batches at `extents`, with the label and schema of `model`."""

        def read(columns: list[str]) -> Iterator[Batch]:
            for start, size, _ in extents:
                data = pa.allocate_buffer(size)
                with self._lock:
                    self._file.seek(start)
                    self._file.readinto(data)
                yield pa.ipc.read_record_batch(data, model.schema).select(columns)

        return replace(model, rows=sum(rows for *_, rows in extents), read=read)

    def keep(self, model: Stream, batches: Iterable[Batch]) -> Stream:
        return self.stream(model, list(map(self.put, batches)))
