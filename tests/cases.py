"""Seeded random jobs over every option, each with the oracle's answer.

`python tests/cases.py START STOP` checks that range of seeds, each under RULES_PER_SEED rules.
"""

import math
import random
import sys
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import reference

import timeweft as tw

TICKS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
VALUE_TYPES = {
    "float32": pa.float32(),
    "float64": pa.float64(),
    "int8": pa.int8(),
    "int64": pa.int64(),
    "uint64": pa.uint64(),
    "bool": pa.bool_(),
    "text": pa.string(),
    "category": pa.dictionary(pa.int32(), pa.string()),
    "decimal": pa.decimal128(12, 2),
    "datetime": pa.timestamp("ns"),
}
NUMERIC = ["float32", "float64", "int8", "int64", "uint64", "bool", "decimal"]
NULLABLE = {
    pa.int8(): pd.Int8Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}
RULES_PER_SEED = 10
DURATIONS = ("tolerance", "lookback", "delay")


@dataclass
class Series:
    times: list
    groups: list
    columns: dict  # name: (type, values)
    time_type: pa.DataType
    shared: bool
    options: dict  # with durations as exact numbers


@dataclass
class Case:
    series: list
    axis: str
    rows: list  # (time, group)
    temporal: bool
    arguments: list = field(default_factory=list)
    at: object = None
    options: dict = field(default_factory=dict)
    duration: object = None  # draws one that suits the times

    @property
    def matched(self):
        return self.series[self.axis == "first" :]


def random_value(rng, type):
    if type.startswith("float"):
        odd = [math.nan, math.inf, 2.0**100, 0.0]
        return rng.choice(odd) if rng.random() < 0.08 else rng.randint(-999, 999) / 8
    return {
        "int8": rng.randint(-128, 127),
        "int64": rng.choice([0, 1700000000000000001]) + rng.randint(-9, 9),
        "uint64": rng.choice([9, 2**64 - 10]) + rng.randint(-9, 9),
        "bool": rng.random() < 0.5,
        "text": rng.choice(["", "a", "é", "a text longer than sixteen bytes"]),
        "category": rng.choice("pqr"),
        "decimal": Decimal(rng.randint(-999, 999)) / 100,
        "datetime": rng.randint(-(10**18), 10**18),
    }[type]


def random_rule(rng, duration):
    method = rng.choice(["asof"] * 6 + ["linear", "linear", "mean", "sum", "min", "max", "count"])
    rule = {"method": method, "skipna": rng.random() < 0.3}
    if method == "asof":
        rule["direction"] = rng.choice(["backward", "forward", "nearest"])
    if method != "linear":
        rule["allow_exact_matches"] = rng.random() < 0.7
    if method not in ("asof", "linear"):
        rule["lookback"] = duration(1)
    elif rng.random() < 0.5:
        rule["tolerance"] = duration(0)
    if rng.random() < 0.25:
        rule["delay"] = duration(0)
    return rule


def spelled(rule, temporal):
    return {k: f"{v}ns" if temporal and k in DURATIONS else v for k, v in rule.items()}


def change_rules(case, rng):
    """Match the same tables by other rules. Delays stay, since they shape the axis."""
    for number, series in enumerate(case.series):
        if series.options:
            rule = random_rule(rng, case.duration)
            if not all(type in NUMERIC for type, _ in series.columns.values()):
                while rule["method"] in ("linear", "mean", "sum"):
                    rule = random_rule(rng, case.duration)
            rule.pop("delay", None)
            source = case.arguments[number]
            kept = {k: v for k, v in source.options.items() if k in ("by", "sort", "delay")}
            case.arguments[number] = tw.Source(source.data, **kept, **spelled(rule, case.temporal))
            series.options = rule | {k: v for k, v in series.options.items() if k == "delay"}


def tick_of(type):
    return TICKS[type.unit] if pa.types.is_temporal(type) else 1


