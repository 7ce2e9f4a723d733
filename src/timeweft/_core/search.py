"""A rule as the searches that the kernels make, for one type of axis and of series."""

import functools
from typing import NamedTuple

from .. import _kernels
from .._errors import AlignError, Option
from .._rules.rule import Match, Rule
from .._time.durations import Duration
from .._time.row_edges import Clock, Edge, Lane
from .._time.time_types import TimeType
from .._time.times import Binning

DIRECTIONS = {
    "backward": _kernels.BACKWARD,
    "forward": _kernels.FORWARD,
    "nearest": _kernels.NEAREST,
}


class Search(NamedTuple):
    """What `Program.add_track` takes. See `Track` in the kernels."""

    search: int
    exact: bool
    now: Edge
    earliest: Edge | None
    latest: Edge | None
    hold: Edge | None
    closing: Edge | None
    cutoffs: int


class Finding(NamedTuple):
    """How the samples for one of a rule's matches are found."""

    clock: Clock
    lane: Lane
    search: Search
    opening: Edge | None
    tiles: bool  # whether the look-backs of a grid's rows do not overlap


def _lookback(match: Match, step: Duration | None) -> Duration | None:
    if not match.method.covers or match.lookback is not None:
        return match.lookback
    if step is None:
        raise AlignError(
            *(Option("method", match.method.name), " needs a ", Option("lookback")),
            ", unless the axis is a grid. To cover what a grid's bin does, pass its step with ",
            *(Option("allow_exact_matches", False), "."),
        )
    return step


def _search(rule: Rule, match: Match, clock: Clock, binning: Binning) -> Search:
    method, exact = match.method, rule.is_exact(binning is not Binning.NONE)
    if method.covers:
        holds = any("tolerance" not in own.ignores for own in rule.methods if own.covers)
        hold = clock.hold(rule.tolerance) if holds else None
        closing = clock.closing() if binning is Binning.IN_SPANS else None
        return Search(_kernels.COVERED, exact, clock.now, None, None, hold, closing, 0)
    if method.interpolates:
        hold = clock.hold(rule.tolerance)
        return Search(_kernels.AROUND, True, clock.now, None, None, hold, None, 0)
    search = _kernels.PAIRED if rule.unique else DIRECTIONS[rule.direction]
    return Search(search, exact, clock.now, *clock.tolerance(rule.tolerance), None, None, 0)


@functools.lru_cache(maxsize=1024)
def findings(
    rule: Rule,
    axis: TimeType,
    step: Duration | None,
    series: TimeType,
    known: TimeType | None,
    ages: int,
    grain: Duration | None,
    binning: Binning,
) -> list[Finding]:
    """One for each of the rule's matches. Those with one offset share a clock."""
    lookbacks = [_lookback(match, step) for match in rule.matches]
    reaches = [own for own in rule.durations if own.name in ("tolerance", "lookback")]
    reaches += [step] if step is not None and step in lookbacks else []
    rounds = rule.caller != "merge_asof"
    clocks = {
        offset: Clock(
            axis,
            step,
            series,
            delay=rule.delay,
            offset=offset,
            reaches=reaches,
            ages=ages,
            rounds=rounds,
            grain=grain,
        )
        for offset in dict.fromkeys(match.offset for match in rule.matches)
    }
    searches, openings = [], []
    for match, lookback in zip(rule.matches, lookbacks):
        clock, bins = clocks[match.offset], binning if match.is_bin else Binning.NONE
        search = _search(rule, match, clock, bins)
        searches.append(search)
        openings.append(None if lookback is None else clock.opening(lookback, search.exact, bins))
    found = []
    for match, search, lookback, opening in zip(rule.matches, searches, lookbacks, openings):
        clock = clocks[match.offset]
        cutoff = None if known is None else clock.cutoff(known, rule.known_by == "offset")
        lane = clock.lane(cutoff, search.search == _kernels.PAIRED)
        search = search._replace(cutoffs=0 if known is None else len(lane.moves))
        tiles = bool(step and lookback and lookback.limits()[1] <= step.limits()[1])
        found.append(Finding(clock, lane, search, opening, tiles))
    return found
