"""timeweft relies on no more than pandas, Arrow, Polars and CPython promise."""

import copy
import datetime as dt
import os
import pickle
import subprocess
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from test_robustness import posix, run

import timeweft as tw
from timeweft._tables import PANDAS, pandas_internals, self_test

ROWS = pd.DataFrame({"time": [1, 2, 3]})
copy_on_write = pytest.mark.skipif(pd.__version__ < "3", reason="needs copy-on-write")
extensions = pytest.mark.skipif(not hasattr(pa, "opaque"), reason="needs pyarrow 18")


def log():
    return pd.DataFrame({"time": [1, 2, 3], "v": [1.0, 2.0, 3.0], "w": 0.0})


@copy_on_write
@pytest.mark.parametrize(
    "derive",
    [
        lambda frame: frame,
        lambda frame: frame[["time", "v"]],
        lambda frame: tw.Source(frame.rename(columns={"w": "x"}), columns="v"),
        lambda frame: frame.set_index("time")["v"],
        lambda frame: (frame["time"], frame["v"]),
    ],
)
def test_an_edit_of_a_frame_does_not_reach_an_aligner(derive):
    frame = log()
    aligner = tw.Aligner({"x": derive(frame)})
    frame.loc[1, ["time", "v"]] = 0
    assert aligner.array([1, 2, 3])[:, 0].tolist() == [1, 2, 3]


@copy_on_write
def test_an_edit_of_a_frame_does_not_reach_a_dataset():
    frame, aligner = log(), tw.Aligner({"x": log()[["time", "v"]]})
    examples = tw.examples({"x": (aligner, None)}, frame[["time", "v"]])
    frame.loc[1, ["time", "v"]] = 0
    assert {name: value.item() for name, value in examples[1].items()} == {"x": 2, "v": 2}
    frame = log()
    windows = aligner.windows(frame["time"], 3)
    frame.loc[1, "time"] = 0
    assert windows[0].ravel().tolist() == [1, 2, 3]


@copy_on_write
def test_a_stream_may_refill_the_frame_that_its_batches_are_taken_from():
    def batches():
        buffer = pd.DataFrame({"time": np.arange(100), "v": 0.0, "unused": 0})
        for start in range(0, 1000, 100):
            buffer.loc[:, "time"] = np.arange(start, start + 100)
            buffer.loc[:, "v"] = np.arange(start, start + 100.0)
            yield buffer[["time", "v"]]

    found = pd.concat(tw.align_batches([batches()], np.arange(1000), offset=-150))
    assert found.v[150:].tolist() == list(range(850))


def test_the_parts_of_a_long_table_share_no_header():
    parts = tw.from_long(log().assign(tag=list("aba")), name="tag", value="v")
    assert parts["a"].columns.values is not parts["b"].columns.values


@pytest.mark.parametrize(("zone", "hour"), [("+0530", 18.5), ("-03:30", 3.5), ("+02", 22)])
def test_offsets_as_arrow_writes_them(zone, hour):
    table = pa.table({"time": pa.array([86_400], pa.timestamp("s", zone)), "v": [1]})
    assert tw.align([table], tw.grid("1D"))["time"][0].value % 86_400 == hour * 3600
    in_pandas = tw.align([pd.DataFrame({"time": [1]}), pa.table({"time": [1], "t": table["time"]})])
    assert in_pandas.t[0].utcoffset().total_seconds() % 86_400 == (24 - hour) * 3600


def test_summer_time_goes_on_after_2037():
    noon = pl.Series([dt.datetime(2040, 7, 1, 12)]).dt.replace_time_zone("Europe/Berlin")
    found = tw.align([pl.DataFrame({"time": noon, "v": 1})], tw.grid("1D"))
    assert found["time"].dt.replace_time_zone(None).to_list() == [dt.datetime(2040, 7, 2)]


def test_a_tensor_is_read_in_its_logical_order():
    stored = np.arange(48.0).reshape(2, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float64(), [2, 3, 4], permutation=[2, 0, 1])
    flat = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    table = pa.table({"time": [1, 2], "m": pa.ExtensionArray.from_storage(kind, flat)})
    assert tw.Aligner([table]).array(2).tolist() == stored[1].transpose(2, 0, 1).ravel().tolist()


@pytest.mark.parametrize("other", [[1.5, 2.5, 3.5], ["a", "b", "c"]])
def test_polars_keeps_an_empty_name(other):
    at = pl.DataFrame({"": other, "time": [1, 2, 3]})
    assert tw.align([pl.from_pandas(log())], at).columns == ["", "time", "v", "w"]


