"""One field of a training set: an Aligner's columns at some offsets from each anchor."""

import math

import numpy as np

from .._arrays.prepared import Prepared, presence
from .._arrays.shifted import ShiftedRows
from .._core.plan import PlannedOutput
from .._core.rows import Rows
from .._errors import AlignError, Option
from .._time.anchor_limits import Shift, lengths, no_offsets
from .._time.anchor_offsets import Offsets
from .._time.anchor_shifts import shifts_for
from .._time.durations import as_float
from .._time.times import Times
from .._time.units import Array
from .anchors import GridAnchors, ListedAnchors
from .ends import Ending, check_needs_no_end, endings
from .example_anchors import Found
from .selection import counting

# How many cells, and how many rows of a grid, are held at a time while present cells are counted.
MOST_CELLS = 1 << 20
MOST_ROWS = 1 << 19


class Field:
    """It holds no series, so that it pickles alone. Its methods take the dataset's `sources`."""

    def __init__(
        self,
        sources: list[Prepared],
        number: int,
        offsets: Offsets | None,
        found: Found,
        like: Times,
    ) -> None:
        """`number` is the place of its Aligner among the sources."""
        source = sources[number]
        self._number, self._offsets, self._codes = number, offsets, found.codes[number]
        self._end_given = found.end is not None
        self._grain = None if offsets is None else offsets.grain
        source.check_known_by(offsets)
        self.rows = 1 if offsets is None else len(offsets)
        self.shape = (self.rows, len(source.columns))[offsets is None :]
        self._endings: list[Ending] = []
        none = np.zeros(0, np.intp)
        self.cells(sources, like.take(none), none)  # bad options should fail here, not in a worker
        outputs, offsets = self._future_outputs(source, like), offsets or no_offsets(like.type)
        if not found.has_end:
            check_needs_no_end(source, outputs, offsets)
        self._endings = endings(source, outputs, offsets, like, found.end)

    def _future_outputs(self, source: Prepared, like: Times) -> list[PlannedOutput]:
        """The outputs that an offset can make depend on what happens after the anchor."""
        outputs = source.plan(like, self._grain)[0].outputs
        return [own for own in outputs if not source.series[own.series].rule.sees_only_the_present]

    def _fill(self, source: Prepared, times: Times, owners: Array, shifted: bool = True) -> Array:
        codes = [None if of_owners is None else of_owners[owners] for of_owners in self._codes]
        offsets, threads = self._offsets, source.options.threads
        if offsets is None or not shifted:
            return source.fill([Rows(times, own, threads) for own in codes], (len(owners), 1))
        rows = [ShiftedRows(times, own, offsets, source.model, threads) for own in codes]
        return source.fill(rows, (len(owners), self.rows), None, self._grain)

    def _end_rows(self, ending: Ending, owners: Array) -> Array:
        codes = self._codes[ending.key]
        return owners if self._end_given or codes is None else codes[owners]

    def cells(self, sources: list[Prepared], times: Times, owners: Array) -> Array:
        """Shaped (anchors, offsets, columns), with misses as `Prepared.fill` writes them."""
        cells = self._fill(sources[self._number], times, owners)
        for ending in self._endings:
            ending.blank(cells, times, self._end_rows(ending, owners))
        return cells

    def _count(self, sources: list[Prepared], times: Times, owners: Array, shifted: bool) -> Array:
        counts = np.empty(len(owners), np.int64)
        size = max(MOST_CELLS // (max(self.shape[-1], 4) * (self.rows if shifted else 1)), 1)
        for first in range(0, len(owners), size):
            part = slice(first, first + size)
            if shifted:
                cells = self.cells(sources, times.take(part), owners[part])
            else:
                cells = self._fill(sources[self._number], times.take(part), owners[part], False)
            counts[part] = np.einsum("ijk->i", presence(cells), dtype=np.int64)
        return counts

    def count_present(
        self, sources: list[Prepared], anchors: GridAnchors | ListedAnchors, rows: Array
    ) -> Array:
        """How many cells are present at each of some ascending rows of the anchors."""
        times, owners = anchors.at(rows)
        counts = None
        if isinstance(anchors, GridAnchors) and self._offsets is not None and len(rows):
            steps = shifts_for(self._offsets, times.type, times.step).whole_steps
            known = any(one.known is not None for one in sources[self._number].series)
            if steps is not None and not known:
                counts = self._count_along(sources, anchors, rows, steps)
        if counts is None:
            return self._count(sources, times, owners, True)
        ending = [ending.near(times, self._end_rows(ending, owners)) for ending in self._endings]
        near = np.flatnonzero(np.any(ending, axis=0))
        counts[near] = self._count(sources, times.take(near), owners[near], True)
        return counts

    def _count_along(
        self, sources: list[Prepared], anchors: GridAnchors, rows: Array, steps: Array
    ) -> Array | None:
        """Offsets of whole steps land on the grid, so each of its rows is aligned only once.

        This leaves out the ends. None means that it would not pay.
        """
        pieces, places = anchors.locate(rows)
        starts = np.flatnonzero(np.diff(pieces, prepend=-1))
        sizes, span = np.diff(starts, append=len(rows)), int(steps[-1]) - int(steps[0])
        lengths = places[starts + sizes - 1] - places[starts] + 1
        if int(lengths.sum()) + span * len(starts) > min(len(rows) * self.rows // 2, MOST_ROWS):
            return None
        lengths += span
        firsts, own = np.cumsum(lengths) - lengths, pieces[starts].repeat(lengths)
        times = anchors.ticks.times(
            own, (places[starts] + steps[0]).repeat(lengths) + counting(lengths)
        )
        if (times.keys[firsts] > times.keys[firsts + lengths - 1]).any():  # they left their type
            return None
        each = self._count(sources, times, own // anchors.spans, False)
        totals = np.zeros(len(each) - span, np.int64)
        for step in (steps - steps[0]).tolist():
            totals += each[step : step + len(totals)]
        return np.asarray(totals[places + (firsts - places[starts]).repeat(sizes)])

    def least_present(self, share: float) -> int:
        return math.ceil(share * math.prod(self.shape) * (1 - 1e-12))

    def farthest_reads(self, sources: list[Prepared], like: Times) -> list[Shift]:
        """The shifts from an anchor to the latest times that its cells can depend on."""
        source, offsets = sources[self._number], self._offsets or no_offsets(like.type)
        least = lengths(offsets.durations[-1:], like.type)[0]
        latest = Offsets([d for d in offsets.durations if lengths([d], like.type)[1] >= least])
        found: dict[Shift, None] = {}
        for output in self._future_outputs(source, like):
            series, method = source.series[output.series], output.match.method
            rule, tolerance = series.rule, None
            directed = method.is_directed
            if method.takes_closest_after(rule.direction):
                tolerance = rule.tolerance
                if tolerance is None or as_float(tolerance.amount) == math.inf:
                    cause = ("direction", rule.direction) if directed else ("method", method.name)
                    raise AlignError(
                        *(series.label, ": ", Option(*cause), " may read any later sample, so no "),
                        *(
                            "split can keep it from the future. Give it a ",
                            Option("tolerance"),
                            ".",
                        ),
                    )
            found[Shift(latest, output.match.offset, tolerance)] = None
        return list(found)
