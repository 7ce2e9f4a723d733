"""A call, checked on the driver and put in the terms of the tasks. Nothing here starts a job."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from .. import align
from .._errors import AT, AlignError, Option, SeriesName
from .._rules.keys import Key, has_own_key
from .._rules.options import Options, Source
from .._rules.rule import Rule, as_names
from .._time.grid import Grid
from ._grid import GridAxis, grid_axis, small_grid
from ._keys import check_key, common_key, key_types
from ._local import local_axis
from ._parts import KNOWN, TIME, Part, SeriesPart, SparkSeries, key_names, outputs_of
from ._types import arrow_schema, example_table, session_zone, spark_type, struct_of


@dataclass(frozen=True)
class Call:
    series: list[SparkSeries]
    axis: Part
    at: DataFrame | GridAxis | None  # None for a union
    fields: dict[str, StructField]  # the result's columns, by our names for them
    options: Options
    zone: str
    key_fields: dict[str, StructField]  # The axis' copies of the columns of series' own keys.


class _Given(NamedTuple):
    label: Hashable
    frame: DataFrame
    rule: Rule


def is_frame(thing: object) -> bool:
    # Before Spark 4, Connect's DataFrame is no subclass of the classic one.
    connect = sys.modules.get("pyspark.sql.connect.dataframe")
    return isinstance(thing, (DataFrame, getattr(connect, "DataFrame", DataFrame)))


def check_frame(label: object, frame: Any) -> DataFrame:
    if not is_frame(frame):
        raise AlignError(
            label,
            f" is {type(frame).__name__}, not a Spark DataFrame. "
            "Convert it with spark.createDataFrame, or call timeweft itself on local tables.",
        )
    checked: DataFrame = frame
    if checked.isStreaming:
        raise AlignError(label, " is a stream. Align each batch of it, with foreachBatch.")
    return checked


def _sources(series: Any) -> dict[Hashable, Source]:
    if is_frame(series) or isinstance(series, str | set) or not isinstance(series, Iterable):
        raise AlignError(f"series must be a list or a dict, not {type(series).__name__}.")
    items = series.items() if isinstance(series, Mapping) else enumerate(series)
    sources = {key: Source(item) for key, item in items}
    if not sources:
        raise AlignError("series is empty. Pass at least one.")
    for key, source in sources.items():
        check_frame(SeriesName(key), source.data)
    return sources


def _example(source: Source, options: Options, zone: str) -> Source:
    table = example_table(source.data.schema, zone)
    void = [field.name for field in table.schema if pa.types.is_null(field.type)]
    timeless = any(name == source.options.get("on", options.rule.on) for name in void)
    return Source(table[:0] if timeless else table, **source.options)


def read_call(series: Any, at: Any, tiebreak: Any, options: Options) -> Call:
    """Align example rows of the same schemas, which finds the errors, the names and the types."""
    sources, named = _sources(series), isinstance(series, Mapping)
    session = next(iter(sources.values())).data.sparkSession
    zone = session_zone(session)
    examples = {key: _example(source, options, zone.name) for key, source in sources.items()}
    example_at = small_grid(at) if isinstance(at, Grid) else at
    if not (at is None or isinstance(at, Grid | str)):
        if not is_frame(at):
            names = [name for source in sources.values() for name in options.rule_for(source).by]
            at = local_axis(session, at, options.rule, names)
        example_at = example_table(check_frame(AT, at).schema, zone.name)
    result = align(examples if named else [*examples.values()], example_at, **options.given).schema

    given = [_Given(key, source.data, options.rule_for(source)) for key, source in sources.items()]
    axis, own_keys = None, dict[Key, list[str]]()
    if at is None:
        label, frame, rule = given.pop(0)
        own_keys = _own_keys(given, frame, rule, options)
        axis = _axis(
            SeriesName(label), frame, _axis_names(frame.columns, rule), own_keys, zone.name
        )
    elif is_frame(at):
        own_keys = _own_keys(given, at, options.keys_rule, options)
        keys = _key_names(at.columns, options.keys_rule)
        columns = {p: keys.get(p, f"_tw_axis{p}") for p in range(len(at.columns))}
        axis = _axis(AT, at, columns, own_keys, zone.name)
    copies = [name for names in own_keys.values() for name in names]
    ties = _tiebreak_names(tiebreak, given)
    inputs = [
        _series_input(
            one, number, own_keys.get(tuple(one.rule.own_by or ())), ties, named, zone.name
        )
        for number, one in enumerate(given)
    ]
    if axis is None:
        by = max((one.part.keys for one in inputs), key=len)
        inputs = _with_common_keys(inputs, dict(zip(by, result.names)), zone.name)
        for place, key in enumerate(by):  # the example has the type of one series' keys
            [common] = key_types([one.part for one in inputs], key)
            result = result.set(place, result[place].with_type(common))
        own = [*by, TIME]
    else:
        by, own = axis.part.keys, [name for name in axis.fields if name not in copies]

    parts = series_parts(inputs)
    for part in parts:
        if part.time_type.zoned and (
            isinstance(at, Grid) or any(duration.calendar for duration in part.rule.durations)
        ):
            zone.check_known()
    fields = _result_fields(own, result, inputs, axis, options.age)
    key_fields = {} if axis is None else {name: axis.fields[name] for name in copies}
    axis_fields = struct_of(fields | key_fields, [*own, *copies])
    if axis is not None:
        at = axis.frame
        if options.dtype is not None:  # which converts the first series' values too
            at = at.select(*(at[name].cast(fields[name].dataType) for name in own), *copies)
    elif isinstance(at, Grid):
        at = grid_axis(at, parts)
        axis_fields = StructType([*axis_fields, *at.place_fields])
    else:
        at = None
    rows = Part(arrow_schema(axis_fields, zone.name), by)
    return Call(inputs, rows, at, fields, options, zone.name, key_fields)


def series_parts(inputs: Iterable[SparkSeries]) -> list[SeriesPart]:
    return [one.part for one in inputs if isinstance(one.part, SeriesPart)]


def _tiebreak_names(tiebreak: Any, series: Sequence[_Given]) -> list[Hashable]:
    names = as_names("tiebreak", tiebreak)
    for name in names:
        if not any(name in one.frame.columns for one in series):
            raise AlignError(
                Option("tiebreak", name), " is not a column of any series that is matched."
            )
    return names


def _own_keys(
    series: Sequence[_Given], axis: DataFrame, axis_rule: Rule, options: Options
) -> dict[Key, list[str]]:
    """Our names for the columns of each key that is not the call's."""
    call_by, common_key = tuple(options.rule.by), tuple(axis_rule.by)
    names, keys = {*axis.columns} - {axis_rule.on}, dict[Key, list[str]]()
    for label, _, rule in series:
        if has_own_key(rule, SeriesName(label), call_by, common_key, names):
            ours = [f"_tw_own{len(keys)}_{place}" for place in range(len(rule.by))]
            keys.setdefault(tuple(rule.by), ours)
    return keys


