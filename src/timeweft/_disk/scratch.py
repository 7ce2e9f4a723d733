"""A temporary file that holds batches until they are needed again."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from .streams import Batch, Stream


class ScratchError(Exception):
    """The scratch file cannot be written, as when its disk is full.

    This is not an OSError, so that code which handles faults of its own files does not catch it.
    """


class StoredBatch(NamedTuple):
    """Which bytes of the scratch file hold a batch, and how many rows the batch has."""

    start: int
    size: int
    rows: int


class ScratchFile:
    """A file of batches that only grows, and is deleted when closed. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()

    def close(self) -> None:
        self._file.close()

    def put(self, batch: Batch) -> StoredBatch:
        """Append a batch with its schema, so that batches of different tables can be mixed."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        data = sink.getvalue()
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            folder = tempfile.gettempdir()
            raise ScratchError(f"cannot write scratch data in {folder}: {error.strerror}") from None
        return StoredBatch(start, data.size, len(batch))

    def stream(self, model: Stream, batches: Iterable[StoredBatch]) -> Stream:
        """Return stored batches as a stream with the label, schema and row numbers of `model`."""
        batches = list(batches)

        def read(names: list[str]) -> Iterator[Batch]:
            for stored in batches:
                data = pa.allocate_buffer(stored.size)
                with self._lock:
                    self._file.seek(stored.start)
                    self._file.readinto(data)
                yield pa.ipc.open_stream(data).read_next_batch().select(names)

        return replace(model, rows=sum(stored.rows for stored in batches), read=read)
