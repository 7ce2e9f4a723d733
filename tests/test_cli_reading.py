"""Files as people save them read like clean ones, or get a message that settles them."""

import datetime as dt
import gzip
import os
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_cli import fails, in_empty_folder, result, run  # noqa: F401

CLEAN = "time,v\n2024-01-31 08:00:00,1.5\n2024-02-01 13:05:00,1234\n"
TIMES = [dt.datetime(2024, 1, 31, 8), dt.datetime(2024, 2, 1, 13, 5)]


def save(text, name="a.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def column_file(cells, separator=";"):
    rows = [f"{row}{separator}{cell}\n" for row, cell in enumerate(cells)]
    return save(f"time{separator}v\n" + "".join(rows))


def time_file(*cells):
    return save("time;v\n" + "".join(f"{cell};1\n" for cell in cells))


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN[:-1],
    "bom": "\ufeff" + CLEAN,
    "title": 'A "big" report, by me; today\n\n' + CLEAN,
    "details": "Time,12:30\n# Source: x\n" + CLEAN,
    "title that names the time": "Speed, time, and load\n" + CLEAN,
    "title of one word": "Time\n" + CLEAN,
    "details that name the time": "Time,UTC\nX axis,Time\nY axis,Volt\n" + CLEAN,
    "title on two lines": '"A\nreport",\n' + CLEAN,
    "name on two lines": CLEAN.replace("v", '"Speed\r\n(m/s)"'),
    "name like a date": CLEAN.replace("v", "1.8.0"),
    "hard space": CLEAN.replace("time", "time\xa0"),
    "spaces before quotes": CLEAN.replace("v", ' "v"').replace("1.5", ' "1.5"'),
    "date and time apart": CLEAN.replace(" ", ",").replace("time", "Date,Time"),
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n,,,\n"),
    "case and spaces": CLEAN.replace("time,", " Time ,").replace(",", ", "),
    "quotes": '"time","v"\n"2024-01-31 08:00:00","1.5"\n"2024-02-01T13:05","1,234"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after data rows": CLEAN.replace("\n", ",\n").replace("v,", "v"),
    "units": CLEAN.replace("v\n", "v\nUTC,m/s\n,Avg\n"),
    "units that are dashes": CLEAN.replace("v\n", "v\n,-\n----,--\n"),
    "units that name the time": CLEAN.replace("v\n", "v\ntime,m\n"),
    "files joined end to end": "\ufeffLog 7\ntime,v\ns,m\n".join(["", *CLEAN.splitlines(True)[1:]]),
    "comments": "# a log\n# " + CLEAN.replace("\n", "\n# checked\n# by a, b\n"),
    "spaces": "  time  v \n2024-01-31T08:00   1.5\n\n2024-02-01T13:05 1234\n",
    "spaces in a comment": "# date time v\n# over time\n" + CLEAN[7:].replace(",", "\t"),
    "comment that names the time": CLEAN.replace("v\n", "v\n# time, in UTC\n"),
    "separator after the header": CLEAN.replace("v\n", "v,\n"),
    "title with an open quote": '"A report\n' + CLEAN,
    "padded with NULs": CLEAN.replace("1.5", "1.5\0\0") + "\0" * 9,
    "exponents": CLEAN.replace("1.5", "+15E-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_like_a_clean_one(form):
    assert result(save(SAVED[form])).to_pydict() == {"time": TIMES, "a": [1.5, 1234]}


@pytest.mark.parametrize(
    "format",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y, %H:%M:%S,000",
        "%Y/%m/%d %H:%M",
        "%d %b %Y %H:%M",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %I:%M%p",
    ],
)
def test_spellings_of_a_date(format):
    assert result(time_file(*(t.strftime(format) for t in TIMES)))["time"].to_pylist() == TIMES


def test_noon_midnight_and_short_numbers():
    times = result(time_file("1/31/2024", "1/31/2024 12:10 AM", "1/31/2024 12:10 pm"))["time"]
    assert [(t.hour, t.minute) for t in times.to_pylist()] == [(0, 0), (0, 10), (12, 10)]


def test_an_ambiguous_date_needs_its_order():
    file = time_file("01/02/2024")
    fails([file], "a.csv, column 'time', row 2: '01/02/2024'", "--date-order")
    assert result(file, "--date-order", "day")["time"][0].as_py() == dt.date(2024, 2, 1)
    assert result(file, "--date-order", "month")["time"][0].as_py() == dt.date(2024, 1, 2)
    fails([time_file("13/01/2024", "02/13/2024")], "row 3", "day first")


def test_a_two_digit_year_needs_a_format():
    file = time_file("31.01.24 08:00")
    fails([file], "row 2", "--time-format")
    assert result(file, "--time-format", "%d.%m.%y %H:%M")["time"].to_pylist() == TIMES[:1]
    fails([file, "--time-format", "%Y"], "row 2", "does not fit")


@pytest.mark.parametrize("end", ["", "Z", "+02:00"])
def test_nanoseconds_survive_reading_and_sorting(end):
    cells = [f"2024-01-01 00:00:00{fraction}{end}" for fraction in (".000000002", ".000000001", "")]
    times = result(time_file(*cells), "--sort")["time"].cast(pa.int64()).to_pylist()
    assert times == [pd.Timestamp(cell).value for cell in reversed(cells)]


def test_offsets_and_zones():
    same = result(time_file("2024-01-01T00:30+0200", "2024-01-01 01:00:00+02"), "--every", "1d")
    assert [str(t) for t in same["time"].to_pylist()] == ["2024-01-02 00:00:00+02:00"]
    autumn = result(time_file("2024-10-27 02:30+02:00", "2024-10-27 02:10+01:00"))["time"]
    assert [f"{t:%H:%M %Z}" for t in autumn.to_pylist()] == ["00:30 UTC", "01:10 UTC"]
    fails([time_file("2024-01-01 00:00Z", "2024-01-01 01:00")], "row 3", "offset")
    fails([time_file("2024-10-27 02:30"), "--zone", "Europe/Berlin"], "row 2", "repeated")

    files = [time_file("2024-01-01 12:00"), save("time,v\n2024-01-01 11:00 UTC,7\n", "b.csv")]
    fails(files, "a.csv", "b.csv", "--zone")
    assert result(*files, "--zone", "Europe/Berlin", "--tolerance", "0s")["b"].to_pylist() == [7]


@pytest.mark.parametrize(
    ("cell", "unit"),
    [
        ("1700000000.123456789", "s"),
        ("1700000000123456789.0", "ns"),
        ("1.700000000123456789E+18", "ns"),
    ],
)
def test_a_time_that_a_float_would_round(cell, unit):
    fails([time_file(cell)], "row 2", "--epoch")
    assert result("a.csv", "--epoch", unit)["time"][0].value == 1700000000123456789


def test_times_since_an_epoch():
    file = time_file("1700000000123")
    assert result(file, "--epoch", "ms")["time"][0].as_py().year == 2023
    fails([file, "--epoch", "s"], "row 2", "out of range")
    file = time_file("45322,3333333333", "45323,5451388889")
    assert result(file, "--epoch", "spreadsheet")["time"].to_pylist() == TIMES


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["9007199254740993", "NA", "+1"], [2**53 + 1, None, 1]),
        (["18446744073709551615", "0"], [2**64 - 1, 0]),
        (["18446744073709551615", "-1"], [Decimal(2**64 - 1), Decimal(-1)]),
        (["007", "12"], ["007", "12"]),
        (["1.234,5", "1,234", "n/a", "-inf"], [1234.5, 1.234, None, -float("inf")]),
        (["1\xa0200,5", "\N{MINUS SIGN}3", "12 000"], [1200.5, -3.0, 12000.0]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["True", "", "false"], [True, None, False]),
        (["NA", "EU", "", "12", "US"], ["NA", "EU", None, "12", "US"]),
        (["fal\u017fe"], ["fal\u017fe"]),
        (["12A", "7", "14C"], ["12A", "7", "14C"]),
        (['"a\nsee 3; then"'], ["a\nsee 3; then"]),
        (["192.168.100.200"], ["192.168.100.200"]),
        (['"two\nlines"'], ["two\nlines"]),
    ],
)
def test_values(cells, values):
    found = result(column_file(cells))["a"].to_pylist()
    assert [(type(v), v) for v in found] == [(type(v), v) for v in values]


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_an_ambiguous_number_needs_its_mark(cell, point, comma):
    file = column_file([cell])
    fails([file], "row 2", "--decimal")
    assert result(file, "--decimal", "point")["a"].to_pylist() == [point]
    assert result(file, "--decimal", "comma")["a"].to_pylist() == [comma]
    assert result(save(f"time;v\n1;{cell}\n2;0,5\n"))["a"].to_pylist() == [comma, 0.5]


