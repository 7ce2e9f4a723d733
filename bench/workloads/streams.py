"""`align_batches` and `coverage`, beside `align` on the whole input, which is less work."""

from functools import partial

import inputs
import numpy as np
import pandas as pd
import pyarrow as pa
from harness import OURS, Workload

import timeweft as tw

MILLION, BATCH = 1_000_000, 65_536


class Later:
    """A result that is brought into shape only if it is compared, so that this is not timed."""

    def __init__(self, shape, result):
        self.items = lambda: shape(result).items()


def cut(table, rows):
    sliced = table.iloc if isinstance(table, pd.DataFrame) else table
    return [sliced[start : start + rows] for start in range(0, len(table), rows)]


def joined(tables):
    return pd.concat([t.to_pandas() if isinstance(t, pa.Table) else t for t in tables])


def streamed(make, batch, at=None, **options):
    tables = make()
    streams = [cut(table, batch) for table in tables]
    return {
        OURS: lambda: Later(joined, list(tw.align_batches(streams, at, **options))),
        "align": lambda: tw.align(tables, at, **options),
    }


def summed_up(table):
    ages = table.filter(like="_age")
    return pd.DataFrame({"matched": ages.notna().mean(), "max_age": ages.max()})


def surveyed(times, **options):
    tables = inputs.frames(18, 200_000, times=times)
    return {
        OURS: lambda: Later(lambda t: t[["matched", "max_age"]], tw.coverage(tables, **options)),
        "align": lambda: Later(summed_up, tw.align(tables, age=True, **options)),
    }


def few_long():
    return inputs.frames(3, 4 * MILLION)


def in_arrow():
    return list(map(pa.table, few_long()))


def regular():
    return inputs.frames(18, MILLION, times=inputs.regular, dtype=np.float64)


def many_groups():
    return inputs.trades_and_quotes(np.arange(100_000), 200_000, 200_000)


def batches(name, title, target, *job, **options):
    build = partial(streamed, *job, **options)
    return Workload(f"batches_{name}", f"`align_batches`: {title}", target, build, 1e-12)


def coverage(name, title, *job, **options):
    build = partial(surveyed, *job, **options)
    return Workload(f"coverage_{name}", f"`coverage`: {title}", 0.33, build, 1e-12)


WORKLOADS = [
    batches("long", "3 x 4,000,000 in batches of 1,000,000", 0.7, few_long, MILLION),
    batches("small", "the same in batches of 65,536", 0.25, few_long, BATCH),
    batches("arrow", "those in Arrow", 0.25, in_arrow, BATCH),
    batches("thread", "those in pandas, on one thread", 0.25, few_long, BATCH, threads=1),
    batches("regular", "18 x 1,000,000 float64, regular clocks", 0.25, regular, BATCH),
    batches("means", "their means per minute", 0.2, regular, BATCH, tw.grid("1min"), method="mean"),
    batches("short", "300 x 2,000 in batches of 500", 0.02, partial(inputs.frames, 300, 2000), 500),
    batches("union", "the union of 300 x 20", 0.04, partial(inputs.frames, 300, 20), 20, "union"),
    batches("groups", "100,000 groups in batches of 200", 0.03, many_groups, 200, by="key"),
    coverage("irregular", "18 x 200,000", inputs.irregular),
    coverage("regular", "on regular clocks", inputs.regular),
    coverage("skipna", "with `skipna`", inputs.irregular, skipna=True),
]
