"""Series that are checked and arranged once, with all that repeated calls can reuse."""

import math
import pickle
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._caching import cached_property
from .._core.axis import Axis, model_series
from .._core.driver import arrange_alone
from .._core.group_list import GroupList
from .._core.layout import ArrayLayout
from .._core.plan import Plan, check_distinct, output_names, plan_for
from .._core.result import Result
from .._core.rows import Rows
from .._core.series import Series, SeriesArgument, list_or_dict, read_series
from .._core.views import as_type
from .._errors import AT, AlignError, Option
from .._machine import check_result_fits
from .._rules.options import Options, Source
from .._tables import PANDAS, Table, lazy_copies
from .._time.anchor_offsets import Offsets
from .._time.durations import Duration
from .._time.times import Times
from .._time.units import FLOAT32, NAT, Array
from .arguments import check_known_by, lacking_known_by
from .group_codes import GroupCodes
from .keys import GroupKeys
from .pickling import dumps


class Prepared:
    """What an Aligner shares with its datasets.

    `series` are as a table shows them, and `numeric` the same with their vectors spread out. The
    groups of each of the `keys` are numbered on their own, and `codes` looks those numbers up.
    """

    def __init__(self, argument: SeriesArgument, options: Options, one_key: bool = False) -> None:
        self.options, self._one_key = options, one_key
        items = list_or_dict(argument, "series")
        series = self.series = read_series(items, options, False)
        given = items.values() if isinstance(items, dict) else items
        self._held = lazy_copies(item.data if isinstance(item, Source) else item for item in given)
        self.model = model_series(series).times
        for rule, one in {one.rule: one for one in reversed(series)}.items():
            try:
                for duration in rule.durations:
                    duration.check_suits(self.model.type)
            except AlignError as error:
                raise error.about(one.label) from None
        for one in series:
            if one.table.library.arrow_based:  # a Polars table can be changed in place
                _used_columns(one)
        rules, labels = [one.rule for one in series], [one.label for one in series]
        self.keys = GroupKeys(rules, labels, tuple(options.rule.by), one_key)
        self.codes: list[GroupCodes | None] = []
        for on_key in self._by_key(series):
            groups = arrange_alone([one for one in on_key if one is not None], options)
            self.codes.append(None if groups is None else GroupCodes(groups, options.threads))
        self._unsaid = lacking_known_by(rules, labels)
        self.dtype = options.dtype or FLOAT32
        self.numeric = list(map(_with_vectors_spread, series))
        self._numeric_by_key = self._by_key(self.numeric)
        self.columns = output_names(self.numeric, options.age)
        check_distinct(self.columns)
        self._plans: dict[Hashable, tuple[Plan, list[dict[Hashable, Any]]]] = {}
        if options.dtype is not None:
            self._check_numeric()

    def _by_key(self, series: list[Series]) -> list[list[Series | None]]:
        """For each key, the series with None in place of those that have another."""
        return [
            [one if number == key else None for one, number in zip(series, self.keys.numbers)]
            for key in range(len(self.keys.names))
        ]

    def __getstate__(self) -> bytes:
        return dumps((self.argument, self.options, self._one_key))

    def __setstate__(self, state: bytes) -> None:
        Prepared.__init__(self, *pickle.loads(state))

    @cached_property
    def argument(self) -> SeriesArgument:
        """The series as `align` takes them, less the columns that are not used."""
        sources = [Source(_used_columns(one), **one.rule.own) for one in self.series]
        if self.series[0].named:
            return {one.key: source for one, source in zip(self.series, sources)}
        return sources

    @cached_property
    def arrays(self) -> list[Array]:
        """The memory that a call reads."""
        values = [c.data for one in self.numeric for c in one.columns if c.data is not None]
        return values + [one.times.keys for one in self.numeric]

    @property
    def on_one_key(self) -> "Prepared":
        """These series with one numbering of all their groups, as a grid or union needs."""
        return self if len(self.codes) == 1 else self._with_joint_groups

    @cached_property
    def _with_joint_groups(self) -> "Prepared":
        return Prepared(self.argument, self.options, one_key=True)

    @property
    def groups(self) -> GroupList | None:
        """The groups of series that are `on_one_key`."""
        (codes,) = self.codes
        return None if codes is None else codes.groups

    @property
    def by(self) -> list[Hashable]:
        """The names of the groups' columns in a grid or union."""
        return list(self.keys.call_by or self.keys.names[0])

    def check_known_by(self, offsets: Offsets | None) -> None:
        check_known_by(self._unsaid, offsets)

    def _check_numeric(self) -> None:
        for one in self.numeric:
            if not one.rule.only_counts:
                for position, column in enumerate(one.columns):
                    if self.dtype.kind == "i":
                        one.view(as_type(position, self.dtype))
                    elif column.type.dtype is None or column.type.dtype.kind in "Mm":
                        one.number_type(position)

    def plan(self, times: Times, grain: Duration | None) -> tuple[Plan, list[dict[Hashable, Any]]]:
        """The plan of an array for such times, and for each key the programs bound so far."""
        kind = times.type, times.step, times.binning, grain
        found = self._plans.get(kind)
        if found is None:
            for one in self.series:
                if one.rule.unique:
                    raise AlignError(
                        *(one.label, ": ", Option("unique"), " pairs the rows of a whole table, "),
                        "so arrays, windows and examples cannot have it. Use Aligner.frame.",
                    )
            axis = Axis(AT, times, [], PANDAS, [], [], grain=grain)
            plan = plan_for(axis, self.numeric, self.options, ArrayLayout)
            found = self._plans[kind] = plan, [{} for _ in self.codes]
        return found

    def fill(
        self,
        rows: Sequence[Rows],
        shape: tuple[int, ...],
        out: Array | None = None,
        grain: Duration | None = None,
    ) -> Array:
        """The cells of rows that have that shape, given once for each key.

        A miss is NaN, or else the least int64.
        """
        size, width = math.prod(shape), len(self.columns)
        plan, bindings = self.plan(rows[0].times, grain)
        if out is None:
            out = np.empty((*shape, width), self.dtype)
        result = Result(plan, size, out=np.asarray(out).reshape(size, width).T)
        for series, keyed_rows, bound in zip(self._numeric_by_key, rows, bindings):
            result.match(plan, series, keyed_rows, AT, 0, bound)
        result.fill(self.options.threads)
        return out

    def check_fits(self, rows: int) -> None:
        check_result_fits(rows, 8 + len(self.columns) * self.dtype.itemsize)


def presence(cells: Array) -> Array:
    """Where what `Prepared.fill` gave is neither a miss nor NaN."""
    flags: Array = cells != NAT if cells.dtype.kind == "i" else cells == cells
    return flags


def finished(cells: Array) -> Array:
    """What `Prepared.fill` gave, with -1 for a miss among integers."""
    if cells.dtype.kind == "i":
        np.putmask(cells, cells == NAT, -1)
    return cells


def _used_columns(series: Series) -> Table:
    table, used = series.table, sorted({*series.key_positions, *series.positions})
    names, natives = [table.names[place] for place in used], list(map(table.native, used))
    index = table.index if series.keys_in_index else None
    return Table(table.library, names, natives, index, table.indexed, table.header)


def _with_vectors_spread(series: Series) -> Series:
    if series.rule.needs_numbers or all(c.type.dtype is not None for c in series.columns):
        return series
    spread = series.with_samples(series.as_samples())
    spread.spread_vectors()
    spread.samples, spread.codes = series.samples, series.codes
    return series if spread.names == series.names else spread
