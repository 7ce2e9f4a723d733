"""A dataset of windows that are aligned when they are asked for."""

from typing import Any

import numpy as np
import pandas as pd

from .._arrays.prepared import Prepared, finished
from .._arrays.shifted import even_bounds
from .._caching import cached_property
from .._core.axis import grid_ticks
from .._core.order import first_step_back, times_ascend
from .._core.rows import Pieces, Rows
from .._errors import AT, Advice, AlignError, null_time_error, unsorted_error
from .._rules.options import positive_integer
from .._tables import lazy_copies, read_array
from .._tables.numpy import object_array
from .._tables.times import read_times, time_column
from .._time.grid import Grid
from .._time.times import Times
from .._time.units import Array, arange
from .anchors import GridAnchors, ListedAnchors
from .dataset import Dataset, Index
from .selection import Selection

# No axis has more rows than this.
ENDLESS = 2**63 - 1


class Windows(Dataset[Array]):
    """What `Aligner.windows` returns: a map-style dataset that PyTorch's DataLoader takes as is.

    `w[i]` is shaped `(length, len(columns))`, and `w[[i, j, ...]]` is a batch of those.
    """

    __module__ = "timeweft"
    _noun = "window"

    def __init__(self, source: Prepared, at: Any, length: int, stride: int) -> None:
        self._sources, self._held = [source], lazy_copies([at])
        source.check_known_by(None)
        self._rows_each = positive_integer("length", length)
        self._row_bytes = 8 + source.dtype.itemsize * len(source.columns)
        length, stride = (
            min(self._rows_each, ENDLESS),
            min(positive_integer("stride", stride), ENDLESS),
        )
        if isinstance(at, Grid):
            self._anchors = GridAnchors(grid_ticks(at, source.series, source.groups), len(at.spans))
        elif source.groups is not None or isinstance(at, str) or at is None:
            raise AlignError("windows take a grid or, without `by`, sorted times.")
        else:
            self._anchors = ListedAnchors(_sorted_times(at))
        counts = (self._anchors.counts - length) // stride + 1
        self._selection = Selection(self._anchors.firsts, counts, stride)
        self._take(np.zeros(0, np.int64), ())  # bad options should fail here, not in a worker

    def __repr__(self) -> str:
        return f"<{len(self):,} windows of {self._rows_each} x {len(self._sources[0].columns)}>"

    def times(self, index: Index) -> Any:
        """The times of a window's rows: a NumPy array, or a pandas one if they have a zone."""
        rows, shape = self._rows(index)
        native = time_column(self._times(rows)[0]).native
        if not shape and not isinstance(native, np.ndarray):
            return pd.Index(native)
        return native.reshape(*shape, self._rows_each)

    def group(self, index: Index) -> Any:
        """A window's group: a tuple for several `by` columns, and None without `by`.

        For several windows, each label is an array in the shape of the index.
        """
        (rows, shape), groups = self._rows(index, whole=False), self._sources[0].groups
        if groups is None:
            return None
        labels = [groups.shown_labels[owner] for owner in self._anchors.at(rows)[1].tolist()]
        keys = tuple(
            object_array([label[key] for label in labels]).reshape(shape)[()]
            for key in range(groups.keys)
        )
        return keys[0] if len(keys) == 1 else keys

    @cached_property
    def _steps(self) -> Array:
        return arange(self._rows_each)

    def _times(self, rows: Array) -> tuple[Times, Array]:
        return self._anchors.following(rows, self._steps if len(rows) else rows)

    def _take(self, rows: Array, shape: tuple[int, ...]) -> Array:
        (source,), length = self._sources, self._rows_each
        times, owners = self._times(rows)
        bounds = even_bounds(len(rows), length if len(rows) else 1)
        pieces = Pieces(bounds, None if source.groups is None else source.groups.codes[owners])
        shape = (*shape, length) if len(rows) or shape else (0,)
        return finished(source.fill([Rows(times, None, None, pieces)], shape))


def _sorted_times(at: Any) -> Times:
    try:
        times = read_times(read_array(at))
    except AlignError as error:
        raise error.about(AT) from None
    if not times_ascend(times, None):
        nulls = times.nulls()
        if nulls is not None:
            raise null_time_error(AT, int(nulls.argmax()))
        late, early = ((row, times.show(row)) for row in first_step_back(times.keys) or (0, 0))
        raise unsorted_error(AT, (), late, early, Advice("sort", "Windows need sorted times."))
    return times
