"""Series that are checked once and aligned many times."""

from collections.abc import Hashable
from typing import Any, Unpack

from .._core.axis import generated_axis, given_axis, is_generated
from .._core.driver import Segment, build_table, check_axis_has_groups, prepare
from .._core.groups import encode_groups
from .._core.rows import SHORT_PIECE, Rows
from .._core.series import SeriesArgument, read_series
from .._errors import AT, AlignError
from .._rules.options import CallOptions, options_for
from .._tables.times import read_times
from .._time.durations import DurationLike
from .._time.offsets import read_offsets
from .._time.units import Array
from .arguments import check_out, flatten
from .live import Live
from .prepared import Prepared, finished
from .shifted import ShiftedRows
from .windows import Windows


class Aligner:
    """Checks `series` once, copying only what it must convert.

    The options are those of `align`, and `dtype` may also be "int64". It pickles, and works in
    forked and spawned workers and from several threads.
    """

    __module__ = "timeweft"

    def __init__(self, series: SeriesArgument, **options: Unpack[CallOptions]) -> None:
        self._prepared = Prepared(series, options_for("Aligner", options))

    @property
    def columns(self) -> list[Hashable]:
        """The names along the last dimension of `array`, ages included."""
        return list(self._prepared.columns)

    def __repr__(self) -> str:
        return f"<Aligner of {len(self._prepared.series)} series, {len(self.columns)} columns>"

    def frame(self, at: Any = None) -> Any:
        """What `align(series, at, **options)` returns."""
        prepared = self._prepared
        options, series = prepared.options, prepared.series
        if at is None:
            found = read_series(prepared.argument, options, True)
            return build_table(prepare(found, None, options), options)
        if is_generated(at):
            axis = generated_axis(at, series, prepared.groups, options)
        else:
            axis = given_axis(at, options, series[0].table.library)
            check_axis_has_groups(axis, series)
            if prepared.codes is not None:
                axis.codes = prepared.codes.of_columns(axis.by, AT)
        rows = Rows(axis.times, axis.codes, options.threads, axis.pieces)
        if axis.by and any(one.rule.unique and not one.by for one in series):
            # A shared series is paired anew for each group, also one that no series has.
            (codes,), _ = encode_groups([axis.by], [AT], options.threads)
            rows.fully_grouped = Rows(axis.times, codes, options.threads)
        return build_table(Segment(axis, rows, series), options)

    def array(
        self, at: Any, *, offsets: Any = None, groups: Any = None, out: Array | None = None
    ) -> Array:
        """The values at times of any shape and order, shaped `at.shape + (len(columns),)`.

        Args:
            at: The times.
            offsets: Signed durations, as a list or a grid. Each acts as `offset` does, and the
                shape becomes `at.shape + (len(offsets), len(columns))`.
            groups: With `by`, each time's group, broadcast against `at`. A tuple for several
                `by` columns.
            out: A C-contiguous array of that shape and of the Aligner's dtype (float32 by
                default) to fill and return.
        """
        prepared = self._prepared
        try:
            shape, column = flatten(at)
            times = read_times(column)
        except AlignError as error:
            raise error.about(AT) from None
        if (groups is None) != (prepared.codes is None):
            raise AlignError("pass `groups` if the Aligner has `by`, and only then.")
        codes = None if prepared.codes is None else prepared.codes.of_argument(groups, shape)
        size, threads = len(times.keys), prepared.options.threads
        if offsets is not None:
            offsets = read_offsets(offsets)
            shape, size = (*shape, len(offsets)), size * len(offsets)
        if out is None:
            prepared.check_fits(size)
        else:
            inputs = [times.keys, *prepared.arrays]
            check_out(out, (*shape, len(prepared.columns)), prepared.dtype, inputs)
        if offsets is not None:
            shifted = ShiftedRows(times, codes, offsets, prepared.model, threads)
            return finished(prepared.fill(shifted, shape, out, offsets.grain))
        windowed = bool(shape) and SHORT_PIECE <= shape[-1] < size
        rows = Rows(times, codes, threads)
        if windowed:
            rows.cut_into_windows(shape[-1])
        return finished(prepared.fill(rows, shape, out))

    def windows(self, at: Any, length: int, *, stride: int = 1) -> Windows:
        """A map-style dataset of `length` consecutive rows of a grid, or of sorted times."""
        return Windows(self._prepared, at, length, stride)

    def live(self, history: DurationLike) -> Live:
        """These rules and a copy of these samples, to `push` more to and take arrays from.

        A call may ask for times up to `history` before the latest that any call has asked for.
        """
        own = self._prepared
        return Live.of(own.numeric, own.groups, own.options, own.columns, history)


def prepared_of(aligner: Aligner) -> Prepared:
    return aligner._prepared
