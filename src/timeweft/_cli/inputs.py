"""The series of all files, with the types that their columns of text turn out to have."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .. import from_long
from .cells import Cells, blanked, cast_or_none
from .clocks import check_one_clock, on_the_clock
from .files import InputFile
from .reading import Reading, find_columns, pick_values
from .stream import ORIGIN, BadData, Stream, joined
from .values import KeyValues, Marks, Values, two_spellings
from .workspace import Extent, Workspace


class Input:
    """A file, or one `name` of a long one. Text is read again only if its first types fail."""

    def __init__(
        self, file: InputFile, stream: Stream, columns: dict[str, Values], name: str = ""
    ) -> None:
        self.file, self.reading, self.name = file, file.reading, name
        self.stream, self.columns = stream, columns
        self.first_row = 0  # of the rows that the library has been given
        self._steps = {name: column.read for name, column in columns.items()}
        self._plans: set[Hashable] = set()
        self._kept: list[Extent] = []

    def survey(self, space: Workspace) -> None:
        for batch in self.stream.converted(self._steps, self.stream.schema.names):
            self._plans.add(tuple(column.plan for column in self.columns.values()))
            self._kept += [space.put(batch)] if len(self._plans) == 1 else []

    def finish(self, marks: Marks, space: Workspace) -> None:
        for name, column in self.columns.items():
            with self.stream.blaming(name):
                column.settle(marks)
        typed = self.stream.mapped(self._steps)
        held = self._plans <= {tuple(column.plan for column in self.columns.values())}
        typed = space.stream(typed, self._kept if held else map(space.put, typed))
        blank = {name for name, column in self.columns.items() if column.is_blank}
        blank = blank & self.file.table.unnamed - {*self.reading.keys, *self.reading.long}
        self.stream = typed.select(name for name in typed.schema.names if name not in blank)

    @property
    def values(self) -> list[pa.Field]:
        return [field for field in self.stream.schema if field.name not in self.reading.keys]


def open_inputs(readings: Sequence[Reading], compares: bool, space: Workspace) -> list[Input]:
    """`compares` tells whether the values are for min or max."""
    files = [InputFile(reading, len(readings), space) for reading in readings]
    space.begin("reading", sum(os.path.getsize(f.reading.path) for f in files if f.is_text), "B")
    inputs = _parsed([Input(file, file.stream, file.columns) for file in files], space)
    check_one_clock([(one.reading, one.stream) for one in inputs])
    formats = {f.reading.path: f.reading.time_format or "%Y" for f in files if f.date is None}
    yearless = [path for path, format in formats.items() if not re.search("%[YyGcx]", format)]
    if 0 < len(yearless) < len(files):
        raise BadData(f"{yearless[0]} has times without a year, unlike other files. Add its dates.")
    _check_headed_offsets(files)
    for one in inputs:
        one.stream = on_the_clock(one.stream, one.reading)
    parts = {one: _split(one, space) for one in inputs if one.reading.long}
    _parsed([part for own in parts.values() for part in own], space)
    inputs = [part for one in inputs for part in parts.get(one, [one])]
    for one in inputs:
        one.stream = _without_markers(one) if one.reading.null else one.stream
        for field in one.values if compares and not one.reading.is_axis else ():
            is_parsed = field.name in one.columns or field.name in one.file.table.from_text
            if field.type == pa.string() and is_parsed:
                raise BadData(
                    f"{one.reading.path}: {one.name or field.name!r} is text, which min and max "
                    "would compare letter by letter. Write numbers, or pick others with --column."
                )
    _check_named_columns(inputs)
    return inputs


def _check_headed_offsets(files: list[InputFile]) -> None:
    """Times under headings with different offsets, as in "Time, GMT-05:00", each need a zone."""
    headed = [(offset, file.reading) for file in files for offset in file.offset]
    if len({offset for offset, _ in headed}) <= 1:
        return
    for offset, reading in headed:
        if not reading.zone:
            problem = f"{reading.path} is headed GMT{offset}, unlike another file"
            hours, _, minutes = offset.partition(":")
            flag = reading.flag("zone", f"{hours.zfill(3)}:{minutes or '00'}")
            raise BadData(f"{problem}. Give each its offset, as in {flag}.")


def _check_named_columns(inputs: list[Input]) -> None:
    def has(one: Input, name: str) -> bool:
        return bool(find_columns([*one.file.table.names, one.name], [name]))

    for flag in ("column", "text"):
        for name in {name for one in inputs for name in getattr(one.reading, flag)}:
            if not any(has(one, name) for one in inputs if name in getattr(one.reading, flag)):
                raise BadData(f"no file has the column {name!r} that --{flag} names.")
    first, *others = inputs[0].reading.on
    for name in others:
        if name.casefold() != first.casefold() and all(has(one, name) for one in inputs):
            problem = f"every file has {name!r} beside {first!r}, and --on takes the first found"
            raise BadData(f"{problem}. Name the one column that holds the times.")


def _parsed(inputs: list[Input], space: Workspace) -> list[Input]:
    texts = [one for one in inputs if one.columns]
    list(space.readers.map(lambda one: one.survey(space), texts))
    for name in {name for one in texts for name in one.reading.by if name in one.columns}:
        _agree_on_key(name, [one for one in inputs if name in one.reading.by])
    proven: dict[InputFile, set[str]] = defaultdict(set)
    for one in texts:
        proven[one.file].update(*(column.proven for column in one.columns.values()))
    commas = {";", *(file.table.separator for file in proven if "comma" in proven[file])}
    marks = {file: Marks(proven[file], file.table.separator in commas) for file in proven}
    list(space.readers.map(lambda one: one.finish(marks[one.file], space), texts))
    return inputs


def _agree_on_key(name: str, inputs: list[Input]) -> None:
    """Keep a group key as text, unless it is whole numbers throughout or Parquet has numbers."""
    keys = {
        one.stream.label: k for one in inputs if isinstance(k := one.columns.get(name), KeyValues)
    }
    stored = [one.stream.schema.field(name).type for one in inputs if not one.file.is_text]
    whole = all(k.are_whole for k in keys.values()) and not all(k.is_blank for k in keys.values())
    for one in inputs:
        if keys and one.stream.schema.field(name).type == pa.float32():
            as_written = {name: lambda cells, _: cells.cast(pa.string()).cast(pa.float64())}
            one.stream = one.stream.mapped(as_written)
    if stored and stored[0] != pa.string():
        if spellings := two_spellings(set[str]().union(*(key.numerals for key in keys.values()))):
            raise BadData(
                f"the key {name!r} is written both {spellings[0]!r} and {spellings[1]!r}, which "
                "would be one group beside Parquet's numbers. Write them alike or, if they are two "
                f"groups, pass --text {name}."
            )
        return
    if whole and not stored:
        return
    for one in inputs:
        if not one.file.is_text and one.stream.schema.field(name).type == pa.string():
            one.stream = one.stream.mapped({name: lambda cells, _: pc.utf8_trim_whitespace(cells)})
            if any(key.has_numerals for key in keys.values()):
                keys[one.stream.label] = key = KeyValues(one.reading, name, as_text=True)
                for batch in one.stream.read([name]):
                    key.note(batch[0].unique())
    for (path, own), (other_path, other) in combinations(keys.items(), 2):
        if spellings := own.spelt_otherwise(other):
            raise BadData(
                f"the key {name!r} is {spellings[0]!r} in {path} but {spellings[1]!r} in "
                f"{other_path}. Write them alike or, if they are two groups, pass --text {name}."
            )
    for key in keys.values():
        key.as_text = True


def _split(whole: Input, space: Workspace) -> list[Input]:
    """A series for each name. Values that are text are yet to be parsed, each by its own type."""
    stream, reading, (name, value) = whole.stream, whole.reading, whole.reading.long
    if not stream.rows:
        raise BadData(f"{stream.label} has no rows, so it names no series.")
    by, extents = [*reading.by, *reading.times[1:]], defaultdict[Any, list[Extent]](list)
    space.begin(f"splitting {stream.label}", stream.rows)
    for table in joined(space.count(stream.with_origins())):
        pieces = from_long(table, name=name, value=[value, ORIGIN], on=reading.time, by=by)
        for key, piece in pieces.items():
            extents[key] += map(space.put, piece.to_batches())
    model, keys = stream.select([*by, reading.time, value]), sorted(extents)
    kept = find_columns([*map(str, keys), value], reading.text)

    def part(place: int) -> Input:
        rows, key = space.stream(model.with_origins(), extents[keys[place]]), str(keys[place])
        own = replace(stream.moved(rows), label=f"{stream.label} ({name} {key!r})")
        column = {value: Values(reading, key, place in kept or len(keys) in kept)}
        return Input(whole.file, own, column if own.schema[-1].type == pa.string() else {}, key)

    return list(map(part, pick_values(list(map(str, keys)), reading)))


def _without_markers(one: Input) -> Stream:
    """With null for the markers that are numbers, so that -999 stands for -999.0 too."""

    def blank(name: str, cells: Cells, _: int) -> Cells:
        is_number = re.match(r"u?int|float$|double|decimal", str(cells.type))
        for marker in one.reading.null if is_number else ():
            text = pa.array([marker])
            text = one.columns[name].bare(text) if name in one.columns and "," in marker else text
            number = cast_or_none(pc.replace_substring_regex(text, r"\.0+$", ""), cells.type)
            cells = cells if number is None else blanked(cells, pc.equal(cells, number[0]))
        return cells

    return one.stream.mapped({field.name: partial(blank, field.name) for field in one.values})
