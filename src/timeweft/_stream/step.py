"""The table of one step, in which each series may change its samples part of the way through."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from .._core.axis import Axis
from .._core.driver import prepare
from .._core.engine import Filling
from .._core.plan import Outputs
from .._core.series import Series
from .._rules.options import Options
from .._tables import PANDAS
from .._tables.values import as_numbers
from .batch import Batch


class Windows(NamedTuple):
    """The samples of one series: `series[i]` serve the rows `offsets[i]:offsets[i + 1]`."""

    series: list[Series]
    offsets: list[int]


class Step:
    """Rows of the axis, with their table laid out but not yet filled."""

    def __init__(
        self, model: Axis, rows: Batch, first_row: int, windows: Sequence[Windows], options: Options
    ) -> None:
        self.rows, self._threads = rows, options.threads
        outputs = self._outputs = Outputs([_axis(model, rows, first_row)], options)
        (copies,) = outputs.pass_through()
        targets = [outputs.match(*own) for own in windows]
        if options.age:
            outputs.add_ages([[own.series[0] for own in windows]], targets)
        filling = self._filling = Filling(outputs.result.allocate())
        filling.copy(copies, 0)

        by_range = defaultdict(list)
        for own, own_targets in zip(windows, targets):
            for series, edges in zip(own.series, pairwise(own.offsets)):
                by_range[edges].append((series, own_targets))
        keys = rows.keys_only()
        for (start, stop), together in by_range.items():
            part, (found, filled) = keys[start:stop], zip(*together)
            axis = Axis(model.label, part.times, part.by, model.library, [], [])
            segment = prepare(list(found), axis, options)
            filling.match(segment.matcher, segment.rows, model.label, filled, start)

    def table(self, meanwhile: Callable[[], object] | None = None) -> Any:
        self._filling.finish(self._threads, meanwhile)
        return self._outputs.result.wrap(self._outputs.index())


def _axis(model: Axis, rows: Batch, first_row: int) -> Axis:
    library, index = model.library, rows.index
    if index is None and library is PANDAS:
        index = pd.RangeIndex(first_row, first_row + len(rows))
    natives = [column.native for column in rows.columns]
    numbers = {place: as_numbers(library.column(natives[place])) for place in model.numbers}
    return Axis(
        model.label, rows.times, rows.by, library, model.names, natives, index, numbers=numbers
    )
