"""Time the workloads whose names match: `python bench/run.py 'headline|grid' [SECONDS_EACH]`."""

import re
import sys

from harness import check_agreement, race, ratio
from workloads import WORKLOADS


def measure(workload, budget=2.0):
    contenders = workload.build()
    check_agreement(contenders, workload.tolerance)
    medians = race(contenders, budget)
    verdict = "" if ratio(medians) >= workload.target else f" (under {workload.target}x)"
    times = ", ".join(f"{name} {1e3 * time:.3g}" for name, time in medians.items())
    print(f"{workload.name}: {ratio(medians):.2f}x{verdict}; ms: {times}", flush=True)
    return medians


if __name__ == "__main__":
    for name, workload in WORKLOADS.items():
        if re.search(sys.argv[1] if sys.argv[1:] else "", name):
            measure(workload, *map(float, sys.argv[2:]))