def time_array(times, type):
    if pa.types.is_temporal(type):
        ticks = [None if time is None else time // tick_of(type) for time in times]
        return pa.array(ticks, pa.int64()).cast(type)
    return pa.array(times, type)


def value_array(values, type):
    if type == "category":
        return pa.array(values, pa.string()).dictionary_encode()
    return pa.array(values, VALUE_TYPES[type])


def in_library(columns, library, rng):
    table = pa.table(columns)
    if library == "pandas":
        return pd.DataFrame(
            {
                name: column.to_pandas(types_mapper=NULLABLE.get if column.null_count else None)
                for name, column in columns.items()
            }
        )
    if library == "polars":
        return pl.from_arrow(table)
    cut = rng.randint(0, len(table))
    return pa.concat_tables([table.slice(0, cut), table.slice(cut)])


def random_case(seed, libraries=("pandas", "pandas", "polars", "arrow"), axes=None, small=False):
    rng = random.Random(seed)
    kind = rng.choice(["integer", "integer", "float", "naive", "naive", "zoned", "timedelta"])
    temporal = kind not in ("integer", "float")
    axis = rng.choice(axes or ["first", "first", "table", "table", "array", "grid", "union"])
    spread = rng.choice([3, 12] + [40, 200] * (not small))
    step = {"integer": 1, "float": 0.25}.get(kind, 500 * 10**6)
    extreme = axis in ("first", "table", "array") and kind != "float" and rng.random() < 0.15
    age = not extreme and rng.random() < 0.4
    dtype = rng.choice([None, None, None, "float32", "float64"])
    labels = rng.choice([[1, 2, 3], [2**40, -1, None], ["x", "a longer name", "", None]])
    by = axis != "array" and rng.random() < 0.4

    def time_type(library):
        if not temporal:
            whole = [pa.int64(), pa.int64(), pa.int32()] + [pa.uint64()] * extreme
            return rng.choice(whole if kind == "integer" else [pa.float64(), pa.float32(), *whole])
        # Polars has no seconds, and a bare axis goes into the first series' library.
        unit = rng.choice(list(TICKS)[library == "polars" or (extreme and axis == "array") :])
        zone = rng.choice(["UTC", "Asia/Tokyo"]) if kind == "zoned" else None
        return pa.duration(unit) if kind == "timedelta" else pa.timestamp(unit, zone)

    def times(type, size):
        found = [rng.randint(-spread, spread) * step for _ in range(size)]
        if pa.types.is_floating(type):
            return found
        tick, unsigned = tick_of(type), type == pa.uint64()
        found = [int(abs(time) if unsigned else time) // tick * tick for time in found]
        if extreme:
            low, high = (0, 2**64 - 1) if unsigned else (-(2**63) + temporal, 2**63 - 1)
            low, high = (-(2**31), 2**31 - 1) if type == pa.int32() else (low, high)
            far = [low, low + 1, high - 1, high]
            found = [rng.choice(far) * tick if rng.random() < 0.3 else time for time in found]
        return found

    def duration(least):
        far = extreme and rng.random() < 0.3
        return rng.choice([2**62, 2**63 - 1]) if far else rng.randint(least, spread) * step

    def size():
        return rng.choice([0, 1, 2, 5, 9] + [20, 40, 90] * (not small))

    def table(times, groups, type, columns, library):
        arrays = {"time": time_array(times, type)}
        if groups is not None:
            text = isinstance(labels[0], str)
            arrays["g"] = pa.array(groups, pa.string() if text else pa.int64())
            if text and rng.random() < 0.4:
                arrays["g"] = arrays["g"].dictionary_encode()
        arrays.update({name: value_array(values, t) for name, (t, values) in columns.items()})
        return in_library(arrays, library, rng)

    case = Case([], axis, [], temporal, duration=duration)
    case.options = {"age": age, "dtype": dtype, "threads": rng.choice([None, 1, 3])}
    case.options["by"] = "g" if by else None
    for number in range(rng.randint(1, 3) + (axis == "first")):
        library = rng.choice(libraries)
        type = time_type(library)
        rule = {} if axis == "first" and number == 0 else random_rule(rng, duration)
        shared = not by or (number > 0 and rng.random() < 0.2)
        keys = [(t, None if shared else rng.choice(labels)) for t in times(type, size())]
        sort = rng.random() < 0.15
        if not sort:
            keys.sort(key=lambda key: key[0])
            if rng.random() < 0.3:
                keys.sort(key=lambda key: str(key[1]))
        numeric = dtype or rule.get("method") in ("linear", "mean", "sum")
        columns = {}
        for name in "ab"[: rng.randint(1, 2)]:
            value_type = rng.choice(NUMERIC if numeric else list(VALUE_TYPES))
            nulls = rng.choice([0, 0, 0.3])
            values = [None if rng.random() < nulls else random_value(rng, value_type) for _ in keys]
            columns[f"{name}{number}"] = (value_type, values)
        series = Series([t for t, _ in keys], [g for _, g in keys], columns, type, shared, rule)
        case.series.append(series)
        own = spelled(rule, temporal)
        own.update({"by": None} if shared else {}, sort=sort)
        data = table(series.times, None if shared else series.groups, type, columns, library)
        case.arguments.append(tw.Source(data, **own))

    if axis == "first":
        case.rows = list(zip(case.series[0].times, case.series[0].groups))
        if case.arguments[0].options["sort"]:
            case.rows.sort(key=lambda row: row[0])
    elif axis in ("table", "array"):
        library = rng.choice(libraries)
        type = time_type(library)
        found = times(type, rng.choice([size(), size(), 9 if small else 300]))
        if rng.random() < 0.5:
            found.sort()
        if rng.random() < 0.2:
            found = [None if rng.random() < 0.2 else time for time in found]
        groups = [rng.choice(labels) if by else None for _ in found]
        case.rows = list(zip(found, groups))
        case.at = table(found, groups if by else None, type, {}, library)
        case.at = case.at["time"] if axis == "array" else case.at
    else:
        every = rng.randint(1 + spread // 20, spread) * step if axis == "grid" else None
        by_group = {}
        for series in case.series:
            for time, group in zip(series.times, series.groups):
                if not (by and series.shared):
                    by_group.setdefault(group, []).append(time + series.options.get("delay", 0))
        in_tokyo = getattr(case.series[0].time_type, "tz", None) == "Asia/Tokyo"
        case.rows = reference.generated_rows(by_group, every, -9 * 3600 * 10**9 * in_tokyo)
        case.at = "union" if every is None else tw.grid(f"{every}ns" if temporal else every)
    return case


def as_lists(table):
    """Any result as exact Python values by column name: nanoseconds for times, None for null."""
    if isinstance(table, pd.DataFrame):
        arrays = {name: pa.array(column, from_pandas=True) for name, column in table.items()}
    else:
        table = table.to_arrow() if isinstance(table, pl.DataFrame) else table
        arrays = dict(zip(table.column_names, table.columns))
    lists = {}
    for name, array in arrays.items():
        if pa.types.is_timestamp(array.type) or pa.types.is_duration(array.type):
            ticks = array.cast(pa.int64()).to_pylist()
            lists[name] = [None if t is None else t * tick_of(array.type) for t in ticks]
        else:
            lists[name] = array.to_pylist()
    return lists


def expected_columns(case):
    """The oracle's value columns and age columns, and the tolerance for each value column."""
    values, ages, tolerances = {}, {}, {}
    for series in case.matched:
        for name, (type, own) in series.columns.items():
            samples = list(zip(series.times, series.groups, own))
            values[name], ages[f"{name}_age"] = reference.column(
                samples, case.rows, shared=series.shared, **series.options
            )
            method = series.options["method"]
            if case.options["dtype"] or method in ("linear", "mean", "sum"):
                relative = 1e-6 if (case.options["dtype"] or type) == "float32" else 1e-14
                # Interpolation rounds relative to its inputs; a sum, to its result.
                finite = [abs(float(v)) for v in own if v is not None and math.isfinite(v)]
                tolerances[name] = relative, (method == "linear") * 1e-14 * max(finite, default=0)
    return values, ages, tolerances


def assert_same(name, found, expected, tolerance=None):
    assert len(found) == len(expected), name
    for row, (a, b) in enumerate(zip(found, expected)):
        if reference.is_absent(a) or reference.is_absent(b):
            same = reference.is_absent(a) and reference.is_absent(b)
        elif tolerance:
            same = math.isclose(a, b, rel_tol=tolerance[0], abs_tol=tolerance[1])
        else:
            same = a == b
        assert same, f"{name}, row {row}: found {a!r}, expected {b!r}"


def check_table(case, result):
    found = as_lists(result)
    values, ages, tolerances = expected_columns(case)
    ages = ages if case.options["age"] else {}
    assert list(found)[len(found) - len(values) - len(ages) :] == [*values, *ages]
    assert_same("time", found["time"], [time for time, _ in case.rows])
    if case.options["by"]:
        assert found["g"] == [group for _, group in case.rows]
    for name, expected in {**values, **ages}.items():
        assert_same(name, found[name], expected, tolerances.get(name))
        if not isinstance(result, pd.DataFrame) and name in ages:
            assert [age is None for age in found[name]] == [age is None for age in expected]
            missed = [v for v, age in zip(found[name[:-4]], expected) if age is None]
            assert all(value in (None, 0) for value in missed), "a miss is null, not NaN"


def check_array(case, aligner):
    at = case.at if case.axis == "array" else case.at["time"]
    array = aligner.array(at, groups=case.at["g"] if case.options["by"] else None)
    values, ages, tolerances = expected_columns(case)
    scale = 10**9 if case.temporal else 1
    ages = {name: [None if a is None else a / scale for a in own] for name, own in ages.items()}
    for position, name in enumerate(aligner.columns):
        expected = {**values, **ages}[name]
        assert_same(name, array[:, position].tolist(), expected, tolerances.get(name, (1e-6, 0)))


def check_case(case, through_aligner):
    if not through_aligner or case.axis == "first":
        check_table(case, tw.align(case.arguments, case.at, **case.options))
        return
    aligner = tw.Aligner(case.arguments, **case.options)
    check_table(case, aligner.frame(case.at))
    if case.options["dtype"] and case.axis in ("table", "array"):
        check_array(case, aligner)


def check_seed(seed, rules=1, small=False):
    case, rng = random_case(seed, small=small), random.Random(seed)
    for turn in range(rules):
        check_case(case, through_aligner=(seed + turn) % 4 == 0)
        change_rules(case, rng)


if __name__ == "__main__":
    np.seterr(all="raise", under="ignore")
    failures = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            check_seed(seed, RULES_PER_SEED, small=seed % 32 > 0)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {error}"[:300], flush=True)
    sys.exit(f"{failures} failed" if failures else 0)
