"""What the kernels read and write for one output, which depends on what its method gives.

    the method gives   the kernels read                          the result's type
    a count            nothing                                   int64
    a sample           the column, and any values to compare     that of the column
    an exact total     the integers, in the samples' order       int64
    floats             the numbers, in the samples' order        float32 or float64

A call's `dtype` takes the place of each of these types.
"""

from typing import Any, NamedTuple

import numpy as np

from .._errors import AlignError, Option
from .._rules.methods import Gives, Method
from .._time.units import FLOAT32, FLOAT64, INT64, UINT64
from . import views
from .layout import Layout, SharedSlots, Slots
from .series import Series, numbers
from .views import Need

# Rounding can leave unit vectors that cancel out with a mean of this many float epsilons.
ANGLE_ROUNDING = 16


class Recipe(NamedTuple):
    """The inputs and the destination of one output.

    Attributes:
        slots: Where the kernels write the output.
        source: The column, in table order, from which the kernels copy values or nulls, or None.
        values: The column, in the samples' order, that the kernels compute on or compare, or None.
        angles: With `wrap`, the lowest angle, the period, and the length up to which a mean of
            unit vectors counts as zero.
    """

    slots: Slots
    source: Need = None
    values: Need = None
    angles: tuple[float, float, float] | None = None


class RecipeMaker:
    """Makes the recipes for one value column of the series at position `number`."""

    def __init__(
        self, layout: Layout, dtype: np.dtype[Any] | None, series: Series, number: int, column: int
    ) -> None:
        self._layout, self._dtype = layout, dtype
        self._series, self._number, self._column = series, number, column
        self._type = series.columns[column].type
        self._wants_integers = dtype is not None and dtype == INT64
        # The kernels read floats in place. None needs its own test, as NumPy equates it to float64.
        is_float = self._type.dtype is not None and self._type.dtype in (FLOAT32, FLOAT64)
        self._in_place = is_float and not self._wants_integers

    def add(self, method: Method, samples: Need, shared: SharedSlots) -> Recipe:
        """Add an output to the layout and return its recipe. Pass one `shared` for each match."""
        if method.gives is Gives.COUNT:
            return Recipe(self._layout.add_count(self._dtype or INT64))
        if method.gives is Gives.SAMPLE:
            # All columns match the same sample only if none of them skips or compares values.
            matches_alike = method.is_directed and samples is None
            return self._add_sample(method, samples, shared if matches_alike else None)
        number_type = self._number_type()
        is_exact = method.gives is Gives.TOTAL and number_type.kind != "f"
        if is_exact and (self._dtype is None or self._wants_integers):
            wide_type = UINT64 if number_type == UINT64 else INT64
            integers = (views.in_order, samples, (numbers, self._column), wide_type)
            return Recipe(self._layout.add_value(INT64, None, None), values=integers)
        return self._add_floats(method, samples, number_type)

    def _number_type(self) -> np.dtype[Any]:
        """Return the column's type after conversion to numbers, or raise if it is not numeric."""
        dtype = self._type.dtype if self._in_place else self._series.number_type(self._column)
        assert dtype is not None
        return dtype

    def _add_sample(self, method: Method, samples: Need, shared: SharedSlots | None) -> Recipe:
        layout, dtype, type, column = self._layout, self._dtype, self._type, self._column
        compared: Need = None
        if method.compares:
            comparable = column if self._in_place else (views.ranks, column)
            compared = (views.in_order, samples, comparable, None)
        if dtype is None and layout.takes(type):
            return Recipe(layout.add_taken(self._number, column, shared), values=compared)
        # A column's nulls go into its mask, which it then cannot share. A column without a fixed
        # width may show nulls only once it is converted to `dtype`.
        if type.has_nulls or type.dtype is None:
            shared = None
        if dtype is None:
            assert type.dtype is not None
            return Recipe(layout.add_value(type.dtype, type, shared), column, compared)
        self._number_type()  # This refuses a column that cannot be converted.
        source = column if self._in_place else views.as_type(column, dtype)
        return Recipe(layout.add_value(dtype, None, shared), source, compared)

    def _add_floats(self, method: Method, samples: Need, number_type: np.dtype[Any]) -> Recipe:
        series, column, wrap = self._series, self._column, self._series.rule.wrap
        if self._wants_integers:
            raise AlignError(
                series.label, ": ", Option("method", method.name), f" of {number_type} gives "
                "floats, so it cannot go with ", Option("dtype", "int64"), ".",
            )  # fmt: skip
        angles = None
        if wrap is not None:
            epsilon = float(np.finfo(number_type if number_type.kind == "f" else FLOAT64).eps)
            angles = (wrap[0], wrap[1] - wrap[0], ANGLE_ROUNDING * epsilon)
        floats = column if self._in_place else (views.convertible, column)
        # The kernels aggregate angles only as float64.
        values = (views.in_order, samples, floats, FLOAT64 if wrap and method.covers else None)
        is_alone = method.columns_together == 1
        narrow = number_type == FLOAT32 and (is_alone or _all_float32(series))
        slots = self._layout.add_value(self._dtype or (FLOAT32 if narrow else FLOAT64), None, None)
        # An interpolation is null where a neighbour is, so it needs the column's nulls.
        return Recipe(slots, floats if method.interpolates and is_alone else None, values, angles)


def _all_float32(series: Series) -> bool:
    return all(series.number_type(column) == FLOAT32 for column in range(len(series.columns)))