@pytest.mark.parametrize("chunks", [1, 2])
def test_polars_gets_the_values_of_a_dictionary_of_numbers(chunks):
    codes = pa.chunked_array([pa.array([5, 7]).dictionary_encode()] * chunks)
    found = tw.align(
        [pa.table({"time": range(len(codes)), "v": codes})], pl.DataFrame({"time": [0, 1]})
    )
    assert found["v"].to_list() == [5, 7]


def test_any_byte_but_zero_is_true():
    flags = np.array([255, 0, 1], np.uint8).view(bool)
    table = pd.DataFrame({"time": ROWS.time, "on": flags}, copy=False)
    assert tw.align([table], pa.table(ROWS))["on"].to_pylist() == [True, False, True]
    assert tw.Aligner([table]).array([1, 2, 3]).ravel().tolist() == [1, 0, 1]
    assert tw.align({"n": table}, table, by="on", method="count", lookback=9).n.tolist() == [
        1,
        1,
        2,
    ]
    masked = ROWS.assign(v=pd.arrays.IntegerArray(np.arange(3), flags))
    assert tw.align([masked], pa.table(ROWS))["v"].to_pylist() == [None, 1, None]


TOKYO = pd.Timestamp(0, tz="Asia/Tokyo")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([0, 0, 0], pa.timestamp("us", "Asia/Tokyo")), [TOKYO] * 3),
        (pa.array(["on", None, "on"]), ["on", None, "on"]),
        (pa.array([np.nan, 1.5, 1.5]), [None, 1.5, 1.5]),
        (pa.array([2**53 + 1, None, 0]), [2**53 + 1, None, 0]),
    ],
)
def test_any_dictionary_becomes_categories_of_pandas(values, expected):
    column = pa.DictionaryArray.from_arrays([0, 1, 2], values)
    found = tw.align([pa.table({"time": ROWS.time, "v": column})], ROWS).v
    assert [None if found.isna()[row] else str(found[row]) for row in range(3)] == [
        None if value is None else str(value) for value in expected
    ]


@extensions
def test_integers_inside_other_types_stay_exact_in_pandas():
    ids = pa.array([2**53 + 1, None, 0])
    opaque = pa.ExtensionArray.from_storage(pa.opaque(pa.int64(), "id", "vendor"), ids)
    found = tw.align([pa.table({"time": ROWS.time, "v": opaque})], ROWS)
    assert found.v.tolist() == [2**53 + 1, pd.NA, 0]


@extensions
@pytest.mark.parametrize("options", [{"method": "mean"}, {"method": "max"}, {"on": "v"}], ids=str)
def test_a_numeric_column_of_adbc_gets_its_remedy(options):
    kind = pa.opaque(pa.string(), "numeric", "PostgreSQL")
    table = pa.table(
        {"time": [1, 2], "v": pa.ExtensionArray.from_storage(kind, pa.array(["9", "10"]))}
    )
    with pytest.raises(tw.AlignError, match=r"PostgreSQL's NUMERIC.*Cast it in the query.*float8"):
        tw.align([table], tw.grid(5), **options)


