"""The two sides' keys, checked as pandas checks them and handed to the engine."""

import datetime as dt
import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer, is_number

from ... import _kernels
from ..._core.driver import prepare
from ..._core.engine import Filling, Target
from ..._core.series import Series
from ..._errors import AlignError, UnsortedError
from ..._rules.options import Options, Rule
from ..._tables import PANDAS, Array, Native, Table
from ..._tables.times import INT64, TimeType
from ..._time.clock import check_comparable
from .names import MergeError

UNUSED = Target(None, INT64, False)


class SideSeries(Series):
    """A side as the engine takes it. `keys` are its group columns and then its time."""

    __slots__ = ()

    def __init__(self, label: str, keys: list[Native], values: list[Native], rule: Rule) -> None:
        names = [*rule.by, rule.on, *range(len(keys), len(keys) + len(values))]
        try:
            if keys[-1].dtype == object:
                raise AlignError(
                    "the times are Python objects. Convert them with pd.to_datetime or "
                    "pd.to_numeric."
                )
            super().__init__(Table(PANDAS, names, keys + values), label, False, rule, "")
        except AlignError as error:
            raise AlignError(f"{label}: {error}") from None

    @property
    def label(self) -> str:
        return str(self.key)


class Matching:
    """Which sample each row of the left side gets. `values` are the columns that `fill` writes."""

    def __init__(
        self,
        left: list[Native],
        right: list[Native],
        values: list[Array],
        tolerance: Any,
        **given: Any,
    ) -> None:
        if left[-1].dtype == right[-1].dtype:
            left, right = ([*keys[:-1], _as_times(keys[-1], tolerance)] for keys in (left, right))
        given["by"] = range(len(left) - 1)
        self.has_values = bool(values)
        # The engine matches a series only if it has a column, though it need not read that.
        values = values or [np.empty(0)]
        try:
            options = Options("merge_asof", given)
            axis = SideSeries("left", left, [], options.rule)
            samples = SideSeries("right", right, values, options.rule)
            check_comparable(axis.times.type, axis.label, samples.times.type, samples.label)
            if tolerance is not None:
                given["tolerance"] = _read_tolerance(tolerance, axis.times.type, samples.times.type)
                samples.rule = Options("merge_asof", given).rule
        except AlignError as error:
            raise MergeError(str(error)) from None
        self.size = len(axis.times.keys)
        self._sides: list[Series] = [axis, samples]
        self._unused = [UNUSED] * (len(values) - 1)
        try:
            self._segment = prepare(self._sides, None, options)
        except AlignError as error:
            raise self._as_in_pandas(error) from None

    def fill(
        self, blocks: list[Array], targets: list[Target], copies: _kernels.Program | None = None
    ) -> int:
        """Write each of the values to its target, run the `copies`, and return the fault flags."""
        axis, rows, matcher = self._segment
        filling = Filling(blocks)
        if copies is not None:
            filling.copy(copies, 0)
        try:
            if targets:
                filling.match(matcher, rows, axis.label, [targets])
            elif "rows" not in vars(self):  # matching checks the order as it goes
                matcher.check_order()
            return filling.finish(None)
        except AlignError as error:
            raise self._as_in_pandas(error) from None

    @cached_property
    def rows(self) -> Array:
        """The row of the right side for each of the left's, or -1 for a miss."""
        block, target = np.empty((1, self.size), INT64), Target(None, INT64, False)
        target.rows = (0, 0)
        self.fill([block], [target, *self._unused])
        return block.ravel()

    @cached_property
    def missed(self) -> bool:
        """Whether any row has no sample."""
        rows = self.rows
        return bool(len(rows) and (rows[0] < 0 or rows[-1] < 0 or rows.min() < 0))

    def _as_in_pandas(self, error: AlignError) -> AlignError:
        """Only unsorted and null times are no MergeError there."""
        nulls = any(side.times.nulls() is not None for side in self._sides)
        return error if nulls or isinstance(error, UnsortedError) else MergeError(str(error))


def _as_times(key: Native, tolerance: Any) -> Native:
    """pandas also joins on periods and booleans, by counting them."""
    if not isinstance(key, pd.arrays.PeriodArray):
        return pd.array(key, "UInt8") if key.dtype.kind == "b" and tolerance is None else key
    if tolerance is None:
        return pd.arrays.IntegerArray(key.asi8, key.isna())
    return key.to_timestamp()  # a tolerance is a length of time


def _read_tolerance(tolerance: Any, left: TimeType, right: TimeType) -> Any:
    if left.temporal:
        suits, wanted = isinstance(tolerance, dt.timedelta), "a timedelta, like pd.Timedelta('5s')"
    elif left.real or right.real:
        suits = is_number(tolerance) and not isinstance(tolerance, np.timedelta64)
        wanted = "a number"
    else:
        suits, wanted = is_integer(tolerance), "an integer"
    if not suits:
        raise AlignError(f"tolerance={tolerance!r} must be {wanted}, for {left.dtype} times.")
    if not left.real and not right.real:
        return tolerance
    tolerance = float(tolerance)
    if math.isnan(tolerance):
        return None
    if left.dtype == right.dtype == np.float32 and 0 < tolerance < np.finfo(np.float32).max:
        # pandas rounds both the distance and the tolerance to float32, so 0.1 is within 0.1 of 0.
        rounded = np.float32(tolerance)
        halfway = float(rounded) + float(np.spacing(rounded)) / 2
        return halfway if np.float32(halfway) == rounded else math.nextafter(halfway, 0)
    return tolerance
