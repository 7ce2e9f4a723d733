"""The suite's random jobs, in the types that Spark has.

`python tests/spark/spark_cases.py START STOP` checks that range of seeds, with `tests` on the path.
"""

import random
import sys
import tempfile

import drawing
import pyarrow as pa
from spark_support import check_align, start_session

import timeweft as tw


def in_spark_types(table):
    columns = []
    for column in table.columns:
        type = column.type
        if pa.types.is_timestamp(type):
            column = column.cast(pa.timestamp("us", type.tz and "Asia/Tokyo"), safe=False)
        elif pa.types.is_duration(type):
            column = column.cast(pa.duration("us"), safe=False)
        elif pa.types.is_dictionary(type):
            column = column.cast(type.value_type)
        elif type == pa.uint64():
            column = column.cast(pa.int64(), safe=False)
        columns.append(column)
    return pa.table(columns, names=table.column_names)


def spark_case(seed):
    """Arguments for `align`. Every series has a column `row` that orders equal times."""
    case = drawing.random_case(seed, libraries=("arrow",), features=())
    series = []
    for source in case.arguments:
        table, options = in_spark_types(source.data), dict(source.options)
        options["columns"] = [name for name in table.column_names if name not in ("time", "g")]
        for name in set(drawing.DURATIONS).intersection(options) if case.temporal else ():
            options[name] = f"{int(options[name][:-2]) // 1000}us"
        table = table.append_column("row", pa.array(range(len(table)), pa.int32()))
        series.append(tw.Source(table, **{**options, "sort": True}))
    at = case.at
    if case.axis == "table":
        at = in_spark_types(at)
    elif case.axis == "array":
        at = in_spark_types(pa.table({"time": at}))["time"]
    return series, at, {**case.options, "threads": None}


def check_seed(spark, seed):
    series, at, options = spark_case(seed)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    spark.conf.set("spark.timeweft.rowsPerCell", str(random.Random(seed).choice([3, 16, 200])))
    check_align(spark, series, at, tiebreak="row", rel=1e-12, **options)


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
