"""Any cutting of the input gives the rows of `align`.

`python tests/test_batches.py START STOP` checks that range of seeds.
"""

import random
import sys
from itertools import pairwise

import cases
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import timeweft as tw
from timeweft._batches import _feed, _grids, _job, _pending


def cut(table, rng):
    """Random batches, some of them empty."""
    count = rng.choice([0, 1, 3, len(table) // 3, 2 * len(table)])
    edges = [0, *sorted(rng.randint(0, len(table)) for _ in range(count)), len(table)]
    rows = table.iloc if isinstance(table, pd.DataFrame | pd.Series) else table
    return [rows[start:stop] for start, stop in pairwise(edges)]


def in_time_order(table, times):
    """The rows sorted by time, with those that have none left where they are."""
    timed = iter(sorted((r for r, t in enumerate(times) if t is not None), key=times.__getitem__))
    order = np.array([r if t is None else next(timed) for r, t in enumerate(times)], np.int64)
    return table[order] if isinstance(table, pl.DataFrame) else table.take(order)


def has_objects(table):
    return isinstance(table, pd.DataFrame) and (table.dtypes == np.dtype(object)).any()


def streamed_case(seed):
    """A random job as `align` takes it, and the same in streams."""
    case, rng = cases.random_case(seed), random.Random(seed)
    wholes, streams = [], []
    for source, series in zip(case.arguments, case.series):
        data, options = source.data, {**source.options, "sort": False}
        whole = rng.random() < 0.15
        if source.options["sort"] or not whole:
            data = in_time_order(data, series.times)
        batches = cut(data, rng)
        if has_objects(data):  # their Arrow type is taken from the first batch
            batches = [data.iloc[: len(data) * 3 // 4], *cut(data.iloc[len(data) * 3 // 4 :], rng)]
            whole = whole or batches[0].isna().all().any()
        wholes.append(tw.Source(data, **options))
        streams.append(tw.Source(data if whole else rng.choice([iter, list])(batches), **options))
    at = streamed_at = case.at
    if case.axis == "table" and rng.random() < 0.7:
        at = in_time_order(at, [time for time, _ in case.rows])
        streamed_at = iter(cut(at, rng))
    elif case.axis == "grid" and (case.options["by"] or rng.random() < 0.5):
        at = streamed_at = bounded_grid(case, rng)
    return case, (wholes, at), (streams, streamed_at)


def bounded_grid(case, rng):
    every, type = case.at.every.amount, case.series[0].time_type

    def bound(steps):
        if not case.options["by"] and rng.random() < 0.2:
            return None
        if not case.temporal:
            return steps * every
        if pa.types.is_duration(type):
            return pd.Timedelta(steps * every)
        return pd.Timestamp(steps * every, tz=type.tz)

    starts = [rng.randint(-20, 10) for _ in range(rng.choice([1, 1, 1, 3]))]
    spans = [(bound(start), bound(start + rng.randint(0, 30))) for start in starts]
    return tw.grid(f"{every}ns" if case.temporal else every, spans=spans)


def schema(table):
    if isinstance(table, pd.DataFrame):
        return [(name, str(dtype)) for name, dtype in table.dtypes.items()]
    return table.schema


def rows_of(tables):
    parts = list(map(cases.as_lists, tables))
    return {name: [value for part in parts for value in part[name]] for name in parts[0]}


def check_seed(seed):
    case, whole, streamed = streamed_case(seed)
    expected = tw.align(*whole, **case.options)
    tables = list(tw.align_batches(*streamed, **case.options))
    assert all(type(table) is type(expected) for table in tables)
    assert all(schema(table) == schema(tables[0]) for table in tables)
    assert all(map(len, tables)) or len(tables) == 1
    regrouped = case.options["by"] and case.axis in ("grid", "union")
    if not regrouped and not any(has_objects(source.data) for source in whole[0]):
        assert schema(tables[0]) == schema(expected)
    found, wanted = rows_of(tables), rows_of([expected])
    assert list(found) == list(wanted)
    if regrouped:
        if case.axis == "union":
            assert found["time"] == sorted(found["time"])
        order = sorted(range(len(found["g"])), key=lambda r: (found["g"][r] is None, found["g"][r]))
        found = {name: [values[row] for row in order] for name, values in found.items()}
    elif isinstance(expected, pd.DataFrame):
        assert [label for table in tables for label in table.index] == list(expected.index)
    for name in wanted:
        cases.assert_same(name, found[name], wanted[name])


def shrink_steps(patch, rows):
    """Make small inputs take the paths of large ones."""
    for module in (_feed, _grids, _job, _pending):
        patch.setattr(module, "STEP_ROWS", 4 * rows)
    patch.setattr(_feed, "SEAM_ROWS", rows)
    patch.setattr(_job, "SCOUTED_ROWS", 1)
    patch.setattr(_job, "OVERLAPPED_ROWS", rows)


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_random_jobs_in_random_batches(first, monkeypatch):
    if first % 200:
        shrink_steps(monkeypatch, 2)
    for seed in range(first, first + 100):
        try:
            check_seed(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


if __name__ == "__main__":
    failures = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        with pytest.MonkeyPatch.context() as patch:
            if seed // 100 % 2:
                shrink_steps(patch, 2)
            try:
                check_seed(seed)
            except Exception as error:
                failures += 1
                print(f"seed {seed}: {type(error).__name__}: {error}"[:300], flush=True)
    sys.exit(f"{failures} failed" if failures else 0)
