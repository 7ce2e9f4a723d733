"""Any cutting of the input gives the rows of `align`.

`python tests/test_batches.py START STOP` checks that range of seeds.
"""

import io
import random
import sys
from decimal import Decimal
from itertools import pairwise

import awkward
import cases
import drawing
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import timeweft as tw
from timeweft._stream import feed as _feed
from timeweft._stream import grids as _grids
from timeweft._stream import job as _job
from timeweft._stream import union as _union

STREAMED = drawing.FEATURES - {"unique"}


def cut(table, rng):
    """Cut a table into random batches, some of them empty."""
    count = rng.choice([0, 1, 3, len(table) // 3, 2 * len(table)])
    edges = [0, *sorted(rng.randint(0, len(table)) for _ in range(count)), len(table)]
    rows = table.iloc if isinstance(table, pd.DataFrame | pd.Series) else table
    return [rows[start:stop] for start, stop in pairwise(edges)]


def in_time_order(table, times):
    """Sort the rows by time, and leave those that have none where they are."""
    timed = iter(sorted((r for r, t in enumerate(times) if t is not None), key=times.__getitem__))
    order = np.array([r if t is None else next(timed) for r, t in enumerate(times)], np.int64)
    return table[order] if isinstance(table, pl.DataFrame) else table.take(order)


def has_objects(table):
    return isinstance(table, pd.DataFrame) and (table.dtypes == np.dtype(object)).any()


def streamed_case(seed):
    """Return a random job as `align` takes it, and the same in streams."""
    case, rng = drawing.random_case(seed, features=STREAMED), random.Random(seed)
    wholes, streams = [], []
    for source, series in zip(case.arguments, case.series):
        data, options = source.data, {**source.options, "sort": False}
        whole = rng.random() < 0.15
        if source.options["sort"] or not whole:
            data = in_time_order(data, series.times)
        batches = cut(data, rng)
        if has_objects(data):  # Their Arrow type is taken from the first batch.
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
    tolerances = cases.expected_columns(case)[2] if found != wanted else {}
    for name in wanted:  # Sums may be added up in another order.
        cases.assert_same(name, found[name], wanted[name], tolerances.get(name))


def awkward_job(seed):
    """Return a job on zoned, monthly or float clocks as `align` takes it, and in streams."""
    scene = awkward.scene(seed)
    rng, groups = scene.rng, scene.rng.choice([0, 0, 3])
    axis = rng.choice(["table", "grid", "grid", "union"])
    wholes, streams = {}, {}
    for name in "xy"[: rng.randint(1, 2)]:
        rule, shared = scene.rule(axis == "grid"), name == "y" and rng.random() < 0.3
        table = scene.table(rule, 0 if shared else groups, rng.choice([3, 20, 70]))
        if "slerp" not in rule["method"] and rng.random() < 0.15:  # This makes it a list of events.
            table = table.drop(columns=["a", "b"])
        rule |= {"by": None} if shared else {}
        wholes[name], streams[name] = tw.Source(table, **rule), tw.Source(cut(table, rng), **rule)
    at = streamed_at = "union"
    if axis == "table":
        at = pd.DataFrame({"time": scene.times(scene.some_ticks(rng.choice([3, 40])))})
        at["g"] = rng.choices(range(3), k=len(at))
        streamed_at = cut(at, rng)
    elif axis == "grid":
        ends = scene.times(scene.some_ticks(2)).tolist()
        start, end = (end if groups or rng.random() < 0.3 else None for end in ends)
        at = streamed_at = tw.grid(rng.choice(scene.durations), start, end)
    return (wholes, at), (streams, streamed_at), {"by": "g" if groups else None, "age": True}


def check_awkward_seed(seed):
    whole, streamed, options = awkward_job(seed)
    expected = tw.align(*whole, **options)
    found = pd.concat(tw.align_batches(*streamed, **options))
    if options["by"] and isinstance(whole[1], tw.Grid | str):
        found = found.sort_values("g", kind="stable", ignore_index=True)
    if not found.equals(expected):
        assert found["time"].equals(expected["time"])
        pd.testing.assert_frame_equal(found, expected, rtol=1e-12, atol=1e-12)


def shrink_steps(patch, rows):
    """Make small inputs take the paths of large ones."""
    for module in (_feed, _grids, _job, _union):
        patch.setattr(module, "STEP_ROWS", 4 * rows)
    patch.setattr(_feed, "SEAM_ROWS", rows)
    patch.setattr(_job, "SCOUTED_ROWS", 1)
    patch.setattr(_job, "OVERLAPPED_ROWS", rows)


def check_seeds(check, seeds):
    """Run a check for each seed, with tiny steps for half of them."""
    for seed in seeds:
        with pytest.MonkeyPatch.context() as patch:
            if seed // 4 % 2:
                shrink_steps(patch, 2)
            try:
                check(seed)
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise


@pytest.mark.parametrize("seed", range(320))
def test_random_jobs_in_random_batches(seed):
    check_seeds(check_seed, [seed])


@pytest.mark.parametrize("seed", range(120))
def test_calendars_and_float_clocks_in_random_batches(seed):
    check_seeds(check_awkward_seed, [seed])


def frame(times, name="v", **columns):
    return pd.DataFrame({"time": times, name: np.array(times, float), **columns})


def run(*arguments, **options):
    return pd.concat(tw.align_batches(*arguments, **options))


def test_every_kind_of_stream():
    whole = frame([1, 2, 2, 5])
    table, halves = pa.table(whole), [whole[:2], whole[2:]]
    kinds = [
        halves,
        tuple(halves),
        table.to_batches(1),
        table.to_reader(1),
        duckdb.from_arrow(table),
        pl.from_arrow(table).iter_slices(3),
        pl.from_arrow(table).lazy(),
        ds.dataset(table.to_batches(1)),
        [half.set_index("time")["v"] for half in halves],
        [(half["time"].to_numpy(), half["v"].to_numpy()) for half in halves],
        (whole["time"], whole["v"]),
        pd.read_csv(io.StringIO(whole.to_csv(index=False)), chunksize=3),
    ]
    at = pd.DataFrame({"time": [2, 4, 9]}, index=list("xyz"))
    found = run(dict(enumerate(kinds)), [at[:1], at[1:]])
    pd.testing.assert_frame_equal(found, tw.align(dict.fromkeys(range(len(kinds)), whole), at))


@pytest.mark.parametrize("scan", [pl.scan_parquet, ds.dataset])
def test_lazy_tables_are_streamed(scan, tmp_path):
    if scan is pl.scan_parquet and not hasattr(pl.LazyFrame, "collect_batches"):
        pytest.skip("this Polars cannot give a result in batches")
    whole = pl.DataFrame({"time": np.arange(600), "v": np.arange(600.0)})
    for number, part in enumerate(whole.iter_slices(200)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    tables = list(tw.align_batches({"w": scan(tmp_path)}, scan(tmp_path), offset=-1))
    expected = tw.align({"w": scan(tmp_path)}, scan(tmp_path), offset=-1)
    assert {type(table) for table in tables} == {type(expected)}
    assert rows_of(tables) == rows_of([expected])
    whole[:1].write_parquet(tmp_path / "3.parquet")
    with pytest.raises(tw.UnsortedError, match="A stream must be in time order"):
        tw.coverage([scan(tmp_path)], [5])


@pytest.mark.parametrize("at", [None, "union", tw.grid(2, 0, 6)])
@pytest.mark.parametrize("options", [{}, {"skipna": True}, {"by": "v"}], ids=str)
def test_integers_of_128_bits(at, options):
    wide = pl.Series([2**100, None, -5, 2**100], dtype=pl.Int128)
    whole = pl.DataFrame({"time": [1, 2, 4, 5], "v": wide, "w": wide})
    expected = tw.align({"a": whole, "b": whole}, at, **options)
    found = tw.align_batches({"a": whole.iter_slices(1), "b": whole.lazy()}, at, **options)
    assert pl.concat(found).equals(expected.sort("time", maintain_order=True))


@pytest.mark.parametrize("function", [run, tw.coverage])
@pytest.mark.parametrize("size", [1, 2, 9])
@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([1, 2, 3, 3, 2, 4, 9], r"for 2 in group 'b' that .* such as row 5, .*revisions='replace'"),
        ([1, 2, 3, 3, 2, np.nan, 9], "null known_at in row 5"),
    ],
)
def test_known_at_is_checked_where_no_row_looks(function, size, known, message):
    whole = frame([1, 2, 2, 2, 2, 2, 9], g=list("aabbabb"), k=np.array(known, float))
    batches = [whole[start : start + size] for start in range(0, 7, size)]
    options = {"by": "g", "known_at": "k", "method": "sum", "lookback": 1}
    for call, series in [(tw.align, whole), (function, batches), (function, whole)]:
        with pytest.raises(tw.AlignError, match=f"series 0 .*{message}"):
            call([series], frame([9], "a", g="a"), **options)


@pytest.mark.parametrize(
    ("start", "zone", "step", "move"),
    [
        ("2023-11-03 23:00", "America/New_York", "20min", "1D"),
        ("2023-03-10 23:00", "America/New_York", "20min", "1D"),
        ("2023-01-26", None, "8h", "1mo"),
        ("2023-02-24", None, "8h", "1mo"),
    ],
)
@pytest.mark.parametrize(("option", "sign"), [("delay", ""), ("offset", ""), ("offset", "-")])
@pytest.mark.parametrize(("later", "size"), [(0, 9), (0, 13), (0, 17), (0, 22), (2, 11), (2, 22)])
def test_default_bounds_where_a_calendar_move_steps_back(
    start, zone, step, move, option, sign, later, size
):
    times = pd.date_range(start, periods=size, freq=step, tz=zone)
    options = {option: sign + move, "dtype": "float64"}
    whole = pd.DataFrame({"time": times + pd.Timedelta(days=later), "v": range(size)})
    batches = [whole[row : row + 1] for row in range(size)]
    for at in (tw.grid(step), "union"):
        assert run([batches], at, **options).equals(tw.align([whole], at, **options)), at


def test_a_time_index_is_kept():
    whole = frame(np.arange(6).astype("M8[s]")).set_index("time").tz_localize("Asia/Tokyo")
    found = run({"a": [whole[:1], whole[1:4], whole[4:]], "b": [whole[::2]]})
    pd.testing.assert_frame_equal(found, tw.align({"a": whole, "b": whole[::2]}))


def test_days_follow_the_wall_clock():
    whole = pd.DataFrame({"time": pd.date_range("2024-03-28", periods=200, freq="h", tz="CET")})
    whole["v"] = np.arange(200.0)
    found = run([cut(whole, random.Random(0))], tw.grid("1D"))
    pd.testing.assert_frame_equal(found, tw.align([whole], tw.grid("1D")))


@pytest.mark.parametrize("at", [None, "union", tw.grid(1)])
def test_no_rows_give_one_empty_table(at):
    schema = pa.schema({"time": pa.int64(), "v": pa.string()})
    (found,) = tw.align_batches([pa.RecordBatchReader.from_batches(schema, [])], at)
    assert found.equals(schema.empty_table())


def test_empty_batches_need_no_types():
    blank = pd.DataFrame(columns=["time", "v"])
    found = run({"a": [blank, frame([1, 2]), blank], "b": [blank, frame([2]), blank, frame([3])]})
    pd.testing.assert_frame_equal(found, tw.align({"a": frame([1, 2]), "b": frame([2, 3])}))


def test_python_objects_keep_one_arrow_type():
    values = [[Decimal("1.5")], [None], [Decimal("12345.5")]]
    batches = [pd.DataFrame({"time": [time], "v": v}) for time, v in enumerate(values)]
    tables = tw.align_batches([batches], [pa.table({"time": [time]}) for time in range(3)])
    assert pa.concat_tables(tables)["v"].to_pylist() == [v for (v,) in values]


def test_group_keys_keep_their_type_whichever_series_has_them():
    first = frame([1, 2], "a", g=["x", "y"])
    second = pl.DataFrame({"time": [1, 3], "g": pl.Series(["x", "z"], dtype=pl.Categorical)})
    assert tw.align([first, second[:1]], "union", by="g")["g"].dtype == first["g"].dtype
    tables = tw.align_batches([first, second.iter_slices(1)], "union", by="g")
    assert {table["g"].dtype for table in tables} == {first["g"].dtype}


def test_a_grid_by_group_is_in_time_order():
    batches = [frame([t], g=[g]) for t, g in enumerate("bbbbbbba")]
    found = run([batches], tw.grid(3, 0, 9), by="g")
    assert list(zip(found["time"], found["g"])) == [(t, g) for t in (0, 3, 6, 9) for g in "ab"]


def test_a_late_group_catches_up_with_shared_values(monkeypatch):
    shrink_steps(monkeypatch, 1)
    batches = [frame([t], g=[g]) for t, g in enumerate("bbbbbbba")]
    shared = tw.Source([frame([t], "s") for t in range(9)], by=None)
    found = run([batches, shared], tw.grid(3, 0, 9), by="g", direction="forward").fillna(-1)
    assert found["g"][0] == "b"
    assert found[found["g"] == "a"][["time", "v", "s"]].to_numpy().tolist() == [
        [0, 7, 0],
        [3, 7, 3],
        [6, 7, 6],
        [9, -1, -1],
    ]


@pytest.mark.parametrize(
    ("times", "error", "message"),
    [
        ([3, 9], tw.UnsortedError, "not sorted by time: row 3 has 3.0, but row 2 has 4.0"),
        ([5, 7, 6], tw.UnsortedError, "row 5 has 6.0, but row 4 has 7.0"),
        ([5, np.nan], tw.AlignError, "has a null time in row 4"),
    ],
)
@pytest.mark.parametrize("axis_end", [0, 99])
@pytest.mark.parametrize("role", ["axis", "series"])
def test_faults_name_the_series_and_the_row_of_the_stream(times, error, message, axis_end, role):
    faulty = [frame([1.0, 2]), frame([4.0])[:0], frame([4.0]), frame(np.array(times, float))]
    series = {"good": frame([axis_end]), "bad": faulty}
    with pytest.raises(error, match=f"series 'bad' .*{message}"):
        run(dict(reversed(series.items())) if role == "axis" else series)


def test_the_order_of_an_axis_is_checked_across_null_times():
    at = [frame([5, np.nan], "a"), frame([np.nan], "a"), frame([np.nan, 4], "a")]
    with pytest.raises(tw.UnsortedError, match=r"`at` .*row 4 has 4.0, but row 0 has 5.0"):
        run([frame([1])], at)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (frame([3]).astype({"v": int}), "row 2: column 'v' is int64 in pandas, but was float64"),
        (frame([3.5]), "changes at row 2: column 'time' is float64, but was int64"),
        (frame([3], "w"), r"row 2: it has the columns \['time', 'w'\], but had \['time', 'v'\]"),
        (frame([3])[["v"]], "in the batch from row 2: it has no column 'time'"),
        (pa.table(frame([3])), "column 'v' is double in arrow, but was float64 in pandas"),
    ],
)
def test_batches_must_be_alike(later, message):
    with pytest.raises(tw.AlignError, match=f"series 'x'.*{message}"):
        run({"x": [frame([1, 2]), later]}, [1, 5])