def test_a_stray_cell_among_numbers():
    file = column_file(["1.5", "#DIV/0!", "2"])
    fails([file], "column 'v', row 3: '#DIV/0!'", "--null", "--text")
    assert result(file, "--null", "#DIV/0!")["a"].to_pylist() == [1.5, None, 2]
    assert result(file, "--text", "v")["a"].to_pylist() == ["1.5", "#DIV/0!", "2"]
    fails([column_file(["1.5", "2,5"])], "row 3", "decimal point")
    fails([column_file(["1.5", "9007199254740993"])], "row 3", "rounded")
    fails([column_file(["1.0", "9007199254740993.0"])], "row 3", "rounded")


def test_the_last_row_of_a_long_file_counts():
    cells = ["1"] * 300_000
    values = result(column_file([*cells, "0,5"]))["a"]
    assert (values[0].as_py(), values[-1].as_py()) == (1, 0.5)
    fails([column_file(["1\n", "1\n ", *cells, "x"])], "row 300006: 'x'")


def test_group_keys_keep_their_spelling_across_files():
    first = save("time,id\n1,7\n1,8\n")
    other = save("time,id,v\n0,7,1\n0,007,2\n0,NA,3\n", "b.csv")
    assert result(first, other, "--by", "id").to_pydict() == {
        "time": [1, 1],
        "id": ["7", "8"],
        "b": [1, None],
    }
    for keys in (["7"], [7]):
        pq.write_table(pa.table({"time": [0], "id": keys, "v": [1]}), "b.parquet")
        assert result(first, "b.parquet", "--by", "id")["b"].to_pylist() == [1, None], keys
    fails([save("time,id\n1,x\n", "c.csv"), "b.parquet", "--by", "id"], "column 'id', row 2: 'x'")
    save("time,id,v\n0,7.0,1\n0,,2\n", other)
    assert result(first, other, "--by", "id")["b"].to_pylist() == [1, None]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("when,v\n1,2\n", "no column 'time'; it begins 'when,v'"),
        ("time,v,v\n1,2,3\n", "two columns named 'v'"),
        ("x\ntime,v\n1,2\n\n2,3,5\n", "row 5: '2,3,5' does not have the header's 2 cells"),
        ("time,v,w\n1,2,3\n2,3", "row 3: '2,3' does not have the header's 3 cells"),
        ('time,v\nJan 30 2024,"x\nJan 31 2024,y\n', "row 2: a quote is opened"),
        ('v,time,w\nx,-1,"x\ny,2,"\n', "row 2: a quote is opened"),
        ('time v\n1 "x\n2 y\n', "row 2: a quote is opened"),
        ("time v\n1 2\n\n3\n", "row 4: '3' does not have"),
        ("time stamp,v\n2024-01-31 08:00,1\n", "no column 'time'"),
        ("time,v\n1,2\nv,time\n3,4\n", "row 3: the header comes again"),
        ("time,v\n31.01.2024,1\nepoch,2\n", "row 3: 'epoch' is not a time"),
        ("time,v\n31.01.2024,1\n31.01.24,2\n", "row 3: '31.01.24' is not a time"),
        ("time,v\n2024-01-31 08:00 EST,1\n", "row 2: '2024-01-31 08:00 EST' is not a time"),
        ("time,v\n2024-01-01 00:00:00.000000001,1\n9999-01-01,2\n", "out of bounds"),
        ('[{"time": 1}]', "is JSON"),
        ('time,v\n1,"x\n2,y\n3,z\n', "row 2: a quote is opened"),
        ("Time, s;Load, kg\n0,5;20,1\n", "Pass --separator"),
        ("time,v\n,7\n1,2\n", "row 2: the row has no time"),
        (CLEAN + "Total,7\n", "row 4: 'Total' is not a time"),
        (CLEAN + "2024-02-30 00:00:00,7\n", "row 4: '2024-02-30 00:00:00' is not a time"),
        ("x\ntime,v\n2,1\n\n1,1\n", "row 5 has 1, but row 3 has 2. Sort it, or pass --sort."),
    ],
)
def test_a_broken_file_is_named_with_its_row(text, words):
    fails([save(text)], "a.csv", words)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_by_flag(encoding):
    file = save("time,v\n1,é\n", encoding=encoding)
    fails([file], "a.csv", "--encoding")
    assert result(file, "--encoding", encoding)["a"].to_pylist() == ["é"]


