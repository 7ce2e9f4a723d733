"""A result's buffers: allocated as its plan says, filled by the kernels, wrapped without a copy."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _kernels
from .._errors import AlignError, Option
from .._kernels import has_nul
from .._machine import check_result_fits, threads_for
from .._tables import Block, Native
from .._tables.pandas_internals import masked_arrays, row_numbers
from .._time.float_margin import check_fine_enough
from .._time.units import Array
from .arrange import changed_error, check_order
from .layout import Slot
from .plan import Plan
from .rows import Rows
from .series import Series


class Result(_kernels.ResultBase):
    """The jobs that fill one table or array, which run in a single entry to the kernels."""

    __slots__ = ()

    def check_fits(self, row_bytes: int) -> None:
        check_result_fits(self.rows, row_bytes)

    def check_first(self, plan: Plan, series: list[Series | None], rows: Rows) -> None:
        """What the kernels would not find as they go."""
        check_order([series[number] for number in plan.idle])
        if plan.margins:
            check_fine_enough(rows.times.keys, plan.margins)

    def blamed(self, error: ValueError, label: object) -> ValueError:
        return error.about(label) if isinstance(error, AlignError) else error

    def fill(self, threads: int | None, meanwhile: Callable[[], Any] | None = None) -> Any:
        """Do the work. This thread first calls `meanwhile`, whose result is returned."""
        run, meantime = self.run, None
        run.start(threads_for(run.size, threads))
        if meanwhile is not None:
            try:
                meantime = meanwhile()
            except BaseException:
                run.abandon()
                raise
        if faults := run.finish():
            self._raise(faults)
        return meantime

    def _raise(self, faults: int) -> None:
        if faults & _kernels.UNSORTED:
            for series, _, _ in self.matched:
                check_order(series)
            raise changed_error()
        raise overflow_error(faults)

    def filled(self, slot: Slot) -> Array:
        column: Array = self.blocks[slot[0]][slot[1]]
        return column

    def _taken(self, threads: int | None) -> dict[int, Native]:
        library = self.layout.library
        parts: dict[int, list[Native]] = {own.position: [] for own in self.layout.taken}
        for series, start, stop in sorted(self.matched, key=lambda part: part[1:]):
            own = [(t, one) for t in self.layout.taken if (one := series[t.series]) is not None]
            natives = [library.adopt(one.columns[taken.column]) for taken, one in own]
            rows = [self.filled(taken.rows)[start:stop] for taken, _ in own]
            for (taken, _), native in zip(own, own and library.take_many(natives, rows, threads)):
                parts[taken.position].append(native)
        return {place: p[0] if len(p) == 1 else library.concat(p) for place, p in parts.items()}

    def columns(self, threads: int | None) -> tuple[dict[int, Native], list[Block]]:
        """The filled columns by position, and the blocks that pandas takes as they are."""
        layout, library, blocks = self.layout, self.layout.library, self.blocks
        natives: dict[int, Native] = {}
        for cells, flags, positions in layout.nullable:
            natives.update(zip(positions, masked_arrays(blocks[cells], blocks[flags])))
        for position, (block, row), misses, zone, style, format in layout.built:
            if format is None:
                mask = None if misses is None else blocks[misses[0]][misses[1]]
                natives[position] = library.build(blocks[block][row], mask, zone, style)
        for place in layout.passed:
            parts = [library.adopt(axis.columns[place]) for axis in self.axes]
            natives[place] = parts[0] if self.axes[0].owned else library.concat(parts)
        if layout.taken:
            natives.update(self._taken(threads))
        if layout.exported:
            positions = [own.position for own in layout.built if own.format]
            export = _kernels.Export(list(map(str, positions)), layout.exported, blocks, self.rows)
            natives.update(zip(positions, library.exported_natives(export)))
        return natives, [(blocks[number], positions) for number, positions in layout.direct]

    def table(
        self, names: Any, index: Any, threads: int | None, more: Sequence[Native] = ()
    ) -> Any:
        """The result in its library, with `more` columns after the planned ones."""
        layout, library = self.layout, self.layout.library
        if library.arrow_based and len(layout.exported) == len(names) and not has_nul(names):
            return library.from_export(
                _kernels.Export(names, layout.exported, self.blocks, self.rows)
            )
        if index is None and not library.arrow_based:
            index = row_numbers(self.rows)
        natives, blocks = self.columns(threads)
        if more:
            natives.update(enumerate(more, self.layout.width))
        return self.layout.library.table(names, natives, blocks, index)


def overflow_error(faults: int) -> AlignError:
    if faults & _kernels.SUM_OVERFLOW:
        return AlignError(
            "a sum of integers is too large for int64. For a rounded sum, pass ",
            *(Option("dtype", "float64"), "."),
        )
    return AlignError(
        "an age is too large for 64 bits in the unit of the times. "
        "Set a tolerance, or use a coarser unit."
    )
