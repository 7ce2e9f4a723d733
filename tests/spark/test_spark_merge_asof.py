"""`timeweft.spark.merge_asof` against pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from spark_support import assert_same_rows, frame_of

from timeweft.spark import merge_asof
from timeweft.spark._local import to_table


def check_merge(spark, left, right, tiebreak=None, **options):
    found = merge_asof(frame_of(spark, left), frame_of(spark, right), tiebreak=tiebreak, **options)
    expected = pd.merge_asof(pd.DataFrame(left), pd.DataFrame(right), **options)
    assert found.columns == list(expected)
    assert_same_rows(found, pa.table(expected).cast(to_table(found.limit(0)).schema))


def test_nearest_within_a_tolerance(spark):
    left = {"time": 0.5 * np.arange(66), "a": np.arange(66)}
    right = {"time": 0.33 * np.arange(100), "b": np.arange(100)}
    check_merge(spark, left, right, on="time", direction="nearest", tolerance=0.415)


@pytest.mark.parametrize(
    "options",
    [
        {"on": "time", "by": "key"},
        {"on": "time", "direction": "forward", "suffixes": (None, ".r"), "tolerance": 2},
        {"left_on": "time", "right_on": "v", "left_by": "key", "right_by": "seq"},
        {"on": "time", "left_by": "key", "right_by": "v"},
        {"left_on": "v", "right_on": "time", "by": ["key"], "allow_exact_matches": False},
    ],
    ids=str,
)
def test_keys_and_suffixes(spark, rng, options):
    def side():
        time, v = np.sort(rng.integers(0, 50, (2, 80)))
        return {"key": rng.integers(0, 3, 80), "time": time, "v": v}

    check_merge(spark, side(), {**side(), "seq": np.arange(80)}, tiebreak="seq", **options)


def test_columns_may_share_a_name(spark):
    left = spark.range(1).selectExpr("id", "1 as v", "2 as v")
    right = spark.range(1).selectExpr("3 as w", "id", "4 as w")
    found = merge_asof(left, right, on="id")
    assert found.columns == ["id", "v", "v", "w", "w"]
    assert [tuple(row) for row in found.collect()] == [(0, 1, 2, 3, 4)]
