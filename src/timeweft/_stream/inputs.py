"""Opening the caller's series and axis as streams."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from .._core.arrange import arrange
from .._core.axis import Axis, first_series_axis, given_axis
from .._core.order import time_order
from .._core.series import Series, read_alone
from .._errors import AT, Advice, AlignError, Row
from .._rules.options import Options
from .._tables import PANDAS, Column, Library, Table, table_library
from .._tables.samples import Samples, concatenate
from .._time.units import arange
from .batch import at_last_time, group_codes
from .reading import InputReader, batches_of, is_axis_stream
from .step import axis_of


class SeriesInput:
    """One series: its first batch, which is read already, and the rest.

    A `whole` series is read at once, and need be in order only as far as `align` asks.
    """

    def __init__(
        self, first: Series, given: Iterator[Any], named: bool, whole: bool, threads: int | None
    ) -> None:
        """`given` has all batches, and `first` is the first of them as it was read."""
        self.model, self.whole, self.streamed = first, whole, not whole
        self._given = given
        self._first: Series | None = first
        self.named, self._threads = named, threads
        self._typed = False
        self._own_key_names: list[Hashable] = []  # Those of other series, if it is their axis.

    def as_values(self, values_of: Callable[[Series], list[Column]]) -> InputReader:
        """A stream of the columns that `values_of` gives for each batch."""
        return self._open(
            lambda one: Samples(one.times, one.by, values_of(one), one.known),
            keep_order=False,
        )

    def gathered(self, values_of: Callable[[Series], list[Column]]) -> Series:
        """All of a `whole` series, with the columns that `values_of` gives."""
        if not self.streamed:
            self.model.columns = values_of(self.model)
            return self.model
        stream = self.as_values(values_of)
        return self.model.with_samples(stream.read(1) or stream.head)

    def gathered_axis(self, matched: list[Series], options: Options) -> Axis:
        """All of a `whole` first series, as the axis of the others."""
        if not self.streamed:
            return first_series_axis(self.model, matched, options)
        model, stream = self.as_axis(matched, options, keys_only=True)
        return axis_of(model, stream.read(1) or stream.head)

    def as_axis(
        self, matched: list[Series], options: Options, keys_only: bool = False
    ) -> tuple[Axis, InputReader]:
        models = []

        def rows_of(series: Series) -> Samples:
            axis = first_series_axis(series, matched, options)
            if series is self.model:
                models.append(emptied(axis))
            for place, column in zip(axis.numeric, series.columns):  # each step converts its own
                axis.columns[place] = column
            self._own_key_names = own_key_names(axis)
            return batch_of(axis).keys_only() if keys_only else batch_of(axis)

        stream = self._open(rows_of, keep_order=True)
        return models[-1], stream

    def _open(self, rows_of: Callable[[Series], Samples], *, keep_order: bool) -> InputReader:
        def read_batch(given: Any) -> tuple[Samples, list[Hashable]]:
            series, self._first = self._first, None
            if series is None:
                series = read_alone(given, self.model.key, self.model.rule, self.named, ())
            if not self._typed:  # an empty batch may lack its types
                self.model, self._typed = series, len(series.times.keys) > 0
            positions = series.positions
            if keep_order:
                positions = sorted(series.key_positions + positions)
            rule = series.rule
            keys = [rule.on, *[rule.known_at] * (series.known is not None), *rule.by]
            batch = rows_of(series)
            return batch, keys + self._own_key_names + [series.table.names[p] for p in positions]

        def in_order(batch: Samples) -> Samples:
            if not batch.times.checked or batch.known is not None:
                _check_samples(batch, self.model, self._threads)
            ordered = keep_order or batch.times.checked
            return batch if ordered else batch[time_order(batch.times.keys)]

        stream = InputReader(
            self.model.label, self._given, read_batch, self._threads, whole=self.whole
        )
        if self.whole:
            stream.gather(in_order)
        # The model outlives the first batch, and must not keep it alive.
        self.model, table = self.model.with_samples(stream.head), self.model.table
        self.model.table = Table(table.library, table.names, [None] * len(table.names))
        if stream.head.known is not None and not self.whole:
            stream.listeners.append(KnownCheck(self.model, stream.head, self._threads))
        return stream


def _check_samples(batch: Samples, model: Series, threads: int | None) -> None:
    """Raise what `align` would for the order of these samples and the times they are known at."""
    batch = Samples(batch.times, batch.by[: len(model.rule.by)], known=batch.known)
    series = model.with_samples(batch)
    series.codes, groups = group_codes(batch, threads) if batch.by else (None, 0)
    arrange([series], groups, threads)


class KnownCheck:
    """Checks `known_at` as a stream is read, since the engine never sees most samples together."""

    def __init__(self, model: Series, head: Samples, threads: int | None) -> None:
        self._model, self._threads = model, threads
        self._before, self._rows = head.keys_only()[:0], 0

    def __call__(self, batch: Samples) -> None:
        assert batch.known is not None
        if self._model.rule.revisions is None or batch.known.nulls() is not None:
            keys = concatenate([self._before, batch.keys_only()])
            try:
                _check_samples(keys, self._model, self._threads)
            except AlignError as error:
                start = self._rows - len(self._before)
                pieces = (Row(start + p.number) if type(p) is Row else p for p in error.args)
                raise AlignError(*pieces) from None
            self._before = at_last_time(keys, self._threads)
        self._rows += len(batch)


def batch_of(axis: Axis) -> Samples:
    """An axis' rows. Their `by` has the columns of the common key, and then of each other one."""
    others = [column for columns in axis.own_keys.values() for column in columns]
    return Samples(axis.times, [*axis.by, *others], axis.columns, index=axis.index)


