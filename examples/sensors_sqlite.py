"""18 parameters in a SQLite database, three periods, one float32 table."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import timeweft as tw

TAGS = [f"{kind}_{unit}" for kind in ("flow", "pressure", "temperature") for unit in range(6)]
PERIODS = {
    "start-up": ("2024-05-01 06:00", "2024-05-01 08:00"),
    "steady": ("2024-05-01 11:00", "2024-05-01 15:00"),
    "shutdown": ("2024-05-01 20:00", "2024-05-01 21:00"),
}


def simulate_a_day(database):
    """Each parameter reports at its own irregular pace."""
    rng = np.random.default_rng(0)
    database.execute("create table readings (time text, tag text, value real)")
    for tag in TAGS:
        offsets = np.sort(rng.integers(0, 86_400_000, rng.integers(3000, 20_000)))
        times = pd.Timestamp("2024-05-01") + pd.to_timedelta(offsets, unit="ms")
        rows = zip(times.strftime("%Y-%m-%d %H:%M:%S.%f"), rng.normal(size=len(times)).cumsum())
        database.executemany(
            "insert into readings values (?, ?, ?)", ((t, tag, v) for t, v in rows)
        )


def read_period(database, start, end):
    query = "select time, tag, value from readings where time >= ? and time < ? order by time"
    rows = pd.read_sql(query, database, params=(start, end), parse_dates=["time"])
    # `names` gives every period the same columns, even if a parameter was silent.
    return tw.from_long(rows, name="tag", value="value", names=TAGS)


with (
    tempfile.TemporaryDirectory() as folder,
    closing(sqlite3.connect(Path(folder, "plant.db"))) as database,
):
    simulate_a_day(database)
    periods = {name: read_period(database, *bounds) for name, bounds in PERIODS.items()}

table = tw.align_segments(
    periods, tw.grid("10s"), tolerance="2min", dtype="float32", label="period"
)
print(table)
print(table.dtypes.value_counts())
