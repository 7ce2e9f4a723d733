"""The flags that say how files are read, and how they find columns by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .stream import BadData


@dataclass(frozen=True)
class Reading:
    on: tuple[str, ...]
    by: tuple[str, ...]
    long: tuple[str, str] | None
    column: tuple[str, ...]
    shared: tuple[str, ...]
    text: tuple[str, ...]
    null: tuple[str, ...]
    separator: str | None
    encoding: str
    decimal: str | None
    date_order: str | None
    time_format: str | None
    epoch: str | None
    zone: str | None

    @property
    def time(self) -> str:
        """The time column's name in the result."""
        return self.on[0]

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that place a sample, and hold no value."""
        return (self.time, *self.by, *(self.long or ())[:1])


def find_column(names: Sequence[str], spellings: Iterable[str]) -> int | None:
    """The position of the first spelling that is there: as it is, or else in another case."""
    for wanted in spellings:
        for fold in (str, str.casefold):
            folded = [fold(name) for name in names]
            if fold(wanted) in folded:
                return folded.index(fold(wanted))
    return None


def pick_columns(
    path: str, names: Sequence[str], reading: Reading, is_axis: bool
) -> dict[str, int]:
    """The columns to read, in the file's order: each one's name from here on, and its position."""
    keys = {reading.time: (reading.on, "Name the time column with --on.")}
    if path not in reading.shared:
        advice = "" if is_axis else " To give its samples to every group, add --shared FILE."
        keys |= {name: ((name,), f"--by needs it.{advice}") for name in reading.by}
    if not is_axis:
        keys |= {name: ((name,), "--long needs it.") for name in reading.long or ()}
    picked = {}
    for name, (spellings, advice) in keys.items():
        position = find_column(names, spellings)
        if position is None:
            raise _no_column(path, names, spellings, advice)
        picked[position] = name

    values = dict(enumerate(names)) if is_axis or not reading.long else {}
    if reading.column and not is_axis:
        found = {find_column(names, [name]) for name in reading.column}
        values = {position: name for position, name in values.items() if position in found}
        if not values:
            raise _no_column(path, names, reading.column, "Add one of those with --column.")
    picked = values | picked
    for position, name in picked.items():
        if names.count(names[position]) > 1 or list(picked.values()).count(name) > 1:
            raise BadData(f"{path} has two columns named {name!r}. Rename one.")
    return {picked[position]: position for position in sorted(picked)}


def _no_column(path: str, names: Sequence[str], spellings: Sequence[str], advice: str) -> BadData:
    found = ", ".join([*map(repr, names[:12]), *["..."] * (len(names) > 12)])
    wanted = " or ".join(map(repr, spellings))
    return BadData(f"{path} has no column {wanted}; it has {found}. {advice}")