@pytest.mark.parametrize(
    ("at", "options", "message"),
    [
        (None, {"sort": True}, "cannot sort"),
        (None, {"unique": True, "direction": "nearest", "tolerance": 1}, "cannot use `unique`"),
        (tw.grid(1, 0), {"by": "g"}, "both start and end"),
        (tw.grid(1, end=5), {"by": "g"}, "both start and end"),
        ("1s", {}, "is not 'union'"),
    ],
)
def test_refusals_come_at_the_call(at, options, message):
    with pytest.raises(tw.AlignError, match=message):
        tw.align_batches([iter([])], at, **options)


@pytest.mark.parametrize(
    ("series", "at", "options", "message"),
    [
        ([iter([])], None, {}, "series 0 has no batches"),
        ([["a.csv"]], None, {}, "series 0: got str"),
        ([frame([1])], iter([np.arange(3)]), {}, "`at`: its batches must be tables"),
        ([[frame([1])]], "union", {"tolerance": "1s"}, "the times are numbers"),
        ([[frame([2, 1], g=[0, 1])]], "union", {"by": "g"}, "across its groups too"),
        ([frame([2, 1], g=[0, 0])], "union", {"by": "g"}, "within group 0: row 1"),
    ],
)
def test_bad_input(series, at, options, message):
    with pytest.raises(tw.AlignError, match=message):
        run(series, at, **options)


