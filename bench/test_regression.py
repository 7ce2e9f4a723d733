"""Fails when a workload has really slowed down. Run it on one core, as `.ci/run` does.

Each workload is timed in turns with a reference, and the best times are compared, so neither the
machine's speed nor its noise decides. The floors are about half of the ratios that are usual.
"""

import pytest
from harness import OURS, check_agreement, seconds
from workloads import WORKLOADS

FLOORS = [
    ("headline", "flowstate", 1.9),
    ("small", "flowstate", 0.7),
    ("bursty", "flowstate", 1.4),
    ("nearest", "flowstate", 1.7),
    ("slow", "flowstate", 4),
    ("fast", "flowstate", 0.8),
    ("grid", "flowstate", 1.9),
    ("polars", "flowstate", 1.9),
    ("by_strings", "flowstate", 1.8),
    ("merge_asof", "flowstate", 1.3),
    ("array", "NumPy", 2),
    ("linear", "np.interp", 1),
    ("mean_1h", "Polars", 4),
]


@pytest.mark.parametrize(("name", "reference", "floor"), FLOORS, ids=[row[0] for row in FLOORS])
def test_speed(benchmark, name, reference, floor):
    workload = WORKLOADS[name]
    calls = {key: call for key, call in workload.build().items() if key in (OURS, reference)}
    check_agreement(calls, workload.tolerance)
    reference_times = [seconds(calls[reference])]

    def take_turn():
        reference_times.extend(seconds(calls[reference]) for _ in range(2))
        calls[OURS]()

    rounds = max(3, min(200, int(0.5 / reference_times[0])))
    benchmark.pedantic(calls[OURS], setup=take_turn, rounds=rounds)
    ratio = benchmark.extra_info["ratio"] = min(reference_times) / benchmark.stats.stats.min
    print(f"{name}: {ratio:.2f}x {reference}")
    assert ratio >= floor, f"{name} is {ratio:.2f}x as fast as {reference}, under {floor}x"
