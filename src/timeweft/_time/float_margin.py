"""Float times: a sample within rounding error of a computed time is on it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._errors import AlignError, Option
from .durations import Duration, as_float, meant
from .time_types import TimeType
from .units import Array

# Near zero, times are as uncertain as the larger numbers that they were worked out from.
SHARE_OF_STEP = 1e-9


class Margin(NamedTuple):
    """A shift of some times, and what widens their margin. See `margin_at` in the kernels."""

    shift: float
    size: float
    least: float
    share: float

    def ends(self, times: Array, side: int, shifts: Array | None = None) -> Array:
        """The shifted times (side 0), or the low (-1) or high (1) ends of their margins."""
        return _kernels.rounded_times(np.ascontiguousarray(times, np.float64), self, side, shifts)


def check_fine_enough(times: Array, margins: Iterable[tuple[Margin, Duration]]) -> None:
    """Refuse times whose rounding error is over a quarter of a step or duration."""
    largest = max(-float(times.min(initial=0)), float(times.max(initial=0)))
    if not math.isfinite(largest):
        largest = float(np.abs(times[np.isfinite(times)]).max(initial=0))
    for margin, duration in margins:
        error = _kernels.margin_width(largest, margin._replace(least=0.0))
        if error > abs(as_float(duration.amount)) / 4:
            raise AlignError(
                f"float times near {largest + margin.size:.6g} are uncertain by {error:.2g}, "
                "which is too coarse for ",
                Option(
                    duration.name,
                    duration.amount if duration.name == "offset" else abs(duration.amount),
                ),
                ". Count the times from a nearer zero, or use float64, integers or datetimes.",
            )


def margin_of(moves: Iterable[Duration | None], step: Duration | None, *types: TimeType) -> Margin:
    """The margin of a time plus some durations, on a grid of `step`, between times of `types`."""
    amounts = [meant(move.amount) for move in moves if move is not None]
    return Margin(
        as_float(sum(amounts)),
        as_float(sum(map(abs, amounts))),
        0.0 if step is None else SHARE_OF_STEP * as_float(step.amount),
        sum(type.rounding for type in types),
    )
