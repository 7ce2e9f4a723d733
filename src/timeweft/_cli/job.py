"""From files to streams in time order for the library, and its rows back in the axis' order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from .._api.align import align
from .._errors import SeriesName
from .._rules.options import Source
from .._time.grid import Grid
from .files import open_files
from .group_grid import group_grid
from .long import check_names, split
from .reading import Reading, find_column
from .sorting import Sorter
from .stream import BadData, Batch, Stream, ahead
from .workspace import Workspace


class Job:
    def __init__(self, reading: Reading, options: dict[str, Any], space: Workspace) -> None:
        self._reading, self._space, self._progress = reading, space, space.progress
        self.options = {**options, "on": reading.time, "by": list(reading.by) or None}
        self._sort = self.options.pop("sort")
        self._sorter = Sorter(space)
        self._series: dict[str, Stream] = {}
        self._at: Stream | Grid | str | None = None
        # Where each row of the axis stood, if it had to be sorted and has to be put back.
        self._origins: Stream | None = None
        self._by_group = False
        self.labelled: dict[str, Stream] = {}  # for messages

    def open(self, paths: Mapping[str, str], at_file: str | None, at: Grid | str | None) -> None:
        """`paths` are by series name. The axis is `at_file`, `at`, or else the first file."""
        reading = self._reading
        streams = open_files([*paths.values()], at_file, reading, self._space)
        self._at = streams.pop() if at_file else at
        self._check_named_columns(streams)
        for name, stream in zip(paths, streams):
            self.labelled[f"file {stream.label!r}"] = stream
            if reading.long is None:
                self._series[name] = stream
                continue
            check_names(stream, reading.long[0])
            stream, _ = self._in_time_order(stream)
            parts = split(stream, reading.time, reading.long, self._space)
            prefix = f"{name}_" * (len(paths) > 1)
            for key, part in parts.items():
                if self._series.setdefault(prefix + key, part) is not part:
                    raise BadData(f"two series would be named {prefix + key!r}. Rename a file.")
        self.labelled |= {str(SeriesName(name)): stream for name, stream in self._series.items()}
        if isinstance(self._at, Stream):
            self.labelled["`at`"] = self._at

    def _check_named_columns(self, streams: list[Stream]) -> None:
        reading = self._reading
        axis = [self._at] if isinstance(self._at, Stream) else []

        def count(name: str, among: list[Stream]) -> int:
            return sum(find_column(stream.schema.names, [name]) is not None for stream in among)

        for name in reading.column:
            if not count(name, streams):
                raise BadData(f"no file has the column {name!r} that --column picks.")
        for name in reading.text:
            if not count(name, streams + axis):
                raise BadData(f"no column {name!r} is read, so --text cannot keep it as text.")
        for name in reading.on[1:]:
            is_other = name.casefold() != reading.time.casefold()
            if is_other and count(name, streams + axis) == len(streams + axis):
                raise BadData(
                    f"every file has {name!r} beside an earlier column of --on, which is repeated "
                    "only for files that differ. Name the one column that holds the times."
                )

    def check_types(self) -> None:
        """Align no rows, so that a fault of type or name comes before the long work."""
        at = self._at.schema.empty_table() if isinstance(self._at, Stream) else self._at
        if isinstance(at, Grid):  # with both bounds, it would be built
            at = replace(at, spans=tuple((start, None) for start, _ in at.spans))
        align(self._sources(lambda stream: stream.schema.empty_table()), at, **self.options)

    def arguments(self) -> tuple[dict[str, Any], Any]:
        """`series` and `at` for a function of the library that takes streams."""
        reading, at = self._reading, self._at
        for place, (name, stream) in enumerate(self._series.items() if not reading.long else ()):
            self._series[name], origins = self._in_time_order(stream)
            if at is None and place == 0 and not self._sort:
                self._origins = origins
        self._by_group = bool(reading.by) and isinstance(at, Grid | str)
        if self._by_group and isinstance(at, Grid):
            grouped = {n: s for n, s in self._series.items() if s.label not in reading.shared}
            at = group_grid(at, grouped, self.options, self._progress)
        if isinstance(at, Stream) and not self._sorter.ascends(at, reading.time):
            at, self._origins = self._sorter.sorted(at, [reading.time])

        streams = [*self._series.values(), *([at] if isinstance(at, Stream) else [])]
        self._progress.begin("aligning", sum(stream.rows for stream in streams))
        return self._sources(self._batches), self._batches(at) if isinstance(at, Stream) else at

    def in_axis_order(self, schema: pa.Schema, batches: Iterator[Batch]) -> Iterator[Batch]:
        """The library's rows, which are in time order, in the order that `align` gives."""
        if self._origins is None and not self._by_group:
            return ahead(batches, self._space.matcher)
        result = self._space.scratch.keep(Stream("the result", schema), batches)
        if self._origins is not None:
            result = self._sorter.unsorted(result, self._origins)
        else:
            result, _ = self._sorter.sorted(result, self._reading.by)
        self._progress.begin("writing", result.rows)
        return self._progress.count(result)

    def widths(self) -> dict[str, int]:
        """The number of value columns of each series that is matched."""
        reading, widths = self._reading, {}
        for name, stream in list(self._series.items())[self._at is None :]:
            keys = 1 if stream.label in reading.shared else 1 + len(reading.by)
            widths[name] = len(stream.schema) - keys
        return widths

    def _in_time_order(self, stream: Stream) -> tuple[Stream, Stream | None]:
        """The stream, and the origins of its rows if they were moved."""
        reading = self._reading
        groups = [] if stream.label in reading.shared else [*reading.by]
        groups += reading.long[:1] if reading.long else []
        # With neither, the library checks the order as it reads.
        if not (groups or self._sort) or self._sorter.ascends(stream, reading.time):
            return stream, None
        if not self._sort:
            self._sorter.check_groups(stream, reading.time, groups)
        return self._sorter.sorted(stream, [reading.time])

    def _batches(self, stream: Stream) -> Iterator[Batch]:
        if not stream.rows:
            return iter([pa.RecordBatch.from_pylist([], stream.schema)])
        return self._progress.count(ahead(stream, self._space.readers))

    def _sources(self, read: Callable[[Stream], Any]) -> dict[str, Any]:
        return {
            name: Source(read(stream), by=None)
            if stream.label in self._reading.shared
            else read(stream)
            for name, stream in self._series.items()
        }
