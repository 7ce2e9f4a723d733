"""A call's options, a series' own, and the rule that they add up to."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels
from .._errors import AlignError
from .._time.durations import DurationLike, read_duration

Direction: TypeAlias = Literal["backward", "forward", "nearest"]
Method: TypeAlias = Literal["asof", "linear", "mean", "sum", "min", "max", "count"]
Names: TypeAlias = Hashable | Sequence[Hashable]


class SeriesOptions(TypedDict, total=False):
    on: Hashable
    by: Names | None
    direction: Direction
    tolerance: DurationLike | None
    allow_exact_matches: bool
    method: Method
    lookback: DurationLike | None
    delay: DurationLike | None
    skipna: bool
    sort: bool


class SourceOptions(SeriesOptions, total=False):
    columns: Names | None


class CallOptions(SeriesOptions, total=False):
    dtype: DTypeLike | None
    age: bool
    threads: int | None


MATCHING_DEFAULTS: dict[str, Any] = {
    "direction": "backward",
    "tolerance": None,
    "allow_exact_matches": True,
    "method": "asof",
    "lookback": None,
    "delay": None,
    "skipna": False,
}
SERIES_DEFAULTS = {"on": "time", "by": None, "sort": False, **MATCHING_DEFAULTS}

DIRECTIONS = {
    "backward": _kernels.BACKWARD,
    "forward": _kernels.FORWARD,
    "nearest": _kernels.NEAREST,
}
AGGREGATES = {
    "mean": _kernels.MEAN,
    "sum": _kernels.SUM,
    "min": _kernels.MIN,
    "max": _kernels.MAX,
    "count": _kernels.COUNT,
}
UNUSABLE = {
    "asof": {"lookback"},
    "linear": {"lookback", "direction", "allow_exact_matches"},
    **{name: {"direction", "tolerance"} for name in AGGREGATES},
}


class Source:
    """One series with its own options.

    Options left out are inherited from the call; an explicit None overrides. `on` and `by` name
    this series' own key columns, `by=None` shares it with every group, and `columns` picks its
    value columns. The rest are as in `align`.
    """

    __module__ = "timeweft"

    def __init__(self, data: Any, **options: Unpack[SourceOptions]) -> None:
        _refuse_unknown("Source", options, [*SERIES_DEFAULTS, "columns"])
        if isinstance(data, Source):
            data, options = data.data, {**data.options, **options}
        self.data: Any = data
        options = own_names(options)
        self.options: SourceOptions = options

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"Source({type(self.data).__name__}{options})"


class Rule:
    """How one series is read and matched. `own` holds the options of its Source."""

    def __init__(
        self, inherited: dict[str, Any], own: dict[str, Any], can_sort: bool = False
    ) -> None:
        given = {**inherited, **own}
        self.own = own
        self.can_sort = can_sort  # whether an error may suggest sort=True
        self.on: Hashable = _name("on", given["on"])
        self.by = as_names("by", given["by"])
        columns = given.get("columns")
        self.columns = None if columns is None else as_names("columns", columns)
        if self.on in self.by:
            raise AlignError(f"{self.on!r} cannot be both `on` and `by`.")

        self.method_name = _choice("method", given["method"], UNUSABLE)
        self.aggregates = self.method_name in AGGREGATES
        direction = DIRECTIONS[_choice("direction", given["direction"], DIRECTIONS)]
        linear = self.method_name == "linear"
        self.method = _kernels.LINEAR if linear else AGGREGATES.get(self.method_name, direction)
        self.exact = _flag("allow_exact_matches", given["allow_exact_matches"]) or linear
        self.skipna = _flag("skipna", given["skipna"]) or self.aggregates
        self.sort = _flag("sort", given["sort"])

        tolerance, lookback, delay = (
            None if given[name] is None else read_duration(name, given[name], positive=positive)
            for name, positive in (("tolerance", False), ("lookback", True), ("delay", False))
        )
        # How far from a row its samples may lie.
        self.reach = lookback if self.aggregates else tolerance
        self.delay = delay

    @property
    def interpolates_or_sums(self) -> bool:
        return self.method in (_kernels.LINEAR, _kernels.SUM, _kernels.MEAN)


class Options:
    """The options of one call, checked."""

    def __init__(self, caller: str, given: Any) -> None:
        self.inherited = {**SERIES_DEFAULTS, **given}
        if self.inherited["by"] is not None:
            self.inherited = own_names(self.inherited)
        self.dtype = _float_type(self.inherited.pop("dtype", None))
        self.age = _flag("age", self.inherited.pop("age", False))
        self.threads = _thread_count(self.inherited.pop("threads", None))
        if len(self.inherited) > len(SERIES_DEFAULTS):
            _refuse_unknown(caller, self.inherited, SERIES_DEFAULTS)
        self.rule = Rule(self.inherited, {}, caller not in ("merge_asof", "align_batches"))

    @property
    def only_picks_samples(self) -> bool:
        """Whether each cell is just some sample's value, found by direction and tolerance."""
        rule = self.rule
        return rule.method_name == "asof" and not (
            rule.by
            or rule.skipna
            or rule.delay
            or self.age
            or self.inherited["lookback"] is not None
        )

    def rule_for(self, item: object) -> Rule:
        if not isinstance(item, Source):
            return self.rule
        return Rule(self.inherited, dict(item.options), self.rule.can_sort)

    def check_use(self, rules: dict[Rule, str], axis: tuple[Rule, str] | None) -> None:
        """Refuse options that would do nothing. Each rule comes with the name of its series."""
        chosen = _chosen(self.inherited)
        if axis is not None:
            rule, label = axis
            ignored = [name for name in chosen if name in ("delay", "lookback", "method")]
            for name in (*_chosen(rule.own), *ignored):
                raise AlignError(
                    f"{name} cannot apply to {label}, which is the axis and passes through as it "
                    f"is. Pass `at`, or set {name} on the other series with Source."
                )
        for rule, label in rules.items():
            if rule.aggregates and rule.reach is None:
                raise AlignError(f"{label}: method={rule.method_name!r} needs a lookback.")
            for name in UNUSABLE[rule.method_name].intersection(_chosen(rule.own)):
                raise AlignError(f"{label}: {_no_use(name, rule)}")
        for name in chosen:
            reached = [rule for rule in rules if name not in rule.own]
            if reached and all(name in UNUSABLE[rule.method_name] for rule in reached):
                raise AlignError(_no_use(name, reached[0]))


