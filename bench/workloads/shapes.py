"""Shapes beyond the main targets. None should be slower than a peer."""

from functools import partial

import inputs
import numpy as np
import peers
import polars as pl
from harness import OURS, Workload

import timeweft as tw

from .align import by, onto_first, plain
from .calls import ages, mixed_units, polars_only, skipna


def changed(change, rows=200_000):
    return onto_first([change(frame) for frame in inputs.frames(18, rows)])


def float_keys(frame):
    return frame.assign(time=(frame.time - frame.time[0].floor("D")).dt.total_seconds())


def typed(dtype):
    def convert(frame):
        name = frame.columns[1]
        return frame.assign(**{name: (frame[name] * 1000).astype(int).astype(dtype)})

    frames = [convert(frame) for frame in inputs.frames(18, 200_000)]
    contenders = onto_first(frames)
    del contenders["NumPy"]  # it has no miss for these types
    return contenders


def union():
    frames = inputs.frames(18, 20_000)
    tables, arrow = ([convert(f) for f in frames] for convert in (peers.to_polars, peers.to_arrow))

    def axis():
        return (
            pl.concat([table["time"] for table in tables])
            .sort()
            .unique(maintain_order=True)
            .to_frame()
        )

    return {
        OURS: lambda: tw.align(frames, "union"),
        "flowstate": lambda: peers.flowstate([axis().to_arrow(), *arrow]),
    } | polars_only(lambda way: way([axis(), *tables]))


def unsorted_axis():
    axis, *frames = inputs.frames(19, 200_000)
    axis = axis[["time"]].sample(frac=1, random_state=0, ignore_index=True)
    shuffled, *tables = (peers.to_polars(frame) for frame in (axis, *frames))
    return {OURS: lambda: tw.align(frames, axis)} | polars_only(
        lambda way: (
            way([shuffled.with_row_index().sort("time"), *tables]).sort("index").drop("index")
        )
    )


def sorted_by_group():
    frames = inputs.trades_and_quotes(inputs.symbols(500))
    frames = [frame.sort_values("key", kind="stable", ignore_index=True) for frame in frames]
    contenders = onto_first(frames, by="key")
    del contenders["pandas"], contenders["flowstate"]  # one refuses, and one reorders the rows
    return contenders


def grid_by_group():
    _, quotes = inputs.trades_and_quotes(np.arange(100_000), trades=1000, quotes=2_000_000)
    table = peers.to_polars(quotes)

    def with_polars(way):
        first, last = (
            (end.dt.truncate("100s") + pl.duration(seconds=100))
            for end in (pl.col("time").min(), pl.col("time").max())
        )
        ends = table.group_by("key").agg(first=first, last=last).sort("key")
        axis = ends.select(
            "key", time=pl.datetime_ranges("first", "last", "100s", time_unit="ns")
        ).explode("time")
        return way([axis, table], by="key")

    return {OURS: lambda: tw.align([quotes], tw.grid("100s"), by="key")} | polars_only(with_polars)


ZIPF = 1 / np.arange(1, 10_001) ** 1.5

WORKLOADS = [
    Workload(f"shape_{name}", title, {"wide": 1.5, "group_grid": 3}.get(name, 1), build)
    for name, title, build in [
        ("many", "500 series x 5,000", partial(plain, 500, 5000)),
        ("wide", "4 x 100,000, 50 columns each", partial(plain, 4, 100_000, columns=50)),
        ("floats", "18 x 200,000, float times", partial(changed, float_keys)),
        ("units", "18 x 200,000, three time units", partial(mixed_units, 200_000)),
        (
            "duplicates",
            "18 x 200,000, each time about 60 times",
            partial(changed, lambda frame: frame.assign(time=frame.time.dt.floor("min"))),
        ),
        ("integers", "18 x 200,000, int64 values", partial(typed, "int64")),
        ("text", "18 x 200,000, text values", partial(typed, str)),
        ("skipna", "18 x 200,000, a fifth NaN, skipna", partial(skipna, 200_000)),
        ("age", "18 x 200,000 with ages", partial(ages, 200_000)),
        ("union", "The union of 18 x 20,000", union),
        ("unsorted", "18 x 200,000 onto a shuffled axis", unsorted_axis),
        (
            "skewed",
            "Trades and quotes by 10,000 skewed integers",
            lambda: by(np.arange(10_000) * 10**9, weights=ZIPF / ZIPF.sum()),
        ),
        (
            "sparse",
            "Trades and quotes by 100,000 random integers",
            lambda: by(np.random.default_rng(0).integers(0, 2**53, 100_000)),
        ),
        ("grouped", "Trades and quotes sorted by symbol first", sorted_by_group),
        ("group_grid", "2 million rows onto a grid for each of 100,000 groups", grid_by_group),
    ]
]
