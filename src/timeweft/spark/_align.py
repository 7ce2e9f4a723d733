"""`align` on Spark."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from pyspark.sql import DataFrame

from .._rules.options import CallOptions, Names, options_for
from ._call import Call, read_call, series_parts
from ._grid import GridAxis, grid_rows
from ._match import ShardMatcher
from ._parts import Part, SparkSeries, outputs_of, with_reaches
from ._shards import (
    Draws,
    Sharding,
    cut,
    draw,
    draws_of,
    draws_per_shard,
    rows_per_shard,
    share_of_shard,
)
from ._shuffle import shuffled
from ._types import arrow_schema, struct_of


def align(
    series: Iterable[Any] | Mapping[Any, Any],
    at: Any = None,
    *,
    tiebreak: Names | None = None,
    **options: Unpack[CallOptions],
) -> DataFrame:
    """Align Spark DataFrames onto one time axis, by the rules of `timeweft.align`.

    SparkSeries needs no order and the result has none. A miss is null, and a sample with a null time
    never matches. The call runs a job that reads the time and `by` columns, to share out the work.

    Args:
        series: A list, or a dict by name, of Spark DataFrames or `Source`s of them.
        at: None for the first series' rows, a Spark DataFrame, a local table or array of times,
            a `grid`, or "union".
        tiebreak: The columns that order samples with equal times, in the series that have them.
            Samples that still tie are ordered by their values.
        **options: As in `timeweft.align`, but for `unique`.

    Raises:
        AlignError: For bad schemas or options, before any job starts.
    """
    call = read_call(series, at, tiebreak, options_for("align", options))
    aligned: Any = _run(call) if call.series else call.at
    result: DataFrame = aligned.selectExpr(*call.fields)
    return result.toDF(*(field.name for field in call.fields.values()))


def _run(call: Call) -> DataFrame:
    rows = rows_per_shard(call.series[0].frame.sparkSession)
    at, fields = call.at, call.fields | call.key_fields
    if isinstance(at, GridAxis):
        fields = fields | {field.name: field for field in at.place_fields}
        at = grid_rows(at, call.series, call.axis, struct_of(fields, call.axis.schema.names), rows)
    call = replace(call, fields=fields)
    by_key: dict[tuple[str, ...], list[SparkSeries]] = {}
    for one in call.series:
        by_key.setdefault(tuple(one.part.keys), []).append(one)
    shared = by_key.pop((), [])

    # Each key needs the rows in an order of its own, so it takes a shuffle of its own.
    aligned, schema = at, call.axis.schema
    for key, grouped in (by_key or {(): []}).items():
        aligned = _align_on_key(call, shared, grouped, Part(schema, list(key)), aligned, at, rows)
        shared, schema = [], arrow_schema(struct_of(fields, aligned.columns), call.zone)
    assert aligned is not None
    return aligned


def _align_on_key(
    call: Call,
    shared: list[SparkSeries],
    grouped: list[SparkSeries],
    axis: Part,
    at: DataFrame | None,
    bare_at: DataFrame | None,
    rows: int,
) -> DataFrame:
    """Add the columns of some series to `at`. `bare_at` has its rows without running any join."""
    fields = call.fields
    on_axis = [] if at is None else [SparkSeries(at, axis, fields)]
    inputs = [*shared, *grouped, *on_axis]
    drawn = draw(
        [*shared, *grouped, *([] if bare_at is None else [SparkSeries(bare_at, axis, fields)])],
        rows,
    )
    step = call.at.grid.every if isinstance(call.at, GridAxis) else None
    seen = np.concatenate([positions for _, positions in drawn])
    parts = with_reaches([one.part for one in inputs], axis, step, at is None, seen)
    inputs = [replace(one, part=part) for one, part in zip(inputs, parts)]
    draws = [draws_of(part, *own) for part, own in zip(parts, drawn)]
    size = draws_per_shard(draws, rows)
    own = slice(len(shared) if grouped else 0, None)  # shared series go to every band
    sharding = cut(draws[own], size)
    if sum(one.rows for one in draws[: own.start]) <= size:
        return _align_once(call, inputs, draws, axis, sharding, rows)

    # Shared series too large to send to every band are matched afterwards, by time alone.
    frame = _align_once(call, inputs[own], draws[own], axis, sharding, rows)
    axis = Part(arrow_schema(struct_of(fields, frame.columns), call.zone), [])
    positions = np.concatenate([one.positions for one in (draws[-1:] if on_axis else draws[own])])
    zeros = np.zeros(len(positions), np.int64)
    draws = [*draws[: own.start], Draws(len(positions), zeros, positions, zeros)]
    inputs = [*inputs[: own.start], SparkSeries(frame, axis, fields)]
    return _align_once(call, inputs, draws, axis, cut(draws, size), rows)


def _align_once(
    call: Call,
    inputs: list[SparkSeries],
    draws: list[Draws],
    axis: Part,
    sharding: Sharding,
    rows: int,
) -> DataFrame:
    """Align through one shuffle. The last input is the axis, unless that is a union."""
    series, options = series_parts(inputs), call.options
    outputs = [output.name for output in outputs_of(series, options.age)]
    schema = struct_of(call.fields, [*axis.schema.names, *outputs])
    matching = ShardMatcher(
        series,
        axis,
        len(series) == len(inputs),
        call.at if isinstance(call.at, GridAxis) else None,
        sharding,
        {"dtype": options.dtype, "age": options.age, "threads": options.threads},
        arrow_schema(schema, call.zone),
        rows,
    )
    sizes = [share_of_shard(one, rows) for one in draws]
    return shuffled(inputs, sizes, sharding).mapInArrow(matching.run, schema)
