"""The errors that bad input raises.

A message is a run of pieces. Those that are not plain text say what they stand for, so a front
end such as the command can put them in its own words without reading the text.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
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
        return f"`{self.name}`" if self.value is ... else f"{self.name}={self.value!r}"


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
