"""What pyarrow and Polars share: the format strings of the Arrow C interface.

A number's format is one letter, such as "l" for int64. A time's is "t", a letter for its kind and
one for its unit: "tsu:UTC" is a timestamp in microseconds with a zone, "tDn" a duration in
nanoseconds, "tdD" a date in days, and "tdm" a date in milliseconds.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from .._kernels import ArrowReader, ColumnType, Table, column_type
from .base import Library

OLDEST_PYARROW = (16, 0)
NUMBERS = {format: np.dtype(code) for format, code in zip("bcsilCSILefg", "?bhiqBHIQefd")}
FORMATS = {dtype: format for format, dtype in NUMBERS.items()}
UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
# This style marks Arrow's dates in milliseconds, which in NumPy look like ordinary datetimes.
DATE64 = "date64"


class ArrowBased(Library):
    """A library whose tables are read through the Arrow C interface.

    Args:
        names: The attribute of a table that holds its column names.
        converts: Whether the library converts categories, objects and extension types when it
            exports them, as Polars does. A table with such a column is not exported whole.
        may_abort: Tells whether exporting a table could abort the process. Such a table is read
            column by column.
    """

    def __init__(
        self, *, names: str, converts: bool, may_abort: Callable[[Any], bool] | None = None
    ) -> None:
        self.reader = ArrowReader(self, attrgetter(names), converts, may_abort)

    def read(self, table: Any) -> Table:
        return self.reader.table(self.in_memory(table))

    def in_memory(self, table: Any) -> Any:
        """Return the library's ordinary table, by running a query or reading a stream if needed."""
        raise NotImplementedError

    def type_of_format(self, format: str) -> tuple[ColumnType | None, int]:
        """Return the column type for an Arrow format, and the number of bytes per value.

        The type is None unless the format is a boolean, integer, float, date, timestamp or
        duration. Booleans are packed as bits, and report 0 bytes.
        """
        if format in NUMBERS:
            dtype = NUMBERS[format]
            return column_type(self, dtype, None, "", False), 0 if format == "b" else dtype.itemsize
        if format == "tdD":
            return column_type(self, np.dtype("M8[D]"), None, "", False), 4
        if format[:2] not in ("ts", "tD", "td"):
            return None, 0
        dtype = np.dtype(f"{'m' if format[1] == 'D' else 'M'}8[{UNITS[format[2]]}]")
        style = DATE64 if format[1] == "d" else ""
        return column_type(self, dtype, format[4:] or None, style, False), 8

    def format_of(self, dtype: np.dtype[Any], zone: Any, style: str) -> bytes | None:
        if dtype.kind not in "Mm":
            return FORMATS[dtype].encode()
        unit = np.datetime_data(dtype)[0]
        if unit == "D" or style or not (zone is None or isinstance(zone, str)):
            return None
        return (f"ts{unit[0]}:{zone or ''}" if dtype.kind == "M" else f"tD{unit[0]}").encode()
