"""`Aligner`, its windows, and the methods that loaders need."""

import math
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import CASTS_VIEWS
from hypothesis import given
from hypothesis import strategies as st
from strategies import irregular

import timeweft as tw

SERIES = {"a": ([0, 10, 20], [1, 2, 3]), "b": ([5], [0.5])}
GROUPED = pd.DataFrame({"time": [0, 0, 3, 5], "g": list("yxxy"), "h": 1, "v": [1.0, 2.0, 3.0, 4.0]})


@pytest.mark.parametrize("form", ["windows", "transposed", "shuffled", "empty", "scalar"])
def test_array_takes_any_shape_and_order(rng, form):
    series = {name: (irregular(rng, 9000, 10**6), rng.random(9000)) for name in "abc"}
    aligner = tw.Aligner(series, age=True, tolerance=300, dtype="float64")
    windows = rng.integers(-500, 10**6, (70, 1)) + np.arange(100) * 90
    at = {
        "windows": windows,
        "transposed": windows.T,
        "shuffled": rng.permutation(windows.ravel()),
        "empty": windows[:0],
        "scalar": np.int64(77777),
    }[form]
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


@pytest.fixture(params=["array", "live"])
def serve(request):
    """Return a function that makes an Aligner, or a live one, from series and options."""

    def make(series, **options):
        aligner = tw.Aligner(series, **options)
        return aligner.live(9) if request.param == "live" else aligner

    return make


def test_missing_groups_name_the_key(serve):
    with pytest.raises(tw.AlignError, match="grouped by 'g', so pass `groups`"):
        serve([tw.Source(GROUPED, by="g")]).array([2])
    with pytest.raises(tw.AlignError, match="grouped by 'g' and 'h', so pass `groups`"):
        serve([GROUPED], by=["g", "h"]).array([2])
    with pytest.raises(tw.AlignError, match="no series has groups, so leave out `groups`"):
        serve(SERIES).array([2], groups="x")


@pytest.mark.parametrize(("groups", "name"), [("x", "g"), ({"g": "x"}, "g"), ({"k": "x"}, "k")])
def test_two_names_for_one_key(serve, groups, name):
    series = {
        "a": tw.Source(GROUPED, by="g", columns="v"),
        "b": tw.Source(GROUPED.rename(columns={"g": "k"}), by="k", columns="v"),
    }
    with pytest.raises(tw.AlignError, match=f"one key, give the Aligner by='{name}'"):
        serve(series).array([3], groups=groups)
    assert serve(series, by=name).array([3], groups=groups).tolist() == [[3, 3]]


def test_keys_of_different_lengths_are_not_taken_for_one(serve):
    series = {"a": tw.Source(GROUPED, by="g", columns="v"), "b": tw.Source(GROUPED, by=["g", "h"])}
    with pytest.raises(tw.AlignError, match=r"must be a dict: \{'g': \.\.\., 'h': \.\.\.\}\.$"):
        serve(series).array([3], groups="x")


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
    for pairs in (past, rewritten):
        series = {
            "v": (np.array([t for t, _ in pairs], int), np.array([v for _, v in pairs], float))
        }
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


def test_the_groups_of_several_windows():
    aligner = tw.Aligner([tw.Source(GROUPED, columns="v")], by="g")
    windows, index = aligner.windows(tw.grid(1), 2), [[0, -1], [1, 3]]
    assert windows.group(index).tolist() == [["x", "y"], ["x", "y"]] and windows.group(-1) == "y"
    found = aligner.array(windows.times(index), groups=windows.group(index)[..., None])
    np.testing.assert_array_equal(found, windows[index])
    several = tw.Aligner([GROUPED], by=["g", "h"]).windows(tw.grid(1), 2)
    assert [key.tolist() for key in several.group([0, 3])] == [["x", "y"], [1, 1]]
    assert several.group(0) == ("x", 1)


def test_aggregates_need_a_lookback_off_a_grid():
    aligner = tw.Aligner(SERIES, method="sum")
    assert aligner.frame(tw.grid(10))["a"].tolist() == [1, 2, 3]
    assert aligner.windows(tw.grid(10), 3)[0][:, 0].tolist() == [1, 2, 3]
    assert tw.examples({"x": (aligner, [-10, 0])}, tw.grid(10))[2]["x"][:, 0].tolist() == [2, 3]
    for call in (
        aligner.frame,
        aligner.array,
        lambda at: aligner.windows(at, 1),
    ):
        with pytest.raises(tw.AlignError, match="needs a lookback, unless the axis is a grid"):
            call([10, 20])


@pytest.mark.parametrize("others", [{}, {"own": pd.DataFrame({"time": [0], "g": "a", "y": 2.0})}])
def test_a_shared_series_is_paired_for_each_group_of_the_axis(others):
    shared = tw.Source(pd.DataFrame({"time": [5], "x": [1.0]}), by=None)
    axis = pd.DataFrame({"time": [4, 5, 6, 7], "g": ["a", "b", "c", "c"]})
    options = {"by": "g", "direction": "nearest", "tolerance": 9, "unique": True}
    result = tw.Aligner({"x": shared, **others}, **options).frame(axis)
    assert result.x.notna().tolist() == [True, True, True, False]


