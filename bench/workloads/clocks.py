"""The clocks that sensors really have, unsorted input, and bins."""

from functools import partial

import inputs
import peers
import polars as pl
from harness import OURS, Workload

import timeweft as tw

from .align import plain

ROWS = 200_000


def other_rate(samples_per_second, rows_per_second):
    seconds = ROWS // max(samples_per_second, rows_per_second)
    frames = inputs.frames(18, seconds * samples_per_second, seconds, times=inputs.regular)
    (axis,) = inputs.frames(1, seconds * rows_per_second, seconds, times=inputs.regular, columns=0)
    return {OURS: lambda: tw.align(frames, axis), **peers.joins([axis, *frames])}


def shuffled(times=inputs.irregular):
    first, *later = inputs.frames(18, ROWS, times=times)
    frames = [
        f.drop_duplicates("time").sample(frac=1, random_state=0, ignore_index=True) for f in later
    ]
    axis, *tables = (peers.to_polars(frame) for frame in (first, *frames))

    def with_polars(way):
        return way([axis, *pl.collect_all([table.lazy().sort("time") for table in tables])])

    return {OURS: lambda: tw.align([first, *frames], sort=True)} | {
        name: partial(with_polars, way) for name, way in peers.POLARS.items()
    }


def bins(method):
    frames = inputs.frames(18, ROWS, dtype="float64")
    tables = [peers.to_polars(frame).lazy() for frame in frames]

    def with_polars():
        queries = [
            table.group_by_dynamic("time", every="1m", closed="left", label="right").agg(
                getattr(pl.col(frame.columns[1]), method)()
            )
            for table, frame in zip(tables, frames)
        ]
        return pl.concat(pl.collect_all(queries), how="align")

    return {OURS: lambda: tw.align(frames, tw.grid("1min"), method=method), "Polars": with_polars}


WORKLOADS = [
    *(
        Workload(
            f"clock_{name}", f"18 x 200,000, {title}", 3, partial(plain, 18, ROWS, times=times)
        )
        for name, title, times in [
            ("regular", "regular clocks with offsets", inputs.regular),
            ("jittered", "regular clocks with jitter", inputs.jittered),
            ("identical", "identical clocks", inputs.identical),
            (
                "dropouts",
                "regular clocks that lose 0.1% of samples",
                partial(inputs.with_dropouts, 1000),
            ),
            ("lossy", "regular clocks that lose 1% of samples", partial(inputs.with_dropouts, 100)),
            ("drifting", "regular clocks that drift", inputs.drifting),
        ]
    ),
    Workload(
        "clock_much_faster",
        "18 x 200,000 at 1,000 Hz onto 100 Hz",
        1,
        partial(other_rate, 1000, 100),
    ),
    Workload("clock_faster", "18 x 200,000 at 100 Hz onto 30 Hz", 1, partial(other_rate, 100, 30)),
    Workload(
        "clock_slower",
        "18 series at 30 Hz onto 200,000 rows at 100 Hz",
        1,
        partial(other_rate, 30, 100),
    ),
    Workload("clock_shuffled", "18 x 200,000, shuffled, `sort=True`", 3, shuffled),
    Workload("clock_shuffled_bursts", "The same, bursty", 1, partial(shuffled, inputs.bursty)),
    Workload(
        "clock_bins", "18 x 200,000, float64 means per minute", 3, partial(bins, "mean"), 1e-12
    ),
    Workload("clock_bins_max", "The same, maxima", 1, partial(bins, "max")),
]