def test_an_open_quote_in_a_column_that_is_left_out():
    fails([save('time,v,note\n1,5,"x\n2,6,y\n'), "--column", "v"], "row 2: a quote is opened")


def test_compressed_text_and_other_separators():
    Path("a.csv.gz").write_bytes(gzip.compress(b"time v\n1 2\n"))
    assert result("a.csv.gz", "--separator", " ").to_pydict() == {"time": [1], "a": [2]}


def test_rows_are_counted_below_names_on_two_lines():
    top = '"a\nb",c,"the\ntime"\n1,2,3\n \n'
    on = ["--on", "the time"]
    assert result(save(top), *on).to_pydict() == {"a_a b": [1], "a_c": [2], "the time": [3]}
    fails([save(top + "1,x,4\n"), *on], "column 'c', row 4")
    fails([save(top + "1,4\n"), *on], "a.csv, row 4")
    fails([save('time,"v\n1,2\n')], "row 1: a quote is opened")


def test_a_row_of_data_is_never_taken_for_the_header():
    assert result(save("time,v\n1,time\n2,x\n"))["a"].to_pylist() == ["time", "x"]
    fails([save(CLEAN + CLEAN)], "row 5 has", "row 3 has")
    at = save("time,note\n,time\n1,x\n", "at.csv")
    assert result(save("time,v\n1,2\n"), "--at", at)["note"].to_pylist() == ["time", "x"]


