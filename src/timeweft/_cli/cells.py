"""What the readers of numbers and of times share: sorting cells by pattern, and blaming one."""

import unicodedata
import uuid
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array

_NULLS = ("", "-", "#N/A", "NA", "N/A", "NaN", "-NaN", "NaT", "None", "Null", "<NA>", r"\N")
NULLS = sorted({case(word) for word in _NULLS for case in (str, str.lower, str.upper)})


class Cell(NamedTuple):
    row: int
    text: str


class BadCell(Exception):
    def __init__(self, cell: Cell | int, problem: str) -> None:
        super().__init__(f"{cell.text[:60]!r} {problem}" if isinstance(cell, Cell) else problem)
        self.row = cell.row if isinstance(cell, Cell) else cell


def bytes_of(cells: Cells) -> bytes:
    """All the text at once, which is far quicker to search than cell by cell."""
    return bytes(cells.buffers()[2] or b"")


def matching(cells: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(cells, f"(?i)^({pattern})$")


def first_of(cells: Cells, flags: Cells, start: int) -> Cell:
    """The first flagged cell of a batch that begins at row `start`."""
    row = pc.index(flags, True).as_py()
    return Cell(start + row, str(cells[row].as_py()))


def blanked(cells: Cells, flags: Cells) -> Cells:
    return pc.if_else(flags, pa.scalar(None, cells.type), cells) if flags.true_count else cells


def without(cells: Cells, markers: Cells) -> Cells:
    """The cells, with null for those that are among `markers`."""
    if cells.type == pa.string() and len(cells) > 4096:  # lengths compare far sooner than texts
        shortest, longest = pc.min(pc.binary_length(cells)), pc.max(pc.binary_length(markers))
        if pc.greater(shortest, longest).as_py():
            return cells
    return blanked(cells, pc.is_in(cells, markers))


def composed(cells: Cells) -> Cells:
    """KeyValues with one spelling for each accented letter, for zero and for a missing number."""
    if cells.type in (pa.float32(), pa.float64()):
        return blanked(pc.add(cells, pa.scalar(0, cells.type)), pc.is_nan(cells))
    if cells.type != pa.string() or bytes_of(cells).isascii():
        return cells
    coded = cells.dictionary_encode()
    distinct = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
    return pa.array(distinct, pa.string()).take(coded.indices)


def plain_key_type(type: pa.DataType) -> pa.DataType:
    """Arrow cannot sort or group by an extension type. A UUID is text, as in a CSV file."""
    return pa.string() if type == pa.uuid() else getattr(type, "storage_type", type)


def plain_keys(cells: Cells) -> Cells:
    if cells.type != pa.uuid():
        return getattr(cells, "storage", cells)
    coded = cells.storage.dictionary_encode()
    distinct = [str(uuid.UUID(bytes=raw)) for raw in coded.dictionary.to_pylist()]
    return pa.array(distinct, pa.string()).take(coded.indices)


def cast_or_none(cells: Cells, type: pa.DataType) -> Cells | None:
    try:
        cells[:16].cast(type)  # Arrow is slow to fail on every cell
        return cells.cast(type)
    except pa.ArrowInvalid:
        return None


def convert(function: Callable[[Cells], Cells], cells: Cells, start: int, problem: str) -> Cells:
    """`function(cells)`. If it fails, the first cell that it fails on is blamed."""
    try:
        return function(cells)
    except ValueError:
        if not (half := len(cells) // 2):
            raise BadCell(Cell(start, str(cells[0].as_py())), problem) from None
    convert(function, cells[:half], start, problem)
    return convert(function, cells[half:], start + half, problem)
