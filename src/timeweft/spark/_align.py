"""`align` on Spark."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from pyspark.sql import DataFrame

from .._core.series import SeriesArgument
from .._rules.options import CallOptions, Names, Options
from .._time.grid import Grid
from ._grid import grid_rows
from ._job import Job, read_job, struct_of
from ._layout import Draws, Layout, draw, draws_per_cell, lay_out, rows_per_cell, share_of_cell
from ._match import Matching
from ._parts import Input, Part, result_names
from ._shuffle import shuffled
from ._types import arrow_schema


def align(
    series: SeriesArgument,
    at: Any = None,
    *,
    tiebreak: Names | None = None,
    **options: Unpack[CallOptions],
) -> DataFrame:
    """Align Spark DataFrames onto one time axis, by the rules of `timeweft.align`.

    Input needs no order and the result has none. A miss is null, and a sample with a null time
    never matches. The call runs a job that reads the time and `by` columns, to share out the work.

    Args:
        series: A list, or a dict by name, of Spark DataFrames or `Source`s of them.
        at: None for the first series' rows, a Spark DataFrame, a local table or array of times,
            a `grid`, or "union".
        tiebreak: The columns that order samples with equal times, in the series that have them.
            Samples that still tie are ordered by their values.
        **options: As in `timeweft.align`.

    Raises:
        AlignError: For bad schemas or options, before any job starts.
    """
    job = read_job(series, at, tiebreak, Options("align", options))
    aligned = _run(job) if job.series else job.at
    assert isinstance(aligned, DataFrame)
    return aligned.selectExpr(*job.fields).toDF(*(field.name for field in job.fields.values()))


def _run(job: Job) -> DataFrame:
    rows = rows_per_cell(job.series[0].frame.sparkSession)
    at = job.at
    if isinstance(at, Grid):
        at = grid_rows(at, job.series, struct_of(job.fields, job.axis.schema.names), job.zone, rows)
    grouped = [one for one in job.series if one.part.keys]
    shared = [one for one in job.series if not one.part.keys]
    axis = job.axis if grouped else replace(job.axis, keys=[])
    on_axis = [Input(at, axis, job.fields)] if isinstance(at, DataFrame) else []

    inputs = [*shared, *grouped, *on_axis]
    draws = draw(inputs, rows)
    size = draws_per_cell(draws, rows)
    own = slice(len(shared) if grouped else 0, None)  # shared series go to every band
    layout = lay_out(draws[own], size)
    if sum(len(one.hashes) for one in draws[: own.start]) <= size:
        return _align_once(job, inputs, draws, axis, layout, rows)

    # Shared series too large to send to every band are matched afterwards, by time alone.
    frame = _align_once(job, inputs[own], draws[own], axis, layout, rows)
    axis = Part(arrow_schema(frame.schema, job.zone), [])
    positions = np.concatenate([one.positions for one in (draws[-1:] if on_axis else draws[own])])
    zeros = np.zeros(len(positions), np.int64)
    draws = [*draws[: own.start], Draws(zeros, positions, zeros)]
    inputs = [*shared, Input(frame, axis, job.fields)]
    return _align_once(job, inputs, draws, axis, lay_out(draws, size), rows)


def _align_once(
    job: Job, inputs: list[Input], draws: list[Draws], axis: Part, layout: Layout, rows: int
) -> DataFrame:
    """Align through one shuffle. The last input is the axis, unless that is a union."""
    series, options = [one.part for one in inputs if one.part is not axis], job.options
    schema = struct_of(job.fields, result_names(axis.schema.names, series, options.age))
    matching = Matching(
        series,
        axis,
        len(series) == len(inputs),
        layout,
        {"dtype": options.dtype, "age": options.age, "threads": options.threads},
        arrow_schema(schema, job.zone),
        rows,
    )
    sizes = [share_of_cell(one, rows) for one in draws]
    return shuffled(inputs, sizes, layout).mapInArrow(matching.run, schema)
