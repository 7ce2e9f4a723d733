"""How time and memory grow when one dimension of a job grows tenfold."""

import tracemalloc

import inputs
import numpy as np
from harness import seconds

import timeweft as tw


def aligning(series, **options):
    return lambda: tw.align(series, **options)


def grouped(groups):
    return aligning(inputs.trades_and_quotes(np.arange(groups), 500_000, 500_000), by="key")


def segments(count):
    periods = [inputs.frames(18, 5000, seed=seed) for seed in range(count)]
    return lambda: tw.align_segments(periods)


JOBS = {
    "Rows of 18 series": (500_000, lambda rows: aligning(inputs.frames(18, rows))),
    "Series of 200,000 rows": (50, lambda count: aligning(inputs.frames(count, 200_000))),
    "Groups in 500,000 rows a side": (10_000, grouped),
    "Segments of 18 x 5,000": (100, segments),
}


def memory(call):
    """The peak bytes of arrays and objects, and the result's bytes."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, result.memory_usage().sum()


def rows():
    for title, (size, build) in JOBS.items():
        calls = build(size), build(10 * size)
        time, time10 = np.median([list(map(seconds, calls)) for _ in range(15)], axis=0)
        (peak, _), (peak10, result) = map(memory, calls)
        yield (
            f"{title}: {size:,} to {10 * size:,}",
            f"{time10 / time:.1f}x",
            f"{peak10 / peak:.1f}x",
            f"{peak10 / result:.2f}",
        )


if __name__ == "__main__":
    for row in rows():
        print(*row, sep="; ", flush=True)
