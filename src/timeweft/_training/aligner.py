"""The public class for series that are checked once and aligned many times."""

from collections.abc import Hashable
from typing import Any, Unpack

from .._arrays.arguments import check_out, read_at
from .._arrays.prepared import Prepared, with_public_misses
from .._arrays.shifted import ShiftedRows
from .._core.axis import generated_axis, given_axis, is_generated
from .._core.driver import Segment, build_table, on_common_key, prepare
from .._core.groups import encode_groups
from .._core.rows import SHORT_PIECE, Rows
from .._core.series import SeriesArgument, read_series
from .._errors import AT
from .._live.aligner import Live
from .._rules.keys import Key
from .._rules.options import CallOptions, options_for
from .._time.anchor_offsets import read_offsets
from .._time.durations import DurationLike
from .._time.units import Array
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
        """Return what `align(series, at, **options)` does."""
        prepared = self._prepared
        options = prepared.options
        prepared.check_known_by(None)
        if at is None:
            # The series were prepared without one being the axis, so read them again.
            segment = prepare(read_series(prepared.argument, options, True), None, options)
        elif is_generated(at):
            joint = prepared.on_one_key
            axis = generated_axis(at, joint.series, joint.groups, options)
            rows = Rows(axis.times, None, options.threads, axis.pieces)
            segment = Segment(axis, rows, joint.series)
        else:
            segment = _segment_at(prepared, at)
        return build_table(segment, options)

    def array(
        self, at: Any, *, offsets: Any = None, groups: Any = None, out: Array | None = None
    ) -> Array:
        """Return the values at times of any shape and order, shaped `at.shape + (len(columns),)`.

        Args:
            at: The times.
            offsets: Signed durations, as a list or a grid. Each acts as `offset` does, and the
                shape becomes `at.shape + (len(offsets), len(columns))`.
            groups: With `by`, each time's group, broadcast against `at`. A tuple for several
                `by` columns, or a dict by column name, which series with different keys need.
            out: A C-contiguous array of that shape and of the Aligner's dtype (float32 by
                default) to fill and return.
        """
        prepared = self._prepared
        shape, times = read_at(at)
        codes_by_key = [
            None if lookup is None else lookup.of_argument(labels, shape)
            for lookup, labels in zip(prepared.codes, prepared.keys.split(groups))
        ]
        size, threads = len(times.keys), prepared.options.threads
        if offsets is not None:
            offsets = read_offsets(offsets)
            shape, size = (*shape, len(offsets)), size * len(offsets)
            offsets.check_suits(times.type)
        prepared.check_known_by(offsets)
        if out is None:
            prepared.check_fits(size)
        else:
            inputs = [times.keys, *prepared.input_arrays]
            check_out(out, (*shape, len(prepared.columns)), prepared.dtype, inputs)
        if offsets is not None:
            model = prepared.model
            shifted = [ShiftedRows(times, codes, offsets, model, threads) for codes in codes_by_key]
            return with_public_misses(prepared.fill(shifted, shape, out, offsets.grain))
        rows_by_key = [Rows(times, codes, threads) for codes in codes_by_key]
        if shape and SHORT_PIECE <= shape[-1] < size:
            # Each run along the last dimension is probably a window. Starting a piece at each one
            # saves the kernels from scanning the samples between windows.
            for rows in rows_by_key:
                rows.cut_into_windows(shape[-1])
        return with_public_misses(prepared.fill(rows_by_key, shape, out))

    def windows(self, at: Any, length: int, *, stride: int = 1) -> Windows:
        """Return a dataset whose items are `length` consecutive rows of a grid or sorted times."""
        return Windows(self._prepared.on_one_key, at, length, stride)

    def live(self, history: DurationLike) -> Live:
        """Return a live Aligner with these rules and a copy of these samples, to `push` more to.

        A call may ask for times up to `history` before the clock, which follows the calls.
        """
        return Live.of(self._prepared, history)


def prepared_of(aligner: Aligner) -> Prepared:
    """Return an Aligner's state. As a function, this stays out of the class's public API."""
    return aligner._prepared


def _segment_at(prepared: Prepared, at: Any) -> Segment:
    """Return the segment for an `at` that is a table or times, using the series' group codes."""
    all_series, threads = prepared.series, prepared.options.threads
    axis = given_axis(at, all_series, prepared.options, all_series[0].table.library)
    on_common_key(axis, all_series)  # This refuses grouped series on an axis without groups.
    own_rows: dict[Key | None, Rows] = {}
    for key, lookup in zip(prepared.keys.names, prepared.codes):
        if lookup is not None and key in axis.own_keys:
            own_rows[key] = Rows(axis.times, lookup.of_columns(axis.own_keys[key], AT), threads)
        elif lookup is not None:
            axis.codes = lookup.of_columns(axis.by, AT)
    rows = Rows(axis.times, axis.codes, threads)
    if axis.by and any(series.rule.unique and not series.by for series in all_series):
        # With `unique`, an ungrouped series is matched separately in each group of the axis. The
        # look-up above gave all groups that no series has the same code, so encode the axis again
        # to tell them apart.
        (distinct_codes,), _ = encode_groups([axis.by], [AT], threads)
        rows.fully_grouped = Rows(axis.times, distinct_codes, threads)
    return Segment(axis, rows, all_series, own_rows)