def test_only_a_frame_can_be_unique():
    aligner = tw.Aligner(SERIES, direction="nearest", tolerance=9, unique=True)
    assert aligner.frame([4, 5])["b"].isna().tolist() == [True, False]
    for call in (
        aligner.array,
        lambda at: aligner.windows(at, 1),
        lambda at: tw.examples({"x": (aligner, [0])}, at),
    ):
        with pytest.raises(tw.AlignError, match="`unique` pairs the rows of a whole table"):
            call([4, 5])


def test_windows_keep_the_margin_and_move_by_whole_steps():
    frames = tw.Aligner({"n": (np.arange(900) * (1 / 30), np.arange(900))}, offset=-2 / 30)
    found = frames.windows(tw.grid(1 / 30, 1, 29), 29, stride=29)[:]
    assert found.ravel().tolist() == list(range(28, 28 + 29 * 29))
    times = pd.date_range("2017-10-12", "2017-10-19", freq="h", tz="America/Sao_Paulo")
    hours = tw.Aligner({"n": (times, np.ones(len(times)))}, method="count")
    assert hours.windows(tw.grid("1D"), 8)[0].ravel().tolist() == [24, 24, 24, 23, 24, 24, 24, 1]


def test_whole_numbers_stay_exact():
    table = pd.DataFrame({"time": [1, 2], "n": [2**60 + 1, -1], "k": pd.array([None, 7], "Int8")})
    aligner = tw.Aligner([table], dtype="int64")
    expected = np.array([[-1, -1], [2**60 + 1, -1], [-1, 7]], np.int64)
    np.testing.assert_array_equal(aligner.array([0, 1, 2]), expected, strict=True)
    np.testing.assert_array_equal(aligner.windows([0, 1, 2], 3)[0], expected, strict=True)
    assert aligner.frame([0, 1])["n"].tolist() == [pd.NA, 2**60 + 1]
    assert aligner.frame()["k"].tolist() == [pd.NA, 7]
    masked = tw.examples({"x": (aligner, [-2, -1, 0])}, [2], mask=True)[0]
    assert masked["x"].tolist() == [[0, 0], [2**60 + 1, 0], [-1, 7]]
    assert masked["x_mask"].tolist() == [[False, False], [True, False], [True, True]]
    sums = tw.Aligner([table], dtype="int64", method=["sum", "max", "count"], lookback=2)
    assert sums.array([0, 2]).tolist() == [[-1, -1, 0] * 2, [2**60, 2**60 + 1, 2, 7, 7, 1]]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([0.5], {}, "takes only integers"),
        (np.uint64([2**63]), {}, "too large"),
        ([1], {"method": "linear"}, "gives floats"),
        ([1], {"age": True}, "needs floats"),
    ],
)
def test_int64_takes_only_what_is_whole(values, options, message):
    with pytest.raises(tw.AlignError, match=message):
        tw.Aligner({"v": ([1], values)}, dtype="int64", **options).array([1])


@pytest.mark.parametrize("library", ["arrow", "polars", "pandas"])
def test_a_slice_pickles_without_its_parent(library):
    numbers = np.arange(50_000)
    text = pa.array(np.char.add("a name of some length ", numbers.astype(str)))
    vectors = pa.FixedSizeListArray.from_arrays(numbers.repeat(2), 2)
    views = text.cast(pa.string_view()) if library == "arrow" and CASTS_VIEWS else text
    table = pa.table({"time": numbers, "g": text, "h": views, "v": vectors})
    table = {
        "arrow": lambda: table,
        "polars": lambda: pl.from_arrow(table),
        "pandas": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
    }[library]()[700:800]
    aligner = tw.Aligner([table], by=["g", "h"])
    pickled = pickle.dumps((aligner, tw.examples({"x": (aligner, None)}, table)))
    assert len(pickled) < 40_000
    aligner, examples = pickle.loads(pickled)
    assert examples[5]["x"].tolist() == examples[5]["v"].tolist() == [705, 705]
    assert aligner.array(799, groups=(text[799].as_py(),) * 2).tolist() == [799, 799]


def test_polars_is_not_called_once_the_datasets_are_made():
    table = pl.DataFrame({"time": [1, 2], "g": 1, "a": [1, None], "b": [True, False], "c": 0.5})
    table = table.with_columns(v=np.ones((2, 3)))
    aligner = tw.Aligner([table], by="g", skipna=True)
    windows = aligner.windows(tw.grid(1), 2)
    examples = tw.examples({"x": (aligner, [0, 1])}, table, end=2, mask=True)
    table.drop_in_place("a")
    files = set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        found = (
            aligner.array([1.0, 2.0], groups=[1]),
            windows[0],
            examples[0]["x"],
            windows.group(0),
        )
    finally:
        sys.setprofile(None)
    assert not [file for file in files if "polars" in file] and len(files) > 5
    assert [part[1].tolist() for part in found[:3]] == [[1, 0, 0.5, 1, 1, 1]] * 3
    assert pickle.loads(pickle.dumps(aligner)).array(2, groups=1)[0] == 1
