"""`align` and `align_segments`."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Unpack

import pandas as pd
from numpy.typing import DTypeLike

from .._core.axis import is_generated
from .._core.driver import build_table, prepare
from .._core.plain import align_plain
from .._core.series import SeriesArgument, named_items, read_series
from .._core.stack import prepare_segments
from .._errors import AlignError
from .._rules.options import CallOptions, Direction, Method, Names, Options
from .._tables import read_array
from .._time.durations import DurationLike


def align(
    series: SeriesArgument,
    at: Any = None,
    *,
    on: Hashable = "time",
    by: Names | None = None,
    direction: Direction = "backward",
    tolerance: DurationLike | None = None,
    allow_exact_matches: bool = True,
    method: Method = "asof",
    lookback: DurationLike | None = None,
    delay: DurationLike | None = None,
    skipna: bool = False,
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
        allow_exact_matches: Whether a sample at exactly a row's time counts.
        method: "asof" takes one sample and "linear" interpolates. "mean", "sum", "min", "max"
            and "count" cover the samples in `(time - lookback, time]`.
        lookback: The length of an aggregate's window.
        delay: How long after its time a sample becomes known.
        skipna: Whether each column passes over its own NaN and null values.
        sort: Whether to sort unsorted series, instead of refusing them.
        dtype: "float32" or "float64", to write every value as that type.
        age: Whether to add `<column>_age`: the row's time less that of its sample.
        threads: The most threads to use. None picks by the size of the job.

    Raises:
        AlignError: For bad input. `UnsortedError` is one.
    """
    given = locals()
    del given["series"], given["at"]
    options = Options("align", given)
    if (table := align_plain([series], at, options)) is not None:
        return table
    found = read_series(series, options, first_is_axis=at is None)
    return build_table([prepare(found, at, options)], options)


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
        at: None, a `grid` or "union".
        label: The name of a last column that holds each row's list position or dict key.
        **options: As in `align`.
    """
    checked = Options("align_segments", options)
    if at is not None and not is_generated(at):
        raise AlignError("with segments, `at` must be None, a grid or 'union'.")
    items, _ = named_items(segments, "segments")
    keys, arguments = zip(*items)
    labels = None if label is None else (label, read_array(pd.Index(keys, tupleize_cols=False)))
    if (table := align_plain(arguments, at, checked, labels)) is not None:
        return table
    return build_table(prepare_segments(items, at, checked), checked, labels)
