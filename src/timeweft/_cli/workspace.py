"""What a job works with: threads, a scratch file, and a progress bar for a terminal."""

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from .._disk.scratch import ScratchFile
from .._disk.streams import Batch, Stream
from .._machine import usable_cores

# Each thread holds batches of its own, so more threads would cost much memory for little time.
MOST_THREADS = 8
WANTED_OPEN_FILES = 10_240
SECONDS_WITHOUT_BAR = 1
_BAR_STYLE = {"unit_scale": True, "leave": False, "ncols": 76, "miniters": 1}


class Workspace:
    """The resources of one run of the command.

    Attributes:
        readers: The threads that read and parse the inputs.
        matcher: The thread that aligns rows while earlier rows are written. It waits for the
            readers, so sharing their pool could deadlock.
        scratch: The file for parsed text and sorted rows.
    """

    def __init__(self, threads: int | None, hide_progress: bool) -> None:
        _allow_many_open_files()
        self.readers = ThreadPoolExecutor(min(threads or usable_cores(), MOST_THREADS))
        self.matcher = ThreadPoolExecutor(1)
        self.scratch = ScratchFile()
        self._closed = False
        self._bar_lock = threading.RLock()
        # The default lock of tqdm is a system semaphore, which `os._exit` would leak.
        tqdm.set_lock(self._bar_lock)
        self._hidden = True if hide_progress else None  # With None, only a terminal gets a bar.
        self._shown_from = time.monotonic() + SECONDS_WITHOUT_BAR
        self._bar: Any = tqdm(disable=True)

    def close(self) -> None:
        self._closed = True  # Each thread stops when it next calls `advance`.
        self._bar.close()
        for workers in (self.matcher, self.readers):
            workers.shutdown(cancel_futures=True)
        self.scratch.close()

    def begin(self, step: str, total: int, unit: str = " rows") -> None:
        """Replace the progress bar with one for the next step."""
        self._bar.close()
        delay = max(self._shown_from - time.monotonic(), 0)
        self._bar = tqdm(
            desc=step, total=total, unit=unit, delay=delay, disable=self._hidden, **_BAR_STYLE
        )

    def advance(self, amount: int) -> None:
        """Advance the progress bar, or raise CancelledError if the workspace has been closed."""
        if self._closed:
            raise CancelledError
        with self._bar_lock:
            self._bar.update(amount)

    def count(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield the same batches, and advance the progress bar by their rows."""
        for batch in batches:
            self.advance(len(batch))
            yield batch

    def watch(self, step: str, stream: Stream) -> Iterator[Batch]:
        """Begin a step that reads one stream, and return its batches. This is a `ProgressHook`."""
        self.begin(step, stream.rows)
        return self.count(stream)


def _allow_many_open_files() -> None:
    """Raise the limit on open files where the system allows, as all inputs are open at once."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, WANTED_OPEN_FILES)), hard))