def _axis(
    label: object,
    frame: DataFrame,
    names: dict[int, str],
    own_keys: dict[Key, list[str]],
    zone: str,
) -> SparkSeries:
    """The axis' columns, and then a copy of each column of `own_keys` that no `dtype` converts."""
    columns: list[Any] = frame.columns
    keys = [key for key in key_names(len(names)) if key in names.values()]
    copies: dict[str, Any] = {
        ours: name for key in own_keys for name, ours in zip(key, own_keys[key])
    }
    if copies:
        numbered = [f"_tw_column{position}" for position in range(len(columns))]
        copied = [numbered[columns.index(name)] for name in copies.values()]
        frame = frame.toDF(*numbered).selectExpr("*", *copied).toDF(*columns, *copies.values())
    names = names | dict(enumerate(copies, len(columns)))
    selected = _selected(label, frame, names, [*keys, *copies], zone)
    return replace(selected, part=replace(selected.part, keys=keys))


def _key_names(
    columns: Sequence[Hashable], rule: Rule, by: list[str] | None = None
) -> dict[int, str]:
    """Our names for a table's keys, by their positions. `by` has those of a key of its own."""
    keys = {rule.on: TIME, **dict(zip(rule.by, by or key_names(len(rule.by))))}
    if rule.known_at is not None:
        keys[rule.known_at] = KNOWN
    return {columns.index(name): ours for name, ours in keys.items()}


