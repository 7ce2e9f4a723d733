"""The errors that bad input raises."""


class AlignError(ValueError):
    """The input cannot be aligned. The message says which series, why, and what to do."""

    __module__ = "timeweft"


class UnsortedError(AlignError):
    """A series steps back in time."""

    __module__ = "timeweft"
