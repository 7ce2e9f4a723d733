"""Files that could pass for something else, and the right reading or refusal of each."""

import datetime as dt
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_cli import fails, in_empty_folder, posix, result, run  # noqa: F401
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
    fails([parquet(time=[1], g=["01"], v=[7]), *flags], "'01' in a.parquet")
    fails([parquet(time=[1], g=["1.0"], v=[7]), *flags], "'1.0' in a.parquet")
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


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        ("0,0\n1700000000,10\n1700030000,99", []),
        ("0,0\n1700000000,10\n1700030000,99", ["--epoch", "ms"]),
        ("1700030000,99\n1700040000000,5", []),
        ("45244.5,10\n45250.5,99", []),
    ],
)
def test_other_units_show_beside_stray_times(rows, flags):
    axis = save("time,x\n1700000000000,1\n", "x.csv")
    fails([axis, save(f"time,y\n{rows}\n"), *flags], "different units")


def test_other_units_show_beside_datetimes_and_in_known_times():
    axis, samples = save("time\n2023-11-14T22:00Z\n", "x.csv"), save("time,y\n1700030000,99\n")
    fails([axis, samples, "--epoch", "a.csv=ms"], "different units")
    axis, samples = (
        save("time\n1700000000000\n", "x.csv"),
        save("time,k,y\n1699999990000,1700030000,9\n"),
    )
    fails([samples, "--at", axis, "--known-at", "k"], "different units, as 'k' shows")


def test_a_counter_that_climbs_through_the_range_of_dates_is_no_date():
    axis = save("time,x\n600000000000,1\n", "x.csv")
    assert values("a", axis, save("time,y\n100000000,1\n2000000000,2\n")) == [2]


@pytest.mark.parametrize(
    "text",
    [
        "Date,v,Uhrzeit\n2024-01-13,1,08:00",
        *(f"Date,v,Time\n2024-01-13,1,{c}" for c in ("0800", "8.00", "5:00 p.m.", "17:00 CET", "")),
        "Date,hour,v\n2024-01-13,8,1",
    ],
)
def test_dates_do_not_lose_times_of_day_in_any_column(text):
    fails([save(f"{text}\n"), "--on", "Date"], "times of day in")


def test_small_numbers_are_no_dates():
    axis = save("time,x\n1000,1\n2000,1\n", "x.csv")
    assert values("a", axis, save("time,y\n1,1\n2,2\n")) == [2, 2]


def test_a_log_that_begins_at_midnight_may_have_a_column_of_hours():
    text = "stamp,hour\n2024-01-13 00:00:00,0\n2024-01-13 01:00:00,1\n"
    assert values("a", save(text), "--on", "stamp") == [0, 1]


def test_known_dates_do_not_lose_their_times_of_day():
    file = save("time,day,clock,v\n2024-01-13 08:00,2024-01-13,17:00,1\n")
    flags = [file, "--union", "--known-at", "day"]
    fails(flags, "only dates in 'day'", "--text a.csv=clock")
    assert values("a_v", *flags, "--text", "clock") == [1]


def test_a_sentence_does_not_pass_for_a_header():
    file = save("# id time y\n# time in seconds\n7 100 3\n8 200 4\n")
    fails([file], "two comments", "--names")
    assert values("time", file, "--names", "id,time,y") == [100, 200]


def test_one_space_parts_empty_cells_and_a_run_does_not():
    file = save("time a b\n10 1.5 3\n20  4\n")
    assert values("a_a", file, "--separator", " ") == [1.5, None]
    fails([file, "--separator", "space"], "row 3")


def test_the_top_of_a_file_loses_no_row_and_may_have_a_unit_of_1():
    fails([save(",5\n2,6\n"), "--names", "time,v"], "row 1: the row has no time")
    assert values("a_r", save("time,v,r\ns,V,1\n5,2.5,0.5\n")) == [0.5]


