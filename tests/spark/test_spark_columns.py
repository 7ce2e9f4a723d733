"""Every Spark column type as a value, a `by` key and a time: it works, or is an AlignError."""

import pyspark
import pytest
from pyspark.ml.functions import array_to_vector
from spark_support import VALIDATION

import timeweft as tw
from timeweft.spark import align

VALUE, KEY, TIME = "value", "key", "time"
ANYTHING, LABEL = {VALUE, KEY, TIME}, {VALUE, KEY}
# Each type has SQL that gives ascending values for the ids 0 and 1, and the roles that it can take.
TYPES = {
    "tinyint": ("cast(id as tinyint)", ANYTHING),
    "smallint": ("cast(id as smallint)", ANYTHING),
    "int": ("cast(id as int)", ANYTHING),
    "bigint": ("id + 9007199254740993L", ANYTHING),
    "float": ("cast(id as float)", ANYTHING),
    "double": ("cast(id as double)", ANYTHING),
    "date": ("date_add(date'1500-01-01', cast(id as int))", ANYTHING),
    "timestamp": ("timestamp_micros(1699162200000001L + id * 3600000000L)", ANYTHING),
    "timestamp_ntz": ("make_timestamp_ntz(2024, 3, 10, 2, 30, id)", ANYTHING),
    "interval day to second": ("make_dt_interval(0, cast(id as int))", ANYTHING),
    "interval hour": ("cast(id as interval hour)", ANYTHING),
    "void": ("null", ANYTHING),
    "boolean": ("id = 1", LABEL),
    "decimal": ("cast(id + 1234567890123456789012345678.12345678BD as decimal(38, 8))", LABEL),
    "string": ("concat('é', id)", LABEL),
    "varchar": ("cast(id as varchar(3))", LABEL),
    "binary": ("unhex(concat('00f', id))", LABEL),
    "time": ("make_time(1, 2, id)", LABEL),
    "collated": ("cast(id as string) collate utf8_lcase", {VALUE}),
    "array": ("array(id, null)", {VALUE}),
    "dense array": ("array(id, 7)", {VALUE}),
    "map": ("map('k', id)", {VALUE}),
    "struct": ("named_struct('at', timestamp'2020-01-01', 'in', named_struct('n', id))", {VALUE}),
    "variant": ("parse_json(cast(id as string))", {VALUE}),
    "vector": ("array(cast(id as double), 7D)", {VALUE}),
    "geometry": (f"st_geomfromwkb(unhex(concat('01010000000', id, '{'0' * 30}')))", {VALUE}),
    "struct with twins": ("named_struct('a', id, 'a', 2)", set()),
    "interval year to month": ("make_ym_interval(0, cast(id as int))", set()),
    "interval": ("make_interval(0, 1, 0, cast(id as int))", set()),
}
# No mapInArrow can return these once Spark validates its schema.
NOT_VALIDATED = ["interval hour", "collated", "vector"]
NEWER = {"time": "4.1", "geometry": "4.1", "collated": "4.0", "variant": "4.0", "interval": "4.0"}


@pytest.fixture(scope="module")
def table(session):
    """Two rows, with a column of each type that this Spark has."""
    session.conf.set("spark.sql.timeType.enabled", "true")
    names = [name for name in TYPES if NEWER.get(name, "") <= pyspark.__version__]
    frame = session.range(2).selectExpr("id", *(TYPES[name][0] for name in names))
    return frame.toDF("id", *names).withColumn("vector", array_to_vector("vector"))


def having(table, role):
    return [name for name in table.columns[1:] if role in TYPES[name][1]]


def as_text(frame):
    """Return the rows as Spark prints them, since Python has no object for some types."""
    names = [f"c{number}" for number in range(len(frame.columns))]
    rows = frame.toDF(*names).selectExpr(
        *(
            f"cast({f'st_asbinary({name})' if type.startswith('geometry') else name} as string)"
            for name, (_, type) in zip(names, frame.dtypes)
        )
    )
    return sorted(map(tuple, rows.collect()), key=repr)


