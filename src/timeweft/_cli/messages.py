"""The library's errors in the words of the command line."""

from collections.abc import Mapping

import pyarrow as pa

from .._errors import AT, Advice, AlignError, Option, Row, SeriesName
from .inputs import Input

_ADVICE = {
    "sort": "Sort it, or pass --sort.",
    "axis": "Pass --at, --every or --union. For a file's own rows, name it with --at as well.",
    "columns": "Pick other columns with --column.",
    "zone": "Name the naive times' zone with --zone FILE=ZONE.",
    "convert": "If the numbers count from 1970, give their unit with --epoch FILE=UNIT.",
    "rename": "Rename a file or a column.",
    "number": "Pass a number, or describe the times with --time-unit, --epoch or --time-format.",
    "unit": "Add one, as in 5s.",
}


def worded(error: AlignError, inputs: Mapping[object, Input]) -> str:
    """Without `inputs` the error is about the flags, and so about every file alike."""
    words, subject = [], None
    for piece in error.args[2 * (not inputs and error.args[1:2] == (": ",)) :]:
        if (isinstance(piece, SeriesName) or piece == AT) and piece in inputs:
            subject = inputs[piece]
            piece = subject.stream.label
        elif isinstance(piece, SeriesName):
            piece = piece.key
        elif isinstance(piece, Row) and subject:
            piece = Row(subject.stream.row_number(subject.first_row + piece.number))
        elif isinstance(piece, Option):
            if piece.name == "allow_exact_matches":
                piece = Option("no_exact_matches")
            flag = f"--{piece.name.replace('_', '-')}"
            values = piece.value if isinstance(piece.value, list) else [piece.value]
            piece = " ".join(flag if value is ... else f"{flag} {value!r}" for value in values)
        elif isinstance(piece, Advice):
            caveat = _against_sorting(subject) if subject and piece.remedy == "sort" else ""
            piece = Advice(piece.remedy, _ADVICE.get(piece.remedy, piece.text) + caveat)
        words.append(str(piece))
    return "".join(words)


def _against_sorting(one: Input) -> str:
    """Where a clock went back, sorting would mix the rows before and after."""
    type, reading = one.stream.schema.field(one.reading.time).type, one.reading
    if reading.formats_no_date and one.file.date is None:
        return " But if it runs past midnight, add its dates instead."
    if pa.types.is_timestamp(type) and type.tz is None:
        return f" But if summer time ended there, pass {reading.flag('zone', 'ZONE')} instead."
    return " But if its clock was reset there, split the file instead."
