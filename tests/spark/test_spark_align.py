"""`timeweft.spark.align` against local `align`."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import spark_cases
from spark_support import assert_same_rows, check_align, frame_of, with_data

import timeweft as tw
from timeweft.spark import align


def series(rng, rows, name, groups=None, span=1000):
    table = {"time": rng.choice(span, rows, replace=False), name: rng.integers(0, 99, rows) / 4}
    return pa.table(table if groups is None else {"g": rng.choice(groups, rows), **table})


def every_rule(table, **options):
    """A series for each way of reaching across a boundary."""
    rules = {
        "backward": {},
        "strict": {"allow_exact_matches": False, "skipna": True},
        "forward": {"direction": "forward", "skipna": True, "delay": 150},
        "nearest": {"direction": "nearest", "skipna": True, "tolerance": 400},
        "linear": {"method": "linear", "skipna": True},
        "sum": {"method": "sum", "lookback": 300, "delay": 7},
    }
    return {name: tw.Source(table, **rule, **options) for name, rule in rules.items()}


@pytest.mark.parametrize("seed", range(24))
def test_random_jobs(spark, seed):
    spark_cases.check_seed(spark, seed)


def test_samples_carry_across_empty_cells_for_each_group_and_column(spark):
    samples = {
        "g": ["big"] * 5 + [None] * 2,
        "time": [3, 4, 5, 990, 991, 0, 999],
        "a": [1.0, None, np.nan, None, 5.0, 6.0, 7.0],
        "b": [None, 2, None, 4, None, 6, None],
    }
    at = pa.table({"g": ["big", "big", "big", None, "no samples"] * 200, "time": range(1000)})
    check_align(spark, every_rule(pa.table(samples)), at, by="g", age=True)


@pytest.mark.parametrize("at", [None, "union", tw.grid(37)], ids=["first", "union", "grid"])
@pytest.mark.parametrize(("shared_rows", "shuffles"), [(6, 1), (300, 2)])
def test_skewed_and_small_groups_beside_shared_series(spark, rng, at, shared_rows, shuffles):
    groups = [0] * 150 + list(range(150))
    tables = {
        "first": series(rng, 300, "v", groups),
        "index": tw.Source(series(rng, shared_rows, "v"), by=None, method="linear"),
        "quotes": tw.Source(series(rng, 400, "v", groups), direction="nearest"),
    }
    result = check_align(spark, tables, at, by="g", age=True)
    assert plan_of(result).count("Exchange hashpartitioning(_tw_band") == shuffles


def plan_of(frame):
    return frame.select("*")._jdf.queryExecution().executedPlan().toString()


def test_all_series_share_one_shuffle_and_many_tasks(spark, rng):
    result = check_align(spark, [series(rng, 60, f"v{i}") for i in range(8)])
    assert plan_of(result).count("Exchange") == 1
    spark.conf.set("spark.sql.adaptive.coalescePartitions.enabled", "false")
    assert result.selectExpr("spark_partition_id()").distinct().count() == 3


def test_ties_depend_on_neither_order_nor_partitions(spark, rng):
    samples = pa.table(
        {
            "time": rng.integers(0, 12, 200),
            "v": rng.integers(0, 3, 200),
            "w": [{"x": [int(x)]} for x in rng.permutation(200)],
        }
    )
    order = sorted(
        range(200), key=lambda i: (samples["v"][i].as_py(), samples["w"][i].as_py()["x"])
    )
    rules = {
        name: tw.Source(samples.take(order), direction=name) for name in ("backward", "forward")
    }
    at = np.arange(-1, 14).repeat(2)
    expected = tw.align(rules, at, sort=True)
    for seed, partitions in enumerate([1, 5]):
        frames = with_data(rules, lambda t: frame_of(spark, t, seed).repartition(partitions))  # noqa: B023
        assert_same_rows(align(frames, at), expected)


def test_tiebreak_orders_the_series_that_have_it(spark):
    ticks = pa.table({"time": [1] * 3, "price": [9.0, 5.0, 7.0], "seq": [None, 1, 2]})
    other = pa.table({"time": [1, 1], "size": [3, 4]})
    result = check_align(spark, [ticks, other], [1], tiebreak="seq")
    assert result.columns == ["time", "price", "seq", "size"]


def test_the_result_follows_data_that_changes_after_the_call(spark, rng, tmp_path):
    def tables(offset):
        return [pa.table({"time": rng.permutation(90) + offset, name: range(90)}) for name in "ab"]

    def save(tables):
        for number, table in enumerate(tables):
            frame_of(spark, table).write.mode("overwrite").saveAsTable(f"changing{number}")

    save(tables(0))
    result = align([spark.table(f"changing{number}") for number in range(2)], tw.grid(2))
    later = tables(60)
    for number, table in enumerate(later):
        frame_of(spark, table).write.insertInto(f"changing{number}", overwrite=True)
    assert_same_rows(result, tw.align(later, tw.grid(2), sort=True))


def test_null_times_never_match_and_axis_rows_keep_them(spark):
    left = frame_of(spark, {"time": [None, np.nan, 2.0, 2.0, np.inf], "row": range(5)})
    right = frame_of(spark, {"time": [None, np.nan, 1.0], "v": [1, 2, 3]})
    found = align([left, right], direction="nearest").orderBy("row").collect()
    assert [row.v for row in found] == [None, None, 3, 3, 3]
    assert [tuple(row) for row in align([right], tw.grid(1)).collect()] == [(1.0, 3)]


@pytest.mark.parametrize("large_types", ["false", "true"])
def test_types_and_names_come_through(spark, large_types):
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", large_types)
    values = {
        "a.b": "timestamp'2024-03-10 01:30:00.000001Z'",
        "with space": "timestamp_ntz'2024-03-10 02:30:00'",
        "back`tick": "date'1500-01-01'",
        "Long": "9007199254740993L",
        "long": "123456789012345678901234567890.12345678BD",
        "x'); drop": "double('nan')",
        "struct": "named_struct('at', timestamp'2020-01-01', 'in', named_struct('n', 1))",
        "array": "array(1, null)",
        "map": "map('k', 1.5F)",
        "binary": "x'00ff'",
        "interval": "interval 3 hours",
        "variant": "parse_json('{\"a\": 1}')",
        "void": "null",
        "text": "'é'",
    }
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    # Longs that a float cannot tell apart.
    times = spark.range(2**62, 2**62 + 60)
    right = times.where("id % 2 = 1").selectExpr("id", *values.values()).toDF("t.`", *values)
    result = align([right.union(right)], times.toDF("t.`"), on="t.`", tolerance=0)
    assert result.dtypes == right.dtypes
    rows = sorted(result.collect(), key=lambda row: row[0])
    assert repr(rows[1::2]) == repr(right.collect())
    assert [tuple(row[1:]) for row in rows[::2]] == [(None,) * len(values)] * 30
    passed = align([right, times.toDF("t.`")], on="t.`")
    assert passed.schema == right.schema
    assert repr(sorted(passed.collect(), key=lambda row: row[0])) == repr(right.collect())


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (pa.array([1, 2, None], pa.int8()), pa.array([1, 2, None])),
        (pa.array([0, 2**53, None]), pa.array([-0.0, 2.0**53, np.nan])),
        (pa.array([Decimal("1.50"), Decimal(2), None]), pa.array([1.5, 2, None], pa.float32())),
        (
            pa.array([dt.date(2024, 1, 1), dt.date(2024, 1, 2), None]),
            pa.array([dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 2), None]),
        ),
    ],
    ids=lambda keys: str(keys.type),
)
def test_keys_compare_by_value(spark, left, right):
    rows = np.arange(90) % 3
    at = pa.table({"g": left.take(rows), "h": ["x", None] * 45, "time": range(90)})
    samples = pa.table(
        {"k": right.take(rows[:6]), "h": ["x", None] * 3, "time": [0] * 6, "v": range(6)}
    )
    result = check_align(spark, [tw.Source(samples, by=["k", "h"])], at, by=["g", "h"])
    assert result.where("v is null").isEmpty()


@pytest.mark.parametrize("at", ["union", tw.grid(2)], ids=["union", "grid"])
def test_a_generated_axis_unites_keys_of_different_widths(spark, at):
    narrow = {"g": pa.array([1, 2], pa.int8()), "h": pa.array([0.5, np.nan], pa.float32())}
    wide = {"g": [1, 2, 2**40], "h": [0.5, None, 0.1]}
    tables = [{**narrow, "time": [1, 2], "a": [1, 2]}, {**wide, "time": [5, 6, 7], "b": [1, 2, 3]}]
    result = align([frame_of(spark, table) for table in tables], at, by=["g", "h"])
    tables[0]["h"] = [0.5, None]
    assert_same_rows(result, tw.align(list(map(pa.table, tables)), at, by=["g", "h"]))


@pytest.mark.parametrize(("session_zone", "zone"), [("Europe/Berlin",) * 2, ("GMT+8", "+08:00")])
def test_grids_follow_the_session_zone(spark, session_zone, zone):
    spark.conf.set("spark.sql.session.timeZone", session_zone)
    times = pd.date_range("2024-03-20", periods=60, freq="7h", tz=zone, unit="us")
    spans = [("2024-03-01", "2024-04-10"), (None, "2024-03-25"), ("2024-03-30", None)]
    check_align(spark, [pa.table({"time": times, "v": range(60)})], tw.grid("1D", spans=spans))


def test_dates_meet_finer_times(spark):
    days = pa.table({"time": [dt.date(2024, 1, day) for day in (1, 2, 9)], "v": [1, 2, 3]})
    assert check_align(spark, [days], tw.grid("1D"), age=True).dtypes[0] == ("time", "date")
    result = check_align(spark, [days], "union", delay="90min")
    assert result.dtypes[0] == ("time", "timestamp_ntz")


@pytest.mark.parametrize("at", [None, "union", tw.grid(1), tw.grid(1, 0, 40)], ids=str)
def test_empty_input(spark, rng, at):
    check_align(spark, [series(rng, 1, name)[:0] for name in "ab"], at)


def test_a_pandas_axis_keeps_the_keys_in_its_index(spark):
    times = pd.date_range("2024-01-01", periods=3, unit="ns", name="time")
    at = pd.DataFrame({"g": pd.Categorical(list("aba")), "n": [1, 2, 3]}, times)
    samples = pa.table({"time": times[:1].as_unit("us"), "g": ["a"], "v": [7]})
    found = align([frame_of(spark, samples)], at, by="g").orderBy("n").collect()
    assert [tuple(row) for row in found] == list(zip(times, "aba", [1, 2, 3], [7, None, 7]))


def test_a_lone_series_passes_through(spark, rng):
    check_align(spark, {"only": series(rng, 5, "v")}, dtype="float32")


def test_a_grid_is_finer_than_the_intervals_it_spans(spark):
    hours = spark.range(2).selectExpr("cast(id as interval hour) as time", "id")
    found = align([hours], tw.grid("30min"))
    assert found.dtypes[0] == ("time", "interval day to second")
    assert sorted((row[0].seconds, row.id) for row in found.collect()) == [
        (0, 0),
        (1800, 0),
        (3600, 1),
    ]
