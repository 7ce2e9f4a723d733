"""After the shuffle: aligning each cell."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import pyarrow as pa

from .._api.align import align
from ._layout import Layout
from ._order import in_sample_order
from ._parcels import Parcel, from_batches, gathered, slices
from ._parts import TIME, Part, positions_of
from ._types import conformed

# The result is made in pieces of this many values for each row that a cell may hold.
VALUES_PER_ROW = 8


@dataclass(frozen=True)
class Matching:
    """What each cell does. The axis is the last part, so that it can stream past the samples."""

    series: list[Part]
    axis: Part
    union: bool  # whether the axis comes from the samples, and has no parcels
    layout: Layout
    options: dict[str, Any]
    schema: pa.Schema
    rows_per_cell: int

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for (band, cell), parcels in groupby(from_batches(batches), lambda parcel: parcel[:2]):
            yield from self._align_cell(band, cell, parcels)

    def _align_cell(
        self, band: int, cell: int, parcels: Iterator[Parcel]
    ) -> Iterator[pa.RecordBatch]:
        received, axis = self._receive(parcels)
        if axis is None and not self.union:
            return
        tables = [
            in_sample_order(pa.Table.from_batches(received.pop(0), part.schema), part)[0]
            for part in self.series
        ]
        sources = {p.name: p.source(table, p.values) for p, table in zip(self.series, tables)}
        rows = max(1, self.rows_per_cell * VALUES_PER_ROW // len(self.schema))
        pieces = (
            batch[start : start + rows]
            for batch in axis or self._union(band, cell, tables)
            for start in range(0, len(batch), rows)
        )
        for batches in gathered(pieces, len, rows):
            result = self._align(sources, pa.Table.from_batches(batches), **self.options)
            yield from slices(conformed(result.columns, self.schema))

    def _receive(
        self, parcels: Iterator[Parcel]
    ) -> tuple[list[list[pa.RecordBatch]], Iterator[pa.RecordBatch] | None]:
        """Each series' samples, and the axis rows that follow them, if any do."""
        received: list[list[pa.RecordBatch]] = [[] for _ in self.series]
        for parcel in parcels:
            if parcel.part == len(self.series):
                return received, (p.opened(self.axis.schema) for p in chain([parcel], parcels))
            received[parcel.part].append(parcel.opened(self.series[parcel.part].schema))
        return received, None

    def _union(self, band: int, cell: int, tables: list[pa.Table]) -> list[pa.RecordBatch]:
        """The distinct times of the samples, less those that belong to other cells."""
        times = {p.name: p.source(table, []) for p, table in zip(self.series, tables)}
        union = conformed(self._align(times, "union").columns, self.axis.schema)
        return slices(union.filter(self.layout.cells_of(band, positions_of(union[TIME])) == cell))

    def _align(self, sources: dict[Any, Any], at: Any, **options: Any) -> pa.Table:
        return align(sources, at, on=TIME, by=self.axis.keys or None, **options)
