"""The flags that both commands take."""

import codecs
import re
from collections.abc import Callable
from typing import Any

import click
import pandas as pd
import pyarrow as pa

from .._rules.rule import DIRECTIONS, METHODS
from .values import MARKS

UNITS = ["s", "ms", "us", "ns"]
INPUT = click.Path(exists=True, dir_okay=False)


def _checked(check: Callable[[str], str], hint: str) -> dict[str, Any]:
    def callback(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
        try:
            return None if value is None else check(value)
        except (ValueError, LookupError, re.error):
            raise click.BadParameter(f"{value!r} is not {hint}.") from None

    return {"callback": callback}


def _separator(text: str) -> str:
    text = {"tab": "\t", r"\t": "\t"}.get(text, text)
    if len(text.encode()) != 1 or text in '"\r\n':
        raise ValueError
    return text


def _encoding(name: str) -> str:
    "".encode(name)  # some codecs are not for text
    return codecs.lookup(name).name.removesuffix("-sig")


def _zone(name: str) -> str:
    pd.Timestamp(pa.scalar(0, pa.timestamp("s", name)).as_py())
    return name


def _time_format(format: str) -> str:
    if "%" not in format:  # pandas would take "mixed" as leave to guess
        raise ValueError
    pd.to_datetime(["?"], format=format, errors="coerce")
    return format


def _flag(name: str, metavar: str | None, help: str, **settings: Any) -> click.Option:
    return click.Option(name.split(), metavar=metavar, help=help, **settings)


AXIS = [
    _flag("--at", "FILE", "A row for each row of this file, in its order.", type=INPUT),
    _flag("--every", "DURATION", "A regular grid: 5min, or a number for numeric times."),
    _flag("--start", "TIME", "The grid's first time: 2024-01-31T08:00, or a number."),
    _flag("--end", "TIME", "The grid's last time."),
    _flag("--union", None, "A row for every distinct time.", is_flag=True),
]
COLUMNS = [
    _flag(
        "--on",
        "COLUMN",
        "The time column; 'time' by default. Repeat it if files differ.",
        multiple=True,
        default=["time"],
    ),
    _flag("--by", "COLUMN", "Match only within groups of this column. Repeatable.", multiple=True),
    _flag("--shared", "FILE", "A file for every group of --by.", multiple=True, type=INPUT),
    _flag("--long", "NAME VALUE", "Split (time, NAME, VALUE) rows into series.", nargs=2),
    _flag("--column", "COLUMN", "Keep only this value column. Repeatable.", multiple=True),
]
MATCHING = [
    _flag(
        "--direction",
        None,
        "Where to look for a sample; backward by default.",
        type=click.Choice(list(DIRECTIONS)),
        default="backward",
    ),
    _flag("--tolerance", "DURATION", "The farthest that a match may be."),
    _flag(
        "--no-exact-matches allow_exact_matches",
        None,
        "Leave out samples at exactly a row's time.",
        flag_value=False,
        default=True,
    ),
    _flag(
        "--method",
        None,
        "Take one sample (the default), interpolate, or aggregate over --lookback.",
        type=click.Choice(list(METHODS)),
        default="asof",
    ),
    _flag("--lookback", "DURATION", "The length of an aggregate's window."),
    _flag("--delay", "DURATION", "How long after its time a sample becomes known."),
    _flag(
        "--time-unit",
        None,
        "What numeric times count, for durations like 5ms.",
        type=click.Choice(UNITS),
    ),
    _flag("--skipna", None, "Pass over missing values.", is_flag=True),
    _flag("--sort", None, "Sort unsorted files, instead of refusing them.", is_flag=True),
    _flag(
        "--threads",
        "N",
        "The most threads for each of reading, sorting and matching.",
        type=click.IntRange(1),
    ),
]
READING = [
    _flag(
        "--zone",
        "ZONE",
        "The zone of times that have no offset, and of the result.",
        **_checked(_zone, "a zone such as Europe/Berlin, UTC or +01:00"),
    ),
    _flag(
        "--epoch",
        None,
        "Read numeric times as datetimes: since 1970 UTC, or a spreadsheet's days.",
        type=click.Choice([*UNITS, "spreadsheet"]),
    ),
    _flag(
        "--date-order", None, "Which is first in 01/02/2024.", type=click.Choice(["day", "month"])
    ),
    _flag(
        "--time-format",
        "FORMAT",
        "A strptime format for unusual times.",
        **_checked(_time_format, "a format such as '%d.%m.%y %H:%M'"),
    ),
    _flag("--decimal", None, "The decimal mark.", type=click.Choice(list(MARKS))),
    _flag("--null", "TEXT", "Another spelling of a missing number. Repeatable.", multiple=True),
    _flag("--text", "COLUMN", "Keep this column as text. Repeatable.", multiple=True),
    _flag(
        "--separator",
        "CHARACTER",
        "What parts the cells, if not a comma, semicolon, tab or bar.",
        **_checked(_separator, "one ASCII character, or 'tab'"),
    ),
    _flag(
        "--encoding",
        "NAME",
        "The encoding of text files; UTF-8 by default.",
        default="utf-8",
        **_checked(_encoding, "an encoding such as cp1252 or utf-16"),
    ),
]
COMMON = [
    click.Argument(["files"], nargs=-1, required=True, type=INPUT),
    *AXIS,
    *COLUMNS,
    *MATCHING,
    *READING,
    _flag("--quiet -q", None, "Show no progress bar.", is_flag=True),
]