@posix
def test_a_linked_partition_is_not_lost(tmp_path):
    for folder in ("f/day=1", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        parquet(f"{folder}/a.parquet", time=[1], v=[1])
    (tmp_path / "f/day=2").symlink_to(tmp_path / "elsewhere")
    fails(["f"], "day=2 is no file")


def test_zones_far_from_europe():
    flags = ["--zone", "America/New_York"]
    fails([save("time,v\n2024-11-03 01:30,2\n"), *flags], "--zone a.csv=-05:00")
    fails([save("time,v\n2024-03-10 02:30,2\n"), *flags], "--zone a.csv=-05:00")
    found = values("time", save("time,v\n2024-04-26,1\n"), "--zone", "Africa/Cairo")
    assert found == [pd.Timestamp("2024-04-25 22:00Z")]


def test_a_zone_in_a_header_or_a_format_is_not_ignored():
    names = "t GMT-05:00", "t GMT-04:00"
    files = [save(f"{n},v\n2024-06-01 12:00,1\n", f) for n, f in zip(names, ("a.csv", "b.csv"))]
    flags = [*files, "--union", "--on", names[0], "--on", names[1]]
    fails(flags, "--zone a.csv=-05:00")
    assert values("a", *flags, "--zone", "a.csv=-05:00", "--zone", "b.csv=-04:00") == [None, 1]
    file, format = save("time,v\n20240131T080000Z,1\n"), "%Y%m%dT%H%M%SZ"
    found = values("time", file, "--time-format", format, *BERLIN)
    assert found == [pd.Timestamp("2024-01-31 08:00Z")]


def test_a_narrow_float_key_matches_its_text():
    axis = parquet("x.parquet", time=[1], k=pa.array([1.1], pa.float32()))
    assert values("a", save("time,k,y\n0,1.1,7\n"), "--at", axis, "--by", "k") == [7]


@pytest.mark.parametrize("bound", ["8h", "1s"])
def test_a_length_does_not_bound_datetimes(bound):
    fails([parquet(time=EVENING, v=[1]), "--every", "1D", "--start", bound], "it has no date")


def test_an_unknown_zone_in_a_file():
    file = parquet(time=pa.array([1], pa.timestamp("s", "Mars/X")), v=[1])
    assert "'Mars/X' is unknown" in run("coverage", file, "--union").stderr


def test_an_index_without_a_name_is_not_taken_for_the_times():
    file = save(" time a b\n0 10 1.5 \n")
    fails([file], "may have empty cells", "--separator 'a.csv= '")
    assert values("time", file, "--separator", "a.csv= ") == [10]


def test_a_folders_keys_are_not_compared_as_text(tmp_path):
    for time, key in enumerate(["9.5", "12.5"]):
        (tmp_path / f"f/d={key}").mkdir(parents=True)
        parquet(f"f/d={key}/a.parquet", time=[time])
    fails(["f", "--every", "10", "--method", "max"], "'d' is text")


def test_another_columns_decimal_comma_settles_no_thousands():
    file = save("time;lat;temp\n1;52.123;20,5\n")
    fails([file], "column 'lat'", "decimals or thousands", "--decimal")
    assert values("a_lat", file, "--decimal", "comma") == [52123]
    assert values("a_lat", save("time;lat;temp\n1;52,123;20,5\n")) == [52.123]


def test_a_column_may_have_a_decimal_mark_of_its_own():
    file = save("time;lat;v\n1;52.123;1,5\n2;52.124;2,5\n")
    fails(
        [file], "--decimal a.csv=lat:point to read 52.123,", "--decimal a.csv=comma to read 52123."
    )
    fails([file, "--decimal", "point"], "column 'v'", "or pass --decimal a.csv=v:comma.")
    expected = {"time": [1, 2], "a_lat": [52.123, 52.124], "a_v": [1.5, 2.5]}
    assert result(file, "--decimal", "a.csv=lat:point").to_pydict() == expected
    assert result(file, "--decimal", "V:comma", "--decimal", "point").to_pydict() == expected
    fails([file, "--decimal", "comma", "--decimal", "lon:point"], "no file has the column 'lon'")
    fails([file, "--decimal", "lat:dot"], "is not one of point, comma", status=2)


def test_one_columns_decimal_mark_settles_no_other_column():
    file = save("time;lat;lon;v\n1;52.123;13.405;1,5\n")
    fails([file, "--decimal", "lat:point"], "column 'lon'", "lon:point to read 13.405")


def test_times_and_the_names_of_a_long_file_may_have_their_own_decimal_marks():
    flags = [save("time;tag;v\n1.001;lat;52.123\n2.001;t;1,5\n"), "--long", "tag", "v", "--union"]
    flags += ["--decimal", "time:point"]
    fails(flags, "--decimal a.csv=lat:point")
    found = result(*flags, "--decimal", "lat:point").to_pylist()
    assert found[1] == {"time": 2.001, "lat": 52.123, "t": 1.5}
    assert values("lat", *flags, "--decimal", "v:comma") == [52123, 52123]


SPRING = "time,v\n2024-03-31T00:30+01:00,1\n2024-03-31T23:30+02:00,2\n"


@pytest.mark.parametrize(
    "flags",
    [
        ["--every", "1D"],
        ["--every", "6h"],
        ["--every", "1h", "--start", "2024-03-31"],
        ["--union", "--delay", "1D"],
    ],
)
def test_days_among_several_offsets_need_the_zone(flags):
    fails([save(SPRING), *flags], "+01:00", "+02:00", "--zone")
    header, winter, summer = SPRING.splitlines()
    fails([save(f"{header}\n{winter}"), save(f"{header}\n{summer}", "b.csv"), *flags], "--zone")
    london = "time,v\n" + "2024-03-30T12:00Z,1\n" * 3 + "2024-03-31T12:00+01:00,1\n"
    fails([save(london), *flags], "--zone")
    assert result(save(SPRING), *flags, *BERLIN).num_rows


def test_several_offsets_are_no_doubt_without_days():
    assert values("a", save(SPRING), "--every", "1D", "--method", "sum", *BERLIN) == [3]
    assert values("a", save(SPRING), "--every", "30min")[-1] == 2


def folder_of(tmp_path, *parts):
    (tmp_path / "log").mkdir()
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / "log" / f"{number}.parquet", index=False)
    return "log"


