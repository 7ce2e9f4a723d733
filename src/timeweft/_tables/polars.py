"""Polars tables. Only mixing them with another library's needs pyarrow."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl

from .._errors import AlignError
from .base import Array, Block, Column, Library, Native, Table
from .numpy import NANOSECONDS, in_unit, plain

EXACT = {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64,
         pl.Boolean}  # fmt: skip
REAL = {pl.Float32, pl.Float64, getattr(pl, "Float16", pl.Float32)}
TEMPORAL = {pl.Datetime, pl.Duration, pl.Date}
CATEGORIES = {pl.Categorical, pl.Enum}


class Polars(Library):
    def read(self, table: Any) -> Table:
        return Table(self, table.columns, table.get_columns())

    def column(self, native: Native) -> Column:
        dtype = native.dtype
        kind = type(dtype)
        if kind in TEMPORAL:
            zone = getattr(dtype, "time_zone", None)
            return Column(self, native, plain(native.to_numpy()), None, zone)
        if kind not in REAL and kind not in EXACT:
            return Column(self, native)
        if not native.null_count():
            return Column(self, native, plain(native.to_numpy()))
        filled = native.fill_null(strategy="zero") if kind in EXACT else native
        return Column(self, native, filled.to_numpy(), self.nulls(native))

    def type_of(self, native: Native) -> Any:
        return native.dtype

    def family(self, native: Native) -> Any:
        dtype = native.dtype
        if type(dtype) is pl.Datetime:
            return "M", str(dtype.time_zone)
        return type(dtype) if type(dtype) in (pl.Duration, pl.Enum) else dtype

    def decoded(self, native: Native) -> Native:
        return native.cast(pl.String) if type(native.dtype) in CATEGORIES else native

    def is_ordered(self, native: Native) -> bool:
        return type(native.dtype) is pl.Enum

    def encodable(self, native: Native) -> Any:
        if type(native.dtype) in CATEGORIES:
            codes = native.to_physical()
            return (codes.cast(pl.Int64).fill_null(-1) if codes.null_count() else codes).to_numpy()
        return native if native.dtype in (pl.String, pl.Binary) else None

    def objects(self, native: Native) -> list[Any]:
        return list(native.to_list())

    def nulls(self, native: Native) -> Array:
        return np.asarray(native.is_null().to_numpy())

    def take(self, native: Native, rows: Array) -> Native:
        return native.gather(self.build(np.maximum(rows, 0), rows < 0))

    def concat(self, natives: Sequence[Native]) -> Native:
        if len(natives) == 1:
            return natives[0]
        dtypes = [native.dtype for native in natives]
        if all(type(dtype) is pl.Enum for dtype in dtypes):
            united = pl.Enum(dict.fromkeys(name for dtype in dtypes for name in dtype.categories))
            natives = [native.cast(pl.String).cast(united) for native in natives]
        elif all(hasattr(dtype, "time_unit") for dtype in dtypes):
            unit = min((dtype.time_unit for dtype in dtypes), key=NANOSECONDS.__getitem__)
            zone = getattr(dtypes[0], "time_zone", None)
            natives = [self.build(in_unit(n.to_numpy(), unit), None, zone) for n in natives]
        try:
            frames = [native.to_frame("") for native in natives]
            return pl.concat(frames, how="vertical_relaxed").to_series()
        except pl.exceptions.PolarsError as error:
            raise AlignError(f"the columns cannot be joined: {error}") from None

    def build(
        self, data: Array, mask: Array | None, zone: Any = None, like: Native = None
    ) -> Native:
        if data.dtype.kind in "Mm" and np.datetime_data(data.dtype)[0] == "s":
            data = in_unit(data, "ms")  # Polars has no seconds
        series = pl.Series("", data)
        if zone is not None:
            try:
                series = series.dt.convert_time_zone(_zone_name(zone))
            except pl.exceptions.PolarsError:
                raise AlignError(f"Polars has no zone {zone}. Convert the times to UTC.") from None
        if mask is not None and mask.any():
            series = _one_null(series.dtype).zip_with(pl.Series("", mask), series)
        return series

    def to_arrow(self, native: Native) -> Any:
        import pyarrow as pa

        if native.dtype == pl.Object:  # Polars would export their addresses
            raise TypeError("Python objects have no Arrow type")
        return pa.chunked_array([native.to_arrow()])

    def from_arrow(self, array: Any) -> Native:
        import pyarrow as pa

        # Polars cannot read an empty dictionary column.
        return pl.Series(array) if len(array) else pl.Series(pa.nulls(1, array.type)).clear()

    def table(
        self, names: list[Hashable], natives: dict[int, Native], blocks: list[Block], index: Any
    ) -> pl.DataFrame:
        return pl.DataFrame([natives[i].alias(str(name)) for i, name in enumerate(names)])


@functools.cache
def _one_null(dtype: pl.DataType) -> pl.Series:
    return pl.Series("", [None], dtype)


def _zone_name(zone: Any) -> str:
    if isinstance(zone, str):
        return zone
    import pyarrow as pa

    return str(pa.timestamp("s", zone).tz)


LIBRARY = Polars()