def own_key_names(axis: Axis) -> list[Hashable]:
    return [name for key in axis.own_keys for name in key]


def emptied(axis: Axis) -> Axis:
    """What describes an axis, without the memory of its rows."""
    none = Samples(axis.times, [], [])[arange(0)]
    model = Axis(axis.label, none.times, [], axis.library, axis.names, [], None, axis.numeric)
    model.own_keys = {key: [] for key in axis.own_keys}
    return model


def open_axis(at: Any, matched: list[Series], options: Options) -> tuple[Axis, InputReader]:
    """A table or bare times, whole or as a stream."""
    library = matched[0].table.library
    streamed = is_axis_stream(at)
    models: list[Axis] = []

    def read_batch(given: Any) -> tuple[Samples, list[Hashable]]:
        if streamed and table_library(given) is None:
            raise AlignError(f"its batches must be tables, not {type(given).__name__}.")
        axis = given_axis(given, matched, options, library)
        if not models or len(axis.times.keys):
            models[:] = [emptied(axis)]
        return batch_of(axis), [
            options.rule.on,
            *options.rule.by,
            *own_key_names(axis),
            *axis.names,
        ]

    given = batches_of(at, AT) if streamed else iter([at])
    stream = InputReader(
        AT, given, read_batch, options.threads, whole=not streamed, null_times=True
    )
    return models[0], stream


class ArrowValues:
    """pandas object columns for an Arrow or Polars result, in the type of the first batch.

    Left to the engine, each would take its type from the few values that a step holds.
    """

    def __init__(self, library: Library, whole: bool) -> None:
        self._library, self._whole = library, whole
        self._types: dict[int, Any] = {}

    def __call__(self, series: Series) -> list[Column]:
        return [self._typed(series, position) for position in range(len(series.columns))]

    def _typed(self, series: Series, position: int) -> Column:
        column = series.columns[position]
        if column.library is not PANDAS or column.native.dtype != object:
            return column
        import pyarrow as pa

        array = PANDAS.to_arrow(column.native)
        if len(array):
            type = array.type
            if pa.types.is_decimal128(type) and not self._whole:
                type = pa.decimal128(38, type.scale)
            type = self._types.setdefault(position, type)
            if pa.types.is_null(array.type) or pa.types.is_decimal(array.type):
                try:
                    array = array.cast(type)
                except pa.ArrowException as error:
                    problem = f"does not fit {type}, its type in the first batch ({error})"
                    raise series.column_error(
                        position, problem, Advice("type", "Give it an Arrow type.")
                    ) from None
        return self._library.column(self._library.from_arrow(array))
