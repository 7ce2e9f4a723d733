"""Many statistics in one call, and features as they were known at the time."""

import duckdb
import inputs
import numpy as np
import pandas as pd
import peers
import polars as pl
from harness import OURS, Workload

import timeweft as tw

METHODS, LOOKBACKS = (
    ["count", "mean", "std", "min", "max"],
    {"10s": "10s", "5min": "5m", "1h": "1h"},
)


def statistics():
    axis, *frames = inputs.frames(7, 200_000, dtype=np.float64)
    axis = axis[["time"]]
    rows, *tables = (peers.to_polars(frame).lazy() for frame in (axis, *frames))

    def rolled(name, method, lookback):
        if method == "count":
            return pl.col(name).is_not_null().cast(pl.Int32).rolling_sum_by("time", lookback)
        return getattr(pl.col(name), f"rolling_{method}_by")(
            "time", lookback, min_samples=1 + (method == "std")
        )

    def with_polars():
        queries = []
        for frame, table in zip(frames, tables):
            name = frame.columns[1]
            padded = rows.with_columns(pl.lit(None, pl.Float64).alias(name), row=True)
            columns = {
                f"{name}_{method}_{ours}": rolled(name, method, theirs).filter("row")
                for method in METHODS
                for ours, theirs in LOOKBACKS.items()
            }
            queries.append(
                table.with_columns(row=False).merge_sorted(padded, "time").select(**columns)
            )
        return pl.concat([rows.collect(), *pl.collect_all(queries)], how="horizontal")

    return {
        OURS: lambda: tw.align(frames, axis, method=METHODS, lookback=list(LOOKBACKS)),
        "Polars": with_polars,
    }


def as_known():
    rng, days = np.random.default_rng(0), 86_400

    def table(rows):
        times = inputs.irregular(rng, rows, 60 * days).astype("M8[us]")
        return pd.DataFrame({"time": times, "patient": rng.integers(0, 10_000, rows)})

    labs, visits = table(1_000_000), table(200_000)
    late = rng.exponential(6 * 3600e6, len(labs)).astype("m8[us]")
    labs = labs.assign(stored=labs.time + late, value=rng.random(len(labs)))
    database = duckdb.connect()
    for name, frame in {"labs": labs, "visits": visits.reset_index()}.items():
        database.from_df(frame).create(name)
    query = """
        select any_value(v.time), any_value(v.patient), avg(l.value) from visits v left join labs l
        on l.patient = v.patient and l.time <= v.time and l.time > v.time - interval 7 day
        and l.stored <= v.time group by v.index order by v.index"""
    options = {"by": "patient", "known_at": "stored", "revisions": "add"}
    return {
        OURS: lambda: tw.align([labs], visits, method="mean", lookback="7D", **options),
        "DuckDB": lambda: database.sql(query).df(),
    }


WORKLOADS = [
    Workload(
        "statistics", "Five statistics over three look-backs, 6 x 200,000", 6, statistics, 1e-5
    ),
    Workload(
        "known_at", "A week's mean as known, 1,000,000 samples in 10,000 groups", 5, as_known, 1e-12
    ),
]
