"""The keys that an Aligner's series are matched on, and the `groups` that a call gives for each."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from .._errors import AlignError, Option
from .._rules.keys import Key, expected_key, has_own_key
from .._rules.rule import Rule
from .arguments import one_for_each_column

GROUPS = Option("groups")


class GroupKeys:
    """`names` has each distinct key, and `numbers` the place there of each series' key.

    Series without groups go with the first key, which is empty if no series has groups.
    """

    def __init__(
        self, rules: Sequence[Rule], labels: Sequence[object], call_by: Key, one_key: bool = False
    ) -> None:
        """With `one_key` all grouped series share the first key, as on a grid."""
        self.call_by = call_by
        self._labels = {rule: label for rule, label in zip(rules[::-1], labels[::-1]) if rule.by}
        key_of = {rule: expected_key(rule, call_by) for rule in dict.fromkeys(rules) if rule.by}
        self.names: list[Key] = list(dict.fromkeys(key_of.values())) or [()]
        if one_key:
            del self.names[1:]
        places = {key: place for place, key in enumerate(self.names)}
        self.numbers = [places.get(key_of.get(rule, ()), 0) for rule in rules]
        self.are_grouped = bool(key_of)
        # Whether `groups` is simply the labels of the only key.
        self.take_bare_groups = len(self.names) == 1 and (
            not (call_by and key_of) or self.names[0] == call_by
        )

    def check_axis(self, names: Collection[Hashable]) -> None:
        """Refuse an axis with these columns if it leaves open what a series is matched on."""
        for rule, label in self._labels.items():
            has_own_key(rule, label, self.call_by, self.call_by, names)

    def split(self, groups: Any) -> list[Any]:
        """The `groups` of a call as the labels for each key: a tuple for several columns."""
        if (groups is None) == self.are_grouped:
            raise AlignError("pass `groups` if the Aligner has `by`, and only then.")
        if not isinstance(groups, Mapping):
            if self.take_bare_groups:
                return [groups]
            if not self.call_by:
                wanted = ", ".join(f"{name!r}: ..." for name in self.columns)
                raise AlignError(
                    "the series have different keys, so ", GROUPS, f" must be a dict: {{{wanted}}}."
                )
            groups = dict(zip(self.call_by, one_for_each_column(groups, len(self.call_by), GROUPS)))
        for name in self.columns:
            if name not in groups:
                raise AlignError(GROUPS, f" has no labels for {name!r}. It needs {self.columns}.")
        self.check_axis(groups)
        return [
            groups[key[0]] if len(key) == 1 else tuple(groups[name] for name in key)
            for key in self.names
        ]

    @property
    def columns(self) -> list[Hashable]:
        """The names of the columns of all keys."""
        return list(dict.fromkeys(name for key in self.names for name in key))
