"""The flags that say how one file is read, and how they find columns by name."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .stream import BadData

SKIP_ADVICE = " To leave out all rows without a time, pass --skip-untimed."
_FOLDS: list[Callable[[str], str]] = [
    str,
    str.casefold,
    lambda name: unicodedata.normalize("NFC", name.lstrip("# ")).casefold(),
]


@dataclass(frozen=True)
class Reading:
    path: str
    is_axis: bool  # the file of --at
    time: str  # the time column's name in the result
    result_zone: str | None
    sort: bool  # Whether its rows are sorted, as those of a folder always are.
    sort_asked: bool
    skip_untimed: bool
    long: tuple[str, ...]  # its NAME and VALUE, or nothing
    # The rest are the flags that take FILE=VALUE.
    on: tuple[str, ...]
    by: tuple[str, ...]  # None for a file of --shared, and every file's keys for the axis.
    known_at: str | None
    date: str | None
    column: tuple[str, ...]
    names: str | None
    header_line: str | None
    text: tuple[str, ...]
    null: tuple[str, ...]
    separator: str | None
    encoding: str | None
    decimal: str | None
    date_order: str | None
    time_format: str | None
    epoch: str | None
    zone: str | None

    @property
    def times(self) -> tuple[str, ...]:
        return (self.time, self.known_at) if self.known_at else (self.time,)

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that place a sample, and hold no value."""
        return (*self.times, *self.by, *self.long[:1])

    @property
    def formats_no_date(self) -> bool:
        return not re.search("%[YyGcxdjm]", self.time_format or "%Y")

    def flag(self, name: str, *values: str) -> str:
        """A flag for this file alone, as advice: for all files, it could misread another."""
        return " or ".join(f"--{name} {shlex.quote(f'{self.path}={value}')}" for value in values)


def find_column(names: Sequence[str], spellings: Iterable[str]) -> int | None:
    """Where the first spelling is that is there: as it is, in another case, or after a #."""
    for wanted in spellings:
        for fold in _FOLDS:
            folded = list(map(fold, names))
            if fold(wanted) and fold(wanted) in folded:
                return folded.index(fold(wanted))
    return None


def pick_columns(names: Sequence[str], reading: Reading) -> dict[str, int]:
    """The columns to read, in the file's order: each one's name from here on, and its position."""
    sharing = "" if reading.is_axis else " To give its samples to every group, add --shared FILE."
    needs = {reading.time: "Name the time column with --on."}
    needs |= dict.fromkeys(reading.times[1:], "For some files only, pass --known-at FILE=COLUMN.")
    needs |= dict.fromkeys(reading.by, f"--by needs it.{sharing}")
    needs |= dict.fromkeys(reading.long, "--long needs it.")
    picked = {}
    for name, advice in needs.items():
        spellings = reading.on if name == reading.time else [name]
        position = find_column(names, spellings)
        if position is None:
            raise no_column(reading, names, spellings, advice)
        picked[position] = name

    if not reading.long:
        date = find_column(names, [reading.date or ""])
        picked = {at: names[at] for at in pick_values(names, reading) if at != date} | picked
    for position, name in picked.items():
        if names.count(names[position]) > 1 or list(picked.values()).count(name) > 1:
            raise BadData(f"{reading.path} has two columns named {name!r}. Rename one.")
    return {picked[position]: position for position in sorted(picked)}


def pick_values(names: Sequence[str], reading: Reading) -> list[int]:
    """The positions of the names that --column leaves."""
    if found := find_columns(names, reading.column) if reading.column else [*range(len(names))]:
        return found
    raise no_column(reading, names, reading.column, "Add one of those with --column.")


def find_columns(names: Sequence[str], wanted: Iterable[str]) -> list[int]:
    found = {find_column(names, [name]) for name in wanted}
    return sorted(position for position in found if position is not None)


def no_column(reading: Reading, names: Sequence[str], wanted: Sequence[str], hint: str) -> BadData:
    found = ", ".join([*map(repr, names[:12]), *["..."] * (len(names) > 12)])
    missing = " or ".join(map(repr, wanted))
    return BadData(f"{reading.path} has no column {missing}; it has {found}. {hint}")
