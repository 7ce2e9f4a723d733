"""What follows from a grid and the types of its series, before any sample is looked at."""

import functools
import math
from collections.abc import Hashable
from operator import lt
from typing import Any, NamedTuple, TypeAlias

from .._errors import AlignError
from .durations import Duration
from .grid import DEFAULT_BOUNDS, Grid, read_bounds
from .grid_steps import EvenSteps, RealSteps, Steps, WallSteps, follows_wall
from .row_edges import finest_tick, is_real
from .time_types import REAL, UNSIGNED, UNTYPED, WHOLE, TimeType
from .units import coarsest_tick


class Timing(NamedTuple):
    """What of a rule decides the first row that a sample reaches."""

    delay: Duration | None = None
    # Each offset, and whether rows leave out a sample at their own time.
    shifts: tuple[tuple[Duration | None, bool], ...] = ((None, False),)
    # Whether only bins leave it out, because `allow_exact_matches` has its default.
    only_bins_are_strict: bool = False

    def for_anchors(self) -> "Timing":
        """The timing for a grid of anchors, which has no bins and is not moved by offsets."""
        strict = {flag and not self.only_bins_are_strict for _, flag in self.shifts}
        return Timing(self.delay, tuple((None, flag) for flag in strict))


Kinds: TypeAlias = tuple[tuple[TimeType, Timing], ...]


class Spans(NamedTuple):
    steps: Steps
    bounded: bool
    # The places, starts and ends of the spans that leave out the same bounds. Those are None.
    alike: list[tuple[list[int] | slice, list[Any], list[Any]]]


def read_spans(grid: Grid, type: TimeType, zone: Any, kinds: Kinds) -> Spans:
    """`type` and `zone` are those of the first series. Do not change the result."""
    if grid.spans is DEFAULT_BOUNDS and (zone is None or isinstance(zone, Hashable)):
        return _with_default_bounds(grid.every, type, zone, kinds)
    return _read(grid, type, zone, kinds)


@functools.lru_cache(maxsize=256)
def _with_default_bounds(step: Duration, type: TimeType, zone: Any, kinds: Kinds) -> Spans:
    return _read(Grid(step, DEFAULT_BOUNDS), type, zone, kinds)


def _read(grid: Grid, type: TimeType, zone: Any, kinds: Kinds) -> Spans:
    step = grid.every
    step.check_suits(type)
    for _, timing in kinds:
        for duration in (timing.delay, *(offset for offset, _ in timing.shifts)):
            if duration is not None:
                duration.check_suits(type)
    on_wall = follows_wall(step, type)
    starts, ends = (read_bounds(own, type, zone, on_wall) for own in grid.sides)
    try:  # one pass finds both a missing bound and a span that runs backwards
        bounded = not any(map(lt, ends, starts))
    except TypeError:
        bounded = False
    places: dict[tuple[bool, bool], list[int]] = {}
    for place in range(0 if bounded else len(starts)):
        places.setdefault((starts[place] is None, ends[place] is None), []).append(place)
    for place in places.get((False, False), ()):
        if ends[place] < starts[place]:
            first, last = grid.spans[place]
            raise AlignError(f"the grid ends at {last!r}, before its start at {first!r}.")
    bounds = starts + ends if bounded else [n for n in starts + ends if n is not None]
    type = _grid_type(step, kinds, type, bounds)
    steps: Steps
    if type.real:
        steps = RealSteps(step, type, [start for start in starts if start is not None])
    else:
        steps = (WallSteps if on_wall else EvenSteps)(step, type, zone)
    if len(places) <= 1:
        return Spans(steps, bounded, [(slice(None), starts, ends)] if starts else [])
    return Spans(
        steps,
        bounded,
        [(own, [starts[p] for p in own], [ends[p] for p in own]) for own in places.values()],
    )


def _grid_type(step: Duration, kinds: Kinds, model: TimeType, bounds: Any) -> TimeType:
    typed = [(type, timing.delay) for type, timing in kinds if type is not UNTYPED]
    if model.temporal:
        ticks = [finest_tick(type, delay) for type, delay in typed] or [model.tick]
        return model.with_tick(
            1 if 1 in ticks else min(*ticks, coarsest_tick(math.gcd(step.amount, *bounds)))
        )
    if step.is_fractional or any(is_real(*own) for own in typed) or set(map(type, bounds)) - {int}:
        return REAL
    unsigned = typed and all(own is UNSIGNED for own, _ in typed)
    return UNSIGNED if unsigned and min(bounds, default=0) >= 0 else WHOLE