@pytest.mark.parametrize(
    "library", [pa.table, pl.from_arrow, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_times_of_day_keep_their_nanoseconds_as_keys(library):
    table = pa.table({"time": [1, 2, 3], "k": pa.array([2, 0, 1], pa.time64("ns")), "v": [2, 0, 1]})
    assert list(np.asarray(tw.align([library(table)], "union", by="k")["v"])) == [0, 1, 2]


def test_a_thread_may_outlive_the_main_thread():
    run("""
import threading
series = pd.DataFrame({"time": np.arange(60_000), "a": "x", "b": "y"}).astype({"a": "category"})

def work():
    threading.main_thread().join()
    status = 1
    try:
        status = int(len(tw.align([series], series.time, threads=2)) != 60_000)
    finally:
        os._exit(status)

threading.Thread(target=work).start()
""")


@posix
def test_a_child_can_use_a_live_aligner_that_another_thread_was_using():
    run("""
import threading
live, times = tw.Aligner({"v": (np.arange(9), np.arange(9.0))}).live(10**9), np.arange(200_000)

def use():
    while True:
        live.array(times)
        live.push("v", [9, 10], [9.0, 9.0])

threading.Thread(target=use, daemon=True).start()
for _ in range(10):
    time.sleep(0.005)
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(int(live.array(8).item() != 8))
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
""")


@pytest.mark.skipif(sys.platform != "linux", reason="needs to know what is mapped")
def test_a_replaced_file_is_never_mapped_in_place_of_the_old_one(tmp_path):
    def replace_file(values):
        np.save(tmp_path / "next.npy", values)
        os.replace(tmp_path / "next.npy", tmp_path / "v.npy")

    replace_file(np.arange(10.0))
    values = np.load(tmp_path / "v.npy", mmap_mode="r")
    early = pickle.dumps(tw.Aligner({"v": (np.arange(10), values)}))
    replace_file(np.zeros(10))
    with pytest.raises(tw.AlignError, match="another file has taken its place"):
        pickle.loads(early)
    assert copy.deepcopy(tw.Aligner({"v": (np.arange(10), values)})).array(5) == 5


def test_the_installed_pandas_passes_the_self_test():
    assert pandas_internals.private_api_works() and PANDAS.reader.private


# A change is made to pandas before timeweft is imported. pandas itself needs its private names, so
# `for_timeweft` replaces a function only for the calls that come straight from timeweft.
CHANGED_PANDAS = """
import sys, warnings
import numpy as np, pandas as pd
from pandas._libs import internals
from pandas.core.internals import blocks

def for_timeweft(owner, name, replacement):
    real = getattr(owner, name)
    def either(*args, **kwargs):
        is_ours = sys._getframe(1).f_globals["__name__"].startswith("timeweft")
        return replacement(real, *args) if is_ours else real(*args, **kwargs)
    setattr(owner, name, staticmethod(either))

def deprecated(real, *args):
    warnings.warn("This is going away.", DeprecationWarning)
    return real(*args)

{change}
import timeweft as tw
from timeweft._tables import PANDAS, pandas_internals

assert pandas_internals._passed is None
frame = pd.DataFrame(dict(
    time=pd.date_range("2024", periods=3, tz="Asia/Tokyo"),
    tag=list("aba"),
    n=pd.array([1, None, 3]),
    v=[1.0, 2.0, 3.0],
))
same = pd.testing.assert_frame_equal
same(tw.align([frame], frame[["time"]]), frame)
same(tw.align_segments([[frame[:1]], [frame[1:]]]), frame)
same(tw.merge_asof(frame, frame, on="time"), pd.merge_asof(frame, frame, on="time"))
part = tw.from_long(frame, name="tag", value="v")["a"]
same(part, frame.loc[::2, ["time", "v"]].reset_index(drop=True))
print(pandas_internals.private_api_works(), PANDAS.reader.private)
"""
CHANGES = {
    "a new version": "pd.__version__ = '4.0'",
    "a name is gone": "del internals.BlockPlacement",
    "a call warns": "for_timeweft(pd.DataFrame, '_from_mgr', deprecated)",
    "building differs": "for_timeweft(pd.RangeIndex, '_simple_new', lambda new, r: new(r[::-1]))",
    "reading differs": """
pd.Series.name = property(lambda s: s.__dict__.get("label"), lambda s, n: vars(s).update(label=n))
pd.Series._name = property(lambda s: s.name if sys._getframe(1).f_globals["__name__"].startswith(
    "pandas") else "wrong", pd.Series.name.fset)
""",
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_self_test_decides_whether_pandas_private_api_is_used(change):
    script = CHANGED_PANDAS.format(change=CHANGES[change])
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "going away" not in done.stderr, done.stderr
    assert done.stdout == ("True True\n" if change == "a new version" else "False False\n")


def test_a_self_test_leaves_the_warnings_of_other_threads_alone():
    def check():
        thread = threading.Thread(target=warnings.warn, args=["elsewhere"])
        thread.start()
        thread.join()
        return True

    with pytest.warns(UserWarning, match="elsewhere"):
        filters = list(warnings.filters)
        assert self_test.passes(check)
        assert warnings.filters == filters


@posix
def test_threads_and_a_forked_child_need_not_wait_for_a_running_self_test():
    run("""
import threading
from timeweft._tables import pandas_internals

agrees, started = pandas_internals._private_way_agrees, threading.Event()

def stall_once():
    if not started.is_set():
        started.set()
        threading.Event().wait()
    return agrees()

def works():
    return tw.align({"v": ([1], [2.0])}, [1]).v[0] == 2 and pandas_internals._passed

pandas_internals._private_way_agrees = stall_once
threading.Thread(target=works, daemon=True).start()
assert started.wait(20)
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(0 if works() else 1)
assert os.waitpid(child, 0)[1] == 0 and works()
""")
