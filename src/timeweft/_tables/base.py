"""What every table library is reduced to, and what each must be able to do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .._errors import AlignError

Array: TypeAlias = NDArray[Any]
# A column as its library holds it: a NumPy or pandas array, a Polars Series, a ChunkedArray.
Native: TypeAlias = Any
# Columns of one type as a (columns, rows) array, and their positions in the table.
Block: TypeAlias = tuple[Array, list[int]]


class Column:
    """A native column and, if it has fixed-width values, those values as NumPy arrays.

    `mask` is true at nulls, where `data` holds NaN if it is float. Times have no mask, only NaT.
    """

    __slots__ = ("data", "library", "mask", "native", "numbers", "zone")

    def __init__(
        self,
        library: Library,
        native: Native,
        data: Array | None = None,
        mask: Array | None = None,
        zone: Any = None,
    ) -> None:
        self.library = library
        self.native = native
        self.data = data
        self.mask = mask
        self.zone = zone
        self.numbers: Column | None = None

    def native_in(self, library: Library) -> Native:
        if library is self.library:
            return self.native
        if self.data is not None:
            mask = None if self.mask is None else self.mask.copy()
            return library.build(self.data.copy(), mask, self.zone)
        try:
            return library.from_arrow(self.library.to_arrow(self.native))
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            raise AlignError(
                f"a column of type {self.type_name()} cannot go into a table of another library "
                f"({error}). Convert it, or pass all tables from one library."
            ) from None

    def is_blank(self) -> bool:
        """Whether it has neither rows nor a type, like a column of a query that found nothing."""
        return not len(self.native) and self.type_name().lower() in ("object", "null")

    def type_name(self) -> str:
        return str(self.library.type_of(self.native))


class Table:
    """Named native columns. `index` is a pandas index, and None for other libraries."""

    __slots__ = ("index", "library", "names", "natives")

    def __init__(
        self, library: Library, names: list[Hashable], natives: list[Native], index: Any = None
    ) -> None:
        self.library = library
        self.names = names
        self.natives = natives
        self.index = index

    def column(self, position: int) -> Column:
        return self.library.column(self.natives[position])


class Library(ABC):
    """One instance each stands for pandas, Polars and pyarrow."""

    # Whether a miss in a float column is null rather than NaN. Such columns are immutable too.
    arrow_based = True

    def __reduce__(self) -> str:
        return "LIBRARY"

    @abstractmethod
    def read(self, table: Any) -> Table: ...

    @abstractmethod
    def column(self, native: Native) -> Column: ...

    @abstractmethod
    def type_of(self, native: Native) -> Any:
        """The library's own data type."""

    @abstractmethod
    def family(self, native: Native) -> Any:
        """The type without its time unit, categories and nullability, which `concat` reconciles."""

    @abstractmethod
    def decoded(self, native: Native) -> Native:
        """The values of a categorical column, or any other column as it is."""

    @abstractmethod
    def is_ordered(self, native: Native) -> bool:
        """Whether it is categorical, with categories in a meaningful order."""

    @abstractmethod
    def encodable(self, native: Native) -> Any:
        """Category codes or Arrow text for `_kernels.encode`; None for other columns."""

    @abstractmethod
    def objects(self, native: Native) -> list[Any]: ...

    @abstractmethod
    def nulls(self, native: Native) -> Array: ...

    @abstractmethod
    def take(self, native: Native, rows: Array) -> Native:
        """The given rows, with a null for each -1."""

    @abstractmethod
    def concat(self, natives: Sequence[Native]) -> Native:
        """One column that no later change to `natives` can reach."""

    @abstractmethod
    def build(
        self, data: Array, mask: Array | None, zone: Any = None, like: Native = None
    ) -> Native:
        """A column over the given buffers, of the same sort as `like`."""

    @abstractmethod
    def to_arrow(self, native: Native) -> Any: ...

    @abstractmethod
    def from_arrow(self, array: Any) -> Native: ...

    @abstractmethod
    def table(
        self, names: list[Hashable], natives: dict[int, Native], blocks: list[Block], index: Any
    ) -> Any:
        """A table of `natives` and `blocks` by position. Only pandas gets blocks or an index."""
