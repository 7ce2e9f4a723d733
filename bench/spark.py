"""timeweft.spark beside the ways to write an as-of join in Spark itself, on local[2].

    python bench/spark.py many|pair|grouped ... [--rows N] [--only NAME ...]

Inputs are cached, in no order. Each timing is the whole call and one action, which checksums every
value of the result; all contenders must give the same checksum.
"""

import argparse
import functools
import os
import statistics
import sys
import threading
import time
import warnings

import pandas as pd
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

import timeweft.spark

OURS = "timeweft"
# Series, rows in each, and groups.
WORKLOADS = {"many": (18, 200_000, 0), "pair": (2, 2_000_000, 0), "grouped": (2, 2_000_000, 500)}
PARTITIONS = 4


def start_session():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    os.environ["PYTHONWARNINGS"] = "ignore::FutureWarning"  # in the workers
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(PARTITIONS),
        "spark.sql.join.asofJoin.enabled": "true",
        "spark.sql.join.sortMergeAsOfJoin.enabled": "true",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def make_series(spark, number, rows, groups):
    """Irregular, distinct times and float32 values, scattered over two partitions."""
    step = f"(id * 1000003 % {rows})"
    frame = spark.range(0, rows, 1, 2).selectExpr(
        f"timestamp_micros({step} * 1000 + pmod(hash(id, {number}), 1000)) as time",
        *[f"pmod(hash(id, {number}, 1), {groups}) as key"] * bool(groups),
        f"float(hash(id, {number}, 2) / 1e6) as v{number}",
    )
    frame.cache().count()
    return frame


def ours(frames, by):
    if len(frames) == 2:
        return timeweft.spark.merge_asof(*frames, on="time", by=by)
    return timeweft.spark.align(frames, by=by)


def window(frames, by):
    names = [frame.columns[-1] for frame in frames]
    tagged = [
        frame.selectExpr(
            "time",
            *by,
            f"{frame is frames[0]} as is_axis",
            *(name if name in frame.columns else f"float(null) as {name}" for name in names),
        )
        for frame in frames
    ]
    so_far = Window.partitionBy(*by).orderBy("time", "is_axis")
    so_far = so_far.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    filled = [F.last(name, ignorenulls=True).over(so_far).alias(name) for name in names[1:]]
    rows = functools.reduce(DataFrame.union, tagged)
    return rows.select("is_axis", "time", *by, names[0], *filled).where("is_axis").drop("is_axis")


def cogroup(frames, by):
    """One call of pandas for each bucket of groups, which is faster than one for each group."""
    names = [frame.columns[-1] for frame in frames[1:]]
    bucket = f"pmod(hash({', '.join(by)}), {8 * PARTITIONS})" if by else "0"
    left = frames[0].selectExpr("*", f"{bucket} as bucket")
    tagged = [
        frame.selectExpr("time", *by, f"{name} as value", f"{i}Y as series", f"{bucket} as bucket")
        for i, (frame, name) in enumerate(zip(frames[1:], names))
    ]

    def merge(rows, samples):
        rows = rows.drop(columns="bucket").sort_values("time")
        for i, name in enumerate(names):
            own = samples.loc[samples["series"] == i, ["time", *by, "value"]].sort_values("time")
            rows = pd.merge_asof(rows, own.rename(columns={"value": name}), "time", by=by or None)
        return rows

    schema = ", ".join([*map(" ".join, frames[0].dtypes), *(f"{name} float" for name in names)])
    right = functools.reduce(DataFrame.union, tagged)
    return left.groupBy("bucket").cogroup(right.groupBy("bucket")).applyInPandas(merge, schema)


def joined_in_turn(query):
    def join(frames, by):
        return functools.reduce(
            lambda left, right: left.sparkSession.sql(
                query(right.columns[-1], by), left=left, right=right
            ),
            frames,
        )

    return join


@joined_in_turn
def range_join(value, by):
    keys = "".join(f" and l.{key} = r.{key}" for key in by)
    return (
        f"select * except (rank) from (select l.*, r.{value}, row_number() over (partition by "
        "l.time order by r.time desc) as rank from {left} l left join {right} r "
        f"on r.time <= l.time{keys}) where rank = 1"
    )


@joined_in_turn
def asof_join(value, by):
    keys = "".join(f" on l.{key} = r.{key}" for key in by)
    return (
        f"select l.*, r.{value} from {{left}} l left asof join {{right}} r "
        f"match_condition (l.time >= r.time){keys}"
    )


CONTENDERS = {
    OURS: ours,
    "window": window,
    "cogroup": cogroup,
    "asof-join": asof_join,
    "range-join": range_join,
}


def timed(spark, call, limit):
    """The seconds taken and the checksum, or None once `limit` seconds have passed."""
    timer = threading.Timer(limit, spark.sparkContext.cancelAllJobs)
    timer.start()
    start = time.perf_counter()
    try:
        checksum = call().selectExpr("count(*)", "bit_xor(xxhash64(*))").collect()
    except (Py4JJavaError, PySparkException):
        if time.perf_counter() - start < limit:
            raise
        return None
    finally:
        timer.cancel()
    return time.perf_counter() - start, tuple(checksum[0])


def race(spark, calls, rounds, limit):
    """Each contender's seconds in every round but the first, which warms the JVM and workers."""
    timings, checksums = {name: [] for name in calls}, {}
    for _ in range(rounds + 1):
        for name in list(timings):
            outcome = timed(spark, calls[name], limit)
            if outcome is None:
                print(f"{name:12} stopped after {limit} s")
                del timings[name]
                continue
            timings[name].append(outcome[0])
            checksums[name] = outcome[1]
            if len(set(checksums.values())) > 1:
                sys.exit(f"the results differ: {checksums}")
    return {name: own[1:] for name, own in timings.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--rows", type=int, help="in each series")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--limit", type=float, default=30, help="seconds before a call is stopped")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)

    spark = start_session()
    for workload in arguments.workloads:
        print(workload)
        run(spark, *WORKLOADS[workload], arguments)
        spark.catalog.clearCache()


def run(spark, count, rows, groups, arguments):
    frames = [make_series(spark, i, arguments.rows or rows, groups) for i in range(count)]
    by = ["key"] if groups else []
    calls = {name: functools.partial(CONTENDERS[name], frames, by) for name in arguments.only}
    timings = race(spark, calls, arguments.rounds, arguments.limit)
    medians = {name: statistics.median(own) for name, own in timings.items()}
    for name, own in timings.items():
        print(f"{name:12} {medians[name]:6.2f} s  ({min(own):.2f} to {max(own):.2f})")
    peers = [median for name, median in medians.items() if name != OURS]
    if peers and OURS in medians:
        print(f"fastest peer / {OURS}: {min(peers) / medians[OURS]:.2f}")


if __name__ == "__main__":
    main()
