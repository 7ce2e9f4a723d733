"""What the flags ask for, checked before any file is read."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import pyarrow as pa
from click import UsageError, format_filename

from .._api.align import align
from .._errors import AlignError
from .._time.durations import read_duration
from .._time.grid import Grid, grid
from .._time.units import NANOSECONDS
from .messages import reworded
from .reading import Reading
from .text import COMPRESSIONS


class Request:
    """`options` are the flags that are left for `align`."""

    def __init__(self, flags: dict[str, Any], outputs: Sequence[str | None]) -> None:
        files, self.at_file = flags.pop("files"), flags.pop("at")
        self.quiet = flags.pop("quiet")
        self.paths = _by_series_name(files)
        _check_files([*files, *filter(None, [self.at_file])], outputs)
        reading = Reading(**{field.name: flags.pop(field.name) for field in fields(Reading)})
        self.reading = replace(reading, shared=_as_listed(reading.shared, files))
        self.options = flags
        unit = flags.pop("time_unit")
        if unit and reading.epoch:
            raise UsageError("--epoch makes the times datetimes, so leave out --time-unit.")
        try:
            for name in ("every", "tolerance", "lookback", "delay"):
                flags[name] = _duration(name, flags[name], unit)
            self.at = self._axis(*map(flags.pop, ("every", "start", "end", "union")))
            self._check_columns(files)
            no_rows = pa.table({"time": pa.nulls(0)})
            has_axis = self.at or self.at_file
            align({"the first file": no_rows, "": no_rows}, no_rows if has_axis else None, **flags)
        except AlignError as error:
            message = reworded(error, {}).replace("series 'the first file': ", "")
            message = message.replace("series 'the first file'", "the first file")
            raise UsageError(message) from None

    def _axis(self, every: Any, start: Any, end: Any, union: bool) -> Grid | str | None:
        chosen = (self.at_file is not None) + (every is not None) + union
        if chosen > 1:
            raise UsageError("Pass only one of --at, --every and --union.")
        if self.reading.long and not chosen:
            raise UsageError("--long needs an axis: --at, --every or --union.")
        if every is not None:
            return grid(every, _bound("--start", start), _bound("--end", end))
        if start is not None or end is not None:
            raise UsageError("--start and --end bound the grid of --every.")
        return "union" if union else None

    def _check_columns(self, files: Sequence[str]) -> None:
        reading = self.reading
        keys = [name.casefold() for name in (reading.time, *reading.by, *(reading.long or ()))]
        if len(set(keys)) < len(keys):
            raise UsageError("--on, --by and --long must all name different columns.")
        if reading.long and reading.column:
            raise UsageError("--long names the value column, so leave out --column.")
        if reading.shared and (not reading.by or set(reading.shared) == set(files)):
            raise UsageError("--shared needs --by, and another file that has the groups.")
        if files[0] in reading.shared and not (self.at or self.at_file):
            raise UsageError("The first file is the axis, so it cannot be --shared.")


def _number(text: str) -> int | float | None:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return None


def _duration(name: str, text: str | None, unit: str | None) -> str | float | None:
    """A bare number as a number, and with `unit` any other duration as a count of that."""
    number = None if text is None else _number(text)
    if number is not None or text is None or unit is None:
        return text if number is None else number
    count = Fraction(int(read_duration(name, text).amount), NANOSECONDS[unit])
    return int(count) if count.denominator == 1 else float(count)


def _bound(flag: str, text: str | None) -> str | float | None:
    number = None if text is None else _number(text)
    if number is not None and math.isfinite(number):
        return number
    # pandas would guess at any other date. A length of time bounds times that are lengths.
    if text is None or re.match(r"\d{4}-\d\d(?!\d)|-?[\d.]+[a-z]+$", text):
        return text
    raise UsageError(f"{flag} {text!r} is not a number, or a time such as 2024-01-31T08:00.")


def _by_series_name(files: Sequence[str]) -> dict[str, str]:
    """Files by their stems. Equal stems are told apart by the folders that hold them."""
    paths = [Path(os.path.abspath(file)) for file in files]
    stems = [Path(p.stem).stem if p.suffix.lower() in COMPRESSIONS else p.stem for p in paths]
    counts = Counter(stems)
    named: dict[str, str] = {}
    for file, path, stem in zip(files, paths, stems):
        name = stem
        if counts[stem] > 1:
            common = os.path.commonpath([p.parent for p, s in zip(paths, stems) if s == stem])
            name = "_".join([*path.parent.relative_to(common).parts, stem])
        name = format_filename(name)  # a file's name need not be valid text
        if name in named:
            raise UsageError(f"{named[name]} and {file} would both be the series {name!r}.")
        named[name] = file
    return named


def _as_listed(shared: Sequence[str], files: Sequence[str]) -> tuple[str, ...]:
    for one in shared:
        if not any(os.path.samefile(one, file) for file in files):
            raise UsageError(f"--shared {one} is not among the files to align. List it there too.")
    return tuple(file for file in files if any(os.path.samefile(one, file) for one in shared))


def _check_files(inputs: Sequence[str], outputs: Sequence[str | None]) -> None:
    """An output of None is standard output."""
    for path in (*inputs, *filter(None, outputs)):
        if os.path.exists(path) and not os.path.isfile(path):
            raise UsageError(f"{path} is not a regular file. Save the data in one.")
    for output in outputs:
        try:
            written = os.stat(output or sys.stdout.fileno())
        except OSError:
            continue
        for path in inputs:
            if os.path.samestat(written, os.stat(path)):
                raise UsageError(f"{path} is both an input and the output. Write to another file.")
