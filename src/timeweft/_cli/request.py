"""What the flags ask for, checked before any file is read."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa
from click import UsageError, format_filename

from .. import AlignError, Grid, Source, align, grid
from .._rules.methods import METHODS
from .._time.durations import read_duration
from .clocks import PER_SECOND
from .flags import LISTS, READING, checked
from .messages import worded
from .reading import Reading
from .text import COMPRESSIONS


class Request:
    """`readings` has one for each series, and a last one for --at. `options` are for `align`."""

    def __init__(self, flags: dict[str, Any], outputs: Sequence[str | None]) -> None:
        files, at_file = flags.pop("files"), flags.pop("at")
        self.quiet, self.verbatim, self.threads = map(flags.pop, ("quiet", "verbatim", "threads"))
        self.names = _series_names(files)
        _check_files([*files, *filter(None, [at_file])], outputs)
        is_generated = flags["every"] is not None or flags["union"]
        self.readings = _readings(files, at_file, is_generated, flags)
        unit, exact = flags.pop("time_unit"), flags.pop("exact_matches")
        if unit and any(reading.epoch for reading in self.readings):
            raise UsageError("--epoch makes the times datetimes, so leave out --time-unit.")
        first = self.readings[0]
        self.compares = any(METHODS[name].compares for name in flags["method"])
        try:
            for name in ("every", "tolerance", "delay"):
                flags[name] = _duration(name, flags[name], unit)
            for name in LISTS:
                items = [t if name == "method" else _duration(name, t, unit) for t in flags[name]]
                flags[name] = items if len(items) > 1 else items[0] if items else None
            self.at = self._axis(at_file, *map(flags.pop, ("every", "start", "end", "union")))
            options = {name: value for name, value in flags.items() if value is not None}
            options |= {"allow_exact_matches": exact, "threads": self.threads}
            none = pa.table({"time": pa.nulls(0), **dict.fromkeys("wxyz", pa.nulls(0, "float"))})
            at = Grid(self.at.every, ((None, None),)) if isinstance(self.at, Grid) else none
            probe: Any = none
            if any(reading.known_at for reading in self.readings):
                probe = Source(none.append_column("known", pa.nulls(0)), known_at="known")
            series = {"the first file": none, "the files": probe}
            align(series, at if self.at or at_file else None, **options)
        except AlignError as error:
            raise UsageError(worded(error, {})) from None
        # Where the files have different keys, each gets its own on a Source.
        keys = {reading.by for reading in self.readings if reading.by}
        by = list(keys.pop()) if len(keys) == 1 else None
        self.options: dict[str, Any] = options | {"on": first.time, "by": by}

    def _axis(self, file: Any, every: Any, start: Any, end: Any, union: bool) -> Grid | str | None:
        chosen, first = (file is not None) + (every is not None) + union, self.readings[0]
        if chosen > 1:
            raise UsageError("Pass only one of --at, --every and --union.")
        if first.long and not chosen:
            raise UsageError("--long needs an axis: --at, --every or --union.")
        if every is not None:
            return grid(every, _bound("--start", start), _bound("--end", end))
        if start is not None or end is not None:
            raise UsageError("--start and --end bound the grid of --every.")
        return "union" if union else None


def _readings(
    files: Sequence[str], at: str | None, is_generated: bool, flags: dict[str, Any]
) -> list[Reading]:
    """Takes the flags that say how files are read. `is_generated` is for a grid or union."""
    long, sort, skip_untimed = flags.pop("long") or (), flags.pop("sort"), flags.pop("skip_untimed")
    paths = [*files, *filter(None, [at])]
    places = list(map(os.path.realpath, paths))
    given: dict[str, dict[str, list[str]]] = {}  # by flag and by file, with "" for every file
    for name in (usage.split()[0][2:].replace("-", "_") for usage in READING):
        given[name] = {place: [] for place in ("", *places)}
        for text in flags.pop(name):
            ends = [equals.end() for equals in re.finditer(".=", text)]
            cuts = [(os.path.realpath(text[: end - 1]), end) for end in ends]
            place, start = next((cut for cut in cuts if cut[0] in places), ("", 0))
            given[name][place].append(checked(name, text[start:]))
    time = [*given["on"][""], *given["on"][places[0]], "time"][0]
    axis = len(files) if at else None if is_generated else 0
    keys_of = _keys(places, len(files), axis, given["by"], flags.pop("shared"))
    readings = []
    for number, (path, place) in enumerate(zip(paths, places)):
        is_axis = number == len(files)
        own: dict[str, Any] = {name: [None, *v[""], *v[place]][-1] for name, v in given.items()}
        own |= {name: (*given[name][""], *given[name][place]) for name in ("text", "null")}
        own["on"] = tuple(given["on"][place] or given["on"][""] or ["time"])
        own["column"] = tuple(given["column"][place] or given["column"][""]) * (not is_axis)
        own["known_at"] = None if is_axis else own["known_at"]
        own |= {"by": keys_of[number], "long": long * (not is_axis)}
        own |= {"result_zone": [None, *given["zone"][""]][-1], "sort_asked": sort}
        own |= {"sort": sort or os.path.isdir(path), "skip_untimed": skip_untimed and not is_axis}
        readings.append(Reading(path, is_axis, time, **own))
        if own["names"] and own["header_line"]:
            raise UsageError(f"{path} cannot have both --names and --header-line. Pass one.")
        keys = [name.casefold() for name in (*readings[-1].times, *keys_of[number], *long)]
        if len(set(keys)) < len(keys):
            raise UsageError("--on, --known-at, --by and --long must all name different columns.")
    return readings


def _keys(
    places: list[str], series: int, axis: int | None, by: dict[str, list[str]], shared: list[str]
) -> list[tuple[str, ...]]:
    """Each file's `by` columns. So many of the `places` are series, and one may be the `axis`."""
    shared = list(map(os.path.realpath, shared))
    if not set(shared) <= set(places[:series]):
        raise UsageError("A file of --shared is not among the files to align. List it there too.")
    keys = [() if place in shared else tuple(by[place] or by[""]) for place in places[:series]]
    if shared and not any(keys):
        raise UsageError("--shared needs --by, and another file that has the groups.")
    if axis is None:
        if len(set(filter(None, keys))) > 1:
            raise UsageError("With --every or --union, all files with groups need the same --by.")
        return keys
    if axis == 0 and places[0] in shared:
        raise UsageError("The first file is the axis, so it cannot be --shared.")
    of_axis = tuple(dict.fromkeys(name for key in keys for name in key))
    if not set(by[places[axis]]) <= set(of_axis):
        raise UsageError("The axis has the keys of the other files, so give --by for those.")
    return [of_axis, *keys[1:]] if axis == 0 else [*keys, of_axis]


