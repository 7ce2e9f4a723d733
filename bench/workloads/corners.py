"""Unusual input, beside the obvious way to do the job in pandas or Polars."""

from functools import partial

import inputs
import numpy as np
import pandas as pd
import peers
import polars as pl
import pyarrow as pa
from harness import OURS, Workload

import timeweft as tw

MILLION = 1_000_000


def greatest_text(dtype):
    rng = np.random.default_rng(0)
    words = pd.Series(inputs.symbols(1000)[rng.integers(0, 1000, MILLION)]).astype(dtype)
    frame = pd.DataFrame({"time": np.arange(1, MILLION + 1), "v": words})
    table = pl.from_pandas(frame).set_sorted("time")
    return {
        OURS: lambda: tw.align([table], tw.grid(100), method="max"),
        "Polars": lambda: table.group_by_dynamic(
            "time", every="100i", closed="left", label="right"
        ).agg(pl.col("v").max()),
    }


def many_columns(dtype, pick):
    names = [f"c{number}" for number in range(10_000)]
    cells = pd.DataFrame(np.arange(MILLION).reshape(100, -1).astype(dtype), columns=names)
    frame, axis = cells.assign(time=np.arange(100)), pd.DataFrame({"time": np.arange(100)})
    series = [tw.Source(frame, columns=names) if pick else frame]
    return {
        OURS: lambda: tw.align(series, axis),
        "pandas": lambda: pd.merge_asof(
            axis, frame[["time", *names]] if pick else frame, on="time"
        ),
    }


def decimals():
    whole = pa.array(np.random.default_rng(0).integers(0, 10**6, MILLION), pa.int32())
    table = pa.table({"time": np.arange(MILLION), "v": whole.cast(pa.decimal128(12, 2))})
    polars = pl.from_arrow(table).set_sorted("time")
    axis, polars_axis = table.select(["time"]), polars.select("time")
    return {
        OURS: lambda: tw.align([table], axis, dtype="float32"),
        "Polars": lambda: polars_axis.join_asof(polars.cast({"v": pl.Float32}), on="time"),
    }


def object_times():
    left, right = inputs.frames(2, MILLION)
    left, right = (f.assign(time=f.time.dt.as_unit("us")) for f in (left, right))
    right = right.assign(time=pd.Series(right.time.dt.to_pydatetime(), dtype=object))
    return {
        OURS: lambda: tw.align([left, right]),
        "pandas": lambda: pd.merge_asof(
            left, right.assign(time=pd.to_datetime(right.time).dt.as_unit("us")), on="time"
        ),
    }


def zoned_groups():
    hours = pd.date_range("2024-01-01", periods=100_000, freq="h", tz="Europe/Berlin").array
    frames = inputs.trades_and_quotes(hours, MILLION, MILLION)
    return {
        OURS: lambda: tw.align(frames, by="key"),
        "pandas": lambda: peers.pandas_loop(frames, by="key"),
    }


def many_spans():
    (frame,) = inputs.frames(1, 200_000)
    starts = pd.date_range(inputs.START, periods=20_000, freq="10s", unit="ns")
    spans = list(zip(starts, starts + pd.Timedelta("4s")))

    def with_pandas():
        first, last = (pd.DatetimeIndex(side).to_numpy() for side in zip(*spans))
        counts = (last - first) // np.timedelta64(1, "s") + 1
        steps = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        times = first.repeat(counts) + steps.astype("m8[s]")
        return pd.merge_asof(pd.DataFrame({"time": times}), frame, on="time")

    return {OURS: lambda: tw.align([frame], tw.grid("1s", spans=spans)), "pandas": with_pandas}


def frame_rate():
    frame = pd.DataFrame({"time": np.arange(MILLION) / 30, "v": np.arange(MILLION, dtype=float)})
    return {
        OURS: lambda: tw.align([frame], tw.grid(1 / 30)),
        "pandas": lambda: pd.merge_asof(
            pd.DataFrame({"time": np.arange(MILLION) / 30}), frame, on="time"
        ),
    }


def many_names():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "time": np.arange(20_000) // 2000,
            "unit": np.arange(20_000) // 1000 % 2,
            "tag": inputs.symbols(1000)[np.arange(20_000) % 1000],
            "value": rng.random(20_000),
        }
    )

    def ours():
        return tw.align(
            tw.from_long(rows, name="tag", value="value", by="unit"), "union", by="unit"
        )

    def with_pandas():
        wide = rows.pivot(index=["unit", "time"], columns="tag", values="value")
        return wide.groupby("unit").ffill().reset_index()

    return {OURS: ours, "pandas": with_pandas}


WORKLOADS = [
    Workload(f"corner_{name}", title, 1, build, 1e-6)
    for name, title, build in [
        ("text", "`max` of text, 1,000,000 rows", partial(greatest_text, str)),
        ("categories", "`max` of categories, 1,000,000 rows", partial(greatest_text, "category")),
        ("picked", "`Source(columns=...)` with 10,000 columns", partial(many_columns, float, True)),
        ("integers", "10,000 integer columns of 100 rows", partial(many_columns, int, False)),
        ("decimals", "Arrow decimals to float32, 1,000,000 rows", decimals),
        ("objects", "Times as Python objects, 1,000,000 rows", object_times),
        ("zoned", "`by` zoned datetimes, 1,000,000 rows", zoned_groups),
        ("spans", "A grid of 20,000 spans", many_spans),
        ("frames", "`grid(1 / 30)`, 1,000,000 rows", frame_rate),
        ("names", "`from_long` with `by` and 1,000 names, then `align`", many_names),
    ]
]
