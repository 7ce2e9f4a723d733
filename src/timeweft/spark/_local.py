"""An axis that is given as a local table or array, as a Spark DataFrame."""

from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from .._core.axis import given_axis
from .._errors import AlignError
from .._rules.options import Options
from .._tables.arrow import LIBRARY as ARROW
from ._types import arrow_schema, conformed


def local_axis(session: SparkSession, at: Any, options: Options) -> DataFrame:
    axis, rule = given_axis(at, options, ARROW), options.rule
    keys: list[tuple[Any, Any]] = [*zip(rule.by, axis.by), (rule.on, axis.times)]
    in_index = [(name, key) for name, key in keys if name not in axis.names]
    columns = [*in_index, *zip(axis.names, map(axis.library.column, axis.natives))]
    fields, arrays = [], []
    for name, column in columns:
        try:
            array = ARROW.decoded(column.native_in(ARROW))
            fields.append(StructField(str(name), from_arrow_type(array.type, True)))
            arrays += conformed([array], arrow_schema(StructType(fields[-1:]), "UTC")).columns
        except (pa.ArrowException, PySparkException) as error:
            raise AlignError(
                f"`at`: Spark cannot hold column {name!r} ({error}). Convert it: Spark's times "
                "are whole microseconds, and its integers are signed."
            ) from None
    schema = StructType(fields)
    return session.createDataFrame(pa.table(arrays, names=schema.names), schema)