def _number(text: str | None) -> int | float | None:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text or "")
    return None


def _duration(name: str, text: str | None, unit: str | None) -> str | float | None:
    """A bare number as a number, and with `unit` any other duration as a count of that."""
    number = _number(text)
    if number is None and text is not None and unit is not None:
        if (duration := read_duration(name, text, signed=True)).months:
            raise UsageError(f"--{name} {text} needs dates. Pass --epoch in place of --time-unit.")
        count = Fraction(duration.amount * PER_SECOND[unit], 10**9)
        number = int(count) if count.denominator == 1 else float(count)
    # It prints as it was written, since an item of a list gives its name to columns.
    written = {"__str__": lambda _: text}
    return text if number is None else type("Written", (type(number),), written)(number)


def _bound(flag: str, text: str | None) -> str | float | None:
    if (number := _number(text)) is not None and math.isfinite(number):
        return number
    # pandas would guess at any other date. A length of time bounds times that are lengths.
    if text is None or re.match(r"\d{4}-\d\d(?!\d)|-?[\d.]+[a-z]+$", text):
        return text
    raise UsageError(f"{flag} {text!r} is not a number, or a time such as 2024-01-31T08:00.")


def _series_names(files: Sequence[str]) -> list[str]:
    """The files' stems. Equal stems are told apart by the folders that hold them."""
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
    return list(named)


def _check_files(inputs: Sequence[str], outputs: Sequence[str | None]) -> None:
    """An output of None is standard output."""
    for path in (*inputs, *filter(None, outputs)):
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            raise UsageError(f"{path} is not a regular file. Save the data in one.")
    for output, path in product(outputs, inputs):
        with suppress(OSError):
            inside = output and Path(output).resolve().is_relative_to(Path(path).resolve())
            if inside or os.path.samefile(output or sys.stdout.fileno(), path):
                raise UsageError(f"{path} is both an input and the output. Write elsewhere.")
