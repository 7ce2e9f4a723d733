"""Columns of vectors count as numeric columns wherever numbers are needed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import timeweft as tw

ROWS = [[9, 9], [1, 2], None, [3, None], [5, 8]]
PARTS = pd.DataFrame({"time": [1, 2, 3, 4], "q_0": [1, None, 3, 5], "q_1": [2, None, None, 8]})
PARTS = PARTS.astype({"q_0": "Int32", "q_1": "Int32"})


def arrow(type):
    table = pa.table({"time": range(5), "q": pa.array(ROWS, type)})
    return pa.concat_tables([table.slice(1, 2), table.slice(3)])


FIXED = arrow(pa.list_(pa.int32(), 2))
TABLES = {
    "fixed-size list": FIXED,
    "list": arrow(pa.large_list(pa.float32())),
    "Polars Array": pl.DataFrame(
        {"time": range(5), "q": pl.Series(ROWS, dtype=pl.Array(pl.Int32, 2))}
    )[1:],
    "Polars List": pl.from_arrow(arrow(pa.list_(pa.int8()))),
    "pandas arrays": FIXED.to_pandas(),
    "pandas lists": pd.DataFrame({"time": range(5), "q": ROWS})[1:],
    "pandas with Arrow": FIXED.to_pandas(types_mapper=pd.ArrowDtype),
}


def values(table):
    table = table if isinstance(table, pd.DataFrame) else table.to_pandas()
    return list(table), table.to_numpy(float, na_value=np.nan)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "float32", "skipna": True, "age": True},
        {"method": "linear"},
        {"method": ["sum", "max"], "lookback": 3},
    ],
)
def test_vectors_equal_their_parts(table, options):
    at = np.arange(10) / 2
    expected = values(tw.align([PARTS], at, **options))
    np.testing.assert_equal(values(tw.align([table], at, **options)), expected)
    aligner = pickle.loads(pickle.dumps(tw.Aligner([table], **options)))
    np.testing.assert_equal(values(aligner.frame(at)), expected)
    np.testing.assert_equal(aligner.array(at), expected[1][:, 1:])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_vectors_stay_whole_where_no_numbers_are_needed(table):
    assert list(tw.align([table], pd.DataFrame({"time": [1]}))) == ["time", "q"]
    assert values(tw.align([table], dtype="float64"))[0] == ["time", "q_0", "q_1"]


def test_a_quaternion_in_one_column():
    table = pl.DataFrame({"time": [0, 2], "q": np.array([[1.0, 0, 0, 0], [0, 1, 0, 0]])})
    found = tw.align({"pose": table}, [1], method="slerp")
    assert found.columns == ["time", "pose_0", "pose_1", "pose_2", "pose_3"]
    np.testing.assert_allclose(found.row(0)[1:], [0.5**0.5, 0.5**0.5, 0, 0])


CUBE = np.arange(12.0).reshape(2, 2, 3)
MATRICES = {
    "polars": pl.DataFrame({"time": [0, 1], "m": pl.Series(CUBE)}),
    "tensors": pa.table({"time": [0, 1], "m": pa.FixedShapeTensorArray.from_numpy_ndarray(CUBE)}),
    "nested lists": pl.DataFrame({"time": [0, 1], "m": pl.Series(CUBE)}).to_arrow(),
    "objects": pd.DataFrame({"time": [0, 1], "m": list(CUBE)}),
}


@pytest.mark.parametrize("form", MATRICES)
def test_matrices_are_read_row_by_row(form):
    found = tw.align([MATRICES[form]], [1], dtype="float64")
    assert values(found)[1].tolist() == [[1, *range(6, 12)]]


@pytest.mark.parametrize("rows", [[[1], [1, 2]], [["a"], ["b"]], [[], []]])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_other_lists_are_refused(make, rows):
    with pytest.raises(tw.AlignError, match=r"column 'q' .*not num"):
        tw.align([make({"time": [1, 2], "q": rows})], [1], dtype="float32")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_each_series_spreads_its_own_vectors(make):
    first = make({"time": [1, 2], "v": [[1, 2], [3, 4]]})
    second = make({"time": [1, 2], "w": [[5, 6], [7, 8]]})
    names, found = values(tw.align([first, second], [2], dtype="float32"))
    assert names == ["time", "v_0", "v_1", "w_0", "w_1"]
    assert found.tolist() == [[2, 3, 4, 7, 8]]