def test_a_reader_may_fail_while_a_table_is_filled():
    def failing():
        yield frame(np.arange(200_000), "a")
        raise OSError("the disk is gone")

    other = frame(np.arange(300_000))
    with pytest.raises(OSError, match="the disk is gone"):
        run([failing(), other], threads=2)
    assert run({"a": other, "b": other}, threads=2)["b"].equals(other["v"].rename("b"))


@pytest.mark.parametrize("function", [tw.align_batches, tw.coverage])
@pytest.mark.parametrize("opened", [lambda table: iter(table.to_batches()), pa.Table.to_reader])
def test_one_iterator_cannot_serve_two_inputs(function, opened):
    stream = opened(pa.table({"time": [1], "v": [1.0]}))
    with pytest.raises(tw.AlignError, match="series 'b' and series 'a' are one iterator"):
        function({"a": stream, "b": tw.Source(stream, delay=1)}, [1])
    with pytest.raises(tw.AlignError, match="series 'a' and `at` are one iterator"):
        function({"a": stream}, stream)


def test_two_batches_of_different_types_are_not_times_and_values():
    batches = [pd.Series([1.0, 2.0], [1, 2], name="v"), pd.Series([3, 4], [3, 4], name="v")]
    with pytest.raises(tw.AlignError, match="changes at row 2"):
        list(tw.align_batches({"a": batches}, [1, 3]))


if __name__ == "__main__":
    for check in (check_seed, check_awkward_seed):
        check_seeds(check, range(int(sys.argv[1]), int(sys.argv[2])))
