"""One of the two frames: its keys, its columns and their header."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..._core.series import position_of
from ..._errors import AlignError
from ..._rules.merge_names import MergeError, is_name
from ..._tables import PANDAS, Column, native_of, read_array

ARRAYS = (np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
# pandas infers this dtype for string column names. It varies with pandas' version and with whether
# pyarrow is installed.
TEXT_HEADER = pd.Index(["a"]).dtype


class Side:
    """The left or the right frame.

    Attributes:
        label: "left" or "right", for messages.
        names: The names of the columns that go into the result, before any suffix.
        levels: The number of levels in its header, which is 1 unless that is a MultiIndex.
    """

    def __init__(self, label: str, data: Any, use_index: object) -> None:
        if isinstance(data, pd.Series):
            if data.name is None:
                raise AlignError(f"{label} is a Series without a name. Give it one with rename.")
            data = data.to_frame()
        elif not isinstance(data, pd.DataFrame):
            raise TypeError(
                f"{label} must be a pandas DataFrame or Series, not {type(data).__name__}. "
                "For other tables, use timeweft.align."
            )
        if not isinstance(use_index, bool | np.bool_):
            raise AlignError(f"{label}_index={use_index!r} must be True or False.")
        self.label = label
        self.frame: pd.DataFrame = data
        self.table = table = PANDAS.read(data)
        self.names, self.index = table.names, table.index
        # After `drop`, this holds the frame's column position for each of `names`.
        self._kept: list[int] | None = None
        self.levels: int = table.header.nlevels

    @property
    def columns(self) -> list[Column]:
        kept = range(len(self.names)) if self._kept is None else self._kept
        return list(map(self.table.column, kept))

    def label_of(self, name: Hashable) -> Hashable:
        """Return a column's full name. In a header of two levels, "time" means ("time", "")."""
        if self.levels == 1:
            return name
        levels = name if isinstance(name, tuple) else (name,)
        return levels + ("",) * (self.levels - len(levels))

    def read_keys(self, by: list[Any], on: Any) -> list[Column]:
        """Return the values of each group key and then the times. An `on` of None is the index."""
        if on is not None:
            return [self._key(key) for key in (*by, on)]
        if isinstance(self.index, pd.MultiIndex):
            raise MergeError(
                f"the index of {self.label} is a MultiIndex. Name its time with `{self.label}_on`."
            )
        return [*map(self._key, by), PANDAS.column(native_of(self.index))]

    def _key(self, key: Any) -> Column:
        """Read a key that is an array, or the name of a column or of an index level."""
        if not is_name(key):
            if isinstance(key, ARRAYS) and len(key) == len(self.index):
                return read_array(key)
            raise AlignError(
                f"a key of {self.label} is a {type(key).__name__}, but must be a name or an array "
                f"of its {len(self.index)} rows."
            )
        index = self.index
        name = self.label_of(key)
        in_index = key in (index.names if isinstance(index, pd.MultiIndex) else (index.name,))
        if name not in self.names:
            if in_index:
                return PANDAS.column(native_of(self.index.get_level_values(key)))
            raise KeyError(f"{self.label} has no column or index level {key!r}.")
        if in_index:
            raise AlignError(
                f"{self.label} has both a column and an index level named {key!r}. Rename one."
            )
        try:
            return self.table.column(position_of(self.table, name, "key"))
        except AlignError as error:
            raise error.about(self.label) from None

    def drop(self, keys: list[Hashable]) -> None:
        """Leave these columns out of the result."""
        dropped = set(map(self.label_of, keys))
        self._kept = [position for position, name in enumerate(self.names) if name not in dropped]
        self.names = list(map(self.names.__getitem__, self._kept))

    @property
    def has_usual_header(self) -> bool:
        """Whether the header is an unnamed Index of strings, which `header_of` can rebuild."""
        header = self.table.header
        usual = header.name is None and header.dtype == TEXT_HEADER and len(header) > 0
        return usual and set(map(type, self.table.names)) == {str}

    def header(self, names: list[Hashable]) -> pd.Index:
        """Return this side's part of the result's header. `names` already have their suffixes."""
        header = self.table.header
        if names is self.names:  # No suffix was added, so the header keeps its dtype.
            return header if self._kept is None else header[np.array(self._kept, np.intp)]
        if isinstance(header, pd.MultiIndex):
            return pd.MultiIndex.from_tuples(names, names=header.names)
        return pd.Index(names, name=header.name, tupleize_cols=False)
