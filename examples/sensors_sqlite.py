"""18 sensors and a setpoint in a SQLite database, three periods, one float32 table."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import timeweft as tw

SENSORS = [f"{kind}_{unit}" for kind in ("flow", "pressure", "temperature") for unit in range(6)]
TAGS = [*SENSORS, "setpoint"]
PERIODS = {
    "start-up": ("2024-05-01 06:00", "2024-05-01 08:00"),
    "steady": ("2024-05-01 11:00", "2024-05-01 15:00"),
    "shutdown": ("2024-05-01 20:00", "2024-05-01 21:00"),
}


def simulate_a_day(database):
    """Each sensor reports at its own irregular pace, and the setpoint only when it changes."""
    rng = np.random.default_rng(0)
    database.execute("create table readings (time text, tag text, value real)")
    database.execute("create index by_tag on readings (tag, time)")
    for tag in TAGS:
        count = 6 if tag == "setpoint" else rng.integers(3000, 20_000)
        offsets = np.sort(np.r_[0, rng.integers(0, 86_400_000, count)])
        times = pd.Timestamp("2024-05-01") + pd.to_timedelta(offsets, unit="ms")
        rows = zip(times.strftime("%Y-%m-%d %H:%M:%S.%f"), rng.normal(size=len(times)).cumsum())
        database.executemany(
            "insert into readings values (?, ?, ?)", ((t, tag, v) for t, v in rows)
        )


def read_period(database, start, end):
    # The value in force when the period opens is in each tag's last earlier row. Beside max(),
    # SQLite gives the other columns of the row that has the maximum.
    query = """
        select max(time) as time, tag, value from readings where time < :start group by tag
        union all
        select time, tag, value from readings where time >= :start and time <= :end
        order by time"""
    bounds = {"start": f"{start}:00.000000", "end": f"{end}:00.000000"}
    rows = pd.read_sql(query, database, params=bounds, parse_dates=["time"])
    # `names` gives every period the same columns, even if a tag was silent.
    series = tw.from_long(rows, name="tag", value="value", names=TAGS)
    # A silent sensor has failed, but a setpoint holds until it changes.
    return series | {"setpoint": tw.Source(series["setpoint"], tolerance=None)}


with (
    tempfile.TemporaryDirectory() as folder,
    closing(sqlite3.connect(Path(folder, "plant.db"))) as database,
):
    simulate_a_day(database)
    periods = {name: read_period(database, *bounds) for name, bounds in PERIODS.items()}

# Default bounds would reach back to those earlier rows, so each period has a grid of its own.
grids = {name: tw.grid("10s", start, end) for name, (start, end) in PERIODS.items()}
table = tw.align_segments(periods, grids, tolerance="2min", dtype="float32", label="period")
assert table["setpoint"].notna().all()
print(table)
print(table.dtypes.value_counts())
