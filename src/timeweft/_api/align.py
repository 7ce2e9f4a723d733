"""`align` and `align_segments`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Unpack

from numpy.typing import DTypeLike

from .._core.axis import is_generated
from .._core.driver import build_table, prepare
from .._core.series import SeriesArgument, named_items, read_series
from .._core.stack import stacked_table
from .._errors import AT, AlignError
from .._rules.methods import MethodName
from .._rules.options import (
    CallOptions,
    Direction,
    Durations,
    KnownBy,
    Names,
    Revisions,
    options_for,
)
from .._time.durations import DurationLike


def align(
    series: SeriesArgument,
    at: Any = None,
    *,
    on: Hashable = "time",
    by: Names | None = None,
    direction: Direction = "backward",
    tolerance: DurationLike | None = None,
    allow_exact_matches: bool | None = None,
    method: MethodName | Sequence[MethodName] = "asof",
    lookback: Durations | None = None,
    delay: DurationLike | None = None,
    offset: Durations | None = None,
    skipna: bool = False,
    known_at: Hashable | None = None,
    known_by: KnownBy | None = None,
    revisions: Revisions | None = None,
    wrap: tuple[float, float] | None = None,
    unique: bool = False,
    sort: bool = False,
    dtype: DTypeLike | None = None,
    age: bool = False,
    threads: int | None = None,
) -> Any:
    """Align many series onto one time axis, and return one table.

    Args:
        series: A list, or a dict by name, of pandas, Polars or Arrow tables, pandas Series,
            `(times, values)` pairs or `Source`s. Each must be sorted by time.
        at: The axis: None for the first series' rows, a table, an array of times, a `grid`, or
            "union" for every distinct time. The result is a table of the same library.
        on: The name of the time column.
        by: The columns that split the samples into groups, which never see each other.
        direction: Match the last sample at or before each time ("backward"), the first at or
            after it ("forward"), or the closer of the two ("nearest").
        tolerance: The farthest that a match may be, inclusive: "5s", a timedelta or a number.
        allow_exact_matches: Whether a sample at exactly a row's time counts. By default it does,
            except in a bin, so that the 1st of a month counts in its own month.
        method: "asof" takes one sample. "linear" and "slerp" interpolate. Aggregates, such as
            "mean", "sum", "max" and "count", cover the samples in `(time - lookback, time]`.
            A list gives a column for each item, as it does for `lookback` and `offset`.
        lookback: How far back an aggregate reaches. Without it, a grid has bins, which cover
            `[time - step, time)`.
        delay: How long after its time a sample becomes known.
        offset: A signed duration that is added to each row's time before all else.
        skipna: Whether each column passes over its own NaN and null values.
        known_at: The column that says when each sample became known. No row sees it earlier.
        known_by: With `known_at` and a positive offset, whether a cell sees what was known at the
            row's own time ("row", for forecasts) or at the shifted time ("offset", for labels).
        revisions: Whether a later sample for the same time is to "replace" or "add" to others.
        wrap: The low and high end of values that are angles, such as (0, 360).
        unique: Whether no sample may fill two rows, for "nearest" with a tolerance.
        sort: Whether to sort unsorted series, instead of refusing them.
        dtype: "float32" or "float64", to write every value as that type.
        age: Whether to add `<column>_age`: the row's time less that of its sample.
        threads: The most threads to use. None picks by the size of the job.

    Raises:
        AlignError: For bad input. Unsorted times raise its subclass `UnsortedError`.
    """
    given = (
        on, by, direction, tolerance, allow_exact_matches, method, lookback, delay, offset, skipna,
        known_at, known_by, revisions, wrap, unique, sort, dtype, age, threads,
    )  # fmt: skip
    options = options_for("align", dict(zip(ALIGN_OPTIONS, given)))
    return build_table(prepare(read_series(series, options, at is None), at, options), options)


# These are the names of `align`'s keyword-only arguments. The tuple `given` inside `align` must
# list their values in the same order.
ALIGN_OPTIONS = tuple(align.__kwdefaults__ or ())


def align_segments(
    segments: Iterable[SeriesArgument] | Mapping[Any, SeriesArgument],
    at: Any = None,
    *,
    label: Hashable | None = None,
    **options: Unpack[CallOptions],
) -> Any:
    """Align each segment on its own and stack the results, writing every value once.

    Args:
        segments: A list or dict of `series` arguments with the same columns.
        at: None, a `grid` or "union" for all segments, or a list or dict with an axis for each.
        label: The name of a last column that holds each row's list position or dict key.
        **options: As in `align`.
    """
    checked = options_for("align_segments", options)
    items, _ = named_items(segments, "segments")
    return stacked_table(items, _axes([key for key, _ in items], at), checked, label)


def _axes(keys: list[Hashable], at: Any) -> list[Any]:
    """Return the `at` of each segment, in the order of their `keys`."""
    if at is None or is_generated(at):
        return [at] * len(keys)
    if isinstance(at, Mapping):
        unpaired = [key for key in keys if key not in at] or list(at.keys() - keys)
        if unpaired:
            key = unpaired[0]
            problem = "is no segment" if key in at else "has no axis"
            raise AlignError(AT, f" must have an axis for each segment, but {key!r} {problem}.")
        return [at[key] for key in keys]
    if not isinstance(at, list | tuple):
        raise AlignError(
            "with segments, ",
            AT,
            " must be None, a grid or 'union', or a list or dict with an axis for each segment.",
        )
    if len(at) != len(keys):
        raise AlignError(AT, f" lists {len(at)} axes, but there are {len(keys)} segments.")
    return list(at)
