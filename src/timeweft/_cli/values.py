"""The type of a column of text, decided from every one of its cells."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .cells import BadCell, Cell, Cells, bytes_of, cast_or_none, first_of, matching, without

_NULLS = ("", "-", "#N/A", "NA", "N/A", "NaN", "-NaN", "NaT", "None", "Null", "<NA>", r"\N")
NULLS = sorted({case(word) for word in _NULLS for case in (str, str.lower, str.upper)})
MARKS = {"point": (".", ","), "comma": (",", ".")}  # before decimals, and between thousands


def _decimals(mark: str, between: str) -> str:
    group = f"[{between}]\\d{{3}}"
    grouped = f"[1-9]\\d{{0,2}}{group}"
    fraction = rf"((\d+|{grouped}({group})*)[{mark}]\d*|[{mark}]\d+)(e[+-]?\d+)?"
    return f"[+-]?({fraction}|{grouped}{group})"  # a fourth group would take in IP addresses


# A cell is of the first kind that it matches, and otherwise "text".
KINDS = {
    "whole": r"0|-?[1-9]\d{0,14}",
    "long": r"[+-]?[1-9]\d{15,37}",
    "point?": r"[+-]?[1-9]\d{0,2}\.\d{3}",
    "point": _decimals(*MARKS["point"]),
    "comma?": r"[+-]?[1-9]\d{0,2},\d{3}",
    "comma": _decimals(*MARKS["comma"]),
    "signed": r"[+-](0|[1-9]\d{0,14})",
    "padded": r"[+-]?\d+",
    "float": r"[+-]?(\d+e[+-]?\d+|inf|infinity)",
    "boolean": "true|false",
}
INTEGERS = {"whole", "long", "signed", "padded"}
NUMBERS = set(KINDS) - {"boolean"}
_MINUS, _SPACE = "\N{MINUS SIGN}", r"\p{Zs}"
_TYPESET = rf"^[-+{_MINUS}]?(\d+|[1-9]\d{{0,2}}({_SPACE}\d{{3}})+)([.,]\d+)?(e[+-]?\d+)?$"
EXACT = pa.decimal128(38, 0)


def is_number(cells: Cells) -> Cells:
    return matching(cells, f"^({'|'.join(KINDS[kind] for kind in NUMBERS)})$")


def _swap_marks(cells: Cells) -> Cells:
    swapped = pa.py_buffer(bytes_of(cells).translate(bytes.maketrans(b".,", b",.")))
    buffers = [*cells.buffers()[:2], swapped]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)


class Marks(NamedTuple):
    """What is known of a file's decimal mark."""

    given: str | None
    proven: set[str]  # by the file's columns of numbers
    commas_likely: bool  # from its separator, or from other files with that separator


