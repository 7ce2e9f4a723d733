"""A progress bar, shown on a terminal once the job has lasted a second."""

import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from tqdm import tqdm

from .stream import Batch

QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, hidden: bool) -> None:
        self._hidden, self._closed = hidden, False
        self._lock = threading.RLock()
        tqdm.set_lock(self._lock)  # its own is a system semaphore, which `os._exit` would leak
        self._shown_from = time.monotonic() + QUIET_SECONDS
        self._bar: Any = tqdm(disable=True)

    def begin(self, step: str, total: int, unit: str = " rows") -> None:
        self._bar.close()
        self._bar = tqdm(
            desc=step,
            total=total,
            unit=unit,
            unit_scale=True,
            leave=False,
            ncols=min(shutil.get_terminal_size().columns - 3, 100),  # leaves room for ^C
            miniters=1,
            delay=max(self._shown_from - time.monotonic(), 0),
            disable=self._hidden or None,
        )

    def advance(self, amount: int) -> None:
        """Count work done. After `close` this raises, to end work that is no longer wanted."""
        with self._lock:
            if self._closed:
                raise CancelledError
            self._bar.update(amount)

    def count(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.advance(batch.num_rows)
            yield batch

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._bar.close()
