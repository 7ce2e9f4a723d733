"""A regular axis, as the user describes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._errors import AlignError
from .durations import Duration, DurationLike, read_duration


@dataclass(frozen=True)
class Grid:
    """What `grid` returns. A bound of None is taken from the series."""

    every: Duration
    spans: tuple[tuple[Any, Any], ...]


def grid(
    every: DurationLike,
    start: Any = None,
    end: Any = None,
    *,
    spans: Iterable[tuple[Any, Any]] | None = None,
) -> Grid:
    """The axis `start + i * every`, up to and including `end`.

    `start` defaults to the first multiple of `every` at or after the earliest sample, and `end`
    to the first grid time at or after the latest. `spans=[(start, end), ...]` joins several
    ranges. Naive bounds are read in the zone of the times, where whole days follow the wall clock.
    """
    step = read_duration("every", every, positive=True)
    if spans is None:
        return Grid(step, ((start, end),))
    if start is not None or end is not None:
        raise AlignError("a grid takes either start and end, or spans.")
    try:
        return Grid(step, tuple((first, last) for first, last in spans))
    except (TypeError, ValueError):
        raise AlignError("spans must be a list of (start, end) pairs.") from None
