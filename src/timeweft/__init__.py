"""Align many time series onto one time axis in a single call."""

from ._align import align, align_segments
from ._aligner import Aligner
from ._batches import align_batches
from ._coverage import coverage
from ._errors import AlignError, UnsortedError
from ._grid import Grid, grid
from ._long import from_long
from ._merge_asof import merge_asof
from ._options import Source
from ._windows import Windows

__version__ = "0.1.0"

__all__ = [
    "AlignError",
    "Aligner",
    "Grid",
    "Source",
    "UnsortedError",
    "Windows",
    "align",
    "align_batches",
    "align_segments",
    "coverage",
    "from_long",
    "grid",
    "merge_asof",
]
