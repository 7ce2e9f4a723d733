"""The least that any checked join must do: compare each time with the last, and copy the values."""

from concurrent.futures import ThreadPoolExecutor

import inputs
import numpy as np
from harness import OURS, milliseconds, race

import timeweft as tw
from timeweft import _kernels
from timeweft._machine import usable_cores

JOBS = {
    "18 x 20,000": (18, 20_000, {}),
    "50 x 20,000": (50, 20_000, {}),
    "18 x 1,000,000": (18, 1_000_000, {}),
    "18 x 200,000, bursty": (18, 200_000, {"times": inputs.bursty}),
    "18 x 200,000, regular clocks": (18, 200_000, {"times": inputs.regular}),
    "4 x 100,000, 50 columns each": (4, 100_000, {"columns": 50}),
}


def contenders(frames, pool, threads):
    """The floor gets bare arrays, and makes no table."""
    times = [frame.time.to_numpy().view(np.int64) for frame in frames]
    values = [frame.iloc[:, 1:].to_numpy().T for frame in frames]

    def floor(threads):
        out = np.empty((len(values), *values[0].shape), np.float32)

        def do_share(first):
            for number in range(first, len(values), threads):
                assert _kernels.is_ascending(times[number], 1)
                out[number] = values[number]

        others = [pool.submit(do_share, first) for first in range(1, threads)]
        do_share(0)
        for other in others:
            other.result()
        return times[0].copy(), out

    return {OURS: lambda: tw.align(frames), "one": lambda: floor(1), "all": lambda: floor(threads)}


def rows():
    threads = usable_cores()
    with ThreadPoolExecutor(threads) as pool:
        for title, (count, length, shape) in JOBS.items():
            times = race(contenders(inputs.frames(count, length, **shape), pool, threads))
            ours, floor = times[OURS], min(times["one"], times["all"])
            yield title, milliseconds(ours), milliseconds(floor), f"{ours / floor:.1f}"


if __name__ == "__main__":
    for row in rows():
        print(*row, sep="; ", flush=True)
