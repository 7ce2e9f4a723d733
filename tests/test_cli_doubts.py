"""Files that could pass for something else, and the right reading or refusal of each."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_cli import fails, in_empty_folder, result, run  # noqa: F401
from test_cli_loggers import values
from test_cli_reading import save

BERLIN = ["--zone", "Europe/Berlin"]
EVENING = [dt.datetime(2024, 1, 1, 20)]


def parquet(name="a.parquet", **columns):
    pq.write_table(pa.table(columns), name)
    return name


def test_a_marker_is_a_number_in_any_column_of_numbers():
    file = parquet(time=[1, 2], v=[Decimal("1.50"), Decimal("-999.00")])
    assert values("a", file, "--null", "-999") == [Decimal("1.5"), None]
    assert values("a", save("time;v\n1;-999,90\n2;1,5\n"), "--null", "-999,9") == [None, 1.5]
    assert values("a", save("time,v\n1,-9.999\n2,1.5\n"), "--null", "-9,999") == [-9.999, 1.5]


def test_a_marker_that_is_a_number_leaves_the_times_alone():
    found = result(save("time,v\n0,1\n1,0\n"), "--null", "0").to_pydict()
    assert found == {"time": [0, 1], "a": [1, None]}


def test_keys_of_parquet_beside_those_of_text():
    flags = ["--at", save("time,g\n5,1\n", "x.csv"), "--by", "g"]
    for key in ("01", "1.0"):
        fails([parquet(time=[1], g=[key], v=[7]), *flags], f"{key!r} in a.parquet")
    assert values("a", parquet(time=[1], g=["1  "], v=[7]), *flags) == [7]
    assert values("a", parquet(time=[1], g=[1], v=[7]), *flags, "--text", "g") == [7]
    save("time,g\n5,2024-01-19\n", "x.csv")
    dated = parquet(time=[1], g=[dt.date(2024, 1, 19)], v=[7])
    assert values("a", dated, *flags, "--text", "g") == [7]


@pytest.mark.parametrize("index", [None, "time", ""])
def test_periods_are_refused(index):
    frame = pd.DataFrame({"time": pd.period_range("2024-01", periods=2, freq="M"), "v": [1, 2]})
    frame = frame if index is None else frame.set_index("time").rename_axis(index or None)
    frame.to_parquet("a.parquet")
    fails(["a.parquet"], "'time' holds pandas periods")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Date,Time,v\n01-Jan-24,20:00,1\n", ["--time-format", "%d-%b-%y"]),
        ("Date,Time,v\n20240101,20:00,1\n", ["--time-format", "%Y%m%d"]),
        ("Date,Time,v\n2024-01-01 00:00:00,20:00,1\n", []),
        ("Date,Site,Hour,v\n2024-01-01,x,20:00,1\n", []),
        ("Date;Time;v\n01.01.2024;20.00.00;1\n", []),
    ],
)
def test_a_date_does_not_lose_its_time_of_day(text, flags):
    fails([save(text), "--on", "Date", *flags], "has dates in 'Date' and times of day")


def test_a_date_with_a_midnight_is_joined():
    assert values("time", save("date,time,v\n2024-01-01 00:00:00,20:00,1\n")) == EVENING
    file = parquet(date=[dt.datetime(2024, 1, 1)], time=["20:00"])
    assert values("time", file) == EVENING
    fails([file, "--on", "date"], "has dates in 'date' and times of day")
    assert values("a", save("time,lap\n2024-01-01 00:00:00,01:30\n")) == ["01:30"]


@pytest.mark.parametrize("format", ["%b-%y", "%a %b %d %H:%M:%S %Y", "Q%m/%Y"])
def test_a_repeated_header_drops_no_rows_above_it(format):
    first, second = (dt.datetime(2024, month, 1).strftime(format) for month in (1, 2))
    file = save(f"time,v\n{first},1\ntime,v\n{second},2\n")
    assert values("a", file, "--time-format", format) == [1, 2]


@pytest.mark.parametrize("again", ["time,b,a", "b,time,a", "s,mm,kg"])
def test_a_header_that_changes_is_no_row_to_delete(again):
    file = save(f"time,a,b\ns,m,kg\n1,10,20\n{again}\n2,21,11\n")
    fails([file], "row 4: the header comes again", "Split the file")


@pytest.mark.parametrize("units", ["UTC,m", "----,--", ",Avg"])
def test_units_above_a_first_row_without_a_number(units):
    assert values("a", save(f"time,a\n{units}\n2024-01-01,NaN\n2024-01-02,1\n")) == [None, 1]


def test_a_repeated_hour_is_not_guessed():
    def rows(header, *lines):
        return "".join(
            [f"{header}\n", *(f"{line}\n".replace("@", "2024-10-27 ") for line in lines)]
        )

    ticks = save(rows("time", "@01:50", "@02:17:43", "@02:17:43", "@03:30"))
    fails([ticks, *BERLIN], "repeated")
    known = save(rows("time,k,v", "@00:00,@02:40,1", "@00:10,@02:10,2"))
    fails([known, *BERLIN, "--known-at", "k", "--union"], "repeated")
    newest_first = save(rows("time,g", "@04:00,x", "@02:40,x", "@02:10,x", "@01:00,x"), "at.csv")
    fails(
        [save(rows("time,g,v", "@00:00,x,1")), "--at", newest_first, "--by", "g", *BERLIN],
        "repeated",
    )


def test_text_and_whole_numbers_of_parquet_are_parsed_as_in_text():
    file = parquet(time=["2024-01-01 20:00 "], tag=["x"], value=["  1.5"])
    found = result(file, "--long", "tag", "value", "--union").to_pydict()
    assert found == {"time": EVENING, "x": [1.5]}
    assert values("time", parquet(time=[2024010120]), "--time-format", "%Y%m%d%H") == EVENING


def test_billions_with_commas():
    file = save('time,v\n1,"934,567,890"\n2,"1,234,567,890"\n')
    assert values("a", file) == [934_567_890, 1_234_567_890]


@pytest.mark.parametrize("above", [1, 300])
def test_a_quote_after_a_space_anywhere(above):
    file = save("time, s\n" + "0, a\n" * above + '1, "5"" disk"\n')
    assert values("a", file)[-1] == '5" disk'


def test_a_number_with_an_exponent_is_no_formula():
    assert run("align", parquet(time=[1], v=["-1e-5"])).stdout.splitlines()[1] == '1,"-1e-5"'


def test_a_quote_after_a_backslash():
    fails([save('time,v\n1,a\n2,"said \\"hi\\""\n')], "line 3: a quote is escaped with a backslash")
    cells = ["C:\\logs\\", '{"say": "\\"hi\\""}', 'a\\b "c"']
    file = save(pd.DataFrame({"time": [1, 2, 3], "v": cells}).to_csv(index=False, quoting=2))
    assert values("a", file) == cells


def test_times_with_an_offset_beside_text_in_parquet():
    times = pa.array([0], pa.timestamp("ms", "+01:00"))
    assert values("a", parquet(time=times, v=["x"])) == ["x"]
