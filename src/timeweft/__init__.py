"""Align many time series onto one time axis in a single call."""

from ._api.align import align, align_segments
from ._api.coverage import coverage
from ._api.coverage_plot import plot_coverage
from ._api.grid import grid
from ._api.long import from_long
from ._api.merge_asof import merge_asof
from ._errors import AlignError, UnsortedError
from ._rules.options import Source
from ._stream import align_batches
from ._time.grid import Grid
from ._training.aligner import Aligner
from ._training.batch import collate
from ._training.examples import Examples, examples
from ._training.windows import Windows

__version__ = "0.2.0"

__all__ = [
    "AlignError",
    "Aligner",
    "Examples",
    "Grid",
    "Source",
    "UnsortedError",
    "Windows",
    "align",
    "align_batches",
    "align_segments",
    "collate",
    "coverage",
    "examples",
    "from_long",
    "grid",
    "merge_asof",
    "plot_coverage",
]
