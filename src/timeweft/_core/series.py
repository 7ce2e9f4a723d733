"""Reading the `series` argument: which column is the time, the groups, the values."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd

from .._errors import AlignError
from .._rules.options import Options, Rule, Source
from .._tables import (
    PANDAS,
    UNNAMED,
    Column,
    IndexedTable,
    Table,
    native_of,
    read_series_table,
    table_library,
)
from .._tables.times import read_times

SeriesArgument: TypeAlias = Iterable[Any] | Mapping[Any, Any]


class Keyed:
    """A table with its time and group columns found."""

    __slots__ = ("by", "key_positions", "keys_in_index", "table", "times")

    def __init__(self, table: Table, rule: Rule) -> None:
        self.table = table
        self.key_positions: list[int] = []
        self.keys_in_index = False
        self.times = read_times(self._key(rule.on, "on"))
        self.by = [self._key(name, "by") for name in rule.by] if rule.by else []

    def _key(self, name: Hashable, option: str) -> Column:
        table, index = self.table, self.table.index
        is_series = type(table) is IndexedTable
        if name in table.names and not is_series:
            position = position_of(table, name, option)
            self.key_positions.append(position)
            return table.column(position)
        if index is not None:
            in_index = name is not None and name in index.names
            if in_index or (
                option == "on"
                and index.nlevels == 1
                and (is_series or isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex))
            ):
                self.keys_in_index = True
                level = index.get_level_values(index.names.index(name)) if in_index else index
                return PANDAS.column(native_of(level))
        raise _no_column(table, name, option)


class Series(Keyed):
    """One series of a call. `names` are its value columns' names in the result."""

    __slots__ = ("columns", "key", "names", "positions", "rule", "segment")

    def __init__(self, item: Any, key: Hashable, named: bool, rule: Rule, segment: str) -> None:
        table = read_series_table(item, rule.on)
        Keyed.__init__(self, table, rule)
        self.key, self.rule, self.segment = key, rule, segment
        own, keys = table.names, self.key_positions
        if rule.columns is not None:
            positions = [position_of(table, name, "columns") for name in rule.columns]
            for position in set(positions).intersection(keys):
                raise AlignError(f"{own[position]!r} is a key, so `columns` cannot pick it.")
        elif len(own) == 2 and len(keys) == 1:  # the usual case, without a loop
            positions = [1 - keys[0]]
        else:
            positions = [position for position in range(len(own)) if position not in keys]
        self.positions = positions
        self.columns = list(map(table.column, positions))
        names = list(map(own.__getitem__, positions))
        if named:
            names = keyed_names(key, names)
        elif names and (names[0] is UNNAMED or _suffix(names[0]) is not names[0]):
            raise AlignError("its values have no name. Pass the series as a dict, by name.")
        self.names = names

    @property
    def label(self) -> str:
        return series_label(self.key, self.segment)

    def column_error(self, position: int, problem: object, advice: str) -> AlignError:
        name = _suffix(self.table.names[self.positions[position]])
        column = "its column" if name is UNNAMED else f"column {name!r}"
        return AlignError(f"{self.label}: {column} {problem}. {advice}")


def keyed_names(key: Hashable, names: list[Hashable]) -> list[Hashable]:
    """The result's names for the value columns of a series that came in a dict."""
    return [key] if len(names) == 1 else [f"{key}_{_suffix(name)}" for name in names]


def _suffix(name: Hashable) -> Hashable:
    return name[1] if type(name) is tuple and name and name[0] is UNNAMED else name


def series_label(key: Hashable, segment: str = "") -> str:
    return f"series {key!r}{segment}"


def position_of(table: Table, name: Hashable, option: str) -> int:
    count = table.names.count(name)
    if count == 0:
        raise _no_column(table, name, option)
    if count > 1:
        raise AlignError(f"it has {count} columns named {name!r}. Rename or drop all but one.")
    return table.names.index(name)


def _no_column(table: Table, name: Hashable, option: str) -> AlignError:
    names = [repr(name) for name in table.names if _suffix(name) is name and name is not UNNAMED]
    found = ", ".join(names[:12] + ["..."] * (len(names) > 12)) or "none with a name"
    advice = {
        "on": " Name the time column with `on`.",
        "by": " To share a series with every group, pass it as Source(data, by=None).",
    }
    return AlignError(f"it has no column {name!r}; it has {found}.{advice.get(option, '')}")


def named_items(argument: Any, what: str) -> tuple[list[tuple[Hashable, Any]], bool]:
    """The items of a list or dict with their positions or keys, and whether it was a dict."""
    if isinstance(argument, Mapping):
        items, named = list(argument.items()), True
    elif type(argument) is list or (
        isinstance(argument, Iterable)
        and not isinstance(argument, str | pd.Series | set)
        and table_library(argument) is None
    ):
        items, named = list(enumerate(argument)), False
    else:
        raise AlignError(f"{what} must be a list or a dict, not {type(argument).__name__}.")
    if not items:
        raise AlignError(f"{what} is empty. Pass at least one.")
    return items, named


def read_series(
    argument: SeriesArgument, options: Options, *, first_is_axis: bool, segment: str = ""
) -> list[Series]:
    items, named = named_items(argument, f"series{segment}")
    found: list[Series] = []
    rules: dict[Rule, str] = {}
    for key, item in items:
        try:
            rule = options.rule
            if isinstance(item, Source):
                rule, item = options.rule_for(item), item.data
            found.append(Series(item, key, named, rule, segment))
        except AlignError as error:
            raise AlignError(f"{series_label(key, segment)}: {error}") from None
        if rule not in rules and len(found) > first_is_axis:
            rules[rule] = found[-1].label
    options.check_use(rules, (found[0].rule, found[0].label) if first_is_axis else None)
    return found
