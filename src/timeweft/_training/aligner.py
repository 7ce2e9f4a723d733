"""Series that are checked once and aligned many times."""

from collections.abc import Hashable
from typing import Any, Unpack

from .._arrays.arguments import check_out, read_at
from .._arrays.prepared import Prepared, finished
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
        """What `align(series, at, **options)` returns."""
        prepared = self._prepared
        options, series, threads = prepared.options, prepared.series, prepared.options.threads
        prepared.check_known_by(None)
        if at is None:
            found = read_series(prepared.argument, options, True)
            return build_table(prepare(found, None, options), options)
        if is_generated(at):
            joint = prepared.on_one_key
            axis = generated_axis(at, joint.series, joint.groups, options)
            rows = Rows(axis.times, None, threads, axis.pieces)
            return build_table(Segment(axis, rows, joint.series), options)
        axis = given_axis(at, series, options, series[0].table.library)
        on_common_key(axis, series)
        own_rows: dict[Key | None, Rows] = {}
        for key, codes in zip(prepared.keys.names, prepared.codes):
            if codes is not None and key in axis.own_keys:
                own_rows[key] = Rows(axis.times, codes.of_columns(axis.own_keys[key], AT), threads)
            elif codes is not None:
                axis.codes = codes.of_columns(axis.by, AT)
        rows = Rows(axis.times, axis.codes, threads)
        if axis.by and any(one.rule.unique and not one.by for one in series):
            # A shared series is paired anew for each group, also one that no series has.
            (every_code,), _ = encode_groups([axis.by], [AT], threads)
            rows.fully_grouped = Rows(axis.times, every_code, threads)
        return build_table(Segment(axis, rows, series, own_rows), options)

    def array(
        self, at: Any, *, offsets: Any = None, groups: Any = None, out: Array | None = None
    ) -> Array:
        """The values at times of any shape and order, shaped `at.shape + (len(columns),)`.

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
        codes = [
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
            inputs = [times.keys, *prepared.arrays]
            check_out(out, (*shape, len(prepared.columns)), prepared.dtype, inputs)
        if offsets is not None:
            shifted = [ShiftedRows(times, own, offsets, prepared.model, threads) for own in codes]
            return finished(prepared.fill(shifted, shape, out, offsets.grain))
        rows = [Rows(times, own, threads) for own in codes]
        if shape and SHORT_PIECE <= shape[-1] < size:
            for keyed_rows in rows:
                keyed_rows.cut_into_windows(shape[-1])
        return finished(prepared.fill(rows, shape, out))

    def windows(self, at: Any, length: int, *, stride: int = 1) -> Windows:
        """A map-style dataset of `length` consecutive rows of a grid, or of sorted times."""
        return Windows(self._prepared.on_one_key, at, length, stride)

    def live(self, history: DurationLike) -> Live:
        """These rules and a copy of these samples, to `push` more to and take arrays from.

        A call may ask for times up to `history` before the clock, which follows the calls.
        """
        return Live.of(self._prepared, history)


def prepared_of(aligner: Aligner) -> Prepared:
    return aligner._prepared
