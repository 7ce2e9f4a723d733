"""The `offsets` of an array or an example: many signed durations, read exactly or refused."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from fractions import Fraction
from typing import Any

import numpy as np

from .._caching import BoundedCache, argument_key
from .._errors import Advice, AlignError, Option
from .durations import Duration, meant, read_duration, read_number
from .float_margin import SHARE_OF_STEP
from .grid import Grid
from .time_types import UNTYPED, TimeType
from .units import coarsest_tick

NAME = "offsets"
OFFSETS = Option(NAME)
MOST_OFFSETS = 1_000_000
MOST_REMEMBERED = 100_000  # This counts single offsets, over all the lists that were read.


class Offsets:
    """`durations` ascend, and `places` has the position at which each was given, if another.

    `grain` is one duration that asks as much of a clock as they all do.
    """

    def __init__(self, given: Sequence[Duration]) -> None:
        _check_one_kind(given)
        order = sorted(range(len(given)), key=[sum(own.limits()) for own in given].__getitem__)
        self.durations = [given[place] for place in order]
        self.places = None if order == list(range(len(given))) else np.array(order, np.intp)
        amount: Any = 0.5 if any(own.is_fractional for own in given) else 1
        if given[0].temporal:
            amount = coarsest_tick(*(own.amount for own in given))
        months, calendar = any(own.months for own in given), any(own.calendar for own in given)
        self.grain = Duration(NAME, amount, given[0].temporal, int(months), calendar)

    def __len__(self) -> int:
        return len(self.durations)

    def check_suits(self, type: TimeType) -> None:
        if type is UNTYPED or self.grain.temporal or not type.temporal:
            self.grain.check_suits(type)
            return
        first = self.durations[0].amount
        raise AlignError(
            *(OFFSETS, f" are plain numbers, such as {first}, but the times are {type.family}."),
            Advice("unit", f"Give each a unit, as in '{first}s', or pass timedeltas."),
        )


def _check_one_kind(durations: Sequence[Duration]) -> None:
    if len({own.temporal for own in durations}) > 1:
        raise AlignError(OFFSETS, " mix plain numbers with lengths of time. Give each a unit.")
    if len({own.calendar for own in durations if not own.is_zero}) > 1:
        raise AlignError(
            *(OFFSETS, " mix calendar durations (D, W, mo, y) with elapsed ones. Write them all "),
            "one way, such as '24h' for an elapsed day.",
        )


def _check_count(count: int) -> None:
    if count > MOST_OFFSETS:
        raise AlignError(f"there are {count:,} offsets, but the most is {MOST_OFFSETS:,}.")


def _read(value: Any) -> Duration:
    return read_duration(NAME, value, signed=True)


def _multiples(step: Duration, start: Any, end: Any) -> list[Any]:
    size, first, last = (Fraction(meant(number)) for number in (step.amount, start, end))
    leeway = 0 if all(type(n) is int for n in (step.amount, start, end)) else SHARE_OF_STEP
    if abs(first / size - round(first / size)) <= leeway:  # such as -3 * 0.1
        first = round(first / size) * size
    count = math.floor((last - first) / size + Fraction(leeway)) + 1
    _check_count(count)
    if first.denominator == size.denominator == 1:
        return list(range(int(first), int(first + count * size), int(size)))
    return [read_number(first + number * size) for number in range(count)]


def _span(step: Duration, bounds: tuple[Any, Any]) -> list[Duration]:
    if any(bound is None for bound in bounds):
        raise AlignError("a grid of offsets needs both bounds, as in grid('1s', '-59s', '0s').")
    start, end = map(_read, bounds)
    _check_one_kind([step, start, end])
    if any(own.months for own in (step, start, end)):
        if any(own.amount for own in (step, start, end)):
            raise AlignError("a grid of offsets cannot mix months with shorter units.")
        months = range(start.months, end.months + 1, step.months)
        _check_count(len(months))
        found = [Duration(NAME, 0, True, own, bool(own)) for own in months]
    else:
        amounts = _multiples(step, start.amount, end.amount)
        found = [Duration(NAME, own, step.temporal, 0, step.calendar) for own in amounts]
    if not found:
        raise AlignError(f"the offsets end at {bounds[1]!r}, before their start at {bounds[0]!r}.")
    return found


_known = BoundedCache[Offsets](MOST_REMEMBERED)


def read_offsets(value: Any) -> Offsets:
    """Offsets from a list or a grid. Equal arguments are read once."""
    if hasattr(value, "__array__"):
        value = np.asarray(value)
    if not isinstance(value, list | Grid):
        unordered = isinstance(value, str | bytes | Set | Mapping)
        if unordered or not isinstance(value, Iterable) or getattr(value, "ndim", 1) != 1:
            raise AlignError(
                Option(NAME, value),
                " must be a list of durations, such as ['-1s', '0s'], or a grid.",
            )
        value = value if hasattr(value, "__len__") else list(value)
    if not isinstance(value, Grid):
        _check_count(len(value))
    key: Hashable = argument_key((value.every, value.spans) if isinstance(value, Grid) else value)
    try:
        found = _known.get(key)
    except (TypeError, ValueError):  # an item that is no duration, which reading it will explain
        key, found = object(), None
    if found is None:
        if isinstance(value, Grid):
            durations = [own for span in value.spans for own in _span(value.every, span)]
        else:
            durations = list(map(_read, value))
        if not durations:
            raise AlignError(OFFSETS, " is empty. List at least one.")
        found = _known.keep(key, Offsets(durations), len(durations))
    return found
