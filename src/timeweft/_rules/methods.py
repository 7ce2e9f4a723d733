"""The table of methods: all that Python knows about each value of the option `method`.

No other module tests a method's name. The plan, the error messages, the command's choices, and
what streams, live series and Spark must keep all follow from a method's row here. Its arithmetic
is the compiled kernel of the same name, in `src/kernels/methods`.
"""

from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias


class Reads(Enum):
    """Which samples a method reads for one row. This decides how far it reaches."""

    ONE_SAMPLE = auto()  # It reads the closest one in the series' `direction`.
    NEIGHBOURS = auto()  # It reads the one on either side.
    LOOKBACK = auto()  # It reads all those in the row's look-back, so it is an aggregate.


class Gives(Enum):
    """The type of a method's result, unless the call has a `dtype`."""

    SAMPLE = auto()  # It picks one sample's value, so any type of column will do.
    COUNT = auto()  # It gives int64, and looks only at whether there is a value.
    FLOAT = auto()  # It computes float32 from float32, and float64 from any other numbers.
    TOTAL = auto()  # It computes as FLOAT does, but an exact int64 from integers.


# The options that only some methods take. Every method takes all the others.
OPTIONS_OF_SOME = frozenset({"direction", "tolerance", "allow_exact_matches", "lookback", "unique"})
MATCH_OPTIONS = OPTIONS_OF_SOME - {"lookback"}
INTERPOLATION_OPTIONS = frozenset({"tolerance"})
AGGREGATE_OPTIONS = frozenset({"lookback", "allow_exact_matches"})


class Method(NamedTuple):
    """One row of the table.

    Attributes:
        name: What users pass as `method`, and the name under which its kernel is registered.
        reads: Which samples it reads.
        gives: The type of its result.
        options: Those of OPTIONS_OF_SOME that it takes. Passing another is an error.
        takes_angles: Whether it has a meaning for the angles of `wrap`.
        skips_absent: Whether it passes over null and NaN values even without `skipna`.
        compares: Whether it picks a sample by its value, so that the values need an order.
        counts_events: Whether a stretch without samples is a result, and not a lack of one.
            Examples that look ahead with it must be told where the recording ends.
        takes_latest: Whether it gives the latest sample alone. Only then does it not matter
            whether samples of one time are corrections or separate events.
        columns_together: How many value columns make up one value, as four do a quaternion.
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
        """The options that it has no use for."""
        return OPTIONS_OF_SOME - self.options

    @property
    def is_directed(self) -> bool:
        """Whether it takes one sample, in the series' `direction`."""
        return self.reads is Reads.ONE_SAMPLE

    @property
    def interpolates(self) -> bool:
        """Whether it reads the sample on either side of a row."""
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
        """Whether it makes a new number from the values, where others pick or count them."""
        return self.gives in (Gives.FLOAT, Gives.TOTAL)

    def takes_closest_before(self, direction: str) -> bool:
        """Whether it may read the closest sample before the row, or before the row's look-back.

        Only the tolerance limits how old that sample is.
        """
        return direction != "forward" if self.is_directed else "tolerance" in self.options

    def takes_closest_after(self, direction: str) -> bool:
        """Whether it may read the closest sample after the row, as far off as the tolerance."""
        return direction != "backward" if self.is_directed else self.interpolates


def _aggregate(name: str, gives: Gives, **traits: bool) -> Method:
    """The row of a usual aggregate, which covers the values that are present in a look-back."""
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
