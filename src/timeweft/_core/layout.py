"""Where each column of a result is written, and what it becomes once it is filled."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels import ColumnType
from .._tables import PANDAS, Library
from .._tables.pandas import ARROW, NULLABLE, SPARSE
from .._time.units import INT64

BOOL = np.dtype(bool)
DATES = np.dtype("M8[D]")
# A block's number, and a column in that block.
Slot: TypeAlias = tuple[int, int]


@dataclass(slots=True)
class Slots:
    """Where the kernels write one output. See `Output` there."""

    cells: Slot | None = None
    misses: Slot | None = None
    rows: Slot | None = None
    ages: Slot | None = None
    age_misses: Slot | None = None


class Reserved(NamedTuple):
    """A block: `direct` or `nullable` pandas columns, `given` by the axis, a `buffer` or `mask`."""

    role: str
    dtype: np.dtype[Any]
    positions: list[int]


class Built(NamedTuple):
    """A column that its library builds from filled buffers."""

    position: int
    cells: Slot
    misses: Slot | None
    zone: Any
    style: str
    format: bytes | None  # if it can be exported


class Taken(NamedTuple):
    """A column that the kernels cannot write, so that its library takes it by row."""

    position: int
    rows: Slot
    series: int
    column: int


class Layout:
    """The columns of a table, added in order."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.width = 0
        self.blocks: list[Reserved] = []
        self.built: list[Built] = []
        self.taken: list[Taken] = []
        self.passed: list[int] = []  # the axis' columns that their library copies
        self.copies: list[tuple[int, Slot, Slot | None]] = []  # those that the kernels do, to where
        self._numbers: dict[Hashable, int] = {}

    def _reserve(self, role: str, dtype: np.dtype[Any], apart: Hashable = None) -> Slot:
        number = self._numbers.setdefault((role, dtype, apart), len(self.blocks))
        if number == len(self.blocks):
            self.blocks.append(Reserved(role, dtype, []))
        self.blocks[number].positions.append(self.width)
        return number, len(self.blocks[number].positions) - 1

    def _mask(self) -> Slot:
        return self._reserve("mask", BOOL)

    def _style(self, type: ColumnType | None) -> str:
        own = type is not None and type.library is self.library and type.style != SPARSE
        return type.style if type is not None and own else ""

    def _add(
        self,
        dtype: np.dtype[Any],
        misses: Slot | None,
        like: ColumnType | None,
        given: bool = False,
    ) -> Slot:
        zone, style = None if like is None else like.zone, self._style(like)
        bare = self.library is PANDAS and not (misses or style or zone) and dtype != DATES
        role = "direct" if bare else "buffer"
        cells = self._reserve(f"given {role}" if given else role, dtype, given and self.width + 1)
        if not bare:
            format = self.library.format_of(dtype, zone, style)
            self.built.append(Built(self.width, cells, misses, zone, style, format))
        self.width += 1
        return cells

    def add_axis_column(self, type: ColumnType, dtype: np.dtype[Any] | None, owned: bool) -> None:
        """A column that passes through, as `dtype` if that is given."""
        place = self.width
        if type.dtype is None or (type.style == SPARSE and dtype is None):
            self.passed.append(place)
            self.width += 1
        elif owned and not type.has_nulls:
            self._add(type.dtype, None, type, given=True)
        else:
            like = type if dtype is None else None
            # A miss among NumPy's floats is NaN, which is there already.
            flags = (
                self.library.arrow_based or self._style(like) or (dtype or type.dtype).kind != "f"
            )
            misses = self._mask() if type.has_nulls and flags else None
            self.copies.append((place, self._add(dtype or type.dtype, misses, like), misses))

    def add_value(
        self, dtype: np.dtype[Any], like: ColumnType | None, shared: dict[str, Slot] | None
    ) -> Slots:
        """A column with misses. Outputs that miss alike may pass the same `shared`."""
        flagged = dtype.kind in "biu" or (
            dtype.kind == "f" and bool(self.library.arrow_based or self._style(like))
        )
        if flagged and self.library is PANDAS and self._style(like) in ("", NULLABLE):
            slots = Slots(self._reserve("nullable", dtype), self._reserve("mask", BOOL, dtype.str))
            self.width += 1
            return slots
        # pandas would write through a shared mask to other columns.
        if not flagged or shared is None or not self.library.arrow_based:
            misses = self._mask() if flagged else None
            return Slots(self._add(dtype, misses, like), misses)
        new = None if "misses" in shared else shared.setdefault("misses", self._mask())
        return Slots(self._add(dtype, shared["misses"], like), new)

    def add_count(self, dtype: np.dtype[Any]) -> Slots:
        return Slots(self._add(dtype, None, None))

    def add_taken(self, series: int, column: int, shared: dict[str, Slot] | None) -> Slots:
        shared = {} if shared is None else shared
        new = (
            None if "rows" in shared else shared.setdefault("rows", self._reserve("buffer", INT64))
        )
        self.taken.append(Taken(self.width, shared["rows"], series, column))
        self.width += 1
        return Slots(rows=new)

    def add_age(self, slots: Slots, dtype: np.dtype[Any]) -> None:
        age = self.add_value(dtype, None, None)
        slots.ages, slots.age_misses = age.cells, age.misses

    def takes(self, type: ColumnType) -> bool:
        """Whether such values are taken by row, and not written."""
        return type.dtype is None

    def close(self) -> None:
        """Work out, once, what every call would otherwise."""
        sizes = [(own.role, own.dtype.itemsize * len(own.positions)) for own in self.blocks]
        self.row_bytes = sum(size for _, size in sizes) + 16 * len(self.taken)
        self.direct = [
            (number, np.array(block.positions, np.intp))
            for number, block in enumerate(self.blocks)
            if block.role.endswith("direct")
        ]
        self.nullable = [
            (number, self._numbers["mask", BOOL, block.dtype.str], block.positions)
            for number, block in enumerate(self.blocks)
            if block.role == "nullable"
        ]
        # pandas wraps NumPy's arrays without looking at what they hold.
        copies = any(
            own.style.startswith(ARROW) or self.blocks[own.cells[0]].dtype == DATES
            for own in self.built
        )
        self.wraps_unfilled = self.library is PANDAS and not (self.taken or copies)
        self.exported = [(own.format, own.cells, own.misses) for own in self.built if own.format]


class NumpyLayout(Layout):
    """As `pandas.merge_asof` has it: bare integers and booleans stay bare, beside one mask."""

    misses: Slot | None = None

    def add_value(
        self, dtype: np.dtype[Any], like: ColumnType | None, shared: dict[str, Slot] | None
    ) -> Slots:
        if dtype.kind not in "biu" or self._style(like):
            return super().add_value(dtype, like, shared)
        new = None if self.misses else self._mask()
        self.misses = self.misses or new
        cells = self._reserve("matched direct", dtype)
        self.width += 1
        return Slots(cells, new)

    def takes(self, type: ColumnType) -> bool:
        return type.dtype is None or type.style == SPARSE


class ArrayLayout(Layout):
    """Every column in one block of one type, with no flags."""

    def add_value(
        self, dtype: np.dtype[Any], like: ColumnType | None, shared: dict[str, Slot] | None
    ) -> Slots:
        self.width += 1
        return Slots((0, self.width - 1))

    def add_count(self, dtype: np.dtype[Any]) -> Slots:
        return self.add_value(dtype, None, None)