class Values:
    """Call `survey` with every batch, then `settle`, and then `read` with every batch."""

    def __init__(self, nulls: Iterable[str]) -> None:
        self._nulls = pa.array(nulls, pa.string())
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Cell] = {}
        self._low = self._high = 0
        self.type = pa.string()
        self._mark = "point"

    def survey(self, cells: Cells, start: int) -> None:
        cells = self._respelled(cells)
        left = cells.drop_null()
        for mark in MARKS.keys() & self.examples.keys():  # a cast is quicker than the patterns
            pointed = left if mark == "point" else _swap_marks(left)
            floats = cast_or_none(pointed, pa.float64())
            if floats is not None and not pc.greater_equal(pc.abs(floats), 2.0**53).true_count:
                self.counts[mark] += len(left)
                return
        for kind, pattern in [*KINDS.items(), ("text", "(?s).*")]:
            if not len(left):
                break
            flags = matching(left, f"^({pattern})$")
            if flags.true_count:
                self._note(kind, left.filter(flags), cells, start)
                left = left.filter(pc.invert(flags))

    def _respelled(self, cells: Cells) -> Cells:
        """With nulls, and without the minus signs and spaces of typeset numbers."""
        cells = without(cells, self._nulls)
        raw = bytes_of(cells)
        if raw.isascii() and b" " not in raw:
            return cells
        typeset = matching(cells, _TYPESET)
        if not typeset.true_count:
            return cells
        bare = pc.replace_substring_regex(pc.replace_substring(cells, _MINUS, "-"), _SPACE, "")
        return pc.if_else(typeset, bare, cells)

    def _note(self, kind: str, found: Cells, cells: Cells, start: int) -> None:
        def example(name: str, text: str) -> None:
            if name not in self.examples:
                self.examples[name] = Cell(start + pc.index(cells, text).as_py(), text)

        self.counts[kind] += len(found)
        example(kind, found[0].as_py())
        if kind == "long":
            exact = pc.ascii_ltrim(found, "+").cast(EXACT)
            low, high = (int(end) for end in pc.min_max(exact).as_py().values())
            self._low, self._high = min(self._low, low), max(self._high, high)
            if huge := first_of(found, pc.greater(pc.abs(exact), pa.scalar(2**53, EXACT)), 0):
                example("huge", huge.text)
        elif kind in MARKS:
            for text in found.filter(matching(found, r"^[+-]?\d{16,38}[.,]0*$")).to_pylist():
                whole = int(text.rstrip("0")[:-1])
                if whole != float(whole):
                    example("huge", text)
        elif kind in ("whole", "signed") and self._low == 0:
            self._low = -bool(pc.starts_with(found, "-").true_count)

    @property
    def are_numbers(self) -> bool:
        """Whether most cells are. Leading zeros among whole numbers mark identifiers."""
        counts = self.counts
        identifiers = "padded" in counts and NUMBERS.intersection(counts) <= INTEGERS
        return not identifiers and 2 * sum(counts[kind] for kind in NUMBERS) >= counts.total()

    def settle(self, marks: Marks, advice: str) -> None:
        if set(self.counts) == {"boolean"}:
            self.type = pa.bool_()
        elif self.are_numbers:
            self.settle_as_numbers(marks, advice)

    def settle_as_numbers(self, marks: Marks, advice: str) -> None:
        examples = self.examples
        if others := [examples[kind] for kind in ("text", "boolean") if kind in examples]:
            raise BadCell(min(others), f"is not a number, unlike other cells there. {advice}")
        if self.counts and set(self.counts) <= INTEGERS:
            signed = self._low >= -(2**63) and self._high < 2**63
            unsigned = self._low >= 0 and self._high < 2**64
            self.type = pa.int64() if signed else pa.uint64() if unsigned else EXACT
            return
        if "huge" in examples:
            raise BadCell(
                examples["huge"],
                f"would be rounded, as the column has decimals and is read as floats. {advice}",
            )
        self.type = pa.float64()
        self._mark = self._decimal_mark(marks)

    def _decimal_mark(self, marks: Marks) -> str:
        examples = self.examples
        proven = sorted((examples[name], name) for name in MARKS if name in examples)
        mark = marks.given or (proven[0][1] if proven else None)
        for cell, name in proven:
            if name != mark:
                raise BadCell(cell, f"is not a number with a decimal {mark}. Correct the cell.")
        # Where commas are likely, another column's 1.2 may be a version and its 31.01 a day.
        doubted = marks.commas_likely and marks.proven == {"point"} and "comma?" in examples
        if mark is None and len(marks.proven) == 1 and not doubted:
            [mark] = marks.proven
        if mark is None:
            doubt_points = marks.commas_likely or "comma" in marks.proven
            for kind in ["comma?", *["point?"] * doubt_points]:
                if kind in examples:
                    raise BadCell(
                        examples[kind],
                        "could have decimals or thousands. Pass --decimal point or "
                        "--decimal comma.",
                    )
        return mark or "point"

    def plain(self, cells: Cells) -> Cells:
        """The numbers as Arrow spells them."""
        cells = pc.ascii_ltrim(self._respelled(cells), "+")
        if self.type != pa.float64():
            return cells
        cells = cells if self._mark == "point" else _swap_marks(cells)
        return pc.replace_substring(cells, ",", "") if b"," in bytes_of(cells) else cells

    def read(self, cells: Cells, start: int) -> Cells:
        if self.type == pa.string():
            return without(cells, pa.array([""]))
        return self.plain(cells).cast(self.type)


class Keys(Values):
    """Group keys, which stay as they are written unless they are plainly whole numbers."""

    @property
    def are_whole(self) -> bool:
        return set(self.counts) <= {"whole", "long"}

    def _respelled(self, cells: Cells) -> Cells:
        """pandas writes 7 as 7.0 in a column that has a null."""
        if pc.ends_with(cells, ".0").true_count:
            cells = pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1")
        return without(cells, self._nulls)