def _value_positions(columns: Sequence[Hashable], rule: Rule) -> list[int]:
    if rule.columns is not None:
        return list(map(columns.index, rule.columns))
    keys = _key_names(columns, rule)
    return [position for position in range(len(columns)) if position not in keys]


def _axis_names(columns: Sequence[Hashable], rule: Rule) -> dict[int, str]:
    """For a series that is the axis. Its keys stay in place, and `columns` orders the values."""
    keys, positions = _key_names(columns, rule), _value_positions(columns, rule)
    values = iter(positions)
    kept = [slot if slot in keys else next(values) for slot in sorted([*keys, *positions])]
    return {position: keys.get(position, f"_tw_axis{position}") for position in kept}


def _selected(
    label: object, frame: DataFrame, names: dict[int, str], keys: list[str], zone: str
) -> SparkSeries:
    """The columns at some positions, under new names."""
    own = frame.schema
    fields = {name: own[position] for position, name in names.items()}
    try:
        for key in keys:
            check_key(fields[key])
        types = arrow_schema(StructType([*fields.values()]), zone).types
    except AlignError as error:
        raise error.about(label) from None
    renamed = frame.toDF(*(names.get(position, "_tw_unused") for position in range(len(own))))
    return SparkSeries(renamed, Part(pa.schema(zip(fields, types)), keys), fields)


def _series_input(
    series: _Given,
    number: int,
    own_key: list[str] | None,
    ties: list[Hashable],
    named: bool,
    zone: str,
) -> SparkSeries:
    label, frame, rule = series
    subject, columns = SeriesName(label), list[Hashable](frame.columns)
    if rule.unique:
        raise AlignError(
            *(subject, ": ", Option("unique"), " pairs all rows and samples at once, which Spark "),
            "cannot. Call timeweft.align on each group, with groupBy and applyInPandas.",
        )
    for name in ties:
        if columns.count(name) > 1:
            raise AlignError(subject, f": it has several columns named {name!r}. Rename them.")
    values, tied = _value_positions(columns, rule), [columns.index(n) for n in ties if n in columns]
    others = {position: f"_tw_{number}_{position}" for position in (*values, *tied)}
    names = dict(sorted({**others, **_key_names(columns, rule, own_key)}.items()))
    selected = _selected(subject, frame, names, own_key or key_names(len(rule.by)), zone)
    part = SeriesPart(
        selected.part.schema,
        selected.part.keys,
        label,
        number,
        rule,
        values=[names[position] for position in values],
        tiebreak=[names[position] for position in tied],
        events=named and not values,
    )
    return replace(selected, part=part)


def _with_common_keys(
    inputs: list[SparkSeries], keys: dict[str, str], zone: str
) -> list[SparkSeries]:
    parts = [one.part for one in inputs]
    common = {key: common_key(name, key, key_types(parts, key)) for key, name in keys.items()}

    def converted(one: SparkSeries) -> SparkSeries:
        frame = one.frame.selectExpr(*(f"{common.get(n, n)} as {n}" for n in one.part.schema.names))
        schema = pa.schema(zip(frame.columns, arrow_schema(frame.schema, zone).types))
        return SparkSeries(
            frame, replace(one.part, schema=schema), {f.name: f for f in frame.schema}
        )

    return [converted(one) if one.part.keys else one for one in inputs]


def _result_fields(
    axis_names: list[str],
    example: pa.Schema,
    series: list[SparkSeries],
    axis: SparkSeries | None,
    age: bool,
) -> dict[str, StructField]:
    """A column that keeps its values and Arrow type keeps its Spark type, which may say more."""
    originals = {
        name: (field, one.part.schema.field(name).type)
        for one in (*series, *([axis] if axis else []))
        for name, field in one.fields.items()
    }
    picks = {name: None if axis is None and name == TIME else name for name in axis_names}
    picks |= dict(outputs_of(series_parts(series), age))
    fields = {}
    for (ours, picked), column in zip(picks.items(), example, strict=True):
        field, type = (None, None) if picked is None else originals[picked]
        if field is None or type != column.type:
            fields[ours] = StructField(column.name, spark_type(column.name, column.type))
        else:
            nullable = field.nullable or axis is None or ours not in axis_names
            fields[ours] = StructField(column.name, field.dataType, nullable, field.metadata)
    return fields
