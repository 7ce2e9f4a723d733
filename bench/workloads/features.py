"""Many statistics in one call, features as they were known at the time, and the other options."""

from functools import partial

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


def axis_and_series(rows, count=6, **shape):
    axis, *frames = inputs.frames(count + 1, rows, dtype=np.float64, **shape)
    return axis[["time"]], frames


def statistics(size):
    axis, frames = axis_and_series(size)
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


def unsorted_statistics():
    axis, frames = axis_and_series(200_000)
    frames = [frame.sample(frac=1, random_state=0, ignore_index=True) for frame in frames]
    options = {"method": ["count", "mean", "min", "max"], "lookback": list(LOOKBACKS)}
    return {
        OURS: lambda: tw.align(frames, axis, sort=True, **options),
        "`sort_values` first": lambda: tw.align(
            [frame.sort_values("time") for frame in frames], axis, **options
        ),
    }


def in_polars(axis, frames, queries_for):
    rows, *tables = (peers.to_polars(frame).lazy() for frame in (axis, *frames))

    def with_polars():
        queries = [query for table in tables for query in queries_for(rows, table)]
        return pl.concat(pl.collect_all([rows, *queries]), how="horizontal")

    return with_polars


def later_by(nanoseconds):
    return (pl.col("time") + pl.lit(nanoseconds).cast(pl.Duration("ns"))).set_sorted()


def offsets(size):
    axis, frames = axis_and_series(size)
    shifts = [pd.Timedelta(seconds=seconds) for seconds in (-60, 1, 5)]

    def queries_for(rows, table):
        for shift in shifts:
            moved = rows.select(later_by(shift.value))
            joined = peers.polars_chain([moved, table])
            yield joined.select(pl.exclude("time").name.suffix(f"_{shift}"))

    return {
        OURS: lambda: tw.align(frames, axis, offset=shifts),
        "Polars": in_polars(axis, frames, queries_for),
    }


def first_and_last(size):
    axis, frames = axis_and_series(size)
    reach = pd.Timedelta("10s") - pd.Timedelta("1ns")

    def queries_for(rows, table):
        opening = rows.select(later_by(-reach.value))
        for left, direction in [(opening, "forward"), (rows, "backward")]:
            joined = peers.polars_chain([left, table], direction, tolerance=f"{reach.value}ns")
            yield joined.select(pl.exclude("time").name.suffix(direction))

    return {
        OURS: lambda: tw.align(frames, axis, method=["first", "last"], lookback="10s"),
        "Polars": in_polars(axis, frames, queries_for),
    }


def corrections(size):
    axis, frames = axis_and_series(size)
    frames = [frame.assign(time=frame.time.dt.floor("s")) for frame in frames]

    def queries_for(rows, table):
        kept = table.filter(pl.col("time").ne_missing(pl.col("time").shift(-1)))
        return [peers.polars_chain([rows, kept], "forward").drop("time")]

    return {
        OURS: lambda: tw.align(frames, axis, direction="forward", revisions="replace"),
        "Polars": in_polars(axis, frames, queries_for),
    }


def in_numpy(axis, frames, columns_for):
    """`columns_for` gets times as float nanoseconds from the start, which are exact here."""
    at, *times = ((f.time.to_numpy() - inputs.START).astype(np.float64) for f in (axis, *frames))
    values = [np.ascontiguousarray(frame.iloc[:, 1:].to_numpy().T) for frame in frames]
    rows = axis.time
    return lambda: [rows, *(own for t, v in zip(times, values) for own in columns_for(at, t, v))]


def time_means(size):
    axis, frames = axis_and_series(size)

    def columns_for(at, times, values):
        ends = np.append(times, max(at[-1], times[-1]) + 1)
        area = np.append(0, np.cumsum(values[0] * np.diff(ends)))
        opening = np.maximum(at - 60 * inputs.SECOND, times[0])
        held = np.where(at > opening, at - opening, np.nan)
        return [(np.interp(at, ends, area) - np.interp(opening, ends, area)) / held]

    return {
        OURS: lambda: tw.align(frames, axis, method="time_mean", lookback="1min"),
        "NumPy": in_numpy(axis, frames, columns_for),
    }


def angles(size):
    axis, frames = axis_and_series(size)

    def columns_for(at, times, values):
        return [np.interp(at, times, np.unwrap(values[0], period=1), np.nan, np.nan) % 1]

    return {
        OURS: lambda: tw.align(frames, axis, method="linear", wrap=(0, 1)),
        "NumPy": in_numpy(axis, frames, columns_for),
    }