@pytest.mark.parametrize("cut", [2, 4, 9])
@pytest.mark.parametrize("by", [[], ["--by", "g"]])
def test_a_folders_repeated_hour_is_not_sorted_away(tmp_path, cut, by):
    times = pd.date_range("2024-10-27 01:00", periods=9, freq="30min", tz=BERLIN[1])
    log = pd.DataFrame({"time": times.tz_localize(None), "g": 1, "v": range(9)})
    flags = [folder_of(tmp_path, log[:cut], log[cut:]), "--union", "--column", "v", *by]
    fails(flags, "row 5", "summer time ends", "--zone log=ZONE", "--sort")
    assert values("log", *flags, *BERLIN) == list(range(9))
    assert values("log", *flags, "--sort") == [0, 1, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("day", ["2024-10-27", "2024-07-01"])
def test_a_folder_in_no_order_is_sorted(tmp_path, day):
    log = pd.DataFrame({"time": pd.date_range(day, periods=99, freq="5min"), "v": range(99)})
    parts = log[50:], log[:50].sample(frac=1, random_state=0)
    assert values("log", folder_of(tmp_path, *parts), "--union") == list(range(99))


def test_two_spellings_of_a_key_do_not_merge_beside_numbers():
    flags = [save("time,id,v\n1,7,1\n2,007,2\n"), "--at", parquet("at.parquet", time=[5], id=[7])]
    fails([*flags, "--by", "id"], "'007' and '7'", "--text id")
    assert values("a", *flags, "--by", "id", "--text", "id") == [1]


def test_no_unnamed_level_of_an_index_is_a_column():
    index = pd.MultiIndex.from_arrays([[7, 8], pd.to_datetime(["2024-01-01", "2024-01-02"])])
    pd.DataFrame({"v": [1, 2]}, index).to_parquet("a.parquet")
    assert result("a.parquet").column_names == ["a", "time"]


def test_uuid_keys_match_their_text():
    ids = [uuid.UUID(int=number) for number in (1, 2**127)]
    parquet(time=[1, 1], id=pa.array([one.bytes for one in ids], pa.uuid()), v=[1, 2])
    assert values("id", "a.parquet", "--by", "id", "--union") == list(map(str, ids))
    assert values(
        "a", "a.parquet", "--by", "id", "--at", save(f"time,id\n5,{ids[1]}\n", "x.csv")
    ) == [2]


VIEW = pa.string_view()


@pytest.mark.parametrize(
    ("type", "cell"),
    [
        (pa.binary_view(), b"x"),
        (pa.list_(VIEW), ["x"]),
        (pa.list_(VIEW, 1), ["x"]),
        (pa.struct({"s": pa.large_list(VIEW)}), {"s": ["x"]}),
        (pa.map_(VIEW, pa.binary_view()), [("k", b"x")]),
    ],
    ids=str,
)
def test_views_can_be_sorted(type, cell):
    file = parquet(time=[2, 1], v=pa.array([cell, cell], type))
    assert result(file, "--sort").to_pydict() == {"time": [1, 2], "a": [cell, cell]}


@pytest.mark.parametrize(
    ("zone", "time", "printed"),
    [
        ("Europe/Berlin", "2038-07-01 00:00", "2038-07-01 00:00:00+0200"),
        ("America/St_Johns", "2024-01-01 00:00:00.5", "2024-01-01 00:00:00.500-0330"),
        ("+05:30", "2024-01-01 00:00", "2024-01-01 00:00:00+0530"),
    ],
)
def test_zoned_times_are_printed_as_their_clock_shows_them(zone, time, printed):
    assert printed in run("align", save(f"time,v\n{time},1\n"), "--zone", zone).stdout
