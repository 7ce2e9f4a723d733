"""The type of a column of text, decided from every one of its cells."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .cells import NULLS, BadCell, Cell, Cells, bytes_of, cast_or_none, matching, without
from .reading import Reading

MARKS = ("point", "comma")
# With a decimal point. A fourth group of thousands after points would take in IP addresses.
_DECIMALS = r"[+-]?((((\d+|[1-9]\d?\d?(,\d{3})+)[.]\d*|[.]\d+)(e[+-]?\d+)?)|[1-9]\d?\d?(,\d{3}){2})"
# A cell is of the first kind that it matches, and otherwise "text".
KINDS = {
    "whole": r"0|-?[1-9]\d{0,14}",
    "long": r"[+-]?[1-9]\d{15,37}",
    "point?": r"[+-]?[1-9]\d{0,2}\.\d{3}",
    "comma?": r"[+-]?[1-9]\d{0,2},\d{3}",
    "point": _DECIMALS.replace("{2}", "{2,4}"),
    "comma": _DECIMALS.replace(",", r"\.").replace("[.]", ","),
    "signed": r"[+-]0|\+[1-9]\d{0,14}",
    "padded": r"[+-]?(0\d+|\d{39,})",
    "float": r"[+-]?(\d+e[+-]?\d+|inf|infinity)",
    "boolean": "true|false",
}
INTEGERS, NUMBERS = {"whole", "long", "signed", "padded"}, set(KINDS) - {"boolean"}
NUMBER = re.compile("|".join(KINDS[kind] for kind in sorted(NUMBERS)), re.I | re.A)
_MINUS, _SPACE = "\N{MINUS SIGN}", r"\p{Zs}"
_TYPESET = rf"[-+{_MINUS}]?(\d+|[1-9]\d{{0,2}}({_SPACE}\d{{3}})+)([.,]\d+)?(e[+-]?\d+)?"
# It has a letter, and is no number with a unit or a flag, such as "9.5V" or "12 kg".
_WORD = re.compile(r"(?!\W*\d+([.,]\d|\s)).*[^\W\d]", re.S)
_EXACT = pa.decimal128(38, 0)
MOST_DISTINCT = 200
FEW_WORDS = 20  # so many kinds of fault may be written among measurements


class Marks(NamedTuple):
    """What is known of a file's decimal mark."""

    proven: set[str]  # by the file's columns of numbers
    commas_likely: bool  # from its separator, or from other files with that separator


