"""Every option and every walk against the brute-force oracle."""

import functools

import cases
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from strategies import TILE, bursty, directions, irregular, real_times, sorted_lists, whole_times

import timeweft as tw

EDGES = [0, 1, 5, 6, 7, 23, 24, 25, 47, 48, 49, 127, TILE - 1, TILE, TILE + 1, 2 * TILE + 5]
TASK_EDGES = [16 * TILE - 1, 16 * TILE, 16 * TILE + 1]


def matched_rows(times, axis, **options):
    series = {"row": (times, np.arange(len(times), dtype=float))}
    return tw.align(series, axis, **options)["row"].tolist()


def check_rows(times, axis, dtype, **options):
    found = matched_rows(np.array(times, dtype), np.array(axis, dtype), **options)
    samples = list(zip(times, range(len(times))))
    cases.assert_same("row", found, [reference.cell(samples, t, **options)[0] for t in axis])


@pytest.mark.parametrize("seed", range(1000))
def test_random_jobs(seed):
    cases.check_seed(seed, rules=2)


@given(
    sorted_lists(whole_times),
    sorted_lists(whole_times) | st.lists(whole_times),
    directions,
    st.none() | st.integers(0, 9) | st.integers(0, 2**65),
    st.booleans(),
    st.none() | st.integers(0, 2**64),
)
def test_integer_times(times, axis, direction, tolerance, exact, delay):
    options = {"direction": direction, "tolerance": tolerance, "allow_exact_matches": exact}
    check_rows(times, axis, np.int64, delay=delay, **options)


@given(
    sorted_lists(real_times),
    sorted_lists(real_times) | st.lists(real_times),
    directions,
    st.booleans(),
)
def test_float_times_that_the_caller_gave_compare_exactly(times, axis, direction, exact):
    options = {"direction": direction, "allow_exact_matches": exact}
    check_rows(times, axis, np.float64, **options)


