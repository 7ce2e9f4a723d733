"""Sessions on loopback, and comparing Spark's results with local ones."""

import math
import os
import sys

import drawing
import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import timeweft as tw
import timeweft.spark
from timeweft.spark._local import to_frame, to_table

VALIDATION = "spark.sql.execution.arrow.pyspark.validateSchema.enabled"


def start_session(master, folder, connect=False):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.ansi.enforceReservedKeywords": "true",
        "spark.sql.warehouse.dir": str(folder),
        # Short runs gain nothing from the optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    builder = SparkSession.builder.config(map=settings)
    return (builder.remote if connect else builder.master)(master).getOrCreate()


def frame_of(spark, table, seed=0):
    """Return a DataFrame of a local table's rows, shuffled."""
    table = table if isinstance(table, pa.Table) else pa.table(table)
    order = np.random.default_rng(seed).permutation(len(table))
    return to_frame(spark, table.take(order), from_arrow_schema(table.schema, True))


def values_of(column):
    if not (pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type)):
        return column.to_pylist()
    tick = drawing.tick_of(column.type)
    return [key and key * tick for key in column.cast(pa.int64()).to_pylist()]


def rows_of(table):
    """Return the rows in one order, with times as nanoseconds."""
    rows = zip(*map(values_of, table.columns))
    return sorted(rows, key=lambda row: [rounded(value) for value in row])


def rounded(value):
    return f"{value:.5g}" if isinstance(value, float) else repr(value)


def assert_same_rows(found, expected, rel=0):
    found = found if isinstance(found, pa.Table) else to_table(found)
    assert found.column_names == expected.column_names
    assert len(found) == len(expected)
    for ours, theirs in zip(rows_of(found), rows_of(expected)):
        for a, b in zip(ours, theirs):
            if rel and isinstance(a, float) and isinstance(b, float) and math.isfinite(b):
                assert math.isclose(a, b, rel_tol=rel, abs_tol=1e-12), (ours, theirs)
            else:
                assert repr(a) == repr(b), (ours, theirs)


def with_data(series, convert):
    """Return the `series` argument with each table converted."""
    if isinstance(series, dict):
        return dict(zip(series, with_data(list(series.values()), convert)))
    return [tw.Source(convert(s.data), **s.options) for s in map(tw.Source, series)]


def check_align(spark, series, at=None, tiebreak=None, rel=0, **options):
    """Compare with local `align`, which takes samples with equal times in their given order."""
    frames = with_data(series, lambda table: frame_of(spark, table))
    axis = frame_of(spark, at) if isinstance(at, pa.Table) else at
    result = timeweft.spark.align(frames, axis, tiebreak=tiebreak, **options)
    assert_same_rows(result, tw.align(series, at, **{**options, "sort": True}), rel)
    return result
