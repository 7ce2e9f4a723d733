"""`merge_asof` beside pandas', on seeded random frames and arguments."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import timeweft as tw

EPOCH = 1_700_000_000
SECOND = pd.Timedelta(seconds=1)


def pick(rng, choices):
    choices = list(choices)
    return choices[rng.integers(len(choices))]


def stamps(numbers, unit):
    return pd.Series((numbers + EPOCH).astype("M8[s]").astype(f"M8[{unit}]"))


def words(numbers, dtype):
    return pd.Series([f"w{n}" if n % 5 else None for n in numbers], dtype=dtype)


def with_nulls(numbers, dtype):
    return pd.Series(numbers).astype(dtype).mask(numbers % 5 == 0)


def cast(dtype):
    return lambda numbers: pd.Series(numbers).astype(dtype)


# Each makes a column from small whole numbers. A time comes with its step, for tolerances.
TIMES = [
    *[(cast(dtype), 1) for dtype in ("i8", "i4", "i2", "u8", "u2", "Int64", "int64[pyarrow]")],
    *[(lambda n, dtype=dtype: cast(dtype)(n / 4), 0.25) for dtype in ("f4", "Float64")],
    (lambda n: pd.Series(n * 0.1), 0.1),
    *[(lambda n, unit=unit: stamps(n, unit), SECOND) for unit in ("s", "ms", "us", "ns")],
    (lambda n: stamps(n, "us").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), SECOND),
    (lambda n: stamps(n, "ms").astype("timestamp[ms][pyarrow]"), SECOND),
    (lambda n: pd.Series(n.astype("m8[s]")), SECOND),
    (lambda n: pd.Series(n > 2), None),
    (lambda n: pd.Series(pd.PeriodIndex.from_ordinals(n, freq="M")), None),
]
GROUPS = [
    *map(cast, ("i8", "u1", "f8", "bool", "str")),
    *[lambda n, dtype=dtype: with_nulls(n, dtype) for dtype in ("f8", "Int32", "int64[pyarrow]")],
    *[lambda n, dtype=dtype: words(n, dtype) for dtype in (object, "string", "string[pyarrow]")],
    lambda n: pd.Series(pd.Categorical.from_codes(n - 1, range(100))),
    lambda n: stamps(n, "ns"),
    lambda n: stamps(n, "us").dt.tz_localize("UTC"),
]
VALUES = [
    *GROUPS,
    *[make for make, _ in TIMES],
    *map(cast, ("i1", "u4", "f2", "c16", "Sparse[float]", "Sparse[int]")),
    lambda n: pd.Series(n * 2**54),  # These are large, but no float rounds them.
    lambda n: with_nulls(n % 2, "boolean"),
    lambda n: pd.Series([Decimal(int(i)) for i in n], dtype=object),
    lambda n: pd.Series([[i] for i in n], dtype=object),
    lambda n: stamps(n, "us").astype(object),  # pandas would like to convert these back.
    lambda n: pd.Series([[i] for i in n], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
    lambda n: pd.Series(pd.arrays.IntervalArray.from_arrays(n, n + 1)),
]


def with_index(frame, names):
    """`set_index` may turn narrow integers into a RangeIndex, which pandas then cannot merge."""
    levels = [pd.Index(frame[name]) for name in names]
    index = pd.MultiIndex.from_arrays(levels) if names[1:] else levels[0]
    return frame.drop(columns=names).set_axis(index)


def random_side(rng, side, make_time, make_groups):
    """A frame, and the arguments that name its keys."""
    size = pick(rng, [0, 1, 2, 7, 7, 30, 30, 1500])
    own = side[0] if rng.random() < 0.3 else ""
    time, by = f"{own}time", [f"{own}g{i}" for i in range(len(make_groups))]
    columns = {time: make_time(np.sort(rng.integers(0, pick(rng, [4, 60, 3000]), size)))}
    columns |= {name: make(rng.integers(0, 3, size)) for name, make in zip(by, make_groups)}
    for name in rng.choice(list("abcdefgh"), pick(rng, [0, 1, 1, 2, 4, 7]), replace=False).tolist():
        columns[name] = pick(rng, VALUES)(rng.integers(0, 100, size))
    frame = pd.DataFrame(columns).iloc[:, rng.permutation(len(columns))]
    frame.index = pick(rng, [frame.index, rng.integers(0, 9, size)])
    frame.columns.name = pick(rng, [None, "field"])

    place = pick(rng, ["column", "column", "column", "index", "bare index", "level", "array"])
    arguments = {f"{side}_on": time, f"{side}_by": by or None}
    if place == "level":
        frame = with_index(frame, pick(rng, [[time], [*by, time]]))
    elif place == "array":
        arguments[f"{side}_on"] = frame.pop(time)
    elif place != "column":
        frame = with_index(frame, [time]).rename_axis(time if place == "index" else None)
        arguments |= {f"{side}_on": None, f"{side}_index": True}
    return frame, arguments


def random_call(seed):
    rng = np.random.default_rng(seed)
    make_time, step = pick(rng, TIMES)
    make_groups = [pick(rng, GROUPS) for _ in range(pick(rng, [0, 0, 1, 1, 2]))]
    left, left_keys = random_side(rng, "left", make_time, make_groups)
    right, right_keys = random_side(rng, "right", make_time, make_groups)
    options = {
        "direction": pick(rng, ["backward", "forward", "nearest"]),
        "allow_exact_matches": rng.random() < 0.7,
        "tolerance": step and pick(rng, [None, None, 0 * step, step, 9 * step]),
        "suffixes": pick(rng, [("_x", "_y"), ("_x", "_y"), ("", "_r"), ["_l", None], ("_", "_")]),
    }
    return left, right, left_keys | right_keys | options


def check(seed):
    left, right, arguments = random_call(seed)
    expected = pd.merge_asof(left, right, **arguments)
    pd.testing.assert_frame_equal(
        tw.merge_asof(left, right, **arguments), expected, check_exact=True
    )


@pytest.mark.parametrize("seed", range(1000))
def test_same_frame_as_pandas(seed):
    check(seed)


@pytest.mark.parametrize("seed", range(1000, 1300))
def test_same_frame_when_the_left_is_shared(seed, monkeypatch):
    monkeypatch.setattr("timeweft._api.merge_asof.call.SHARED_CELLS", 0)
    check(seed)


def test_a_large_left_and_its_result_change_apart():
    left = pd.DataFrame(np.zeros((10_000, 60))).assign(time=np.arange(10_000))
    result = tw.merge_asof(left, pd.DataFrame({"time": [0], "v": [1.0]}), on="time")
    result.loc[0, 0], left.loc[1, 1] = 5, 7
    assert left.loc[0, 0] == result.loc[1, 1] == 0