def test_times_in_an_index_without_a_name():
    pd.DataFrame({"v": [1, 2]}, TIMES).to_csv("a.csv")
    fails(["a.csv"], "--on column1")
    assert result("a.csv", "--on", "column1").to_pydict() == {"column1": TIMES, "a": [1, 2]}


def test_a_time_of_day_is_never_lost_beside_its_date():
    save("Date;Time;v\n31.01.2024;08:00;1\n01.02.2024;;2\n")
    fails(["a.csv"], "row 3: the row has no time")
    fails([save("a,b,v\n1,2,3\n"), "--on", "a", "--on", "b"], "Name the one column")
    alone = result(save("date,v\n08:00,1\n"), "--on", "date", "--time-format", "%H:%M")
    assert alone["date"].to_pylist() == [dt.datetime(1900, 1, 1, 8)]


def test_group_keys_in_quotes_after_a_space():
    files = save('time, "g"\n1, "x ""y"""\n'), save('time,g,v\n1,"x ""y""",3\n', "b.csv")
    assert result(*files, "--by", "g").to_pydict() == {"time": [1], "g": ['x "y"'], "b": [3]}


def test_no_mark_is_assumed_where_decimal_commas_are_likely():
    fails([save("time;version;v\n1;1.2;1,234\n")], "column 'v'", "--decimal")
    files = save("time\tv\n1\t1,5\n"), save("time\tv\n1\t1.234\n", "b.csv")
    fails(files, "b.csv", "--decimal")
    assert result(*files, "--decimal", "comma")["b"].to_pylist() == [1234]
    assert result("a.csv", save("time,v\n1,1.234\n", "b.csv"))["b"].to_pylist() == [1.234]


@pytest.mark.parametrize("marker", ["-999", "-999.0"])
def test_a_number_that_marks_a_missing_one(marker):
    pq.write_table(pa.table({"time": [-999, 2], "v": [-999, 1]}), "b.parquet")
    found = result("b.parquet", save("time;v\n-1000;-999,00\n2;1,5\n"), "--null", marker)
    assert found.to_pydict() == {"time": [-999, 2], "b": [None, 1], "a": [None, 1.5]}


def test_a_misspelt_text_column_is_refused():
    fails([save("time,version\n1,1.10\n"), "--text", "verison"], "'verison'", "--text")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_file_names_that_are_not_utf8(suffix):
    name = os.fsdecode(b"caf\xe9")
    assert run("align", save(CLEAN), "-o", name + suffix).exit_code == 0
    assert result(name + suffix)["caf\N{REPLACEMENT CHARACTER}"].to_pylist() == [1.5, 1234]


def test_names_are_only_names():
    Path("http:/host").mkdir(parents=True)
    names = ["a[1]*.csv", "http://host/it's.csv"]
    save("time,v\n1,0\n", "a1.csv")
    for name in names:
        save('t (s),"k""; --",q[0]\n2,x,5\n1,x,4\n', name)
    table = result(*names, "--on", "t (s)", "--by", 'k"; --', "--sort")
    assert table.to_pydict() == {
        "t (s)": [1, 2],
        'k"; --': ["x", "x"],
        "a[1]*": [4, 5],
        "it's": [4, 5],
    }


def test_parquet_as_pandas_and_others_write_it():
    pd.DataFrame({"v": [1, 2]}, index=pd.DatetimeIndex(TIMES)).to_parquet("a.parquet")
    labelled = pd.DataFrame({"Time": list(map(str, TIMES)), "v": ["x", "y"]}, index=["p", "q"])
    labelled.astype("category").to_parquet("b.parquet")
    table = result("a.parquet", "b.parquet")
    assert table.to_pydict() == {"time": TIMES, "a": [1, 2], "b": ["x", "y"]}
    fails([save("PAR1", "c.parquet")], "c.parquet cannot be read")
    pq.write_table(pa.table({"time": [[1]]}), "c.parquet")
    fails(["c.parquet", "--epoch", "s"], "c.parquet: 'time' is list")


def test_a_file_with_only_a_header_is_all_misses():
    table = result(save(CLEAN), save("time,v", "b.csv"))
    assert table["b"].to_pylist() == [None, None]
    assert run("align", "b.csv").stdout == "time,b\n"
    assert run("align", save("time g v\n"), "--by", "g", "--every", "0.5").stdout == "g,time,a\n"
