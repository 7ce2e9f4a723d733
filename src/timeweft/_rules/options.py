"""A call's options, and a series' own. Equal options are read once and give the same objects."""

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
    columns: Names | None


class CallOptions(SeriesOptions, total=False):
    dtype: DTypeLike | None
    age: bool
    threads: int | None


SERIES_DEFAULTS = {"on": "time", "by": None, "sort": False, **MATCHING_DEFAULTS}
SOURCE_OPTIONS = frozenset([*SERIES_DEFAULTS, "columns"])
LISTS = ("by", "columns", "method", "lookback", "offset", "wrap")
# On the call, these would seem to apply to a first series that is the axis.
NOT_FOR_THE_AXIS = ("delay", "lookback", "method", "offset", "known_at", "revisions", "wrap")
AXIS_ADVICE = Advice(
    "axis",
    f"Pass {AT}, or set the option on the other series with Source. For a rolling statistic on a "
    "table's own rows, pass the table as both: align([table], table, method=['mean'], "
    "lookback=...).",
)
SCALARS = frozenset([type(None), str, bool, int, float])
MOST_REMEMBERED = 1024


def _keyed(options: Any) -> tuple[Any, Hashable]:
    """Return `options` with lists of its own, and a key that only options of one meaning share."""
    values, printed = tuple(options.values()), None
    if not SCALARS.issuperset(map(type, values)):
        options = {n: list(v) if n in LISTS and is_many(v) else v for n, v in options.items()}
        values = tuple(options.values())
        # The items of a list name columns as they print, and 0.0 equals -0.0.
        printed = tuple(str(item) for value in values if type(value) is list for item in value)
    key = tuple(options), argument_key(values), printed
    try:
        hash(key)
    except (TypeError, ValueError):  # Reading the options will explain what is wrong.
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
    """The options of one call, checked. Get them from `options_for`, and do not change them."""

    def __init__(self, caller: str, given: dict[str, Any]) -> None:
        self.caller, self.given = caller, dict(given)
        self.inherited = {**SERIES_DEFAULTS, **given}
        self.dtype = _number_type(self.inherited.pop("dtype", None), caller == "Aligner")
        self.age = as_flag("age", self.inherited.pop("age", False))
        if self.age and self.dtype == np.int64:
            raise AlignError(
                *(Option("age"), " needs floats, so it cannot go with ", Option("dtype", "int64")),
                ". Take the ages from a second Aligner.",
            )
        threads = self.inherited.pop("threads", None)
        self.threads = None if threads is None else positive_integer("threads", threads)
        _refuse_unknown(caller, self.inherited, SERIES_DEFAULTS)
        self.rule = Rule(self.inherited, {}, caller, self.dtype is not None, self.threads)
        # For an axis, of which only the keys are read.
        self.keys_rule = Rule(self.inherited, {"known_at": None, "columns": []}, caller)
        self._rules = BoundedCache[Rule](MOST_REMEMBERED)
        self._passed = BoundedCache[bool](MOST_REMEMBERED)

    def __reduce__(self) -> tuple[Any, ...]:
        return options_for, (self.caller, self.given)

    def rule_for(self, item: object) -> Rule:
        if not isinstance(item, Source):
            return self.rule
        rule: Rule = self._rules.get(item._key) or self._rules.keep(
            item._key,
            Rule(
                self.inherited,
                dict(item.options),
                self.caller,
                self.dtype is not None,
                self.threads,
            ),
        )
        return rule

    def passed(self, first: Rule, others: tuple[Rule, ...], first_is_axis: bool) -> bool:
        return (first, others, first_is_axis) in self._passed

    def check_use(self, rules: list[tuple[Rule, object]], first_is_axis: bool) -> None:
        """Refuse options that would do nothing. Each series' rule comes with the series' name."""
        chosen = _chosen(self.inherited)
        if first_is_axis:
            rule, label = rules[0]
            for name in (*_chosen(rule.own), *(n for n in chosen if n in NOT_FOR_THE_AXIS)):
                raise AlignError(
                    *(Option(name), " cannot apply to ", label),
                    ", which is the axis and passes through as it is.",
                    AXIS_ADVICE,
                )
        matched = dict(reversed(rules[first_is_axis:]))
        for rule, label in matched.items():
            try:
                for name in rule.ignores.intersection(_chosen(rule.own)):
                    raise _no_use(name, rule)
                rule.check_together()
                if self.caller != "Aligner":  # Its calls may bring offsets of their own.
                    rule.check_known_by()
            except AlignError as error:
                raise error.about(label) from None
        for name in chosen:
            reached = [rule for rule in matched if name not in rule.own]
            if reached and all(name in rule.ignores for rule in reached):
                raise _no_use(name, reached[0])
        others = tuple(dict.fromkeys(rule for rule, _ in rules[1:]))
        self._passed.keep((rules[0][0], others, first_is_axis), True)


_known_options = BoundedCache[Options](MOST_REMEMBERED)


def options_for(caller: str, given: Any) -> Options:
    """Return the checked options of a call to the function named `caller`."""
    given, key = _keyed(given)
    options = _known_options.get((caller, key))
    return options or _known_options.keep((caller, key), Options(caller, given))


def _no_use(name: str, rule: Rule) -> AlignError:
    if name == "known_by":
        return AlignError(
            Option(name), " needs ", Option("known_at"), ". Pass that, or leave it out."
        )
    return AlignError(
        *(Option("method", rule.given["method"]), " cannot use ", Option(name)),
        ". Leave it out, or change the method.",
    )


def _chosen(options: dict[str, Any]) -> list[str]:
    """The matching options that differ from their defaults, or from what those stand for."""
    return [
        name
        for name, default in MATCHING_DEFAULTS.items()
        if not (name == "allow_exact_matches" and options.get(name))
        if (value := options.get(name, default)) is not default
        and (default is None or value != default)
    ]


def _refuse_unknown(caller: str, options: Iterable[str], known: Iterable[str]) -> None:
    for name in set(options).difference(known):
        raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")


def _number_type(value: Any, whole: bool) -> np.dtype[Any] | None:
    if value is None:
        return None
    try:
        dtype: np.dtype[Any] = np.dtype(value)
        if dtype in (np.float32, np.float64) or (whole and dtype == np.int64):
            return dtype
    except (TypeError, ValueError):
        pass
    also = ", 'int64'" * whole
    raise AlignError(Option("dtype", value), f" must be 'float32', 'float64'{also} or None.")


def positive_integer(option: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise AlignError(Option(option, value), " must be a whole number of at least 1.")
    return int(value)
