"""Before the shuffle: which cells each row goes to.

An axis row goes to one cell. A sample goes to each cell whose times may need it, and a few too many
do no harm. Every chunk of a series also sends each cell its nearest sample on either side. The
true neighbour is then among those, however many empty cells lie between, and no cell waits for
another.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from .. import _kernels
from .._tables import Array
from .._tables.arrow import LIBRARY as ARROW
from .._tables.values import absent
from ._layout import Layout
from ._order import in_sample_order
from ._parcels import Parcel, gathered, slices, to_batches
from ._parts import TIME, Part, positions_of, times_of
from ._types import conformed

CHUNK_BYTES = 32 << 20
# Far more than the relative error of positions, and of the sums of them.
SLACK = 2.0**-48


def route(
    parts: dict[int, Part], layout: Layout, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Parcels from rows of a part's columns, then any group hash, then its number if need be."""
    chunks = gathered(filter(len, batches), pa.RecordBatch.get_total_buffer_size, CHUNK_BYTES)
    return to_batches(
        Parcel(band, cell, number, batch.serialize())
        for chunk in chunks
        for number, table in _by_part(pa.Table.from_batches(chunk).combine_chunks(), parts)
        for band, rows in _by_band(table, parts[number], layout)
        for cell, own in _by_cell(rows, parts[number], layout, band)
        for batch in slices(own)
    )


def _split(table: pa.Table, numbers: Array) -> Iterator[tuple[int, pa.Table]]:
    """The rows that have each number."""
    bounds = np.concatenate([[0], np.bincount(numbers).cumsum()])
    if (numbers[1:] < numbers[:-1]).any():
        narrow = numbers.astype(np.min_scalar_type(len(bounds)))  # which NumPy sorts by radix
        table = table.take(np.argsort(narrow, kind="stable"))
    for number in np.flatnonzero(np.diff(bounds)).tolist():
        yield number, table[bounds[number] : bounds[number + 1]]


def _by_part(chunk: pa.Table, parts: dict[int, Part]) -> Iterable[tuple[int, pa.Table]]:
    if len(parts) == 1:
        return [(number, chunk) for number in parts]
    return _split(chunk, chunk.columns[-1].to_numpy())


def _by_band(table: pa.Table, part: Part, layout: Layout) -> Iterable[tuple[int, pa.Table]]:
    if part.rule is not None:  # a sample with no time never matches
        nulls = times_of(table.column(part.schema.get_field_index(TIME))).nulls()
        table = table if nulls is None else table.filter(~nulls)
    if not len(table):
        return []
    rows = conformed(table.columns, part.schema)
    if part.keys:
        return _split(rows, layout.bands_of(table.column(len(part.schema))))
    return [(band, rows) for band in range(len(layout.edges) + 1)]


def _by_cell(
    table: pa.Table, part: Part, layout: Layout, band: int
) -> Iterator[tuple[int, pa.Table]]:
    if band not in layout.cuts:
        yield 0, table
    elif part.rule is None:
        yield from _split(table, layout.cells_of(band, positions_of(table[TIME])))
    else:
        table, bounds = in_sample_order(table, part)
        for start, stop in pairwise(bounds):  # several groups only if their hashes collide
            yield from _samples_by_cell(table[start:stop], part, layout.cuts[band])


def _samples_by_cell(group: pa.Table, part: Part, cuts: Array) -> Iterator[tuple[int, pa.Table]]:
    assert part.rule is not None
    with np.errstate(over="ignore"):
        slack = SLACK * np.abs(cuts) + SLACK * part.delay + SLACK * part.lookback
        lows = cuts[:-1] - part.delay - part.lookback - slack[:-1]
        highs = cuts[1:] - part.delay + slack[1:]
    positions = positions_of(group[TIME])
    starts, stops = positions.searchsorted(lows), positions.searchsorted(highs, "right")

    wanted = np.full(len(group), part.rule.aggregates)
    neighbours = [np.full(len(starts), -1)]
    for rows in _candidates(group, part):
        wanted[rows] = True
        padded = np.append(rows, -1)
        if part.rule.method != _kernels.FORWARD:
            neighbours.append(padded[rows.searchsorted(starts) - 1])
        if part.rule.method != _kernels.BACKWARD:
            neighbours.append(padded[rows.searchsorted(stops)])
    for cell, (start, stop, outside) in enumerate(zip(starts, stops, np.transpose(neighbours))):
        before, after = outside[(outside >= 0) & (outside < start)], outside[outside >= stop]
        inside = start + np.flatnonzero(wanted[start:stop])
        rows = np.concatenate([np.unique(before), inside, np.unique(after)])
        if len(rows):
            yield cell, group.take(rows)


def _candidates(group: pa.Table, part: Part) -> Iterator[Array]:
    """The rows that a single match can be: of all samples, then of each column's present ones.

    Of samples with one time only the first and last count, so a stuck clock cannot flood a cell.
    """
    assert part.rule is not None
    if part.rule.aggregates:
        return
    times = times_of(group[TIME]).keys
    gaps = [absent(ARROW.column(group[name])) for name in part.values] if part.rule.skipna else []
    for rows in (np.arange(len(times)), *(np.flatnonzero(~gap) for gap in gaps if gap is not None)):
        own, keep = times[rows], np.ones(len(rows), bool)
        keep[1:-1] = (own[1:-1] != own[:-2]) | (own[1:-1] != own[2:])
        yield rows[keep]
