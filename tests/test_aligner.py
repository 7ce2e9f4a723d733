"""`Aligner`, its windows, and the methods that loaders need."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import irregular

import timeweft as tw

SERIES = {"a": ([0, 10, 20], [1, 2, 3]), "b": ([5], [0.5])}
GROUPED = pd.DataFrame({"time": [0, 0, 3, 5], "g": list("yxxy"), "h": 1, "v": [1.0, 2.0, 3.0, 4.0]})


def test_array_takes_any_shape_and_order(rng):
    series = {name: (irregular(rng, 9000, 10**6), rng.random(9000)) for name in "abc"}
    aligner = tw.Aligner(series, age=True, tolerance=300, dtype="float64")
    windows = rng.integers(-500, 10**6, (70, 1)) + np.arange(100) * 90
    for at in (windows, windows.T, rng.permutation(windows.ravel()), windows[:0], np.int64(77777)):
        found = aligner.array(at)
        assert found.shape == (*at.shape, 6) and found.flags.c_contiguous and found.flags.writeable
        expected = aligner.frame(at.ravel())[aligner.columns].to_numpy(float, na_value=np.nan)
        np.testing.assert_array_equal(found.reshape(-1, 6), expected)


def test_ages_are_in_seconds():
    aligner = tw.Aligner({"v": (np.array([0], "M8[s]"), [7])}, age=True)
    assert aligner.columns == ["v", "v_age"]
    found = aligner.array(np.array([1500, "NaT"], "M8[ms]"))
    np.testing.assert_array_equal(found, np.float32([[7, 1.5], [np.nan, np.nan]]), strict=True)


def test_frame_without_an_axis():
    pd.testing.assert_frame_equal(tw.Aligner(SERIES).frame(), tw.align(SERIES))


def test_groups_broadcast():
    shared = tw.Source(([0], [9.0]), by=None)
    one = tw.Aligner({"v": tw.Source(GROUPED, columns="v"), "w": shared}, by="g")
    found = one.array([[0, 4]] * 3, groups=[["x"], ["y"], ["unknown"]])
    np.testing.assert_array_equal(found[..., 0], [[2, 3], [1, 1], [np.nan, np.nan]])
    assert (found[..., 1] == 9).all()
    two = tw.Aligner([GROUPED], by=["g", "h"])
    assert two.array([4, 4], groups=(["x", "y"], 1)).ravel().tolist() == [3, 1]
    for groups, message in [(None, "pass `groups`"), (["x"] * 3, "broadcast"), (1, "text but")]:
        with pytest.raises(tw.AlignError, match=message):
            one.array([1, 2], groups=groups)


def test_out_is_filled_and_returned():
    out = np.zeros((1, 2), np.float32)
    assert tw.Aligner(SERIES).array([10], out=out) is out and out.tolist() == [[2, 0.5]]


@pytest.mark.parametrize(
    "out",
    [
        np.zeros((3, 2), np.float32),
        np.zeros((2, 2)),
        np.zeros((2, 2), ">f4"),
        np.zeros((2, 2), np.float32, order="F"),
        np.zeros(17, np.uint8)[1:].view(np.float32).reshape(2, 2),
        np.frombuffer(bytes(16), np.float32).reshape(2, 2),
        [[0, 0], [0, 0]],
    ],
)
def test_a_wrong_out_is_refused_untouched(out):
    with pytest.raises(tw.AlignError, match="`out`"):
        tw.Aligner(SERIES).array([10, 20], out=out)
    assert not np.any(out)


def test_out_may_not_be_an_input():
    values = np.ones(2, np.float32)
    with pytest.raises(tw.AlignError, match="shares memory"):
        tw.Aligner({"v": ([1, 2], values)}).array([2, 1], out=values.reshape(2, 1))


def test_bad_input_fails_at_once():
    with pytest.raises(tw.UnsortedError):
        tw.Aligner({"v": ([2, 1], [0, 0])})
    with pytest.raises(tw.AlignError, match="times are numbers"):
        tw.Aligner(SERIES, tolerance="1s")
    with pytest.raises(tw.AlignError, match="not num"):
        tw.Aligner({"v": ([1], ["x"])}).windows(tw.grid(1), 1)
    with pytest.raises(tw.UnsortedError, match=r"`at` is not sorted.*row 1"):
        tw.Aligner(SERIES).windows([2, 1], 1)


@pytest.mark.parametrize("at", [tw.grid(3), np.array([0, 1, 1, 5, 9, 10, 20, 21])])
def test_windows_are_slices_of_the_frame(at):
    aligner = tw.Aligner(SERIES)
    frame, windows = aligner.frame(at), aligner.windows(at, 3, stride=2)
    matrix = frame[["a", "b"]].to_numpy(np.float32, na_value=np.nan)
    expected = np.stack([matrix[start : start + 3] for start in (0, 2, 4)])
    assert len(windows) == 3 and windows.group(0) is None
    np.testing.assert_array_equal(list(windows), expected)
    for index in (-1, np.int32(1), [2, 0, 2], [], slice(1, None), np.array([[0], [1]])):
        np.testing.assert_array_equal(windows[index], expected[index], strict=True)
    assert windows.times(1).tolist() == frame["time"][2:5].tolist()
    for index in (3, -4, [0, 3], 2**70):
        with pytest.raises(IndexError):
            windows[index]
    assert len(aligner.windows(at, 10**30)) == 0


def test_windows_cross_no_span_or_group():
    grid = tw.grid(1, spans=[(0, 2), (9, 9), (4, 5)])
    windows = pickle.loads(pickle.dumps(tw.Aligner([GROUPED], by=["g", "h"]).windows(grid, 2)))
    found = [
        (windows.group(i)[0], *windows.times(i), *windows[i][:, 0]) for i in range(len(windows))
    ]
    assert found == [
        ("x", 0, 1, 2, 2),
        ("x", 1, 2, 2, 2),
        ("x", 4, 5, 3, 3),
        ("y", 0, 1, 1, 1),
        ("y", 1, 2, 1, 1),
        ("y", 4, 5, 1, 4),
    ]


def test_zoned_windows_give_times_that_array_takes():
    times = pd.date_range("2024-03-29", periods=5, freq="D", tz="Europe/Paris")
    aligner = tw.Aligner({"v": (times, np.arange(5))})
    windows = aligner.windows(tw.grid("1D"), 2)
    assert windows.times(2).tolist() == times[2:4].tolist()
    np.testing.assert_array_equal(aligner.array(windows.times([2, 0])), windows[[2, 0]])


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_mapped_series_and_a_huge_grid_take_no_memory(tmp_path):
    size = 10**6
    np.save(tmp_path / "t.npy", (np.arange(size) * 100).astype("M8[ms]"))
    np.save(tmp_path / "v.npy", np.arange(2 * size, dtype=np.float32).reshape(size, 2))
    times, values = (np.load(tmp_path / f"{name}.npy", mmap_mode="r")[5:] for name in "tv")

    def use():
        aligner = tw.Aligner({"v": (times, values)}, delay="1ms")
        windows = pickle.loads(pickle.dumps(aligner.windows(tw.grid("1ms"), 2)))
        return len(windows), windows[-1].tolist()

    (count, last), peak = peak_bytes(use)
    assert count == (size - 6) * 100 and peak < size // 2
    assert last == [[2 * size - 4, 2 * size - 3], [2 * size - 2, 2 * size - 1]]


@pytest.mark.parametrize("at", [None, tw.grid(5)])
def test_align_needs_little_more_memory_than_its_result(rng, at):
    frames = [
        pd.DataFrame({"time": irregular(rng, 10**5, 5 * 10**5), i: np.float32(i)})
        for i in range(18)
    ]
    result, peak = peak_bytes(lambda: tw.align(frames, at))
    assert peak <= 1.1 * result.memory_usage().sum()


@pytest.mark.parametrize("spike", [1e300, math.inf, -math.inf])
@pytest.mark.parametrize("lookback", [3, 50, 5000])
def test_one_huge_value_spoils_no_later_row(spike, lookback):
    times, values = np.arange(12_000), np.full(12_000, 0.1)
    values[100] = spike
    sums = tw.align({"v": (times, values)}, times, method="sum", lookback=lookback)["v"]
    assert (sums[100 : 100 + lookback] == spike).all()
    assert (sums[100 + lookback :] == math.fsum([0.1] * lookback)).all()


@pytest.mark.parametrize(
    ("method", "dtypes"),
    [
        ("linear", ["float32", "float64"]),
        ("mean", ["float32", "float64"]),
        ("count", ["int64", "int64"]),
        ("max", ["float32", "Int8"]),
    ],
)
def test_types_of_each_method(method, dtypes):
    series = pd.DataFrame({"time": [0], "f": np.float32(1), "i": np.int8(1)})
    found = tw.align([series], [0], method=method, lookback=None if method == "linear" else 1)
    assert found.dtypes.tolist() == ["int64", *dtypes]


samples = st.lists(st.tuples(st.integers(-20, 20), st.floats(width=32)), max_size=60)


@given(
    samples,
    samples,
    st.lists(st.integers(-20, 20), min_size=1),
    st.sampled_from(["asof", "mean", "sum", "min", "max", "count"]),
    st.integers(0, 5),
    st.integers(1, 40),
    st.booleans(),
)
def test_later_samples_never_change_a_row(past, future, at, method, delay, reach, skipna):
    known_until = at[0] - delay
    rewritten = [s for s in past if s[0] <= known_until] + [s for s in future if s[0] > known_until]
    options = {"method": method, "tolerance" if method == "asof" else "lookback": reach}
    rows = []
    for own in (past, rewritten):
        series = {"v": (np.array([t for t, _ in own], int), np.array([v for _, v in own], float))}
        aligner = tw.Aligner(series, delay=delay, skipna=skipna, sort=True, age=True, **options)
        rows.append(aligner.array(at)[0])
    np.testing.assert_array_equal(*rows)


def test_names_given_once_are_kept():
    source = tw.Source(GROUPED, columns=iter(["v"]))
    aligner = pickle.loads(pickle.dumps(tw.Aligner([source], by={"g": 0}.keys())))
    assert aligner.columns == ["v"] and aligner.array(0, groups="x").tolist() == [2]


def test_more_windows_than_memory_are_refused():
    with pytest.raises(tw.AlignError, match="GB"):
        tw.Aligner(SERIES).windows(tw.grid(1, 0, 10**15), 2)[:]
