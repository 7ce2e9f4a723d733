"""The library's errors in the words of the command line."""

import re
from collections.abc import Mapping

from .._errors import AlignError, UnsortedError
from .stream import Stream

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_OPTIONS = "every|tolerance|lookback|delay|direction|method|dtype|threads"
_REWORDINGS = {
    r"Sort it, or pass sort=True|A stream must be .* sort it first": "Sort it, or pass --sort",
    r"Pass `at`, or set \w+ on the other series with Source": "Pass --at, --every or --union",
    r"Leave it out with Source\(.*\)": "Pick other columns with --column",
    r"Give the naive one a zone with tz_localize": "Name the naive times' zone with --zone",
    r"(?<=compared\. )Convert one": "If the numbers count from 1970, give their unit with --epoch",
    r"Pass the series as a dict .*, or rename the column": "Rename a file or a column",
    r"Pass a timedelta or a string such as '(.*)'": r"Add one, as in \1",
    r"in the same unit as the times": r"\g<0>, or name that unit with --time-unit",
    r"`(on|by)`": r"--\1",
    r"\ballow_exact_matches\b": "--no-exact-matches",
    r"needs a lookback": "needs --lookback",
    rf"(?<![\w'-])({_OPTIONS})=": r"--\1 ",
    rf"^({_OPTIONS})\b": r"--\1",
    rf"(cannot use) ({_OPTIONS})\b": r"\1 --\2",
}


def reworded(error: AlignError, streams: Mapping[str, Stream]) -> str:
    """`streams` holds each stream under the label that the library gives it."""
    message = str(error)
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    labels = re.compile(rf"(?:series|file) (?:{_QUOTED})|`at`")
    first = labels.match(message)
    if isinstance(error, UnsortedError) and first and first[0] in streams:
        number = streams[first[0]].row_number
        message = re.sub(r"(?<=row )\d+(?= has)", lambda row: str(number(int(row[0]))), message)
    return labels.sub(lambda m: streams[m[0]].label if m[0] in streams else m[0], message)
