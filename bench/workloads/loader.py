"""What a training loader asks for: windows, interpolation and aggregates."""

import itertools
from functools import partial

import inputs
import numpy as np
import peers
import polars as pl
from harness import OURS, Workload

import timeweft as tw

STEPS = np.arange(128) * inputs.SECOND


def searchsorted_batch(series, at):
    out = np.empty((*at.shape, len(series)), np.float32)
    for column, (times, values) in enumerate(series):
        found = times.searchsorted(at, "right") - 1
        out[..., column] = np.where(found < 0, np.nan, values[found])
    return out


class SearchsortedWindows:
    def __init__(self, series, start):
        self.series, self.start = series, start

    def __getitem__(self, index):
        return searchsorted_batch(self.series, self.start + index * inputs.SECOND + STEPS)

    def __getitems__(self, indices):
        return self[np.array(indices)[:, None]]


def long_series():
    frames = inputs.frames(18, 1_000_000)
    aligner = tw.Aligner(frames)
    start = int(inputs.START.astype(np.int64))
    return aligner, SearchsortedWindows([peers.to_numpy(frame) for frame in frames], start)


def fresh_each_call(calls, draws):
    """Every contender sees the same draws, and none twice in a row, so caches stay cold."""
    return {
        name: partial(lambda call, own: call(next(own)), call, itertools.cycle(draws))
        for name, call in calls.items()
    }


def batches():
    aligner, peer = long_series()
    starts = np.random.default_rng(0).integers(0, 990_000, (64, 256, 1))
    calls = {
        OURS: lambda at: aligner.array(at.view("M8[ns]")),
        "NumPy": partial(searchsorted_batch, peer.series),
    }
    return fresh_each_call(calls, list(peer.start + starts * inputs.SECOND + STEPS))


def single_windows():
    aligner, peer = long_series()
    windows = aligner.windows(tw.grid("1s", inputs.START), 128)
    draws = np.random.default_rng(0).integers(0, 990_000, 50_000).tolist()
    return fresh_each_call({OURS: windows.__getitem__, "NumPy": peer.__getitem__}, draws)


def data_loader(workers):
    import torch

    aligner, peer = long_series()
    order = np.random.default_rng(0).integers(0, 990_000, 40 * 256).tolist()
    datasets = {OURS: aligner.windows(tw.grid("1s", inputs.START), 128), "NumPy": peer}

    def epoch(loader):
        for batch in loader:
            last = batch
        return last.numpy()

    options = {"sampler": order, "collate_fn": torch.from_numpy, "num_workers": workers}
    return {
        name: partial(
            epoch,
            torch.utils.data.DataLoader(dataset, 256, persistent_workers=workers > 0, **options),
        )
        for name, dataset in datasets.items()
    }


def linear():
    axis, *frames = inputs.frames(19, 200_000)
    axis = axis[["time"]]
    # np.interp works in float64, which holds these times exactly once they start at zero.
    at, *times = ((f.time.to_numpy() - inputs.START).astype(np.float64) for f in (axis, *frames))
    values = [frame.iloc[:, 1].to_numpy(np.float64) for frame in frames]
    return {
        OURS: lambda: tw.align(frames, axis, method="linear"),
        "np.interp": lambda: [
            axis.time,
            *(np.interp(at, t, v, np.nan, np.nan) for t, v in zip(times, values)),
        ],
    }


def aggregate(method, lookback):
    axis, *frames = inputs.frames(19, 200_000)
    axis = axis[["time"]]
    rows, *tables = (peers.to_polars(frame).lazy() for frame in (axis, *frames))

    def with_polars():
        queries = []
        for frame, table in zip(frames, tables):
            value = pl.col(frame.columns[1])
            padded = rows.with_columns(pl.lit(None, pl.Float32).alias(frame.columns[1]), row=True)
            both = table.with_columns(row=False).merge_sorted(padded, "time")
            rolled = getattr(value, f"rolling_{method}_by")("time", lookback, min_samples=1)
            queries.append(both.select(rolled.filter("row")))
        return pl.concat([rows.collect(), *pl.collect_all(queries)], how="horizontal")

    return {
        OURS: lambda: tw.align(frames, axis, method=method, lookback=lookback),
        "Polars": with_polars,
    }


WORKLOADS = [
    Workload("array", "`Aligner.array`: 256 windows x 128 steps from 18 x 1,000,000", 5, batches),
    Workload("window", "One window of 128 steps per call", 2, single_windows),
    Workload("loader_0", "40 such batches through a DataLoader", 2, partial(data_loader, 0)),
    Workload("loader_2", "The same with 2 workers", 2, partial(data_loader, 2)),
    Workload("linear", "`linear`, 18 x 200,000", 2, linear, 1e-6),
    *(
        Workload(
            f"{method}_{lookback}",
            f"`{method}` over about {samples} samples, 18 x 200,000",
            2,
            partial(aggregate, method, lookback),
            1e-3,
        )
        for method, lookback, samples in [
            ("mean", "10s", "10"),
            ("mean", "1h", "3,600"),
            ("max", "10s", "10"),
            ("max", "1h", "3,600"),
        ]
    ),
]
