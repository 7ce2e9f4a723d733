"""The memory of large results, which serves again once nothing refers to it."""

import os
import time
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import timeweft as tw
from timeweft import _kernels, _machine

ROWS, COLUMNS = 100_000, 42


def filled_with(value, make=pd.DataFrame, rows=ROWS):
    series = make({"time": [0], **{f"c{n}": [value] for n in range(COLUMNS)}})
    return tw.align([series], np.arange(rows), threads=2)


def memory_of(frame):
    return weakref.ref(frame._mgr.blocks[-1].values.base)


@pytest.fixture(autouse=True)
def _nothing_held():
    filled_with(0.0)  # which starts the threads
    _kernels.release_blocks()


def test_a_dropped_result_serves_the_next_call():
    def serves_again():
        first = memory_of(filled_with(1.0))
        second = filled_with(2.0, rows=ROWS - 1000)
        assert (second.iloc[:, 1:] == 2).all(axis=None)
        return first() is memory_of(second)()

    assert any(serves_again() for _ in range(5))  # it may just have expired


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_part_of_a_result_protects_its_memory(make):
    parts = [filled_with(float(value), make)["c7"][5:9] for value in range(3)]
    assert [np.asarray(part).tolist() for part in parts] == [[value] * 4 for value in range(3)]


def test_memory_that_no_call_wants_is_soon_freed():
    memory, deadline = memory_of(filled_with(1.0)), time.monotonic() + 60
    while memory() is not None and time.monotonic() < deadline:
        time.sleep(0.05)
    assert memory() is None


def test_memory_of_another_size_is_freed_first():
    memory = memory_of(filled_with(1.0))
    filled_with(1.0, rows=2 * ROWS)
    assert memory() is None


def test_a_small_machine_holds_nothing(monkeypatch):
    monkeypatch.setattr(_machine, "memory_bytes", lambda: 2 * 10**8)
    memory = memory_of(filled_with(1.0))
    assert memory() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_holds_nothing():
    memory = memory_of(filled_with(1.0))
    if not (child := os.fork()):
        os._exit(memory() is not None)
    assert os.waitpid(child, 0)[1] == 0
