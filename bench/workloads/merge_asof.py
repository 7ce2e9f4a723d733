"""`merge_asof`: against every peer at a million rows, and against pandas at every size."""

from functools import partial
from itertools import product

import flowstate_core
import inputs
import numpy as np
import pandas as pd
import peers
from harness import OURS, Workload

import timeweft as tw

MILLION = 1_000_000


def against_pandas(left, right, **options):
    return {
        OURS: lambda: tw.merge_asof(left, right, on="time", **options),
        "pandas": lambda: pd.merge_asof(left, right, on="time", **options),
    }


def against_all(left, right, **options):
    contenders = against_pandas(left, right, **options) | peers.joins([left, right], **options)
    if "flowstate" in contenders:
        tables = peers.to_arrow(left), peers.to_arrow(right)
        contenders["flowstate asof_join"] = partial(
            flowstate_core.asof_join, *tables, on="time", **options
        )
    return contenders


def million(**options):
    return against_all(*inputs.frames(2, MILLION), **options)


def million_by(keys):
    return against_all(*inputs.trades_and_quotes(keys(), MILLION, MILLION), by="key")


def sized(rows, columns, text, grouped):
    left, right = inputs.trades_and_quotes(inputs.symbols(min(500, rows // 3)), rows, rows)
    values = right.pop("bid")
    if text:
        values = pd.Series(inputs.symbols(1000)[(values * 999).astype(int)])
    right = pd.concat([right, *[values.rename(f"v{i}") for i in range(columns)]], axis=1).copy()
    if grouped:
        return against_pandas(left, right, by="key")
    return against_pandas(left.drop(columns="key"), right.drop(columns="key"))


def sized_workload(rows, columns, text, grouped):
    kind = "text" if text else "float32"
    return Workload(
        f"merge_asof_pandas_{rows}x{columns}_{kind}{'_by' * grouped}",
        f"`merge_asof` beside pandas, {rows:,} rows, {columns} x {kind}{', `by`' * grouped}",
        1,
        partial(sized, rows, columns, text, grouped),
    )


def wide_left():
    return against_pandas(*inputs.frames(1, MILLION, columns=100), inputs.frames(2, MILLION)[1])


def whole_values():
    left, right = inputs.frames(2, MILLION)
    contenders = against_all(left, right.assign(**{right.columns[1]: np.arange(MILLION)}))
    del contenders["NumPy"]  # it has no miss for integers
    return contenders


TITLE = "`merge_asof`, 1,000,000 rows a side"
WORKLOADS = [
    Workload("merge_asof", TITLE, 2, million),
    Workload("merge_asof_nearest", f"{TITLE}, nearest", 2, partial(million, direction="nearest")),
    Workload(
        "merge_asof_by_text",
        f"{TITLE}, `by` 500 strings",
        2,
        partial(million_by, partial(inputs.symbols, 500)),
    ),
    Workload(
        "merge_asof_by_integers",
        f"{TITLE}, `by` 100,000 integers",
        2,
        partial(million_by, partial(np.arange, 100_000)),
    ),
    Workload("merge_asof_int64", f"{TITLE}, int64 values", 1, whole_values),
    Workload("merge_asof_wide_left", f"{TITLE}, 100 columns on the left", 1, wide_left),
    *[
        sized_workload(*shape)
        for shape in product((10, 1000, 100_000), (1, 100), (False, True), (False, True))
    ],
]
