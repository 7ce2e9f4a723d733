"""How much of the machine a call may use."""

import functools
import os
import sys
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import _kernels
from ._errors import AlignError

# Below this many nanoseconds of work, waking a thread costs more than it saves.
WORK_PER_THREAD = 50_000
# Taking fewer rows than this is mostly Python, which threads only slow down.
THREADED_ROWS = 50_000

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_kernels.forget_threads)


def threads_for(work: float, requested: int | None) -> int:
    """The thread count for a job of roughly `work` nanoseconds."""
    if requested is not None:
        return min(requested, 256)
    if work < 2 * WORK_PER_THREAD or _inside_worker():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, int(work // WORK_PER_THREAD))


def take_each(
    take: Callable[[Any], Any], columns: Collection[Any], rows: int, requested: int | None
) -> list[Any]:
    """`take` for each column, side by side where that pays: Arrow and Polars release the GIL."""
    threads = min(threads_for(10 * rows * len(columns), requested), len(columns))
    if threads < 2 or rows < THREADED_ROWS:
        return list(map(take, columns))
    # A pool that outlived the call would hang in a forked child.
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(take, columns))


def _inside_worker() -> bool:
    """Whether a DataLoader or Spark already gives each core its own process."""
    loader = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    task = getattr(sys.modules.get("pyspark"), "TaskContext", None)
    return (loader is not None and loader() is not None) or (
        task is not None and task.get() is not None
    )


@functools.cache
def memory_bytes() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 1 << 40  # Windows refuses at once an allocation that it cannot back


def check_result_fits(rows: int, bytes_per_row: int) -> None:
    if rows * bytes_per_row > memory_bytes():
        raise AlignError(
            f"the result would have {rows:,} rows and take {rows * bytes_per_row // 10**8 / 10:,}"
            f" GB, but this machine has {memory_bytes() / 1e9:,.1f} GB. Use a coarser or shorter "
            "axis, or take it in parts with align_batches or Aligner.windows."
        )