@pytest.mark.parametrize("rows", EDGES + TASK_EDGES)
@pytest.mark.parametrize("draw", [irregular, bursty])
def test_lengths_around_lanes_tiles_and_tasks(rng, rows, draw):
    for samples in [*EDGES, rows // 16, rows, 8 * rows + 1]:
        span = int(rng.choice([max(rows // 3, 2), 10**9]))
        axis, times = draw(rng, rows, span), draw(rng, samples, span)
        options = {
            "direction": str(rng.choice(["backward", "forward", "nearest"])),
            "allow_exact_matches": bool(rng.integers(2)),
            "tolerance": [None, None, span // (samples + 1)][rng.integers(3)],
        }
        right = pd.DataFrame({"time": times, "row": np.arange(samples, dtype=float)})
        expected = pd.merge_asof(pd.DataFrame({"time": axis}), right, on="time", **options)
        for threads in (1, 3):
            found = matched_rows(times, axis, threads=threads, **options)
            case = f"{samples} samples, {threads} threads, {options}"
            np.testing.assert_array_equal(found, expected["row"], err_msg=case)


@pytest.mark.parametrize("direction", ["backward", "forward", "nearest"])
@pytest.mark.parametrize("groups", [1, 7, 3000])
@pytest.mark.parametrize("order", ["time", "group", "none"])
def test_large_groups_equal_pandas(rng, direction, groups, order):
    def table(size):
        return pd.DataFrame(
            {"time": irregular(rng, size, 10**5), "g": rng.integers(0, groups, size)}
        )

    left, right = table(9000), table(40_000).assign(v=np.arange(40_000.0))
    expected = pd.merge_asof(left, right, on="time", by="g", direction=direction)
    if order == "group":
        left, right = (frame.sort_values("g", kind="stable") for frame in (left, right))
    elif order == "none":
        left = left.sample(frac=1, random_state=0)
    found = tw.align([right], left, by="g", direction=direction, threads=3)
    pd.testing.assert_frame_equal(found, expected.loc[left.index])


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_equals_the_pandas_loop(rng, unit, zone):
    frames = [
        pd.DataFrame(
            {
                f"a{i}": rng.random(size, np.float32),
                "time": pd.Series(irregular(rng, size, 10**6).astype(f"M8[{unit}]")),
                f"b{i}": rng.random(size),
            },
            index=range(size),
        ).set_axis(rng.permutation(size))
        for i, size in enumerate([5000, 5000, 40, 0, 60_000])
    ]
    if zone:
        frames = [f.assign(time=f.time.dt.tz_localize("UTC").dt.tz_convert(zone)) for f in frames]
    expected = functools.reduce(lambda a, b: pd.merge_asof(a, b, on="time"), frames)
    pd.testing.assert_frame_equal(tw.align(frames), expected, check_exact=True)


@pytest.mark.parametrize("method", ["mean", "sum", "min", "max", "count", "linear"])
@pytest.mark.parametrize("rows", [300, 3 * TILE])
@pytest.mark.parametrize("lookback", [40, 3000, 10**6])
def test_long_series_with_every_method(rng, method, rows, lookback):
    times, axis = bursty(rng, 4000, 10**5), irregular(rng, rows, 10**5)
    values = np.where(rng.random(4000) < 0.1, np.nan, rng.normal(size=4000))
    options = {"method": method, "tolerance" if method == "linear" else "lookback": lookback}
    found = tw.align({"v": (times, values)}, axis, **options)["v"].to_numpy()
    samples, picked = list(zip(times.tolist(), values.tolist())), rng.integers(0, rows, 12)
    expected = [reference.cell(samples, int(axis[row]), **options)[0] for row in picked]
    cases.assert_same(method, found[picked], expected, (1e-15, 1e-14 * (method == "linear")))
    shuffle = rng.permutation(rows)[:100]
    alone = tw.align({"v": (times, values)}, axis[shuffle], threads=2, **options)["v"]
    np.testing.assert_array_equal(alone, found[shuffle])


def steady_clock(rng, size, period):
    """A regular clock that now and then jitters, drifts, repeats a time or loses samples."""
    times = rng.integers(period) + np.arange(size) * period * rng.choice([1, 1, 1.001])
    times = np.sort(times + rng.normal(0, period * rng.choice([0, 0, 0.05]), size)).astype(np.int64)
    return times.repeat(
        rng.choice([0, 1, 2], size, p=[(odd := rng.choice([0, 0.002])), 1 - 2 * odd, odd])
    )


@pytest.mark.parametrize("dtype", ["i8", "f8"])
@pytest.mark.parametrize(
    ("seed", "period"), list(enumerate([1, 9, 100, 100, 100, 330] * 10)), ids=str
)
def test_steady_clocks_equal_pandas(dtype, seed, period):
    rng = np.random.default_rng(seed)
    axis = steady_clock(rng, 3 * TILE, 100).astype(dtype)
    times = steady_clock(rng, min(3 * TILE * 100 // period, 60_000), period).astype(dtype)
    times = axis[rng.integers(9) :] if period == 100 and rng.random() < 0.3 else times
    options = {
        "direction": str(rng.choice(["backward", "forward", "nearest"])),
        "allow_exact_matches": bool(rng.integers(2)),
        "tolerance": [None, None, 70][rng.integers(3)],
    }
    columns = {f"v{i}": np.arange(len(times)) + i + 0.5 for i in range(rng.choice([1, 7]))}
    left, right = pd.DataFrame({"time": axis}), pd.DataFrame({"time": times, **columns})
    expected = pd.merge_asof(left, right, on="time", **options)
    pd.testing.assert_frame_equal(tw.align([left, right], **options), expected, check_exact=True)


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_a_steady_clock_is_checked_for_order_everywhere(rng, dtype):
    axis = np.arange(3 * TILE).astype(dtype) * 10
    edges = [1, 2, TILE - 1, TILE, TILE + 1, TILE + 2, len(axis) + 8]
    for row in [*edges, *rng.integers(1, len(axis), 30)]:
        times = np.arange(-3, len(axis) + 6).astype(dtype) * 10 - 5
        times[row] = times[row - 1] - 1
        for direction in ("backward", "forward"):
            with pytest.raises(tw.UnsortedError, match=f"row {row} has"):
                matched_rows(times, axis, direction=direction)


@pytest.mark.parametrize("size", [30, 5000])
@pytest.mark.parametrize("spread", ["any", "clustered", "negative", "floats", "unsigned"])
def test_sorting_is_stable_for_any_spread_of_times(rng, size, spread):
    clustered = rng.integers(0, 9, size) << rng.integers(0, 59, size)
    reals = (
        rng.choice([-np.inf, -0.0, 0.0, 1e-300, np.inf], size)
        if size < 99
        else rng.normal(size=size)
    )
    times = {
        "any": rng.integers(-(2**63), 2**63, size),
        "clustered": clustered,
        "negative": -clustered * 1.0,
        "floats": reals,
        "unsigned": np.uint64(clustered),
    }[spread]
    found = tw.align({"row": (times, np.arange(size))}, sort=True).row
    assert found.tolist() == np.argsort(times, kind="stable").tolist()
