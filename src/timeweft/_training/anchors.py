"""The rows that a dataset's items are taken at: a grid that is never built, or listed times."""

from collections.abc import Callable

import numpy as np

from .._time.grid_rows import GridRows
from .._time.times import Times
from .._time.units import Array


class GridAnchors:
    """The owner of a row is the place of its group, which has a piece for each of `spans`."""

    def __init__(self, ticks: GridRows, spans: int) -> None:
        self.ticks, self.spans = ticks, spans
        self.counts, self.firsts = ticks.counts, ticks.stops - ticks.counts

    def locate(self, rows: Array) -> tuple[Array, Array]:
        """The piece of each row, and its step in that."""
        if len(self.counts) == 1:
            return np.zeros(len(rows), np.intp), rows
        pieces = self.ticks.stops.searchsorted(rows, "right")
        return pieces, rows - self.firsts[pieces]

    def at(self, rows: Array) -> tuple[Times, Array]:
        """The time and the owner of each row."""
        times, pieces = self.ticks.at(rows)
        return times, pieces // self.spans if self.spans > 1 else pieces

    def following(self, rows: Array, steps: Array) -> tuple[Times, Array]:
        """The times so many steps after each row, flat, and the owner of each row."""
        pieces, starts = self.locate(rows)
        if len(rows) == 1:  # which needs no broadcasting
            times = self.ticks.times(pieces, starts + steps)
        else:
            times = self.ticks.times(pieces[:, None], starts[:, None] + steps)
        return times, pieces // self.spans if self.spans > 1 else pieces

    def count_until(self, test: Callable[[Array], Array]) -> Array:
        """How many rows of each piece fail a test that, once passed, the later ones pass too."""
        low, high = np.zeros_like(self.counts), self.counts.copy()
        while len(open := np.flatnonzero(low < high)):
            middle = low[open] + (high[open] - low[open]) // 2
            passed = test(self.firsts[open] + middle)
            high[open[passed]], low[open[~passed]] = middle[passed], middle[~passed] + 1
        return low


class ListedAnchors:
    """Each row is its own owner."""

    def __init__(self, times: Times) -> None:
        self.times = times
        self.counts, self.firsts = np.array([len(times.keys)], np.int64), np.zeros(1, np.int64)

    def at(self, rows: Array) -> tuple[Times, Array]:
        return self.times.take(rows), rows

    def following(self, rows: Array, steps: Array) -> tuple[Times, Array]:
        return self.times.take((rows[:, None] + steps).ravel()), rows
