"""The one record in which samples are held, cut and joined once they have been read.

The driver, streams, live series and Spark all pass `Samples` to each other and to `Reach`. Each
of its parts has one entry for each sample, so a further part is added here and nowhere else:

    times   10   20   20   35
    by      "a"  "b"  "a"  "a"     codes  0  1  0  0
    columns 1.5  NaN  2.5  3.0     gaps   .  x  .  .
    known   11   26   22   35

The rows of a stream's axis are held in the same record.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .._kernels import Column
from .._time.times import Times, join_times
from .._time.units import Array
from .values import join_columns, rows_of_column


class Samples:
    """Samples with their groups, their values and the times at which they became known.

    Attributes:
        times: When each was measured.
        by: The columns that name its group, if the series has groups.
        columns: Its values or, for the rows of an axis, all that passes through to the result.
        known: When each became known, if the series has `known_at`.
        index: The pandas index of an axis' rows, if the result keeps it.
        codes: Each sample's group as a number from 0. `Reach` reads these in place of `by`.
        gaps: For each value column, where it has no value, or None if it always has one. `Reach`
            reads these in place of `columns`, and only for `skipna`.
        origin: The `lazy_copies` of the table whose memory it shares. While these live, pandas
            copies that table before it writes to it.
    """

    __slots__ = ("by", "codes", "columns", "gaps", "index", "known", "origin", "times")

    def __init__(
        self,
        times: Times,
        by: Sequence[Column] = (),
        columns: Sequence[Column] = (),
        known: Times | None = None,
        *,
        index: Any = None,
        codes: Array | None = None,
        gaps: Sequence[Array | None] = (),
    ) -> None:
        self.times, self.by, self.columns, self.known = times, list(by), list(columns), known
        self.index, self.codes, self.gaps = index, codes, gaps
        self.origin: list[object] = []

    def __len__(self) -> int:
        return len(self.times.keys)

    def __getitem__(self, rows: slice | Array) -> "Samples":
        """Take some samples. A slice shares this memory, and an array of positions copies it."""
        taken = Samples(
            self.times.take(rows),
            [rows_of_column(column, rows) for column in self.by],
            [rows_of_column(column, rows) for column in self.columns],
            None if self.known is None else self.known.take(rows),
            index=None if self.index is None else self.index[rows],
            codes=None if self.codes is None else self.codes[rows],
            gaps=[None if flags is None else flags[rows] for flags in self.gaps],
        )
        if isinstance(rows, slice):
            taken.origin = self.origin
        return taken

    def keys_only(self) -> "Samples":
        """Return the same samples without their values."""
        return Samples(self.times, self.by, known=self.known)


def concatenate(parts: Sequence[Samples]) -> Samples:
    """Put samples of one type end to end.

    `codes` and `gaps` are left out, since they hold only for the part that they were found for.
    """
    parts = [part for part in parts if len(part)] or parts[:1]
    first = parts[0]
    if len(parts) == 1:
        return first
    times = join_times([part.times for part in parts])
    times.checked = all(part.times.checked for part in parts) and all(
        earlier.times.keys[-1] <= later.times.keys[0] for earlier, later in pairwise(parts)
    )
    return Samples(
        times,
        list(map(join_columns, zip(*(part.by for part in parts)))),
        list(map(join_columns, zip(*(part.columns for part in parts)))),
        None if first.known is None else join_times([part.known for part in parts if part.known]),
        index=None if first.index is None else first.index.append([p.index for p in parts[1:]]),
    )
