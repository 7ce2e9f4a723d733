"""The times to match, cut into pieces that each ascend within one group."""

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._machine import threads_for
from .._tables import Array
from .._tables.times import Times
from .samples import ascends_between, time_order, times_ascend

# Sorting the rows pays when the pieces are many and shorter than this.
SHORT_PIECE = 16
FEW_PIECES = 128


class Pieces(NamedTuple):
    """What `_kernels.Run.add` takes. See `Axis` in the kernels."""

    bounds: Array
    groups: Array | None = None
    order: Array | None = None
    codes: Array | None = None


def whole_axis(rows: int, codes: Array | None = None) -> Pieces:
    """All rows as one piece."""
    return Pieces(np.array([0, rows] if rows else [0], np.intp), None, None, codes)


class Rows:
    """The time and group code of each row of a result."""

    def __init__(
        self, times: Times, codes: Array | None, threads: int | None, known: Pieces | None = None
    ) -> None:
        self.times = times
        self.codes = codes
        self.threads = threads
        self._cuts: dict[bool, tuple[Array, Pieces]] = {}
        if known is None:
            self.ascends = times_ascend(times, threads)
        else:
            self.ascends = len(known.bounds) <= 2 and known.groups is None
            self._cuts = dict.fromkeys((False, True), (times.keys, known))

    def cut_into_windows(self, length: int) -> None:
        """Start a piece every `length` rows, so that none spans the gap between two windows."""
        for by_group in {False, self.codes is not None}:
            keys, (bounds, groups, order, _) = self.cut(by_group)
            if order is None:
                finer = np.union1d(bounds, np.arange(0, len(keys), length))
                groups = (
                    None if groups is None else groups[bounds.searchsorted(finer[:-1], "right") - 1]
                )
                self._cuts[by_group] = keys, Pieces(finer, groups)

    def cut(self, by_group: bool) -> tuple[Array, Pieces]:
        """The keys in the order of their pieces, and those pieces."""
        if by_group not in self._cuts:
            self._cuts[by_group] = self._cut(self.codes if by_group else None)
        return self._cuts[by_group]

    def _cut(self, codes: Array | None) -> tuple[Array, Pieces]:
        times, size = self.times, len(self.times.keys)
        if self.ascends and codes is None:
            return times.keys, whole_axis(size, self.codes)
        nulls = None if self.ascends else times.nulls()
        if nulls is not None:
            times = Times(np.where(nulls, times.keys.dtype.type(0), times.keys), times.type)
            codes = np.where(nulls, np.int32(-1), np.int32(0) if codes is None else codes)
        keys, order = times.sortable(), None
        found = _kernels.find_runs(keys, codes, max(FEW_PIECES, size // SHORT_PIECE))
        if found is None:
            order = self._order(keys, codes)
            codes = None if codes is None else codes[order]
            times = Times(times.keys[order], times.type)
            found = _kernels.find_runs(times.sortable(), codes, size)
            assert found is not None
        return times.keys, Pieces(found, None if codes is None else codes[found[:-1]], order)

    def _order(self, keys: Array, codes: Array | None) -> Array:
        """The rows by group, then time."""
        if codes is None:
            return time_order(keys, stable=False)
        codes = codes + np.int32(1)
        groups, threads = int(codes.max()) + 1, threads_for(4 * len(keys), self.threads)
        bounds, (grouped, order) = _kernels.partition(codes, groups, [keys, None], threads)
        if self.ascends or ascends_between(grouped, bounds):
            return order
        order = time_order(keys, stable=False)
        return _kernels.partition(codes[order], groups, [order], threads)[1][0]
