"""How much of the machine a call may use."""

import functools
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from . import _kernels
from ._errors import AlignError

# Below this many nanoseconds of work, waking a thread costs more than it saves.
WORK_PER_THREAD = 50_000
# Taking fewer rows than this is mostly Python, which threads only slow down.
THREADED_ROWS = 50_000
THIS_PROCESS = Path("/proc/self")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_kernels.forget_threads)


def threads_for(work: float, requested: int | None) -> int:
    """The thread count for a job of roughly `work` nanoseconds."""
    if requested is not None:
        return min(requested, 256)
    if work < 2 * WORK_PER_THREAD or _inside_worker():
        return 1
    return min(usable_cores(), int(work // WORK_PER_THREAD))


def usable_cores() -> int:
    """The fewest that the affinity mask, a container's quota and OMP_NUM_THREADS allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP takes a list, with a count for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores or 1, _quota_cores(), (asked.isdecimal() and int(asked)) or sys.maxsize)


def take_each(
    take: Callable[[Any], Any], columns: Collection[Any], rows: int, requested: int | None
) -> list[Any]:
    """`take` for each column, side by side where that pays: Arrow and Polars release the GIL."""
    threads = min(threads_for(10 * rows * len(columns), requested), len(columns))
    if threads < 2 or rows < THREADED_ROWS:
        return list(map(take, columns))
    # Plain threads, since an executor refuses all work once the main thread has ended.
    waiting, results = deque(enumerate(columns)), [None] * len(columns)
    errors: dict[int, BaseException] = {}

    def work() -> None:
        with suppress(IndexError):  # No column is left.
            while not errors:
                position, column = waiting.popleft()
                try:
                    results[position] = take(column)
                except BaseException as error:
                    errors[position] = error

    helpers = []
    with suppress(RuntimeError):  # No thread is to be had, so this one does the rest.
        for _ in range(threads - 1):
            helper = Thread(target=work)
            helper.start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[min(errors)]
    return results


def _inside_worker() -> bool:
    """Whether a DataLoader or Spark already gives each core its own process."""
    loader = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    task = getattr(sys.modules.get("pyspark"), "TaskContext", None)
    return (loader is not None and loader() is not None) or (
        task is not None and task.get() is not None
    )


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those around it, whose limits all apply."""
    try:
        groups, mounts = (
            os.fsdecode((THIS_PROCESS / name).read_bytes()) for name in ("cgroup", "mountinfo")
        )
    except OSError:
        return
    for controllers, group in re.findall(r"^\d+:([^:\n]*):(.*)", groups, re.MULTILINE):
        if controllers and controller not in controllers.split(","):
            continue
        kind = rf"cgroup \S+ \S*\b{controller}\b" if controllers else "cgroup2 "
        for mount in re.findall(rf"^(?:\S+ ){{3}}(\S+) (\S+) .* - {kind}", mounts, re.MULTILINE):
            # A container mounts only its own part of the tree.
            top, folder = (re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), p) for p in mount)
            if Path(group).is_relative_to(top) and ".." not in Path(group).parts:
                inner = Path(group).relative_to(top)
                yield from (folder / part for part in (inner, *inner.parents))


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for each cgroup that sets them. Unset is "max" or -1."""
    for folder in _cgroups(controller):
        with suppress(OSError, ValueError):
            numbers = [int(word) for name in files for word in (folder / name).read_bytes().split()]
            if min(numbers) > 0:
                yield numbers


@functools.cache
def _quota_cores() -> int:
    quotas = *_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((-(-quota // period) for quota, period in quotas), default=sys.maxsize)


@functools.cache
def memory_bytes() -> int:
    if not hasattr(os, "sysconf"):
        return 1 << 40  # Windows refuses at once an allocation that it cannot back
    limits = *_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(limit for (limit,) in limits)])


def check_result_fits(rows: int, bytes_per_row: int) -> None:
    if rows * bytes_per_row > memory_bytes():
        raise AlignError(
            f"the result would have {rows:,} rows and take {rows * bytes_per_row // 10**8 / 10:,}"
            f" GB, but this process can have {memory_bytes() / 1e9:,.1f} GB. Use a coarser or "
            "shorter axis, or take it in parts with align_batches or Aligner.windows."
        )
