"""The latency of each step of serving, and memory over a long run.

python bench/live.py latency [series]
python bench/live.py pushes   # a hundred million
python bench/live.py groups   # a million, which each appear once
"""

import itertools
import resource
import sys
import time

import numpy as np
import pandas as pd
from harness import OURS
from workloads.live import HISTORY, servers

import timeweft as tw

TURN = 100  # steps, after which the next contender runs, so that noise falls on all alike


def step_times(series, rows, steps):
    """Each contender's microseconds for every step after the first history."""
    results = {name: serve() for name, serve in servers(series, rows, steps + HISTORY).items()}
    lasts = {name: list(itertools.islice(own, HISTORY))[-1] for name, own in results.items()}
    for last in lasts.values():
        np.testing.assert_array_equal(last, lasts[OURS])
    timings = {name: [] for name in results}
    for _ in range(steps // TURN):
        for name, own in results.items():
            next(own, None)  # warms the caches
            for _ in range(TURN - 1):
                start = time.perf_counter_ns()
                if next(own, None) is None:  # flowstate gets fewer steps
                    break
                timings[name].append((time.perf_counter_ns() - start) / 1e3)
    return timings


def latency(*counts):
    for series, rows in itertools.product(map(int, counts or (18, 500)), (128, 1)):
        timings = step_times(series, rows, 20_000 if series < 100 else 3000)
        for name, own in timings.items():
            median, tail = np.percentile(own, [50, 99.9])
            ratio = median / np.median(timings[OURS])
            print(
                f"{series} series, {rows} rows, {name}: median {median:.1f} µs ({ratio:.2f}x), "
                f"99.9% {tail:.0f} µs, of {len(own)} steps",
                flush=True,
            )


def report(done, what, live):
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    print(f"{done:,} {what}: peak {peak:.1f} MB, {live}", flush=True)


def pushes(total=100_000_000):
    none = np.empty(0, np.int64), np.empty(0)
    live = tw.Aligner(dict.fromkeys(range(10), none)).live(1000)
    for now in range(1, total // 10 + 1):
        for name in range(10):
            live.push(name, now - now * name % 7, 1.0)
        if now % 10 == 0:
            live.array(now)
        if now % (total // 50) == 0 or now == 10_000:
            report(10 * now, "pushes", live)


def groups(total=1_000_000):
    none = {"time": np.empty(0, np.int64), "key": np.empty(0, np.int64), "v": np.empty(0)}
    live = tw.Aligner([pd.DataFrame(none)], by="key", tolerance=100).live(1000)
    for now in range(1, total + 1):
        live.push(0, now, 1.0, now)
        assert live.array(now, groups=now) == 1
        if now % (total // 5) == 0 or now == 10_000:
            report(now, "groups", live)


if __name__ == "__main__":
    {"latency": latency, "pushes": pushes, "groups": groups}[sys.argv[1]](*sys.argv[2:])
