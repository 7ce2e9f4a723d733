"""From files to streams in the order that the library needs, and its rows back in the axis'."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from .. import Grid, Source, align, align_batches
from .._errors import AT, SeriesName
from .groups import Groups
from .inputs import Input, open_inputs
from .request import Request
from .sorting import sort, steps_back, unsort
from .stream import BadData, Batch, Cursor, Stream, ahead, joined, numbered
from .workspace import Workspace
from .zones import check_days_are_known, check_no_hour_repeats


class FileJob:
    """`inputs` holds each series, and the file of --at, under its name in the library's errors."""

    def __init__(self, request: Request, space: Workspace) -> None:
        self._space, self._at, self._options = space, request.at, request.options
        self._time, self._by = self._options["on"], self._options["by"]
        self._sorted_axis: Stream | None = None  # if its rows have to be put back
        self._request, self.inputs = request, dict[object, Input]()

    def open(self) -> None:
        request, space = self._request, self._space
        stems = dict(zip(request.readings, request.names))
        for one in open_inputs(request.readings, request.compares, space):
            check_no_hour_repeats(one)
            name = stems.get(one.reading, "")
            name = f"{name}_" * (len(stems) > 1) + one.name if one.name else name
            if self.inputs.setdefault(AT if one.reading.is_axis else SeriesName(name), one) != one:
                raise BadData(f"two series would be named {name!r}. Rename a file.")
        check_days_are_known(list(self.inputs.values()), request)
        self._series = {str(k.key): v for k, v in self.inputs.items() if isinstance(k, SeriesName)}

    def _groups(self, wanted: bool) -> Groups | None:
        """Find a fault of type or name, or a grid that is far too long, before the long work."""
        at, series = self._at, self._series
        is_open = isinstance(at, Grid) and not at.is_bounded
        if isinstance(at, Grid):  # with both bounds, it would be built
            at = replace(at, spans=((at.spans[0][0], None),))
        axis = self.inputs[AT].stream.schema.empty_table() if AT in self.inputs else at
        sources = self._sources(lambda name: series[name].stream.schema.empty_table())
        self._empty = align(sources, axis, **self._options)
        shaping = {n: one.stream for n, one in series.items() if one.reading.by or not self._by}
        streams = {name: stream for name, stream in shaping.items() if stream.rows}
        needed = streams and (wanted or is_open)
        return Groups(streams, self._at, self._options, self._space) if needed else None

    def call(self, function: Callable[..., Any]) -> Any:
        """The result of `coverage`, or of its plot."""
        self._groups(wanted=False)
        return function(*self._arguments(), **self._options)

    def _arguments(self) -> tuple[dict[str, Any], Any]:
        """`series` and `at` for a function of the library that takes streams."""
        for place, (label, one) in enumerate(self.inputs.items()):
            by, may_sort = one.reading.by, one.reading.sort or one.reading.is_axis
            # With neither, the library checks the order as it reads.
            if (by or may_sort) and steps_back(one.stream, self._time):
                whole = one.stream
                if not may_sort:
                    self._check_groups(label, one)
                one.stream, one.first_row = sort(whole, [self._time], self._space), 0
                is_first = not (place or self._at or AT in self.inputs or one.reading.sort)
                self._sorted_axis = one.stream if is_first or label == AT else self._sorted_axis
        self._space.begin("aligning", sum(one.stream.rows for one in self.inputs.values()))
        at = self._batches(self.inputs[AT].stream) if AT in self.inputs else self._at
        return self._sources(lambda name: self._batches(self._series[name].stream)), at

    def _check_groups(self, label: Any, one: Input) -> None:
        """Have the library refuse a step back in time within a group."""
        by = one.reading.by
        one.stream = sort(one.stream.select([*by, self._time]), by, self._space)
        last = one.stream.schema.empty_table()
        for start, table in numbered(joined(one.stream)):
            rows, one.first_row = pa.concat_tables([last, table]), start - len(last)
            align({label.key: rows}, "union", on=self._time, by=by)
            last = table[-1:]

    def aligned(self) -> tuple[pa.Schema, Iterable[Batch]]:
        """The rows of `align`, in its order."""
        space, by_group = self._space, bool(self._by and self._at)
        groups = self._groups(by_group)
        if by_group:
            tables = self._runs(groups) if groups else iter([self._empty])
        else:
            tables = align_batches(*self._arguments(), **self._options)
        first = next(tables)
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        if self._sorted_axis is None:
            return first.schema, ahead(batches, space.matcher)
        result = space.stream(Stream("the result", first.schema), map(space.put, batches))
        result = unsort(result, self._sorted_axis, space)
        space.begin("writing", result.rows)
        return first.schema, space.count(result)

    def _runs(self, groups: Groups) -> Iterator[pa.Table]:
        """A grid or union for each group, from as many whole groups at a time as fit in memory."""
        series, space, cursors, data = self._series, self._space, {}, dict[str, Any]()
        for name, one in series.items():
            keys = [*one.reading.by, *[self._time] * one.reading.sort]
            one.stream = sort(one.stream, keys, space) if keys else one.stream
            if one.reading.by:
                cursors[name] = Cursor(one.stream)
            else:
                data[name] = pa.Table.from_batches(one.stream, one.stream.schema)
        space.begin("aligning", sum(series[name].stream.rows for name in cursors))
        for samples, at, fit in groups.runs(self._empty.num_columns):
            for name, cursor in cursors.items():
                series[name].first_row = cursor.row
                batches = space.count(cursor.take(samples.get(name, 0)))
                data[name] = pa.Table.from_batches(batches) if fit else batches
            result = (align if fit else align_batches)(self._sources(data.get), at, **self._options)
            yield from [result] if fit else result

    def widths(self) -> dict[str, int]:
        """The number of value columns of each series that is matched."""
        matched = list(self._series.items())[not (self._at or AT in self.inputs) :]
        return {name: len(one.values) for name, one in matched}

    def _batches(self, stream: Stream) -> Iterator[Batch]:
        return self._space.count(ahead(Cursor(stream).take(stream.rows), self._space.readers))

    def _sources(self, read: Callable[[str], Any]) -> dict[str, Any]:
        sources = {}
        for name, one in self._series.items():
            own: dict[str, Any] = (
                {} if list(one.reading.by) == (self._by or []) else {"by": one.reading.by}
            )
            own |= {"known_at": one.reading.known_at} if one.reading.known_at else {}
            sources[name] = Source(read(name), **own) if own else read(name)
        return sources
