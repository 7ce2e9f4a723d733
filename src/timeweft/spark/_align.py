"""`align` on Spark."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from pyspark.sql import DataFrame

from .._grid import Grid
from .._options import CallOptions, Names, Options
from .._series import SeriesArgument
from . import _parcels
from ._grid import grid_rows
from ._job import Job, read_job, struct_of
from ._keys import group_hash
from ._layout import Draws, Layout, draw, draws_per_cell, lay_out, rows_per_cell
from ._match import Matching
from ._parts import Input, Part, result_names, stacked
from ._route import route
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
    frame = at if isinstance(at, DataFrame) else None

    draws = draw([*shared, *grouped, *([] if frame is None else [Input(frame, axis)])], rows)
    size = draws_per_cell(draws, rows)
    if not grouped:
        return _align_once(job, shared, axis, frame, lay_out(draws, size), rows)
    layout = lay_out(draws[len(shared) :], size)
    if sum(len(own.hashes) for own in draws[: len(shared)]) <= size:
        return _align_once(job, [*grouped, *shared], axis, frame, layout, rows)

    # Each band would need all of the shared series, so large ones are matched afterwards, by time.
    frame = _align_once(job, grouped, axis, frame, layout, rows)
    on_axis = draws[-1:] if isinstance(at, DataFrame) else draws[len(shared) :]
    by_time = [Draws(0 * own.hashes, own.positions, np.zeros(len(own.hashes))) for own in on_axis]
    layout = lay_out([*draws[: len(shared)], *by_time], size)
    axis = Part(arrow_schema(frame.schema, job.zone), [])
    return _align_once(job, shared, axis, frame, layout, rows)


def _align_once(
    job: Job, series: list[Input], axis: Part, at: DataFrame | None, layout: Layout, rows: int
) -> DataFrame:
    """Align through one shuffle. Without `at`, the axis is the union of the series."""
    inputs = series if at is None else [*series, Input(at, axis)]
    hashed = group_hash([one.part for one in inputs])
    parcels = [
        (one.frame.selectExpr("*", hashed) if one.part.keys else one.frame).mapInArrow(
            partial(route, part=one.part, number=number, layout=layout), _parcels.SCHEMA
        )
        for number, one in enumerate(inputs)
    ]
    parts, options = [one.part for one in series], job.options
    schema = struct_of(job.fields, result_names(axis.schema.names, parts, options.age))
    matching = Matching(
        parts,
        axis,
        at is None,
        layout,
        {"dtype": options.dtype, "age": options.age, "threads": options.threads},
        arrow_schema(schema, job.zone),
        rows,
    )
    cells = stacked(parcels).repartition("band", "cell")
    return cells.sortWithinPartitions("band", "cell", "part").mapInArrow(matching.run, schema)