@pytest.mark.parametrize("strict", [pytest.param(False, marks=pytest.mark.deployed), True])
def test_values_and_axis_columns_come_through(spark, table, strict):
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", strict)
    spark.conf.set(VALIDATION, strict)
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    own = table.select("id", *having(table, VALUE))
    own = own.drop(*NOT_VALIDATED) if strict else own
    axis = own.union(own.withColumn("id", own["id"] + 2))
    result = align({"twice": own.union(own), "once": own}, axis, on="id", tolerance=0)
    assert result.schema[: len(own.columns)] == axis.schema
    assert [field.dataType for field in result.schema[1:]] == [
        field.dataType for field in own.schema[1:]
    ] * 3
    misses = (None,) * (len(own.columns) - 1)
    expected = [row + (row[1:] if row[0] in "01" else misses) * 2 for row in as_text(axis)]
    assert as_text(result) == expected


@pytest.mark.parametrize("at", [None, tw.grid(1)], ids=["first", "grid"])
def test_keys(spark, table, at):
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")  # The times repeat an hour.
    spark.conf.set(VALIDATION, False)
    keys = having(table, KEY)
    # Each key alone tells the second row of its pair from the first.
    first, second = (table.where(f"id = {id}").select(*keys) for id in (0, 1))
    pairs = first.toDF(*(f"{key} 0" for key in keys)).crossJoin(second)
    pairs = pairs.crossJoin(spark.range(len(keys) + 1)).where(f"id != {keys.index('void')}")
    picked = (f"if(id = {n}, `{key}`, `{key} 0`) as `{key}`" for n, key in enumerate(keys))
    frame = pairs.selectExpr(*picked, "0 as t", "id").localCheckpoint()
    result = align({"a": frame, "b": frame}, at, on="t", by=keys)
    assert result.dtypes[: len(keys)] == frame.dtypes[: len(keys)]
    assert as_text(result) == [(*row, row[-1]) for row in as_text(frame)]


# The types of one family can be compared with each other.
TIME_FAMILIES = [
    ["tinyint", "smallint", "int", "float", "double", "void"],
    ["bigint"],
    ["date"],
    ["timestamp"],
    ["timestamp_ntz"],
    ["interval hour", "interval day to second"],
]


def test_every_type_of_time_has_a_family(table):
    assert {name for names in TIME_FAMILIES for name in names} == set(having(table, TIME))


@pytest.mark.parametrize("names", TIME_FAMILIES, ids=lambda names: names[0])
def test_times(spark, table, names):
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    spark.conf.set(VALIDATION, False)
    series = {name: tw.Source(table, on=name, columns="id") for name in names}
    found = align(series, table.select(names[0]).toDF("t"), on="t")
    rows = [tuple(row) for row in found.orderBy("t").drop("t").collect()]
    assert rows == [tuple(None if name == "void" else n for name in names) for n in (0, 1)]


@pytest.mark.deployed
@pytest.mark.parametrize("role", [VALUE, KEY, TIME])
def test_all_else_is_refused(spark, table, role):
    calls = {
        VALUE: lambda name: align([tw.Source(table, columns=name)], "union", on="id"),
        KEY: lambda name: align([tw.Source(table, columns=[])], "union", on="id", by=name),
        TIME: lambda name: align([tw.Source(table, columns=[])], "union", on=name),
    }
    for name in set(table.columns[1:]).difference(having(table, role)):
        with pytest.raises(tw.AlignError):
            calls[role](name)
            pytest.fail(f"{name} was accepted")


def test_a_column_of_empty_arrays_matters_only_if_it_is_used(spark):
    rows = spark.sql("select id as `time`, id as v, array() as tags from range(3)")
    assert align([tw.Source(rows, columns="v")], rows.select("time")).count() == 3
    with pytest.raises(tw.AlignError, match=r"'tags' is array<void>.*Cast it or drop it"):
        align([rows], rows.select("time"))
