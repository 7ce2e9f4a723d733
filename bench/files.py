"""Many files to one Parquet file: the command beside Polars and DuckDB, in time and peak memory.

    python bench/files.py [--files 18] [--rows 5000000] [--format parquet] [--rounds 3]

Every contender is a fresh process, timed from start to exit, and writes Snappy Parquet. The
floor, for Parquet, imports pandas as timeweft does, and has pyarrow read every input and write
the columns side by side, with no matching.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OURS, FLOOR = "timeweft", "floor"
# Jobs on one file, with their flags and peer. `--files` counts its tags, or each group's rows.
SHAPES = {
    "long": (["--long", "tag", "value", "--union"], "pandas_long"),
    "groups": (["--by", "id", "--every", "1min"], "polars_groups"),
}
ISO, DAY_FIRST = "%Y-%m-%dT%H:%M:%S%.6f", "%d.%m.%Y %H:%M:%S%.3f"
COMMAS = {"separator": ";", "decimal_comma": True}


def make(folder, files, rows, format):
    import numpy as np
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet

    for number in range(int(files)):
        random = np.random.default_rng(number)
        times = 1_700_000_000_000_000 + random.integers(1, 20_000, int(rows)).cumsum()
        values = random.standard_normal(int(rows), np.float32)
        table = pa.table({"time": times.view("M8[us]"), "value": values})
        path = f"{folder}/s{number:02}.{format}"
        if format == "parquet":
            pyarrow.parquet.write_table(table, path)
        elif format == "csv":
            pl.from_arrow(table).write_csv(path)
        else:  # steps of up to 20 s, so that the days change
            table = table.set_column(0, "time", [(times - 1_698_300_000_000_000).view("M8[ms]")])
            pl.from_arrow(table).write_csv(path, datetime_format=DAY_FIRST, **COMMAS)


def make_long(folder, tags, rows, _):
    import numpy as np
    import pandas as pd

    random, rows = np.random.default_rng(0), int(rows)
    names = [f"tag{number:04}" for number in random.integers(0, int(tags), rows)]
    times = pd.date_range("2024-01-01", periods=rows, freq="s")
    frame = pd.DataFrame({"time": times, "tag": names, "value": random.normal(size=rows).round(4)})
    frame.to_csv(f"{folder}/long.csv", index=False)


def make_groups(folder, size, rows, _):
    import numpy as np
    import pandas as pd

    random, shape = np.random.default_rng(0), (int(rows) // int(size), int(size))
    seconds = random.integers(0, 10**6, (shape[0], 1)) + random.integers(1, 120, shape).cumsum(1)
    times = (1_700_000_000 + seconds.ravel()).astype("M8[s]").astype("M8[us]")
    frame = pd.DataFrame({"id": np.arange(shape[0]).repeat(shape[1]), "time": times})
    frame.assign(groups=random.normal(size=len(frame))).to_parquet(f"{folder}/groups.parquet")


def pandas_long(output, path):
    import pandas as pd

    rows = pd.read_csv(path, parse_dates=["time"])
    rows.pivot(index="time", columns="tag", values="value").ffill().reset_index().to_parquet(output)


def polars_groups(output, path):
    import polars as pl

    rows, ceiling = pl.scan_parquet(path), (pl.col("time") + pl.duration(seconds=59))
    ends = (end.dt.truncate("1m") for end in (ceiling.min(), ceiling.max()))
    axis = rows.group_by("id", maintain_order=True).agg(time=pl.datetime_range(*ends, "1m"))
    wide = axis.explode("time").join_asof(rows, on="time", by="id", check_sortedness=False)
    wide.sink_parquet(output, compression="snappy")


def scans(paths):
    import polars as pl

    for path in paths:
        if path.endswith(".parquet"):
            scan = pl.scan_parquet(path)
        else:  # text and then a format is twice as fast as a datetime in the schema
            format, marks = (ISO, {}) if path.endswith(".csv") else (DAY_FIRST, COMMAS)
            scan = pl.scan_csv(path, schema={"time": pl.String, "value": pl.Float64}, **marks)
            scan = scan.with_columns(pl.col("time").str.to_datetime(format, cache=False))
        yield scan.rename({"value": Path(path).stem}).set_sorted("time")


def polars(output, *paths):
    wide, *others = scans(paths)
    for other in others:
        wide = wide.join_asof(other, on="time")
    wide.sink_parquet(output, compression="snappy", engine="streaming")


def floor(output, *paths):
    from concurrent.futures import ThreadPoolExecutor

    import pandas  # noqa: F401
    import pyarrow as pa
    import pyarrow.parquet as pq

    readers = [pq.ParquetFile(path).iter_batches(1 << 19, use_threads=False) for path in paths]
    names, writer = ["time", *(Path(path).stem for path in paths)], None
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        coming = pool.map(lambda reader: next(reader, None), readers)
        while (batches := list(coming))[0] is not None:
            coming = pool.map(lambda reader: next(reader, None), readers)
            wide = pa.table([batches[0][0], *(batch[1] for batch in batches)], names)
            writer = writer or pq.ParquetWriter(output, wide.schema, use_dictionary=False)
            writer.write_table(wide)
    writer.close()


def duckdb(output, *paths):
    import duckdb

    names = [Path(path).stem for path in paths]
    values = ", ".join(f"{name}.value AS {name}" for name in names)
    joins = " ".join(
        f"ASOF LEFT JOIN '{path}' {name} ON s00.time >= {name}.time"
        for path, name in zip(paths[1:], names[1:])
    )
    duckdb.execute("SET enable_progress_bar = false")
    query = f"SELECT s00.time, {values} FROM '{paths[0]}' s00 {joins}"
    duckdb.execute(f"COPY ({query}) TO '{output}'")  # in any order, which spares it a sort


def check(ours, *others):
    import polars as pl

    for other in others:
        found, expected = pl.read_parquet(ours), pl.read_parquet(other)
        keys = found.columns[: found.columns.index("time") + 1]
        assert expected.cast(found.schema).sort(keys).equals(found), other


def step(function, *arguments):
    return [sys.executable, __file__, "step", function, *map(str, arguments)]


def measure(command):
    """Seconds and peak megabytes. This process stays small, as a child inherits its peak."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=18)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument(
        "--format", choices=["parquet", "csv", "dayfirst", *SHAPES], default="parquet"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="+", default=["polars", "duckdb"])
    given = parser.parse_args()
    flags, maker = [], "make"
    if given.format in SHAPES:
        (flags, *given.peers), maker = SHAPES[given.format], f"make_{given.format}"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(step(maker, folder, given.files, given.rows, given.format), check=True)
        paths = sorted(map(str, Path(folder).iterdir()))
        names = [OURS, *given.peers, *[FLOOR] * (given.format == "parquet")]
        outputs = {name: f"{folder}/{name}.parquet" for name in names}
        commands = {name: step(name, output, *paths) for name, output in outputs.items()}
        commands[OURS] = [sys.executable, "-m", OURS, "align", *paths, *flags, "-qo", outputs[OURS]]
        runs = {name: [] for name in commands}
        for _ in range(given.rounds):
            for name, command in commands.items():
                Path(outputs[name]).unlink(missing_ok=True)
                runs[name].append(measure(command))
        subprocess.run(step("check", *map(outputs.get, (OURS, *given.peers))), check=True)
    medians = {name: list(map(statistics.median, zip(*own))) for name, own in runs.items()}
    for name, (seconds, megabytes) in medians.items():
        print(f"{name:14}{seconds:7.2f} s{megabytes:8.0f} MB{seconds / medians[OURS][0]:7.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["step"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main()
