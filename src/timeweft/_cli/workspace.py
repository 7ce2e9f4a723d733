"""What a job works with: threads, a scratch file, and a progress bar for a terminal."""

import os
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import pyarrow as pa
from tqdm import tqdm

from .._machine import usable_cores
from .stream import BadData, Batch, Stream

# Where a batch lies in the scratch file, and how many rows it has.
Extent: TypeAlias = tuple[int, int, int]
# Each thread holds batches of its own, so more would cost more memory than they save time.
MOST_THREADS = 8


class Workspace:
    def __init__(self, threads: int | None, hide_progress: bool) -> None:
        with suppress(ImportError, ValueError, OSError):  # every Parquet input is open at once
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
        self.readers = ThreadPoolExecutor(min(threads or usable_cores(), MOST_THREADS))
        self.matcher = ThreadPoolExecutor(1)  # it waits for the readers, so it cannot be one
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock, self._closed = threading.RLock(), False
        tqdm.set_lock(self._lock)  # its own is a system semaphore, which `os._exit` would leak
        self._hidden, self._shown_from = hide_progress or None, time.monotonic() + 1
        self._bar: Any = tqdm(disable=True)

    def close(self) -> None:
        self._closed = True  # which stops every thread at its next batch
        self._bar.close()
        for workers in (self.matcher, self.readers):
            workers.shutdown(cancel_futures=True)
        self._file.close()

    def begin(self, step: str, total: int, unit: str = " rows") -> None:
        self._bar.close()
        look = {"unit": unit, "unit_scale": True, "leave": False, "ncols": 76, "miniters": 1}
        delay = max(self._shown_from - time.monotonic(), 0)
        self._bar = tqdm(desc=step, total=total, delay=delay, disable=self._hidden, **look)

    def advance(self, amount: int) -> None:
        if self._closed:
            raise CancelledError
        with self._lock:
            self._bar.update(amount)

    def count(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.advance(len(batch))
            yield batch

    def put(self, batch: Batch) -> Extent:
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        data = sink.getvalue()
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            problem = f"cannot write scratch data in {tempfile.gettempdir()}: {error.strerror}"
            raise BadData(f"{problem}. Set TMPDIR to a folder with more room.") from None
        return start, data.size, len(batch)

    def stream(self, model: Stream, extents: Iterable[Extent]) -> Stream:
        """The batches at `extents`, with the label and schema of `model`."""
        extents = list(extents)

        def read(columns: list[str]) -> Iterator[Batch]:
            for start, size, _ in extents:
                data = pa.allocate_buffer(size)
                with self._lock:
                    self._file.seek(start)
                    self._file.readinto(data)
                yield pa.ipc.open_stream(data).read_next_batch().select(columns)

        return replace(model, rows=sum(rows for *_, rows in extents), read=read)
