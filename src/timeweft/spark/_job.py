"""A call, checked on the driver and put in the terms of the tasks. Nothing here starts a job."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from .._core.axis import is_generated, kept_positions
from .._core.driver import build_table, prepare
from .._core.series import Keyed, Series, named_items, position_of, read_series, series_label
from .._errors import AlignError
from .._rules.options import Options, Source, as_names
from .._tables.arrow import LIBRARY as ARROW
from .._time.grid import Grid
from ._grid import small_grid
from ._keys import check_key, common_key, key_types
from ._local import local_axis
from ._parts import TIME, Input, Part, key_names, result_names, usable_options
from ._types import arrow_schema, example_table, session_zone, spark_type


@dataclass(frozen=True)
class Job:
    series: list[Input]
    axis: Part
    at: DataFrame | Grid | str
    fields: dict[str, StructField]  # the result's columns, by our names for them
    options: Options
    zone: str


def check_frame(label: str, frame: object) -> DataFrame:
    if not isinstance(frame, DataFrame):
        raise AlignError(
            f"{label} is {type(frame).__name__}, not a Spark DataFrame. "
            "Convert it with spark.createDataFrame, or call timeweft itself on local tables."
        )
    if frame.isStreaming:
        raise AlignError(f"{label} is a stream. Align each batch of it, with foreachBatch.")
    return frame


def read_job(series: Any, at: Any, tiebreak: Any, options: Options) -> Job:
    """Align example rows of the same schemas, which finds the errors, the names and the types."""
    items, named = named_items(series, "series")
    sources = {key: Source(item) for key, item in items}
    frames = [check_frame(series_label(key), source.data) for key, source in sources.items()]
    session = frames[0].sparkSession
    zone = session_zone(session) if isinstance(at, Grid) else "UTC"  # nothing else reads a clock
    examples = {
        key: Source(example_table(source.data.schema, zone), **source.options)
        for key, source in sources.items()
    }
    found = read_series(
        examples if named else list(examples.values()), options, first_is_axis=at is None
    )
    example_at = small_grid(at, found, options) if isinstance(at, Grid) else at
    if at is not None and not is_generated(at):
        at = at if isinstance(at, DataFrame) else local_axis(session, at, options)
        example_at = example_table(check_frame("`at`", at).schema, zone)
    result = build_table([prepare(found, example_at, options)], options).schema

    axis = None
    if at is None:
        first = found.pop(0)
        axis = _axis_input(first.label, frames.pop(0), first, kept_positions(first), zone)
    elif isinstance(at, DataFrame):
        keyed = Keyed(ARROW.read(example_at), options.rule)
        axis = _axis_input("`at`", at, keyed, range(len(keyed.table.names)), zone)
    ties = _tiebreak_names(tiebreak, found)
    inputs = [
        _series_input(frame, one, number, ties, options, zone)
        for number, (frame, one) in enumerate(zip(frames, found))
    ]
    keys = axis.part.keys if axis else max((one.part.keys for one in inputs), key=len)
    if axis is None:
        inputs = _with_common_keys(inputs, dict(zip(keys, result.names)), zone)
        for place, key in enumerate(keys):  # the example has the type of one series' keys
            [common] = key_types([one.part for one in inputs], key)
            result = result.set(place, result[place].with_type(common))

    names = axis.part.schema.names if axis else [*keys, TIME]
    ours = result_names(names, [one.part for one in inputs], options.age)
    fields = _result_fields(dict(zip(ours, result, strict=True)), inputs, axis)
    if axis is not None:
        at = axis.frame
        if options.dtype is not None:  # which converts the first series' values too
            at = at.select(*(at[name].cast(fields[name].dataType) for name in names))
    schema = arrow_schema(struct_of(fields, names), zone)
    return Job(inputs, Part(schema, keys), at, fields, options, zone)


def struct_of(fields: dict[str, StructField], names: Sequence[str]) -> StructType:
    """Some fields, under our names for them."""
    chosen = [(name, fields[name]) for name in names]
    return StructType([StructField(n, f.dataType, f.nullable, f.metadata) for n, f in chosen])


def _tiebreak_names(tiebreak: Any, series: Sequence[Series]) -> list[Hashable]:
    names = as_names("tiebreak", tiebreak)
    for name in names:
        if not any(name in one.table.names for one in series):
            raise AlignError(f"tiebreak={name!r} is not a column of any series that is matched.")
    return names


def _key_names(keyed: Keyed) -> dict[int, str]:
    return dict(zip(keyed.key_positions, [TIME, *key_names(len(keyed.by))]))


def _selected(
    label: str, frame: DataFrame, keyed: Keyed, names: dict[int, str], zone: str
) -> Input:
    """The columns at some positions, under new names."""
    own = frame.schema
    try:
        for position in keyed.key_positions[1:]:
            check_key(own[position])
        types = arrow_schema(StructType([own[position] for position in names]), zone).types
    except AlignError as error:
        raise AlignError(f"{label}: {error}") from None
    renamed = frame.toDF(*(names.get(position, "unused") for position in range(len(own))))
    part = Part(pa.schema(zip(names.values(), types)), key_names(len(keyed.by)))
    return Input(renamed, part, {name: own[position] for position, name in names.items()})


def _axis_input(
    label: str, frame: DataFrame, keyed: Keyed, kept: Sequence[int], zone: str
) -> Input:
    keys = _key_names(keyed)
    names = {position: keys.get(position, f"_tw_axis{position}") for position in kept}
    return _selected(label, frame, keyed, names, zone)


def _series_input(
    frame: DataFrame, series: Series, number: int, ties: list[Hashable], options: Options, zone: str
) -> Input:
    try:
        tied = [position_of(series.table, n, "tiebreak") for n in ties if n in series.table.names]
    except AlignError as error:
        raise AlignError(f"{series.label}: {error}") from None
    others = {position: f"_tw_{number}_{position}" for position in (*series.positions, *tied)}
    names = dict(sorted({**others, **_key_names(series)}.items()))
    selected = _selected(series.label, frame, series, names, zone)
    part = replace(
        selected.part,
        rule=series.rule,
        name=series.key,
        options=usable_options(series.rule, options.inherited),
        values=[names[position] for position in series.positions],
        tiebreak=[names[position] for position in tied],
    )
    return replace(selected, part=part)


def _with_common_keys(inputs: list[Input], keys: dict[str, str], zone: str) -> list[Input]:
    parts = [one.part for one in inputs]
    common = {key: common_key(name, key, key_types(parts, key)) for key, name in keys.items()}

    def converted(one: Input) -> Input:
        frame = one.frame.selectExpr(*(f"{common.get(n, n)} as {n}" for n in one.part.schema.names))
        part = replace(one.part, schema=arrow_schema(frame.schema, zone))
        return Input(frame, part, {field.name: field for field in frame.schema})

    return [converted(one) if one.part.keys else one for one in inputs]


def _result_fields(
    example: dict[str, pa.Field], series: list[Input], axis: Input | None
) -> dict[str, StructField]:
    """A column that keeps its Arrow type keeps its Spark type, which may say more."""
    originals = {
        name: (field, one.part.schema.field(name).type)
        for one in (*series, *([axis] if axis else []))
        for name, field in one.fields.items()
    }
    fields = {}
    for ours, column in example.items():
        field, type = originals.get(ours, (None, None))
        if field is None or type != column.type or (axis is None and ours == TIME):
            fields[ours] = StructField(column.name, spark_type(column.name, column.type))
        else:
            nullable = field.nullable or axis is None or ours not in axis.part.schema.names
            fields[ours] = StructField(column.name, field.dataType, nullable, field.metadata)
    return fields
