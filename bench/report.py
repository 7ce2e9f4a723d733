"""Time everything, and rewrite the figures and the chart in docs/performance.md."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import cpuinfo
import floor
import growth
import matplotlib.pyplot as plt
import overhead
from harness import OURS, fastest_peer, milliseconds, ratio
from run import measure
from workloads import MODULES, WORKLOADS
from workloads.align import NAMES_BY_SERIES_COUNT

DOCS = Path(__file__).parent.parent / "docs"
LIBRARIES = ["numpy", "pandas", "polars", "pyarrow", "flowstate-asof-core", "torch"]


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def speed_table(names, medians):
    rows = []
    for name in names:
        own, workload = medians[name], WORKLOADS[name]
        peer = fastest_peer(own)
        missed = ", missed" if ratio(own) < workload.target else ""
        shown = f"**{ratio(own):.{2 if ratio(own) < 2 else 1}f}x**"
        cells = milliseconds(own[OURS]), peer, milliseconds(own[peer]), shown
        rows.append((workload.title, *cells, f"{workload.target:g}x{missed}"))
    return table(["job", "timeweft, ms", "fastest peer", "its ms", "ratio", "target"], rows)


def pandas_table(names, medians):
    ratios = sorted((ratio(medians[name]), WORKLOADS[name].title) for name in names)
    ends = {"least": ratios[0], "middle": ratios[len(ratios) // 2], "greatest": ratios[-1]}
    rows = [(end, title, f"{value:.1f}x") for end, (value, title) in ends.items()]
    return table([f"of {len(names)} shapes", "job", "ratio"], rows)


def draw_chart(medians):
    counts = sorted(NAMES_BY_SERIES_COUNT)
    runs = [medians[NAMES_BY_SERIES_COUNT[count]] for count in counts]
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for library in ("pandas", "NumPy", "Polars", "flowstate", OURS):
        best = [min(t for name, t in run.items() if name.startswith(library)) for run in runs]
        style = {"color": "black", "linewidth": 2.5} if library == OURS else {}
        axes.loglog(counts, [1e3 * time for time in best], marker="o", label=library, **style)
    axes.set(xlabel="series of 20,000 rows", ylabel="milliseconds")
    axes.set_xticks([2, 5, 10, 20, 50])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(DOCS / "series.png", dpi=110)


def machine():
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    cpu = cpuinfo.get_cpu_info().get("brand_raw") or "an unnamed CPU"
    return (
        f"Measured on {os.cpu_count()} {platform.machine()} cores ({cpu}), {platform.system()}, "
        f"Python {platform.python_version()}, {versions}."
    )


def main():
    medians = {name: measure(workload) for name, workload in WORKLOADS.items()}
    groups = {}
    for group, module in MODULES.items():
        for own in module.WORKLOADS:
            groups.setdefault("beside_pandas" if "_pandas_" in own.name else group, []).append(
                own.name
            )
    headline = sorted(medians["headline"].items(), key=lambda item: item[1])
    stacked = sorted(medians["segments"].items(), key=lambda item: item[1])
    figures = {
        **{group: speed_table(names, medians) for group, names in groups.items()},
        "beside_pandas": pandas_table(groups["beside_pandas"], medians),
        "headline": table(["", "ms"], [(name, milliseconds(t)) for name, t in headline]),
        "segments": table(["", "ms"], [(name, milliseconds(t)) for name, t in stacked]),
        "growth": table(["tenfold", "time", "peak memory", "peak over result"], growth.rows()),
        "floor": table(["job", "timeweft, ms", "floor, ms", "times the floor"], floor.rows()),
        "overhead": table(["job", "part", "ms", "peer, ms", "ratio", "target"], overhead.rows()),
        "machine": machine(),
    }
    draw_chart(medians)
    page = DOCS / "performance.md"
    between_marks = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
    text = between_marks.sub(
        lambda found: f"<!-- {found[1]} -->\n{figures[found[1]]}\n<!-- end -->", page.read_text()
    )
    page.write_text(text)


if __name__ == "__main__":
    main()
