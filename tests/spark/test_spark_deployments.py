"""Executor processes, and Spark Connect. Each runs in its own process, as a JVM has one session."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from spark_support import check_align, start_session

import timeweft as tw


def run(*arguments):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__, *arguments], env=env, check=True, timeout=600)


def test_two_executor_processes(tmp_path):
    run("local-cluster[2,1,1024]", tmp_path)


def test_spark_connect(tmp_path):
    pytest.importorskip("grpc_status")
    pytest.importorskip("pyspark", "4.0", reason="earlier packages have no Connect server")
    run("local[2]", tmp_path, "connect")


if __name__ == "__main__":
    spark = start_session(*sys.argv[1:])
    spark.conf.set("spark.timeweft.rowsPerCell", "64")
    times = np.arange(200) * 7 % 200
    series = {
        "long": pa.table({"g": times % 2, "time": times, "v": times / 2}),
        "short": pa.table({"g": [0, 1], "time": [3, 150], "v": [1.0, 2.0]}),
        "other": pa.table({"g": [0, 1], "time": [9, 190], "v": [3.0, 4.0]}),
    }
    check_align(spark, series, tw.grid(3), by="g", direction="nearest", age=True)
    if "cluster" in sys.argv[1]:
        executors = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
        assert len(executors) == 3  # This counts the driver too.
    spark.stop()
