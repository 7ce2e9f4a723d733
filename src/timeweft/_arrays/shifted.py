"""The rows of some anchors at each of some offsets, in pieces that the kernels can walk."""

import functools

import numpy as np

from .._core.rows import SHORT_PIECE, Pieces, Rows
from .._time.anchor_offsets import Offsets
from .._time.anchor_shifts import shifts_for
from .._time.rescaling import steps_back
from .._time.row_edges import Lane
from .._time.time_types import UNTYPED
from .._time.times import Times
from .._time.units import Array, arange

# From so many anchors with few offsets on, walking along the anchors beats a search for each.
MANY_ANCHORS = 1024


@functools.lru_cache(maxsize=64)
def _few_bounds(count: int, length: int) -> Array:
    return arange(0, count * length + 1, length)


def even_bounds(count: int, length: int) -> Array:
    """Where so many pieces of one length start and end. Do not change the result."""
    return (_few_bounds if count < MANY_ANCHORS else _few_bounds.__wrapped__)(count, length)


class ShiftedRows(Rows):
    """`times` are the anchors. Row `i * len(offsets) + j` is anchor `i` at offset `j`.

    `model` has the type of the series' times.
    """

    def __init__(
        self, times: Times, codes: Array | None, offsets: Offsets, model: Times, threads: int | None
    ) -> None:
        nulls = times.nulls()
        if times.type is UNTYPED:
            times = Times(np.zeros(len(times.keys), model.keys.dtype), model.type, model.zone)
        if nulls is not None:
            times = times.with_keys(np.where(nulls, times.keys.dtype.type(0), times.keys))
            codes = np.where(nulls, np.int32(-1), np.int32(0) if codes is None else codes)
        self.times, self.codes, self.threads = times, codes, threads
        self._model = model
        self._shifts = shifts_for(offsets, times.type, times.step)
        self._count, self._places = len(offsets), offsets.places
        self._anchors: Rows | None = None
        if self._count < SHORT_PIECE and len(times.keys) >= MANY_ANCHORS:
            self._anchors = Rows(times, codes, threads)

    def for_lane(self, lane: Lane, by_group: bool, wide: bool) -> tuple[list[Array], Pieces] | None:
        if lane.tick is None:
            self._shifts.check_fine_enough(self.times, self._model.type)
        if self._anchors is None:
            arrays, pieces = self._shifts.arrays(lane, self.times, wide), self._by_anchor()
        else:
            anchors, pieces = self._anchors.cut(self.codes is not None)
            arrays, pieces = self._shifts.arrays(lane, anchors, wide), self._by_offset(pieces)
            arrays = arrays and [keys.reshape(-1, self._count).T.ravel() for keys in arrays]
        if arrays is None:
            return None
        unstepped = self._shifts.leave_grid and any(move.steps for move in lane.moves)
        if lane.varies or self._shifts.vary or unstepped:
            back = np.logical_or.reduce(list(map(steps_back, arrays)))
            back[pieces.bounds[1:-1] - 1] = False
            pieces = pieces.cut_at(np.flatnonzero(back) + 1) if back.any() else pieces
        return arrays, pieces

    def _by_anchor(self) -> Pieces:
        bounds = even_bounds(len(self.times.keys), self._count)
        order = None if self._places is None else (bounds[:-1, None] + self._places).ravel()
        return Pieces(bounds, self.codes, order)

    def _by_offset(self, anchors: Pieces) -> Pieces:
        """The pieces of the anchors, once for each offset."""
        size, count = len(self.times.keys), self._count
        if count == 1:
            return anchors
        turns = arange(count)[:, None]
        places = turns if self._places is None else self._places[:, None]
        rows = arange(size) if anchors.order is None else anchors.order
        return Pieces(
            np.append(turns * size + anchors.bounds[:-1], size * count),
            None if anchors.groups is None else np.tile(anchors.groups, count),
            (rows * count + places).ravel(),
        )
