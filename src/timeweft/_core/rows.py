"""The times to match, cut into pieces that each ascend within one group."""

import functools
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._machine import threads_for
from .._time.rescaling import as_numbers, steps_back
from .._time.row_edges import Lane
from .._time.times import Times
from .._time.units import Array, arange
from .order import ascends_between, time_order, times_ascend

# Sorting the rows pays when the pieces are many and shorter than this.
SHORT_PIECE = 16
FEW_PIECES = 128


class Pieces(NamedTuple):
    """What `_kernels.Run.add` takes. See `Axis` in the kernels."""

    bounds: Array
    groups: Array | None = None
    order: Array | None = None
    codes: Array | None = None

    def cut_at(self, rows: Array) -> "Pieces":
        """These pieces, with a new one starting at each of some rows."""
        bounds = np.union1d(self.bounds, rows)
        owners = self.bounds.searchsorted(bounds[:-1], "right") - 1
        return Pieces(bounds, None if self.groups is None else self.groups[owners], self.order)


@functools.lru_cache(maxsize=64)
def one_piece(size: int) -> Pieces:
    """Do not change the result."""
    return Pieces(np.array([0, size] if size else [0], np.intp))


class Rows:
    """The time and group code of each row of a result."""

    # Whether they are a grid's in any order. Two of one time may then move apart by its steps.
    loose = False
    # The same rows in groups of their own, where `codes` do not tell all of those apart.
    fully_grouped: "Rows | None" = None

    def __init__(
        self, times: Times, codes: Array | None, threads: int | None, known: Pieces | None = None
    ) -> None:
        self.times = times
        self.codes = codes
        self.threads = threads
        self._cuts: dict[bool, tuple[Times, Pieces]] = {}
        if known is None:
            self.ascends = times_ascend(times, threads)
            if self.ascends:
                whole = one_piece(len(times.keys))
                self._cuts[False] = times, whole if codes is None else whole._replace(codes=codes)
        else:
            self.ascends = len(known.bounds) <= 2 and known.groups is None
            self._cuts[False] = self._cuts[True] = times, known

    def cut_into_windows(self, length: int) -> None:
        """Start a piece every `length` rows, so that none spans the gap between two windows."""
        for by_group in {False, self.codes is not None}:
            times, pieces = self.cut(by_group)
            if pieces.order is None:
                self._cuts[by_group] = times, pieces.cut_at(arange(0, len(times.keys), length))

    def cut(self, by_group: bool) -> tuple[Times, Pieces]:
        """The times in the order of their pieces, with 0 for null, and those pieces."""
        found = self._cuts.get(by_group)
        if found is None:
            found = self._cuts[by_group] = self._cut(self.codes if by_group else None)
        return found

    def for_lane(self, lane: Lane, by_group: bool, wide: bool) -> tuple[list[Array], Pieces] | None:
        """The lane's arrays, and pieces in which they all ascend. None if they must be `wide`."""
        if lane.paired and not by_group and self.fully_grouped is not None:
            return self.fully_grouped.for_lane(lane, by_group, wide)
        times, pieces = self.cut(by_group or lane.paired)
        arrays = lane.arrays(times, wide)
        if arrays is None:
            return None
        may_step_back = lane.varies or self.loose
        if lane.paired and (may_step_back or pieces.groups is not None or not self.ascends):
            return _whole_groups(arrays, pieces)
        if may_step_back:
            back = np.logical_or.reduce(list(map(steps_back, arrays)))
            pieces = pieces.cut_at(np.flatnonzero(back) + 1)
        return arrays, pieces

    def _cut(self, codes: Array | None) -> tuple[Times, Pieces]:
        times, size = self.times, len(self.times.keys)
        if self.ascends and codes is None:
            return self._cuts[False]
        nulls = None if self.ascends else times.nulls()
        if nulls is not None:
            times = times.with_keys(np.where(nulls, times.keys.dtype.type(0), times.keys))
            codes = np.where(nulls, np.int32(-1), np.int32(0) if codes is None else codes)
        keys, order = times.sortable(), None
        found = _kernels.find_runs(keys, codes, max(FEW_PIECES, size // SHORT_PIECE))
        if found is None:
            order = self._order(keys, codes)
            codes = None if codes is None else codes[order]
            times = times.take(order)
            found = _kernels.find_runs(times.sortable(), codes, size)
            assert found is not None
        return times, Pieces(found, None if codes is None else codes[found[:-1]], order)

    def _order(self, keys: Array, codes: Array | None) -> Array:
        """The rows by group, then time."""
        if codes is None:
            return time_order(keys)
        codes = codes + np.int32(1)
        groups, threads = int(codes.max()) + 1, threads_for(4 * len(keys), self.threads)
        bounds, (grouped, order) = _kernels.partition(codes, groups, [keys, None], threads)
        if self.ascends or ascends_between(grouped, bounds):
            return order
        order = time_order(keys)
        return _kernels.partition(codes[order], groups, [order], threads)[1][0]


def _whole_groups(arrays: list[Array], pieces: Pieces) -> tuple[list[Array], Pieces]:
    """One piece for each group, with rows of one time in their given order."""
    size, lengths = len(arrays[0]), np.diff(pieces.bounds)
    groups = np.zeros(len(lengths), np.int32) if pieces.groups is None else pieces.groups
    in_order = pieces.order is None and len(np.unique(groups)) == len(groups)
    if in_order and np.isin(np.flatnonzero(steps_back(arrays[0])) + 1, pieces.bounds).all():
        return arrays, pieces
    codes = groups.repeat(lengths)
    places = arange(size) if pieces.order is None else pieces.order
    order = np.lexsort((places, as_numbers(arrays[0]).copy(), codes))
    groups, starts = np.unique(codes[order], return_index=True)
    return [keys[order] for keys in arrays], Pieces(np.append(starts, size), groups, places[order])
