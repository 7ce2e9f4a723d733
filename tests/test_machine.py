"""Limits on cores and memory, on a made-up node with 96 cores."""

import gc
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import timeweft as tw
from timeweft import _machine
from timeweft._machine import memory_bytes, threads_for

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
MUCH_WORK = 1e12
NO_V1_LIMIT = 2**63 - 4096


def forget():
    _machine._quota_cores.cache_clear()
    memory_bytes.cache_clear()


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Lays out the process's cgroups, their mounts as (top, folder, kind), and their files."""

    def lay_out(groups, mounts, files):
        tree = tmp_path / "the tree"
        escaped = str(tree).replace(" ", r"\040")
        lines = [
            f"{number} 29 0:3 {top} {escaped}/{folder} rw,nosuid shared:9 - {kind}\n"
            for number, (top, folder, kind) in enumerate([("/", "", "tmpfs tmpfs rw"), *mounts])
        ]
        (tmp_path / "mountinfo").write_text("".join(lines))
        (tmp_path / "cgroup").write_text("".join(f"{group}\n" for group in groups))
        for name, content in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(f"{content}\n")
        forget()

    monkeypatch.setattr(_machine, "THIS_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    forget()
    yield lay_out
    forget()


def version_2(node, files, group="/"):
    node([f"0::{group}"], [("/", "", "cgroup2 cgroup2 rw,nsdelegate")], files)


@linux
@pytest.mark.parametrize(
    ("quota", "threads"),
    [
        ("200000 100000", 2),
        ("150000 100000", 2),
        ("10000 100000", 1),
        ("200000 50000", 4),
        ("20000000 100000", 96),
        ("max 100000", 96),
        ("", 96),
    ],
)
def test_a_quota_limits_the_threads(node, quota, threads):
    version_2(node, {"cpu.max": quota})
    assert threads_for(MUCH_WORK, None) == threads
    assert threads_for(MUCH_WORK, 7) == 7


@linux
def test_the_tightest_of_the_groups_around_the_process_counts(node):
    files = {
        "pods/cpu.max": "800000 100000",
        "pods/mine/cpu.max": "300000 100000",
        "pods/mine/box:1/cpu.max": "max 100000",
        "pods/other/cpu.max": "100000 100000",
        "pods/memory.max": 3 * 10**8,
        "pods/mine/memory.max": "max",
        "pods/mine/box:1/memory.max": 2 * 10**8,
        "pods/other/memory.max": 10**8,
    }
    version_2(node, files, "/pods/mine/box:1")
    assert (threads_for(MUCH_WORK, None), memory_bytes()) == (3, 2 * 10**8)


@linux
@pytest.mark.parametrize(("top", "inner"), [("/", r"/docker/a\x2db"), (r"/docker/a\134x2db", "")])
@pytest.mark.parametrize("limited", [True, False])
def test_version_1_as_the_host_and_as_a_container_mounts_it(node, top, inner, limited):
    unlimited = memory_bytes()
    controllers = ["cpuset", "cpu,cpuacct", "memory"]
    node(
        [rf"{number}:{name}:/docker/a\x2db" for number, name in enumerate(controllers, 1)]
        + ["0::/"],
        [(top, name, f"cgroup cgroup rw,{name}") for name in controllers]
        + [("/", "unified", "cgroup2 cgroup2 rw")],
        {
            f"cpu,cpuacct{inner}/cpu.cfs_quota_us": 250_000 if limited else -1,
            f"cpu,cpuacct{inner}/cpu.cfs_period_us": 100_000,
            f"memory{inner}/memory.limit_in_bytes": 10**8 if limited else NO_V1_LIMIT,
        },
    )
    expected = (3, 10**8) if limited else (96, unlimited)
    assert (threads_for(MUCH_WORK, None), memory_bytes()) == expected


@linux
def test_a_group_that_the_process_has_left_does_not_count(node):
    version_2(node, {"cpu.max": "100000 100000"}, "/../elsewhere")
    assert threads_for(MUCH_WORK, None) == 96


@linux
def test_a_result_too_large_for_the_container_is_refused(node):
    version_2(node, {"memory.max": 2 * 10**8})
    series = {"v": ([0, 10**8], [1.0, 2.0])}
    with pytest.raises(tw.AlignError, match=r"take 1\.6 GB, but this process can have 0\.2 GB"):
        tw.align(series, tw.grid(1))
    assert len(tw.align(series, tw.grid(10**4))) == 10**4 + 1


@pytest.mark.parametrize(
    ("text", "threads"),
    [("1", 1), (" 4 ", 4), ("4,2", 4), ("200", 96), ("", 96), ("0", 96), ("-1", 96), ("all", 96)],
)
def test_omp_num_threads_lowers_the_default(node, monkeypatch, text, threads):
    assert threads_for(MUCH_WORK, None) == 96
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert threads_for(MUCH_WORK, None) == threads
    assert threads_for(MUCH_WORK, 7) == 7


@pytest.mark.skipif(sys.platform != "linux", reason="needs the names in an ELF file")
def test_nothing_sets_affinity():
    """Under systemd's SystemCallFilter=~@resources, that call kills the process."""
    package = Path(tw.__file__).parent
    files = [*package.rglob("*.py"), *package.glob("*.so")]
    assert len(files) > 100
    assert not [file.name for file in files if b"setaffinity" in file.read_bytes()]


def test_nothing_touches_the_garbage_collector(monkeypatch):
    """Turning it off and on again would undo another thread's own `gc.disable()`."""
    for name in ("disable", "enable", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: pytest.fail(f"gc.{name} was called"))
    wide = pd.DataFrame(np.ones((2, 600), int)).assign(time=[1, 2])
    assert tw.align([wide], [0, 1]).count().sum() == 602
    long = pd.DataFrame({"time": 1, "tag": range(600), "v": 1.0})
    assert len(tw.from_long(long, name="tag", value="v")) == 600


def memory_left_by(call):
    """The bytes that are still allocated once the call's result is dropped."""
    tracemalloc.start()
    try:
        call()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_a_dropped_result_gives_its_memory_back():
    series = pd.DataFrame({"time": [0], **{f"c{n}": [1.0] for n in range(50)}})
    assert memory_left_by(lambda: tw.align([series], np.arange(100_000), threads=2)) < 5e6


def test_the_plan_of_a_huge_call_is_not_kept():
    series = pd.DataFrame(np.ones((10, 200))).add_prefix("c").assign(time=range(10))
    assert memory_left_by(lambda: tw.align([series], [5], offset=list(range(-200, 0)))) < 10e6
