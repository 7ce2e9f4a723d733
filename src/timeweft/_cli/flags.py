"""The flags that both commands take."""

import codecs
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import click
import pandas as pd
import pyarrow as pa

from .._rules.methods import METHODS
from .._rules.rule import DIRECTIONS, KNOWN_BY, REVISIONS
from .._time.calendar import tzinfo_of
from .clocks import PER_SECOND
from .header import SPACES
from .values import MARKS

LISTS = ("method", "lookback", "offset")
LAST_HEADER_LINE = 100_000


def _separator(text: str) -> str:
    named = {"tab": "\t", r"\t": "\t", "space": SPACES}
    return named.get(text) or text * (len(text.encode()) == 1 and text not in '"\r\n')


def _encoding(name: str) -> str:
    "".encode(name)  # some codecs are not for text
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _zone(name: str) -> str:
    tzinfo_of(name)
    pa.scalar(0, pa.timestamp("s", name)).as_py()  # Arrow must know it too.
    return name


def _time_format(format: str) -> str:
    pd.to_datetime(["?"], format=format, errors="coerce")
    # pandas would take "mixed" as leave to guess, and ignore AM and PM beside %H.
    return format * ("%" in format and ("%I" in format) == ("%p" in format))


def _line_number(text: str) -> str:
    return text if text.isdecimal() and 0 < int(text) <= LAST_HEADER_LINE else ""


def _one_of(choices: Iterable[str]) -> tuple[Callable[[str], str], str]:
    return lambda text: text * (text in choices), f"one of {', '.join(choices)}"


# What a flag makes of its value, which is nothing if that is wrong, and what the value should be.
_CHECKS = {
    "zone": (_zone, "a zone such as Europe/Berlin, UTC or +01:00"),
    "epoch": _one_of([*PER_SECOND, "spreadsheet"]),
    "date_order": _one_of(["day", "month"]),
    "time_format": (_time_format, "a format such as '%d.%m.%y %H:%M' or '%m/%d/%y %I:%M %p'"),
    "decimal": _one_of(MARKS),
    "header_line": (_line_number, f"a line number from 1 to {LAST_HEADER_LINE:,}"),
    "separator": (_separator, "one ASCII character, 'tab' or 'space'"),
    "encoding": (_encoding, "an encoding such as cp1252 or utf-16"),
}


def checked(name: str, value: str) -> str:
    """The value of one of `READING`, after any FILE= is taken off."""
    flag = f"--{name.replace('_', '-')} {value!r}"
    if name in (*_CHECKS, "null") and re.match(r"[^%]+\.\w+=", value):
        raise click.UsageError(f"{flag} is for a file that is not among the inputs.")
    with suppress(ValueError, LookupError, OSError, re.error):
        if result := _CHECKS[name][0](value):
            return result
    if name in _CHECKS:
        raise click.UsageError(f"{flag} is not {_CHECKS[name][1]}.")
    return value


def _flag(usage: str, help: str, choices: Iterable[str] = (), **settings: Any) -> click.Option:
    """`usage` has the flag's names, and then in capitals what it takes."""
    names, _, metavar = usage.partition("  ")
    settings |= {"type": click.Choice(list(choices))} if choices else {}
    settings |= {} if metavar or choices else {"is_flag": True}
    if names[2:] in LISTS:
        help, settings["multiple"] = f"{help} Repeatable.", True
    return click.Option(names.split(), metavar=metavar or None, help=help, **settings)


_INPUT = click.Path(exists=True)
READING = {
    "--on  COLUMN": "The time column; 'time' by default. Repeat it if files differ.",
    "--by  COLUMN": "Match only within groups of this column. Repeatable.",
    "--known-at  COLUMN": "A time column that says when each sample became known.",
    "--date  COLUMN": "The dates that go with times of day; 'date' by default.",
    "--column  COLUMN": "Keep only this value column, or name of --long. Repeatable.",
    "--names  A,B": "The column names of a file without a header.",
    "--header-line  N": "The line of the header, from 1, if another table stands above it.",
    "--zone  ZONE": "The zone of times that have no offset, and of the result.",
    "--epoch  UNIT": "Read numbers as datetimes: s, ms, us or ns since 1970 UTC, or spreadsheet.",
    "--date-order  ORDER": "Which is first in 01/02/2024: day or month.",
    "--time-format  FORMAT": "A strptime format for unusual times.",
    "--decimal  MARK": "The decimal mark: point or comma.",
    "--null  TEXT": "Another spelling of a missing number. Repeatable.",
    "--text  COLUMN": "Keep this column as text. Repeatable.",
    "--separator  CHARACTER": "What parts the cells, if the header does not show it.",
    "--encoding  NAME": "The encoding of text files; UTF-8 by default.",
}
COMMON = [
    click.Argument(["files"], nargs=-1, required=True, type=_INPUT),
    _flag("--at  FILE", "A row for each row of this file, in its order.", type=_INPUT),
    _flag("--every  DURATION", "A regular grid: 5min, 1mo, or a number for numeric times."),
    _flag("--start  TIME", "The grid's first time: 2024-01-31T08:00, or a number."),
    _flag("--end  TIME", "The grid's last time."),
    _flag("--union", "A row for every distinct time."),
    _flag("--shared  FILE", "A file for every group of --by.", multiple=True, type=_INPUT),
    _flag("--long  NAME VALUE", "Split (time, NAME, VALUE) rows into series.", nargs=2),
    _flag("--direction", "Where to look for a sample; backward by default.", DIRECTIONS),
    _flag("--tolerance  DURATION", "The farthest that a match may be."),
    _flag(
        "--exact-matches/--no-exact-matches",
        "Whether a sample at exactly a row's time counts. By default it does, except in a bin.",
        default=None,
    ),
    _flag("--method", "Take one sample (the default), interpolate, or aggregate.", METHODS),
    _flag(
        "--lookback  DURATION",
        "The length of an aggregate's window; without it, --every gives bins.",
    ),
    _flag("--offset  DURATION", "Added to each row's time: -1h gives the value an hour before."),
    _flag("--known-by", "Whether a positive --offset also moves what is known.", KNOWN_BY),
    _flag("--revisions", "What a second sample with the same time does to the first.", REVISIONS),
    _flag("--wrap  LOW HIGH", "The values are angles on this range.", nargs=2, type=float),
    _flag("--delay  DURATION", "How long after its time a sample becomes known."),
    _flag("--time-unit", "What numeric times count, for durations like 5ms.", PER_SECOND),
    _flag("--skipna", "Pass over missing values."),
    _flag("--skip-untimed", "Leave out the rows of a series that have no time."),
    _flag("--sort", "Sort unsorted files, instead of refusing them."),
    *(_flag(use.replace("  ", "  [FILE=]"), help, multiple=True) for use, help in READING.items()),
    _flag("--verbatim", "Write text as it is, even if a spreadsheet would run it as a formula."),
    _flag("--threads  N", "The most threads for reading or matching.", type=click.IntRange(1)),
    _flag("--quiet -q", "Show no progress bar."),
]