class Values:
    """Until `settle`, `read` takes note of each batch and converts it by the `plan` so far."""

    # A float may round the numbers that are spelt so. None of them is below the limit.
    doubtful, limit = r"[+-]?(\d{17,38}|9\d{15})([.,]0*)?", 2.0**53

    def __init__(self, reading: Reading, name: str, as_text: bool = False) -> None:
        self._reading, self.as_text, self._settled = reading, as_text, as_text
        self._nulls = pa.array([*NULLS, *reading.null])
        self._advice = (
            "Correct or delete the row, read the cell as missing with "
            f"{reading.flag('null', 'TEXT')}, or read text with {reading.flag('text', name)}."
        )
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, Cell] = {}
        self._numbers, self._words, self._ends = set[str](), set[str](), [0]
        self._type, self._mark = pa.string(), "point"

    @property
    def plan(self) -> Hashable:
        return self._type, self._mark

    @property
    def is_blank(self) -> bool:
        return not (self._counts or self.as_text)

    @property
    def proven(self) -> set[str]:
        return self._counts.keys() & MARKS if not self.as_text and self._are_numbers() else set()

    def read(self, cells: Cells, start: int) -> Cells:
        if not self._settled:
            floats, self._type = self._survey(self._respelled(cells), start), pa.string()
            with suppress(BadCell):
                self._choose(Marks(self.proven, False))
            if floats is not None and self._type == floats.type:
                return floats
        if self._type == pa.string():
            return without(cells, pa.array([""]))
        return self.bare(self._respelled(cells)).cast(self._type)

    def bare(self, numbers: Cells) -> Cells:
        """With a decimal point, and without a plus or marks for thousands."""
        numbers = _pointed(pc.ascii_ltrim(numbers, "+"), self._mark)
        return pc.replace_substring(numbers, ",", "") if b"," in bytes_of(numbers) else numbers

    def settle(self, marks: Marks) -> None:
        self._type, self._settled = pa.string(), True
        if not self.as_text:
            self._choose(marks)

    def _respelled(self, cells: Cells) -> Cells:
        """With nulls, and without the minus signs and spaces of typeset numbers."""
        cells = without(cells, self._nulls)
        if (raw := bytes_of(cells)).isascii() and b" " not in raw:
            return cells
        bare = pc.replace_substring_regex(pc.replace_substring(cells, _MINUS, "-"), _SPACE, "")
        return pc.if_else(matching(cells, _TYPESET), bare, cells)

    def _survey(self, cells: Cells, start: int) -> Cells | None:
        """Count each kind of cell. If a cast, which is quicker, takes them all: its floats."""
        left, examples = cells.drop_null(), self._examples
        while len(left):
            text = left[0].as_py()
            kind = next((k for k in KINDS if re.fullmatch(KINDS[k], text, re.I | re.A)), "text")
            examples.setdefault(kind, Cell(start + pc.index(cells, text).as_py(), text))
            for mark in examples.keys() & MARKS:
                floats = cast_or_none(_pointed(cells, mark), pa.float64())
                if floats is not None and (pc.max(pc.abs(floats)).as_py() or 0) < self.limit:
                    self._count(mark, left)
                    return floats
            flags = matching(left, KINDS.get(kind) or "|".join(KINDS.values()))
            flags = pc.or_(pc.invert(flags), pc.equal(left, text)) if kind == "text" else flags
            found, left = left.filter(flags), left.filter(pc.invert(flags))
            self._count(kind, found)
            if kind in ("whole", "long"):
                wholes = pc.ascii_ltrim(found, "+").cast(_EXACT if kind == "long" else pa.int64())
                self._ends += map(int, pc.min_max(wholes).as_py().values())
            if kind in ("long", *MARKS) and "rounded" not in examples:
                texts = map(str, found.filter(matching(found, self.doubtful)))
                if text := next((t for t in texts if (n := _exactly(t)) != float(n)), None):
                    examples["rounded"] = Cell(start + pc.index(cells, text).as_py(), text)
        return None

    def _count(self, kind: str, found: Cells) -> None:
        self._counts[kind] += len(found)
        distinct = self._numbers if kind in NUMBERS else self._words
        if len(distinct) < MOST_DISTINCT:
            some = found[:4096] if kind in NUMBERS else found
            texts = some.unique()[:MOST_DISTINCT].to_pylist()
            distinct.update(texts if kind in NUMBERS else filter(_WORD.match, texts))

    def _are_numbers(self) -> bool:
        """Leading zeros mark identifiers, and text has more words than numbers."""
        kinds = NUMBERS.intersection(self._counts)
        if not kinds or ("padded" in kinds and kinds <= INTEGERS):
            return self.is_blank
        most = max(min(len(self._numbers), MOST_DISTINCT - 1), FEW_WORDS * bool(kinds - INTEGERS))
        numbers = sum(self._counts[kind] for kind in kinds)
        return len(self._words) <= most or 2 * numbers >= self._counts.total()

    def _choose(self, marks: Marks) -> None:
        examples, kinds = self._examples, self._counts.keys()
        if kinds == {"boolean"}:
            self._type = pa.bool_()
        elif not self._are_numbers():
            return
        elif others := [examples[kind] for kind in kinds - NUMBERS]:
            raise BadCell(min(others), f"is not a number, unlike other cells there. {self._advice}")
        elif kinds and kinds <= INTEGERS:
            low, high = min(self._ends), max(self._ends)
            wide = pa.uint64() if low >= 0 and high < 2**64 else _EXACT
            self._type = pa.int64() if low >= -(2**63) and high < 2**63 else wide
        else:
            self._type, self._mark = self._float_type(), self._decimal_mark(marks)

    def _float_type(self) -> pa.DataType:
        if cell := self._examples.get("rounded"):
            problem = "would be rounded, as the column has decimals and is read as floats."
            raise BadCell(cell, f"{problem} {self._advice}")
        return pa.float64()

    def _decimal_mark(self, marks: Marks) -> str:
        examples = self._examples
        proven = sorted((examples[name], name) for name in MARKS if name in examples)
        mark = self._reading.decimal or (proven[0][1] if proven else None)
        for cell, name in proven:
            if name != mark:
                raise BadCell(cell, f"is not a number with a decimal {mark}. Correct the cell.")
        # Where commas are likely, another column's 1.2 may be a version and its 31.01 a day.
        doubted = marks.commas_likely and marks.proven == {"point"} and "comma?" in examples
        # A program that writes decimal commas may still copy 52.123 from a sensor.
        doubted |= marks.proven == {"comma"} and "point?" in examples
        if mark is None and len(marks.proven) == 1 and not doubted:
            [mark] = marks.proven
        for kind in ["comma?", *["point?"] * (marks.commas_likely or "comma" in marks.proven)]:
            if mark is None and kind in examples:
                choice = self._reading.flag("decimal", *MARKS)
                raise BadCell(examples[kind], f"could have decimals or thousands. Pass {choice}.")
        return mark or "point"


