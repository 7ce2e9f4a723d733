"""What the readers of numbers and of times share: sorting cells by pattern, and blaming one."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array


class Cell(NamedTuple):
    row: int
    text: str


class BadCell(Exception):
    def __init__(self, cell: Cell, problem: str) -> None:
        super().__init__(f"{cell.text[:60]!r} {problem}")
        self.row = cell.row


def bytes_of(cells: Cells) -> bytes:
    """All the text at once, which is far quicker to search than cell by cell."""
    return bytes(cells.buffers()[2] or b"")


def matching(cells: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(cells, f"(?i){pattern}")


def first_of(cells: Cells, flags: Cells, start: int) -> Cell | None:
    """The first flagged cell of a batch that begins at row `start`."""
    if not flags.true_count:
        return None
    row = pc.index(flags, True).as_py()
    return Cell(start + row, str(cells[row].as_py()))


def without(cells: Cells, markers: Cells) -> Cells:
    """The cells, with null for those that are among `markers`."""
    absent = pc.is_in(cells, markers)
    return pc.if_else(absent, pa.scalar(None, cells.type), cells) if absent.true_count else cells


def cast_or_none(cells: Cells, type: pa.DataType) -> Cells | None:
    try:
        cells[:16].cast(type)  # Arrow is slow to fail on every cell
        return cells.cast(type)
    except pa.ArrowInvalid:
        return None


def convert(function: Callable[[Cells], Cells], cells: Cells, start: int, problem: str) -> Cells:
    """`function(cells)`. If it fails or loses a cell, the first such cell is blamed."""

    def attempt(part: Cells) -> Cells | None:
        try:
            result = function(part)
        except ValueError:
            return None
        return result if result.null_count == part.null_count else None

    result = attempt(cells)
    if result is not None:
        return result
    while len(cells) > 1:
        half = len(cells) // 2
        if attempt(cells[:half]) is None:
            cells = cells[:half]
        else:
            cells, start = cells[half:], start + half
    raise BadCell(Cell(start, str(cells[0].as_py())), problem)
