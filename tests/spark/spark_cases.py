"""The suite's random calls, on plain clocks and on awkward ones.

`python tests/spark/spark_cases.py START STOP` checks that range of seeds on Spark, with `tests` on
the path. `test_spark_tasks.py` does the same without a JVM.
"""

import random
import sys
import tempfile
from typing import NamedTuple

import awkward
import drawing
import numpy as np
import pyarrow as pa
from spark_support import check_align, start_session

import timeweft as tw

FEATURES = drawing.FEATURES - {"unique"}
STEPS = {
    "integers": [1, 3],
    "floats": [1 / 30, 0.1],
    "zones": ["1D", "1D", "24h", "6h", "1W"],
    "months": ["1mo", "1mo", "1W", "1D"],
}


class Call(NamedTuple):
    """Arguments for `align`. Every series has a column `row` that orders equal times."""

    series: list
    at: object
    options: dict
    zone: str | None


def with_rows(table, **options):
    values = [name for name in table.column_names if name not in ("time", "g", "known")]
    table = table.append_column("row", pa.array(np.arange(len(table), dtype=np.int32)))
    return tw.Source(table, **{"columns": values, **options, "sort": True})


def plain_call(seed, axes=None):
    case = drawing.random_case(seed, libraries=("arrow",), axes=axes, features=FEATURES)
    series = [with_rows(source.data, **source.options) for source in case.arguments]
    return Call(series, case.at, {**case.options, "threads": None}, "Asia/Tokyo")


def awkward_call(seed):
    scene = awkward.scene(seed)
    rng = scene.rng
    axis, groups = rng.choice(["table", "grid", "grid", "union"]), rng.choice([0, 0, 3])
    series = {}
    for name in "xy"[: rng.randint(1, 2)]:
        rule = scene.rule(on_grid=axis == "grid")
        table = scene.table(rule, groups, rng.choice([10, 40, 150]))
        table = table.rename(columns={column: name + column for column in "abcd"})
        events = "slerp" not in rule["method"] and rng.random() < 0.15
        series[name] = with_rows(pa.table(table), **rule, **{"columns": []} if events else {})
    at = "union"
    if axis == "table":
        at = pa.table({"time": scene.times(scene.some_ticks(40)), "g": np.arange(40) % 3})
        at = at if groups else at.select(["time"])
    elif axis == "grid":
        start = scene.times(scene.some_ticks(3)).tolist()[0] if rng.random() < 0.3 else None
        at = tw.grid(step := rng.choice(STEPS[scene.kind]), start)
        if rng.random() < 0.3 and not any("offset" in one.options for one in series.values()):
            bounds = scene.times(scene.some_ticks(4)).tolist()
            at = tw.grid(step, spans=[bounds[2:], bounds[:2]])
    options = {"by": "g" if groups else None, "age": rng.random() < 0.5, "dtype": None}
    return Call(series, at, options, scene.zone)


def in_spark_types(table, zone):
    columns = []
    for column in table.columns:
        type = column.type
        if pa.types.is_timestamp(type):
            column = column.cast(pa.timestamp("us", type.tz and zone), safe=False)
        elif pa.types.is_duration(type):
            column = column.cast(pa.duration("us"), safe=False)
        elif pa.types.is_dictionary(type):
            column = column.cast(type.value_type)
        elif type == pa.uint64():
            column = column.cast(pa.int64(), safe=False)
        columns.append(column)
    return pa.table(columns, names=table.column_names)


def in_microseconds(duration):
    if isinstance(duration, list):
        return list(dict.fromkeys(map(in_microseconds, duration)))
    in_ns = isinstance(duration, str) and duration.endswith("ns")
    return f"{int(duration[:-2]) // 1000}us" if in_ns else duration


def check_seed(spark, seed):
    series, at, options, zone = (awkward_call if seed % 2 else plain_call)(seed // 2)

    def converted(source):
        rule = {
            name: in_microseconds(value) if name in drawing.DURATIONS else value
            for name, value in source.options.items()
        }
        return tw.Source(in_spark_types(source.data, zone), **rule)

    named = isinstance(series, dict)
    series = {n: converted(s) for n, s in series.items()} if named else list(map(converted, series))
    if isinstance(at, pa.Table):
        at = in_spark_types(at, zone)
    elif isinstance(at, pa.ChunkedArray):
        at = in_spark_types(pa.table({"time": at}), zone)["time"]
    spark.conf.set("spark.sql.session.timeZone", zone or "UTC")
    spark.conf.set("spark.timeweft.rowsPerCell", str(random.Random(seed).choice([3, 16, 200])))
    check_align(spark, series, at, tiebreak="row", rel=1e-6, **options)


if __name__ == "__main__":
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        session = start_session("local[2]", folder)
        for seed in range(int(sys.argv[1]), int(sys.argv[2])):
            try:
                check_seed(session, seed)
            except Exception as error:
                failures += 1
                print(f"seed {seed}: {type(error).__name__}: {str(error)[-700:]}", flush=True)
    sys.exit(f"{failures} failed" if failures else 0)