def own_names(options: Any) -> Any:
    """`options` with lists of its own for `by` and `columns`, which may be read many times."""
    listed = {
        key: as_names(key, options[key]) for key in ("by", "columns") if _is_many(options.get(key))
    }
    return {**options, **listed}


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _no_use(name: str, rule: Rule) -> str:
    return f"method={rule.method_name!r} cannot use {name}. Leave it out, or change the method."


def _chosen(options: dict[str, Any]) -> list[str]:
    """The matching options that differ from their defaults."""
    return [
        name
        for name, default in MATCHING_DEFAULTS.items()
        if (value := options.get(name, default)) is not default
        and (default is None or value != default)
    ]


def _refuse_unknown(caller: str, options: Iterable[str], known: Iterable[str]) -> None:
    for name in set(options).difference(known):
        raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")


def _name(option: str, value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        raise AlignError(f"{option} takes column names, not {type(value).__name__}.") from None
    name: Hashable = value
    return name


def as_names(option: str, value: Any) -> list[Hashable]:
    if value is None:
        return []
    names = [_name(option, name) for name in (value if _is_many(value) else [value])]
    if len(set(names)) < len(names):
        raise AlignError(f"{option}={value!r} names a column twice.")
    return names


def _choice(option: str, value: object, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise AlignError(f"{option}={value!r} is not one of {', '.join(map(repr, choices))}.")
    return value


def _flag(option: str, value: object) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise AlignError(f"{option}={value!r} must be True or False.")


def _float_type(value: Any) -> np.dtype[Any] | None:
    if value is None:
        return None
    try:
        dtype: np.dtype[Any] = np.dtype(value)
        if dtype in (np.float32, np.float64):
            return dtype
    except (TypeError, ValueError):
        pass
    raise AlignError(f"dtype={value!r} must be 'float32', 'float64' or None.")


def _thread_count(value: object) -> int | None:
    return None if value is None else positive_integer("threads", value)


def positive_integer(option: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise AlignError(f"{option}={value!r} must be a whole number of at least 1.")
    return int(value)
