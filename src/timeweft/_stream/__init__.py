"""`align_batches`.

The engine does all matching. This package only decides whether there is enough data yet for some
rows of the axis, and drops the samples that `Reach` says no later row can need:

    batch     rows of a table that can be cut and joined
    reading   reading batches, and the checks that span them
    inputs    the caller's series and axis as such streams
    pending   the rows of the axis that come next, and a bound on those after them
    grids     such rows for a grid
    union     and for a union
    feed      the samples that are held of one series
    step      one table of the result
    job       the loop over all of these
"""

from collections.abc import Iterator
from typing import Any, Unpack

from .._core.series import SeriesArgument
from .._errors import AlignError, Option
from .._rules.options import CallOptions, options_for
from .job import StreamJob


def align_batches(
    series: SeriesArgument, at: Any = None, **options: Unpack[CallOptions]
) -> Iterator[Any]:
    """Align series that need not fit in memory, and yield the result as tables of one schema.

    The tables, concatenated, equal `align` on the whole input. With `by` and a grid or "union"
    they hold the same rows, in time order. An error may follow tables already yielded.

    Args:
        series: As in `align`, but each may also be an iterable of tables, an Arrow stream, a
            Polars LazyFrame or a pyarrow dataset, sorted by time across batches and groups.
        at: As in `align`. A table may be a stream too. With `by`, a grid needs both bounds.
        **options: As in `align`, except `sort` and `unique`.
    """
    job = StreamJob(series, at, options_for("align_batches", options))
    if any(rule.sort for rule in job.rules):
        raise AlignError(
            "align_batches cannot sort, as that needs a whole series at once. Sort the series "
            "first, or use align."
        )
    if any(rule.unique for rule in job.rules):
        raise AlignError(
            *("align_batches cannot use ", Option("unique"), ", as any later row may change the "),
            "pairs. Leave it out, or use align.",
        )
    if job.has_bounds_by_group:
        raise AlignError(
            *(
                "with ",
                Option("by"),
                ", align_batches needs a grid with both start and end, since ",
            ),
            "a group's own bounds are not known until the series end. Give the grid both, or use "
            "align.",
        )
    return job.tables()
