"""The options of a call, and those that a `Source` gives one series.

    defaults  <-  the call's options  <-  a Source's options  =  the series' Rule

Checking options takes longer than a small call does, so equal options are checked once and give
the very same `Options` and `Rule` objects. Later caches, such as that of plans, can therefore
compare those objects by identity.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from types import MappingProxyType
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from .._caching import BoundedCache, argument_key
from .._errors import AT, Advice, AlignError, Option
from .._time.durations import DurationLike
from .methods import MethodName
from .rule import MATCHING_DEFAULTS, Rule, as_flag, is_many

Direction: TypeAlias = Literal["backward", "forward", "nearest"]
Revisions: TypeAlias = Literal["replace", "add"]
KnownBy: TypeAlias = Literal["row", "offset"]
Names: TypeAlias = Hashable | Sequence[Hashable]
Durations: TypeAlias = DurationLike | Sequence[DurationLike]


class SeriesOptions(TypedDict, total=False):
    """The keyword arguments that both a call and a Source take."""

    on: Hashable
    by: Names | None
    direction: Direction
    tolerance: DurationLike | None
    allow_exact_matches: bool | None
    method: MethodName | Sequence[MethodName]
    lookback: Durations | None
    delay: DurationLike | None
    offset: Durations | None
    skipna: bool
    known_at: Hashable | None
    known_by: KnownBy | None
    revisions: Revisions | None
    wrap: tuple[float, float] | None
    unique: bool
    sort: bool


class SourceOptions(SeriesOptions, total=False):
    """The keyword arguments of a Source."""

    columns: Names | None


class CallOptions(SeriesOptions, total=False):
    """The keyword arguments of a call."""

    dtype: DTypeLike | None
    age: bool
    threads: int | None


SERIES_DEFAULTS = {"on": "time", "by": None, "sort": False, **MATCHING_DEFAULTS}
SOURCE_OPTIONS = frozenset([*SERIES_DEFAULTS, "columns"])
LIST_OPTIONS = ("by", "columns", "method", "lookback", "offset", "wrap")
# If the first series is the axis, these options are refused on the call, because users could
# expect them to apply to that series too.
NOT_FOR_THE_AXIS = ("delay", "lookback", "method", "offset", "known_at", "revisions", "wrap")
AXIS_ADVICE = Advice(
    "axis",
    f"Pass {AT}, or set the option on the other series with Source. For a rolling statistic on a "
    "table's own rows, pass the table as both: align([table], table, method=['mean'], "
    "lookback=...).",
)
SCALARS = frozenset([type(None), str, bool, int, float])
CACHE_SIZE = 1024


def _keyed(options: Any) -> tuple[Any, Hashable]:
    """Return `options` with their lists copied, and a cache key that only equal options share."""
    values = tuple(options.values())
    printed = None
    if not SCALARS.issuperset(map(type, values)):
        options = {
            name: list(value) if name in LIST_OPTIONS and is_many(value) else value
            for name, value in options.items()
        }
        values = tuple(options.values())
        # List items appear in column names, so the key includes their text: 0.0 is not -0.0.
        printed = tuple(str(item) for value in values if type(value) is list for item in value)
    key = tuple(options), argument_key(values), printed
    try:
        hash(key)
    except (TypeError, ValueError):  # Use a key that matches no other. Later checks report errors.
        return options, object()
    return options, key


class Source:
    """One series with its own options.

    Options left out are inherited from the call; an explicit None overrides. `on` and `by` name
    this series' own key columns, `by=None` shares it with every group, and `columns` picks its
    value columns. The rest are as in `align`.
    """

    __module__ = "timeweft"
    # Equal options share one cached rule, so a Source must never change.
    __slots__ = ("_data", "_key", "_options")

    def __init__(self, data: Any, **options: Unpack[SourceOptions]) -> None:
        if not SOURCE_OPTIONS.issuperset(options):
            _refuse_unknown("Source", options, SOURCE_OPTIONS)
        if isinstance(data, Source):
            data, options = data.data, {**data._options, **options}
        self._data: Any = data
        self._options: SourceOptions
        self._options, self._key = _keyed(options)

    @property
    def data(self) -> Any:
        """The series."""
        return self._data

    @property
    def options(self) -> Mapping[str, Any]:
        """A read-only copy of its options. For other ones, use `Source(source, **changes)`."""
        return MappingProxyType(_keyed(self._options)[0])

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"Source({type(self.data).__name__}{options})"


class Options:
    """The options of one call, checked. Get them from `options_for`, and do not change them.

    Attributes:
        caller: The name of the public function that was called.
        given: The options as the user passed them.
        inherited: The options that a series has unless its Source overrides them.
        rule: The rule of a series that is not in a Source.
        keys_rule: The rule for reading an `at` table. It reads only the time and `by` columns.
    """

    def __init__(self, caller: str, given: dict[str, Any]) -> None:
        self.caller, self.given = caller, dict(given)
        self.inherited = {**SERIES_DEFAULTS, **given}
        self.dtype = _number_type(self.inherited.pop("dtype", None), caller == "Aligner")
        self.age = as_flag("age", self.inherited.pop("age", False))
        if self.age and self.dtype == np.int64:
            raise AlignError(
                Option("age"), " needs floats, so it cannot go with ", Option("dtype", "int64"),
                ". Take the ages from a second Aligner.",
            )  # fmt: skip
        threads = self.inherited.pop("threads", None)
        self.threads = None if threads is None else positive_integer("threads", threads)
        _refuse_unknown(caller, self.inherited, SERIES_DEFAULTS)
        self.rule = self._new_rule({})
        self.keys_rule = Rule(self.inherited, {"known_at": None, "columns": []}, caller)
        self._rules = BoundedCache[Rule](CACHE_SIZE)
        self._checked_uses = BoundedCache[bool](CACHE_SIZE)

    def __reduce__(self) -> tuple[Any, ...]:
        return options_for, (self.caller, self.given)

    def _new_rule(self, overrides: dict[str, Any]) -> Rule:
        return Rule(self.inherited, overrides, self.caller, self.dtype is not None, self.threads)

    def rule_for(self, item: object) -> Rule:
        """Return the rule for one item of the `series` argument, which may be a Source."""
        if not isinstance(item, Source):
            return self.rule
        rule = self._rules.get(item._key)
        return rule or self._rules.keep(item._key, self._new_rule(dict(item.options)))

    def use_is_checked(self, first: Rule, others: tuple[Rule, ...], first_is_axis: bool) -> bool:
        """Tell whether `check_use` has already accepted these rules, so that it can be skipped.

        `first` is the first series' rule, and `others` has the distinct rules of the other series.
        """
        return (first, others, first_is_axis) in self._checked_uses

    def check_use(self, rules: list[tuple[Rule, object]], first_is_axis: bool) -> None:
        """Refuse options that conflict or do nothing. `rules` has each series' rule and label."""
        chosen = _chosen(self.inherited)
        if first_is_axis:
            _check_axis_options(*rules[0], chosen)
        # Reversing leaves each distinct rule with the label of the first series that has it.
        matched = dict(reversed(rules[1:] if first_is_axis else rules))
        for rule, label in matched.items():
            try:
                if unused := rule.ignores.intersection(_chosen(rule.own)):
                    raise _unused_error(min(unused), rule)
                rule.check_together()
                if self.caller != "Aligner":  # An Aligner checks per call, with the call's offsets.
                    rule.check_known_by()
            except AlignError as error:
                raise error.about(label) from None
        for name in chosen:
            heirs = [rule for rule in matched if name not in rule.own]
            if heirs and all(name in rule.ignores for rule in heirs):
                raise _unused_error(name, heirs[0])
        others = tuple(dict.fromkeys(rule for rule, _ in rules[1:]))
        self._checked_uses.keep((rules[0][0], others, first_is_axis), True)


