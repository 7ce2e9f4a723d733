"""The table of methods: all that Python knows about each value of the option `method`.

No other module tests a method's name. The plan, the error messages, the command's choices, and
what streams, live series and Spark must keep all follow from a method's row here. Its arithmetic
is the compiled kernel of the same name, in `src/kernels/methods`.
"""

from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias


class Reads(Enum):
    """Which samples a method reads for one row, and so which ones a stream or buffer must keep."""

    ONE_SAMPLE = auto()  # The method reads the closest sample in the series' `direction`.
    NEIGHBOURS = auto()  # It reads the closest sample on each side of the row.
    LOOKBACK = auto()  # It reads every sample in the row's look-back, so it is an aggregate.


class Gives(Enum):
    """The type of a method's result, unless the call has a `dtype`."""

    SAMPLE = auto()  # It picks one sample's value, so any type of column will do.
    COUNT = auto()  # It gives int64, and looks only at whether there is a value.
    FLOAT = auto()  # It computes float32 from float32, and float64 from any other numbers.
    TOTAL = auto()  # It is like FLOAT, except that integers give an exact int64.


# The options that only some methods take. Every method takes all the others.
OPTIONS_OF_SOME = frozenset({"direction", "tolerance", "allow_exact_matches", "lookback", "unique"})
MATCH_OPTIONS = OPTIONS_OF_SOME - {"lookback"}
INTERPOLATION_OPTIONS = frozenset({"tolerance"})
AGGREGATE_OPTIONS = frozenset({"lookback", "allow_exact_matches"})


class Method(NamedTuple):
    """The traits of one value of the option `method`.

    Attributes:
        name: What users pass as `method`, and the name under which its kernel is registered.
        reads: Which samples it reads.
        gives: The type of its result.
        options: Those of OPTIONS_OF_SOME that it takes. Passing another is an error.
        takes_angles: Whether it can be used with `wrap`, which treats the values as angles.
        skips_absent: Whether it passes over null and NaN values even without `skipna`.
        compares: Whether it picks a sample by its value, so that the values must be comparable.
        counts_events: Whether an empty look-back gives 0 instead of a miss. Such a 0 would hide the
            end of the data, so examples that look ahead must be told where the recording ends.
        takes_latest: Whether it gives just the latest sample. With `known_at`, other methods need
            `revisions` to say whether samples of one time are corrections or separate events.
        columns_together: How many value columns make up one value: 4 for a quaternion, else 1.
    """

    name: str
    reads: Reads
    gives: Gives
    options: frozenset[str]
    takes_angles: bool = False
    skips_absent: bool = False
    compares: bool = False
    counts_events: bool = False
    takes_latest: bool = False
    columns_together: int = 1

    @property
    def ignores(self) -> frozenset[str]:
        """The names of the options that have no effect on this method."""
        return OPTIONS_OF_SOME - self.options

    @property
    def is_directed(self) -> bool:
        """Whether it takes one sample, in the series' `direction`."""
        return self.reads is Reads.ONE_SAMPLE

    @property
    def interpolates(self) -> bool:
        """Whether it reads the closest sample on each side of a row."""
        return self.reads is Reads.NEIGHBOURS

    @property
    def covers(self) -> bool:
        """Whether it is an aggregate, which covers the samples of a look-back."""
        return self.reads is Reads.LOOKBACK

    @property
    def counts(self) -> bool:
        """Whether its result is a number of samples."""
        return self.gives is Gives.COUNT

    @property
    def computes(self) -> bool:
        """Whether it computes a new number from the values, instead of picking or counting them."""
        return self.gives in (Gives.FLOAT, Gives.TOTAL)

    def takes_closest_before(self, direction: str) -> bool:
        """Whether it may read the closest sample before the row, or before the row's look-back.

        Only the tolerance limits how old that sample is.
        """
        return direction != "forward" if self.is_directed else "tolerance" in self.options

    def takes_closest_after(self, direction: str) -> bool:
        """Whether it may read the closest sample after the row, within any tolerance."""
        return direction != "backward" if self.is_directed else self.interpolates


def _aggregate(name: str, gives: Gives, **traits: bool) -> Method:
    """Return the Method for a typical aggregate, which skips null and NaN values."""
    return Method(name, Reads.LOOKBACK, gives, AGGREGATE_OPTIONS, skips_absent=True, **traits)


_TABLE = [
    Method(
        "asof", Reads.ONE_SAMPLE, Gives.SAMPLE, MATCH_OPTIONS, takes_angles=True, takes_latest=True
    ),
    Method("linear", Reads.NEIGHBOURS, Gives.FLOAT, INTERPOLATION_OPTIONS, takes_angles=True),
    Method("slerp", Reads.NEIGHBOURS, Gives.FLOAT, INTERPOLATION_OPTIONS, columns_together=4),
    _aggregate("mean", Gives.FLOAT, takes_angles=True),
    _aggregate("sum", Gives.TOTAL, counts_events=True),
    _aggregate("min", Gives.SAMPLE, compares=True),
    _aggregate("max", Gives.SAMPLE, compares=True),
    _aggregate("count", Gives.COUNT, takes_angles=True, counts_events=True),
    _aggregate("first", Gives.SAMPLE, takes_angles=True),
    _aggregate("last", Gives.SAMPLE, takes_angles=True, takes_latest=True),
    _aggregate("std", Gives.FLOAT),
    Method(
        "time_mean",
        Reads.LOOKBACK,
        Gives.FLOAT,
        AGGREGATE_OPTIONS | {"tolerance"},  # The tolerance says how long each value lasts.
        takes_angles=True,
    ),
]
METHODS = {method.name: method for method in _TABLE}

# Type checkers cannot read the table, so the names are listed again for them, in its order.
MethodName: TypeAlias = Literal[
    "asof", "linear", "slerp", "mean", "sum", "min", "max", "count", "first", "last", "std",
    "time_mean",
]  # fmt: skip
