"""What every table library is reduced to, and what each must be able to do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._errors import AlignError
from .._kernels import Column, Export, Table
from .._machine import take_each
from .._time.units import Array

# A column as its library holds it: a NumPy or pandas array, a Polars Series, a ChunkedArray.
Native: TypeAlias = Any
# Columns of one type as a (columns, rows) array, and their positions in the table.
Block: TypeAlias = tuple[Array, Array]


def type_name(column: Column) -> str:
    return str(column.library.type_of(column.native))


def exact_type(column: Column) -> Hashable:
    """What tells a column's type from another's, categories included."""
    type = column.type
    return type if type.dtype is not None else (type, type.library.exact_type(column.native))


def is_blank(column: Column) -> bool:
    """Whether it has neither rows nor a type, like a column of a query that found nothing."""
    return not len(column) and type_name(column).lower() in ("object", "null")


class Library(ABC):
    """One instance each stands for pandas, Polars and pyarrow."""

    # Whether a miss in a float column is null rather than NaN. Such columns are immutable too.
    arrow_based = True

    def __reduce__(self) -> str:
        return "LIBRARY"

    def adopt(self, column: Column) -> Native:
        """Any library's column as one of this library."""
        if column.library is self:
            return column.native
        if column.data is not None:
            mask = None if column.mask is None else column.mask.copy()
            return self.build(column.data.copy(), mask, column.zone)
        try:
            return self.from_arrow(column.library.to_arrow(column.native))
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            raise AlignError(
                f"a column of type {type_name(column)} cannot go into a table of another library "
                f"({error}). Convert it, or pass all tables from one library."
            ) from None

    @abstractmethod
    def read(self, table: Any, on: Hashable = None) -> Table: ...

    @abstractmethod
    def native_at(self, origin: Any, position: int) -> Native:
        """A column that the compiled reader found in `origin`."""

    @abstractmethod
    def column(self, native: Native) -> Column: ...

    @abstractmethod
    def type_of(self, native: Native) -> Any:
        """The library's own data type."""

    @abstractmethod
    def family(self, native: Native) -> Any:
        """The type without its time unit, categories and nullability, which `concat` reconciles."""

    @abstractmethod
    def exact_type(self, native: Native) -> Hashable:
        """Equal only for one type with the same categories, as long as the columns live."""

    @abstractmethod
    def decoded(self, native: Native) -> Native:
        """The values of a categorical column, or any other column as it is."""

    @abstractmethod
    def is_ordered(self, native: Native) -> bool:
        """Whether it is categorical, with categories in a meaningful order."""

    @abstractmethod
    def encodable(self, native: Native) -> Any:
        """Category codes or Arrow text for `_kernels.encode`; None for other columns."""

    def numbers(self, native: Native) -> Native:
        """Decimals or wide integers as 64-bit numbers, if the library can convert them."""
        return native

    def vector_items(self, native: Native) -> tuple[Native, int] | None:
        """For vectors of one length, all their items, null for a null row's, and that length."""
        return None

    def ranks(self, native: Native) -> Array | None:
        """Numbers in the order of the values that are not null, if the library can tell it."""
        return None

    @abstractmethod
    def objects(self, native: Native) -> list[Any]: ...

    @abstractmethod
    def nulls(self, native: Native) -> Array: ...

    def hides_nulls(self, native: Native) -> bool:
        """Whether only decoding the column may show its nulls and NaN."""
        return True

    @abstractmethod
    def take(self, native: Native, rows: Array) -> Native:
        """The given rows, with a null for each -1."""

    def take_many(
        self, natives: list[Native], rows: list[Array], threads: int | None
    ) -> list[Native]:
        """`take` for each of some columns, with equally many rows."""
        return take_each(
            lambda pair: self.take(*pair), list(zip(natives, rows)), len(rows[0]), threads
        )

    @abstractmethod
    def concat(self, natives: Sequence[Native]) -> Native:
        """One column that no later change to `natives` can reach."""

    @abstractmethod
    def build(self, data: Array, mask: Array | None, zone: Any = None, style: str = "") -> Native:
        """A column over the given buffers. `style` is that of one of this library's own types."""

    def format_of(self, dtype: np.dtype[Any], zone: Any, style: str) -> bytes | None:
        """The Arrow format in which `from_export` takes such a column, if it does."""
        return None

    def from_export(self, export: Export) -> Any:
        raise NotImplementedError

    def exported_natives(self, export: Export) -> list[Native]:
        return self.read(self.from_export(export)).natives

    @abstractmethod
    def to_arrow(self, native: Native) -> Any: ...

    @abstractmethod
    def from_arrow(self, array: Any) -> Native: ...

    @abstractmethod
    def table(self, names: Any, natives: dict[int, Native], blocks: list[Block], index: Any) -> Any:
        """A table of `natives` and `blocks` by position. Only pandas gets blocks or an index."""

    def slices(self, table: Any, pieces: Iterable[slice]) -> Iterator[Any]:
        """Tables that share the memory of this one, with their rows numbered anew."""
        return (table.slice(rows.start, rows.stop - rows.start) for rows in pieces)
