"""What a job works with: scratch space, threads and a progress bar."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryDirectory

import pyarrow as pa

from .progress import Progress
from .stream import Scratch

# Each thread holds batches of its own, so more would cost more memory than they save time.
MOST_THREADS = 8


class Workspace:
    def __init__(self, threads: int | None, hide_progress: bool) -> None:
        _allow_many_open_files()
        self.threads = min(threads or pa.cpu_count(), MOST_THREADS)
        self.progress = Progress(hide_progress)
        self.scratch = Scratch()
        self.folder = TemporaryDirectory(prefix="timeweft-")
        self.readers = ThreadPoolExecutor(self.threads)
        self.matcher = ThreadPoolExecutor(1)  # it waits for the readers, so it cannot be one

    def close(self) -> None:
        self.progress.close()  # which stops every thread at its next batch
        for workers in (self.matcher, self.readers):
            workers.shutdown(cancel_futures=True)
        self.scratch.close()
        self.folder.cleanup()


def _allow_many_open_files() -> None:
    """Every Parquet input is open at once, and a shell may allow as few as 256 files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