def poses(size):
    axis, frames = axis_and_series(size, columns=4)
    for frame in frames:
        frame.iloc[:, 1:] /= np.linalg.norm(frame.iloc[:, 1:], axis=1, keepdims=True)

    def columns_for(at, times, values):
        later = times.searchsorted(at, "right").clip(1, len(times) - 1)
        share = (at - times[later - 1]) / (times[later] - times[later - 1])
        share[(share < 0) | (share > 1)] = np.nan
        a, b = values.take(later - 1, axis=1), values.take(later, axis=1)
        cosine = np.einsum("ij,ij->j", a, b)
        arc = np.arccos(np.abs(cosine))
        between = a * np.sin((1 - share) * arc) + b * np.copysign(np.sin(share * arc), cosine)
        return between / np.sin(arc)

    return {
        OURS: lambda: tw.align(frames, axis, method="slerp"),
        "NumPy": in_numpy(axis, frames, columns_for),
    }


def pairs(size):
    axis, frames = axis_and_series(size)
    tolerance = pd.Timedelta("500ms")

    def columns_for(at, times, values):
        """Rounds of taking every row and sample that are each other's nearest."""
        column, rows, samples = np.full(len(at), np.nan), np.arange(len(at)), np.arange(len(times))
        while len(rows) and len(samples):
            left, right = at[rows], times[samples]
            partner = (right[1:] + right[:-1]).searchsorted(2 * left)
            suitor = (left[1:] + left[:-1]).searchsorted(2 * right)
            near = np.abs(right[partner] - left) <= tolerance.value
            paired = near & (suitor[partner] == np.arange(len(rows)))
            column[rows[paired]] = values[0, samples[partner[paired]]]
            rows, samples = rows[near & ~paired], np.delete(samples, partner[paired])
        return [column]

    options = {"direction": "nearest", "tolerance": tolerance, "unique": True}
    return {
        OURS: lambda: tw.align(frames, axis, **options),
        "NumPy": in_numpy(axis, frames, columns_for),
    }


def two_keys(size):
    """Three series are matched by card and three by shop."""
    axis, frames = axis_and_series(size)
    rng, keys = np.random.default_rng(0), ["card", "shop"] * 3
    groups = {"card": size // 20, "shop": size // 200}
    axis = axis.assign(**{key: rng.integers(0, count, size) for key, count in groups.items()})
    frames = [f.assign(**{key: rng.integers(0, groups[key], size)}) for f, key in zip(frames, keys)]
    sources = [tw.Source(frame, by=key) for frame, key in zip(frames, keys)]
    rows, *tables = (peers.to_polars(frame).lazy() for frame in (axis, *frames))

    def with_polars():
        queries = [
            rows.join_asof(table, on="time", by=key, check_sortedness=False).drop(*axis.columns)
            for table, key in zip(tables, keys)
        ]
        return [column for part in pl.collect_all([rows, *queries]) for column in part]

    return {OURS: lambda: tw.align(sources, axis), "Polars": with_polars}


OPTIONS = [
    ("statistics", "Five statistics over three look-backs", statistics, 1e-5),
    ("offsets", "Three offsets", offsets, 0),
    ("ends", "`first` and `last`", first_and_last, 0),
    ("replace", '`revisions="replace"`', corrections, 0),
    ("time_mean", "`time_mean` over a minute", time_means, 1e-6),
    ("wrap", "`linear` with `wrap`", angles, 1e-6),
    ("slerp", "`slerp`", poses, 1e-6),
    ("unique", "`unique`", pairs, 0),
    ("keys", "Two different keys", two_keys, 0),
]
WORKLOADS = [
    *(
        Workload(
            f"feature_{name}_{rows}",
            f"{title}, 6 x {rows:,}",
            6 if (name, rows) == ("statistics", 200_000) else 2,
            partial(build, rows),
            tolerance,
        )
        for name, title, build, tolerance in OPTIONS
        for rows in (2000, 200_000)
    ),
    Workload("feature_unsorted", "Twelve statistics, 6 x 200,000 shuffled", 1, unsorted_statistics),
    Workload(
        "known_at", "A week's mean as known, 1,000,000 samples in 10,000 groups", 5, as_known, 1e-12
    ),
]
