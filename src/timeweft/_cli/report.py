"""The table of `coverage`, laid out for a terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .._time.units import NANOSECONDS

_UNITS = {"d": NANOSECONDS["D"], "h": 3600 * 10**9, "min": 60 * 10**9} | {
    unit: NANOSECONDS[unit] for unit in ("s", "ms", "us", "ns")
}


def laid_out(report: pd.DataFrame, widths: Mapping[str, int]) -> str:
    """`widths` counts each series' columns. Those that fare alike share a line."""
    rows = iter(report.astype(object).iterrows())
    lines = [["column", *report.columns]]
    for series, width in widths.items():
        own = [next(rows) for _ in range(width)]
        cells = [[name, *map(_shown, row.index, row)] for name, row in own]
        if width > 1 and all(line[1:] == cells[0][1:] for line in cells):
            cells = [[f"{series} ({width} columns)", *cells[0][1:]]]
        lines += cells
    first, *others = (max(map(len, column)) for column in zip(*lines))
    return "".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) + "\n"
        for name, *cells in lines
    )


def _shown(heading: str, value: Any) -> str:
    if pd.isna(value):
        return "-"
    if heading == "matched":  # 0% and 100% are kept for none and all
        return f"{min(max(value, 0.001), 0.999) if 0 < value < 1 else value:.1%}"
    if isinstance(value, pd.Timedelta) and heading.endswith("_age"):
        return _duration(value)
    return str(value).removesuffix(".0")


def _duration(length: pd.Timedelta) -> str:
    """Exactly, as --tolerance takes it."""
    left, text = int(length.asm8.astype("int64")) * NANOSECONDS[length.unit], ""
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        text += f"{count}{unit}" * bool(count)
    return text or "0s"
