"""What pyarrow and Polars share: the format strings of the Arrow C interface."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

import numpy as np

from .._kernels import ArrowReader, ColumnType, Table, column_type
from .base import Library

NUMBERS = {format: np.dtype(code) for format, code in zip("bcsilCSILefg", "?bhiqBHIQefd")}
FORMATS = {dtype: format for format, dtype in NUMBERS.items()}
UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
DATE64 = "date64"


class ArrowBased(Library):
    def __init__(
        self, *, names: str, converts: bool, may_abort: Callable[[Any], bool] | None = None
    ) -> None:
        """`names` is the attribute that has a table's column names.

        A table whose export `may_abort` the process is read column by column.
        """
        self.reader = ArrowReader(self, attrgetter(names), converts, may_abort)

    def read(self, table: Any, on: Hashable = None) -> Table:
        return self.reader.table(self.in_memory(table))

    def in_memory(self, table: Any) -> Any:
        """The library's own table, for any that it reads."""
        raise NotImplementedError

    def type_of_format(self, format: str) -> tuple[ColumnType | None, int]:
        """The type of a fixed-width format, and its bytes a value, which is 0 for bits."""
        if format in NUMBERS:
            dtype = NUMBERS[format]
            return column_type(self, dtype, None, "", False), dtype.itemsize * (format != "b")
        if format == "tdD":
            return column_type(self, np.dtype("M8[D]"), None, "", False), 4
        if format[:2] not in ("ts", "tD", "td"):
            return None, 0
        dtype = np.dtype(f"{'m' if format[1] == 'D' else 'M'}8[{UNITS[format[2]]}]")
        return column_type(self, dtype, format[4:] or None, DATE64 * (format[1] == "d"), False), 8

    def format_of(self, dtype: np.dtype[Any], zone: Any, style: str) -> bytes | None:
        if dtype.kind not in "Mm":
            return FORMATS[dtype].encode()
        unit = np.datetime_data(dtype)[0]
        if unit == "D" or style or not (zone is None or isinstance(zone, str)):
            return None
        return (f"ts{unit[0]}:{zone or ''}" if dtype.kind == "M" else f"tD{unit[0]}").encode()
