"""The samples that `Reach` keeps give the same rows as all samples do."""

import math

import numpy as np
import pandas as pd
import pytest
from awkward import scene

import timeweft as tw
from timeweft._rules.options import options_for
from timeweft._rules.reach import Reach
from timeweft._rules.revisions import find_versions
from timeweft._tables.samples import Samples
from timeweft._time.single_times import count_before, count_through, moment_at
from timeweft._time.time_types import WHOLE
from timeweft._time.times import times_of


def as_times(column):
    zone = getattr(column.dtype, "tz", None)
    return times_of((column.dt.tz_convert(None) if zone else column).to_numpy(), zone)


def samples_of(table):
    return Samples(
        as_times(table["time"]),
        known=as_times(table["known"]) if "known" in table else None,
        codes=table["g"].to_numpy() if "g" in table else None,
        gaps=[
            table[c].isna().to_numpy() if table[c].hasnans else None for c in "abcd" if c in table
        ],
    )


@pytest.mark.parametrize("seed", range(120))
def test_rows_get_the_same_from_the_needed_samples(seed):
    drawn = scene(seed)
    rng, rule, groups = drawn.rng, drawn.rule(), drawn.rng.choice([0, 0, 3])
    rule |= {"by": "g"} if groups else {}
    table = drawn.table(rule, groups, rng.choice([10, 40, 150]))
    start = rng.randrange(20)
    at = pd.DataFrame({"time": drawn.times(drawn.some_ticks(20)[start : start + 3].repeat(3))})
    at["g"] = np.arange(len(at)) % 3
    rows = as_times(at["time"])
    first, last = moment_at(rows, 0), moment_at(rows, -1)
    made = options_for("align", rule).rule, samples_of(table).times.type, rows.type
    whole, partial = Reach(*made), Reach(*made, complete=False, in_chunks=True)

    def needed(reach, part, *span):
        return part.iloc[reach.needed(samples_of(part), *span)]

    chunks = [part for _, part in table.groupby(np.array(rng.choices(range(3), k=len(table))))]
    chunks = [part.iloc[partial.without_repeats(samples_of(part))] for part in chunks]
    earlier = min(first, moment_at(samples_of(table).times, len(table) // 3))
    expected = tw.align([table], at, age=True, **rule)
    for fewer in [
        needed(whole, table, first, last),
        needed(Reach(*made, period=(first, last, rows.zone)), table, first, last),
        needed(whole, needed(whole, table, earlier), first),
        pd.concat([needed(partial, part, first, last) for part in chunks]).sort_index(),
    ]:
        found = tw.align([fewer], at, age=True, **rule)
        if not found.equals(expected):
            pd.testing.assert_frame_equal(found, expected, rtol=1e-12, obj=f"seed {seed}, {rule}")


def test_versions_are_ordered_by_group_time_and_known():
    samples = Samples(
        times_of(np.array([1, 2, 2, 2, 2, 3])),
        known=times_of(np.array([9, 7, 5, 4, 4, 3])),
        codes=np.array([0, 0, 1, 0, 0, 1]),
    )
    order, followed = find_versions(samples)
    assert order.tolist() == [0, 3, 4, 1, 2, 5]
    assert followed.tolist() == [False, True, True, False, False, False]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, [49, 50, 51]),
        ({"tolerance": 0}, [50, 51]),
        ({"direction": "forward", "offset": 10}, [60, 61, 62]),
        ({"method": "linear", "skipna": True}, [39, 50, 51, 52]),
        ({"method": "sum", "lookback": 2, "delay": 1}, [47, 48, 49, 50]),
        ({"method": "time_mean", "lookback": 1}, [48, 49, 50, 51]),
        ({"known_at": "known"}, [46, 47, 50, 51]),
    ],
)
def test_few_samples_are_needed(rule, expected):
    keys = np.arange(100)
    known = times_of(keys + 4) if "known_at" in rule else None
    samples = Samples(times_of(keys), known=known, gaps=[(keys >= 40) & (keys < 50)])
    assert (
        Reach(options_for("align", rule).rule, WHOLE).needed(samples, 50, 51).tolist() == expected
    )


def test_a_version_that_is_replaced_at_once_does_not_stand_in_for_its_correction():
    rule = options_for("align", {"known_at": "known", "revisions": "replace", "skipna": True}).rule
    gaps = [np.array([False, False, True])]
    samples = Samples(times_of(np.array([1, 1, 1])), known=times_of(np.array([1, 7, 7])), gaps=gaps)
    assert Reach(rule, WHOLE).needed(samples, 5, 9).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("offset", "day", "hours"),
    [("1D", "2024-07-01", [24, 24]), ("1D", "2024-03-09", [23, 25]), ("1y", "2021-07-01", None)],
)
def test_a_period_narrows_the_leeway(offset, day, hours):
    times = as_times(pd.Series(pd.to_datetime([day]).tz_localize("America/New_York")))
    now, rule = moment_at(times, 0), options_for("align", {"offset": offset}).rule
    reach = Reach(rule, times.type, times.type, period=(now, now, times.zone))
    found = [(edge(now) - now) / 3600e9 for edge in (reach.start, reach.stop)]
    assert found == (hours or [365 * 24 - 1, 366 * 24 + 1])


def test_moments_compare_exactly():
    floats, unsigned = times_of(np.array([2.0**53])), times_of(np.array([2**64 - 1], np.uint64))
    assert [count_before(floats, 2**53 + n) for n in (0, 1)] == [0, 1]
    moments = (-1, 2**64 - 2, 2.0**64, math.inf)
    assert [count_through(unsigned, at) for at in moments] == [0, 0, 1, 1]
