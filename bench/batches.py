"""`align_batches` beside `align`, in speed and in peak memory.

    python bench/batches.py speed  [--rows N] [--batch N] [--library pandas|arrow]
    python bench/batches.py memory [--rows N] [--batch N] [--library pandas|arrow]

Both align three series of irregular int64 times and float32 values onto the first. `speed` holds
them in memory and streams slices, so that neither side pays for making them. `memory` makes each
batch when it is asked for, and reports the peak of the whole process.
"""

import argparse
import resource
import statistics
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa

import timeweft as tw

NAMES = ["a", "b", "c"]
ROUNDS = 11


def table(library, columns):
    return pa.table(columns) if library == "arrow" else pd.DataFrame(columns, copy=False)


def made_batches(name, rows, batch, library):
    rng, latest = np.random.default_rng(NAMES.index(name)), 0
    for start in range(0, rows, batch):
        times = rng.integers(0, 2000, min(batch, rows - start))
        times[0] += latest
        latest = np.cumsum(times, out=times)[-1]
        yield table(library, {"time": times, name: rng.random(len(times), np.float32)})


def slices(whole, batch):
    rows = whole.iloc if isinstance(whole, pd.DataFrame) else whole
    return (rows[start : start + batch] for start in range(0, len(whole), batch))


def check_equal(tables, expected):
    done = 0
    columns = {name: expected[name].to_numpy() for name in ["time", *NAMES]}
    for found in tables:
        for name, column in columns.items():
            own = found[name].to_numpy()
            assert np.array_equal(own, column[done : done + len(own)], equal_nan=True), name
        done += len(found)
    assert done == len(expected)


def speed(rows, batch, library):
    wholes = [next(made_batches(name, rows, rows, library)) for name in NAMES]

    def streamed():
        return tw.align_batches([slices(whole, batch) for whole in wholes])

    check_equal(streamed(), tw.align(wholes))
    calls = {
        "align": lambda: len(tw.align(wholes)),
        "align_batches": lambda: sum(map(len, streamed())),
    }
    timings = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            timings[name].append(time.perf_counter() - start)
    for title, pick in [("median", statistics.median), ("fastest", min)]:
        whole, batched = (rows / pick(own) / 1e6 for own in timings.values())
        print(
            f"{title} round, in million rows a second: align {whole:.0f}, "
            f"align_batches {batched:.0f} ({batched / whole:.0%})"
        )


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def memory(rows, batch, library):
    before = peak_megabytes()
    streams = [made_batches(name, rows, batch, library) for name in NAMES]
    assert sum(map(len, tw.align_batches(streams))) == rows
    print(f"peak {peak_megabytes():.0f} MB, of which {before:.0f} MB before the first batch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--batch", type=int, default=1_000_000)
    parser.add_argument("--library", choices=["pandas", "arrow"], default="arrow")
    given = parser.parse_args()
    {"speed": speed, "memory": memory}[given.measure](given.rows, given.batch, given.library)
