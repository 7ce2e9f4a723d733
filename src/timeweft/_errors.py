"""The errors that bad input raises.

A message is a run of pieces. Those that are not plain text say what they stand for, so a front
end such as the command can put them in its own words without reading the text.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

T = TypeVar("T")
# Names of arguments that would read as part of the sentence.
EVERYDAY_WORDS = ("at", "on", "by", "columns", "group", "groups", "unique", "wrap", "end")


@dataclass(unsafe_hash=True)  # a frozen one takes over twice as long to make
class SeriesName:
    """A series by its dict key or list position. `segment` holds the key of its segment, if any."""

    key: Hashable
    segment: tuple[Hashable, ...] = ()

    def __str__(self) -> str:
        return f"series {self.key!r}" + "".join(f" of segment {key!r}" for key in self.segment)


@dataclass(frozen=True)
class ColumnName:
    name: Hashable

    def __str__(self) -> str:
        return f"column {self.name!r}"


@dataclass(frozen=True)
class Row:
    """A row of the series or axis that the message names, from 0."""

    number: int

    def __str__(self) -> str:
        return f"row {self.number}"


@dataclass(frozen=True)
class Option:
    """An argument of the call, and its value unless that is left out."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is not ...:
            return f"{self.name}={self.value!r}"
        return f"`{self.name}`" if self.name in EVERYDAY_WORDS else self.name


@dataclass(frozen=True)
class Advice:
    """What to do about it in Python. `remedy` names the step, for front ends that spell it."""

    remedy: str
    text: str

    def __str__(self) -> str:
        return f" {self.text}"


AT = Option("at")


class AlignError(ValueError):
    """The input cannot be aligned. The message says which series, why, and what to do."""

    __module__ = "timeweft"

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    def part(self, kind: type[T]) -> T | None:
        """The first piece of a kind, such as the series or the row."""
        return next((piece for piece in self.args if isinstance(piece, kind)), None)

    def about(self, *subject: object) -> Self:
        """This error, opening with what it concerns."""
        if self.args[: len(subject)] == subject:
            return self
        return type(self)(*subject, ": ", *self.args)


class UnsortedError(AlignError):
    """A series steps back in time."""

    __module__ = "timeweft"


SORT_ADVICE = Advice("sort", "Sort it, or pass sort=True.")


def unsorted_error(
    subject: object,
    group: tuple[object, ...],
    late: tuple[int, str],
    early: tuple[int, str],
    advice: Advice = SORT_ADVICE,
) -> UnsortedError:
    """`late` is the row that steps back with its time, and `early` the row before it."""
    within = f" within group {group if len(group) > 1 else group[0]!r}" if group else ""
    return UnsortedError(
        *(subject, f" is not sorted by time{within}: ", Row(late[0]), f" has {late[1]}, but "),
        *(Row(early[0]), f" has {early[1]}.", advice),
    )


def null_time_error(subject: object, row: int) -> AlignError:
    return AlignError(
        subject, " has a null time in ", Row(row), ". Drop the rows that have no time."
    )