_known_options = BoundedCache[Options](CACHE_SIZE)


def options_for(caller: str, given: Any) -> Options:
    """Return the checked options of a call to the function named `caller`."""
    given, key = _keyed(given)
    options = _known_options.get((caller, key))
    return options or _known_options.keep((caller, key), Options(caller, given))


def _check_axis_options(rule: Rule, label: object, chosen_on_call: list[str]) -> None:
    """Refuse matching options for a first series that is the axis, since it is never matched."""
    refused = _chosen(rule.own) + [name for name in chosen_on_call if name in NOT_FOR_THE_AXIS]
    if refused:
        raise AlignError(
            Option(refused[0]), " cannot apply to ", label,
            ", which is the axis and passes through as it is.", AXIS_ADVICE,
        )  # fmt: skip


def _unused_error(name: str, rule: Rule) -> AlignError:
    if name == "known_by":
        return AlignError(
            Option(name), " needs ", Option("known_at"), ". Pass that, or leave it out."
        )
    return AlignError(
        Option("method", rule.given["method"]), " cannot use ", Option(name),
        ". Leave it out, or change the method.",
    )  # fmt: skip


def _chosen(options: dict[str, Any]) -> list[str]:
    """Return the names of the options in MATCHING_DEFAULTS that differ from their defaults.

    A true `allow_exact_matches` counts as the default.
    """
    names = []
    for name, default in MATCHING_DEFAULTS.items():
        value = options.get(name, default)
        if name == "allow_exact_matches" and value:
            continue  # True is what the default of None means, except for a grid's bins.
        if value is not default and (default is None or value != default):
            names.append(name)
    return names


def _refuse_unknown(caller: str, options: Iterable[str], known: Iterable[str]) -> None:
    if unknown := set(options).difference(known):
        raise TypeError(f"{caller}() got an unexpected keyword argument {min(unknown)!r}")


def _number_type(value: Any, allows_int64: bool) -> np.dtype[Any] | None:
    """Return the option `dtype`, checked. With None, each column has the type its method gives."""
    if value is None:
        return None
    try:
        dtype: np.dtype[Any] = np.dtype(value)
        if dtype in (np.float32, np.float64) or (allows_int64 and dtype == np.int64):
            return dtype
    except (TypeError, ValueError):
        pass
    also = ", 'int64'" if allows_int64 else ""
    raise AlignError(Option("dtype", value), f" must be 'float32', 'float64'{also} or None.")


def positive_integer(option: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise AlignError(Option(option, value), " must be a whole number of at least 1.")
    return int(value)