def two_spellings(numerals: Iterable[str]) -> tuple[str, str] | None:
    """Two of these that are one number, if any are."""
    first: dict[Decimal, str] = {}
    for text in sorted(numerals):
        if (other := first.setdefault(_exactly(text), text)) != text:
            return other, text
    return None


def _exactly(number: str) -> Decimal:
    return Decimal(number.replace(",", "."))


def _pointed(cells: Cells, mark: str) -> Cells:
    if mark == "point":
        return cells
    swapped = pa.py_buffer(bytes_of(cells).translate(bytes.maketrans(b".,", b",.")))
    buffers = [*cells.buffers()[:2], swapped]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)


class KeyValues(Values):
    """Group keys, which stay as they are written unless they are plainly whole numbers."""

    def __init__(self, reading: Reading, name: str, as_text: bool) -> None:
        super().__init__(reading, name, as_text)
        self._nulls, self._numerals = pa.array(NULLS), set[str]()

    @property
    def are_whole(self) -> bool:
        return not self.as_text and self._counts.keys() <= {"whole", "long"}

    @property
    def has_numerals(self) -> bool:
        return bool(self._numerals)

    def note(self, distinct: Cells) -> None:
        self._numerals.update(distinct.filter(matching(distinct, r"-?\d+([.,]\d+)?")).tolist())

    @property
    def numerals(self) -> set[str]:
        """The keys that are numbers, as they are written. 7.0 counts as 7."""
        return {text.removesuffix(".0") for text in self._numerals}

    def spelt_otherwise(self, other: "KeyValues") -> tuple[str, str] | None:
        """A number that each of the two columns spells in a way that the other never does."""
        theirs = {_exactly(text): text for text in other._numerals - self._numerals}
        own = (text for text in self._numerals - other._numerals if _exactly(text) in theirs)
        return min(((text, theirs[_exactly(text)]) for text in own), default=None)

    def _are_numbers(self) -> bool:
        return self._settled or self.are_whole

    def _respelled(self, cells: Cells) -> Cells:
        self.note(distinct := cells.unique())
        if pc.ends_with(distinct, ".0").true_count:  # pandas writes 7 so beside a null
            cells = pc.replace_substring_regex(cells, r"^(-?\d+)\.0$", r"\1")
        return without(cells, self._nulls)
