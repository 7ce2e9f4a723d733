"""The series of one call may have different keys. Each gives what a call of its own gives."""

import pickle

import awkward
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import timeweft as tw

KEYS = {"card": ["card"], "shop": ["shop"], "both": ["shop", "card"], "all": []}
SALES = pd.DataFrame({"time": [1, 2, 3], "card": [1, 1, 2], "shop": [2, 2, 1], "v": [1, 2, 4]})
SUMS = {"method": "sum", "lookback": 10}


def random_job(seed):
    """Sources on several keys, an axis in time order, and each Source aligned on its own."""
    scene = awkward.scene(seed)
    rng = scene.rng

    def with_keys(table):
        cards, shops = rng.choices(range(4), k=len(table)), rng.choices("xyz", k=len(table))
        return table.assign(card=cards, shop=shops)

    at = with_keys(pd.DataFrame({"time": scene.times(scene.some_ticks(25))}))
    sources, alone = {}, []
    for name in rng.sample(list(KEYS), rng.randint(2, 4)):
        rule = scene.rule()
        table = with_keys(scene.table(rule, 0, 40))
        rule["columns"] = [column for column in "abcd" if column in table]
        sources[name] = tw.Source(table, by=KEYS[name] or None, **rule)
        keyed = tw.align({name: tw.Source(table, **rule)}, at, by=KEYS[name] or None, dtype=float)
        alone.append(keyed.drop(columns=at.columns))
    return sources, at, pd.concat(alone, axis=1)


def assert_cells(found, expected):
    found = found[expected.columns] if isinstance(found, pd.DataFrame) else found
    np.testing.assert_allclose(np.asarray(found, float), expected.to_numpy(float), 1e-9, 1e-9)


def in_batches(table, size):
    return (table[start : start + size] for start in range(0, len(table), size))


@pytest.mark.parametrize("seed", range(60))
def test_tables_and_streams(seed):
    sources, at, expected = random_job(seed)
    assert_cells(tw.align(sources, at, dtype=float), expected)
    assert_cells(tw.align(sources, at[::-1].set_index("shop"), dtype=float), expected[::-1])
    first = tw.Source(at[::-1].reset_index(drop=True), columns=[], sort=True)
    in_order = at[::-1].sort_values("time", kind="stable").index
    assert_cells(tw.align({"at": first, **sources}, dtype=float), expected.loc[in_order])
    assert_cells(tw.align_segments([sources] * 2, [at[:9], at[9:]], dtype=float), expected)

    def streams():
        return {k: tw.Source(in_batches(s.data, 6), **s.options) for k, s in sources.items()}

    assert_cells(pd.concat(tw.align_batches(streams(), in_batches(at, 4), dtype=float)), expected)
    with_first = {"at": tw.Source(in_batches(at, 4), columns=[]), **streams()}
    assert_cells(pd.concat(tw.align_batches(with_first, dtype=float)), expected)
    apart = [tw.coverage({name: source}, at) for name, source in sources.items()]
    for report in (tw.coverage(sources, at), tw.coverage({"at": in_batches(at, 4), **streams()})):
        assert report.matched.tolist() == pd.concat(apart).matched.tolist()


@pytest.mark.parametrize("seed", range(60))
def test_aligners_examples_and_live_series(seed):
    sources, at, expected = random_job(seed)
    aligner = pickle.loads(pickle.dumps(tw.Aligner(sources, dtype=float)))
    groups = {"card": at.card, "shop": at.shop}
    assert_cells(aligner.frame(at), expected)
    assert_cells(aligner.array(at.time, groups=groups), expected)
    never = at.time.iloc[-1] + (at.time.iloc[-1] - at.time.iloc[0]) * 1000
    fields = {name: (tw.Aligner({name: s}, dtype=float), None) for name, s in sources.items()}
    batch = tw.examples({"x": (aligner, None), **fields}, at, end=never)[:]
    assert_cells(batch["x"], expected)
    assert_cells(np.hstack([batch[name] for name in sources]), expected)
    live = pickle.loads(pickle.dumps(aligner.live("0s" if at.time.dtype.kind == "M" else 0)))
    served = [live.array(t, groups={"card": c, "shop": s}) for t, c, s in at.itertuples(False)]
    assert_cells(np.array(served), expected)


def per_key(sales=SALES):
    return {key: tw.Source(sales, by=key, columns="v") for key in ("card", "shop")}


@pytest.mark.parametrize("library", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries(library):
    sums = {f"per_{key}": source for key, source in per_key(library(SALES)).items()}
    found = pa.table(tw.align(sums, library(SALES), **SUMS)).to_pydict()
    assert (found["per_card"], found["per_shop"]) == ([1, 3, 4], [1, 3, 4])


def test_a_source_may_have_fewer_keys_than_the_call():
    series = {"pair": SALES, "per_shop": tw.Source(SALES.assign(card=7), by="shop", columns="v")}
    options = {"by": ["card", "shop"], **SUMS}
    at = pd.DataFrame({"time": 9, "card": [1, 2], "shop": 2})
    assert tw.align(series, at, **options).per_shop.tolist() == [3, 3]
    aligner = tw.Aligner(series, **options)
    for server in (aligner, aligner.live(9)):
        np.testing.assert_equal(server.array([9, 9], groups=([1, 2], 2)), [[3, 3], [np.nan, 3]])


def test_a_by_that_the_axis_lacks_is_a_name_for_the_calls():
    renamed = tw.Source(SALES.rename(columns={"card": "id"}), by="id", columns="v", **SUMS)
    at = SALES[["time", "card"]]
    assert tw.align([renamed], at, by="card").v.tolist() == [1, 3, 4]
    assert tw.align([tw.Source(at, by="card"), renamed]).v.tolist() == [1, 3, 4]
    assert tw.Aligner([renamed], by="card").array(3, groups={"card": 1}).tolist() == [3]
    with pytest.raises(tw.AlignError, match="axis has no column 'id'"):
        tw.align([renamed], at)


def test_two_readings_are_refused_in_every_interface():
    series = {"a": SALES[["time", "card", "v"]], "b": per_key()["shop"]}
    aligner, groups = tw.Aligner(series, by="card"), {"card": 1, "shop": 2}
    for call in (
        lambda: tw.align(series, SALES, by="card"),
        lambda: tw.align([SALES, series["b"]], by="card"),
        lambda: tw.align([tw.Source(SALES, by="shop"), series["a"]], by="card"),
        lambda: list(tw.align_batches(series, SALES, by="card")),
        lambda: tw.coverage(series, SALES, by="card"),
        lambda: aligner.frame(SALES),
        lambda: aligner.array(3, groups=groups),
        lambda: aligner.live(1).array(3, groups=groups),
        lambda: tw.examples({"x": (aligner, None)}, SALES),
    ):
        with pytest.raises(tw.AlignError, match=r"every key on its Source.*rename the column"):
            call()


def test_different_keys_need_a_dict():
    aligner = tw.Aligner(per_key())
    for server in (aligner, aligner.live(1)):
        with pytest.raises(tw.AlignError, match=r"must be a dict: \{'card': \.\.\., 'shop'"):
            server.array(3, groups=1)
        with pytest.raises(tw.AlignError, match="no labels for 'shop'"):
            server.array(3, groups={"card": 1})


def test_on_a_grid_or_union_all_groups_are_one_key():
    sources = {"a": per_key()["card"], "b": per_key()["shop"]}
    aligner = tw.Aligner(sources, dtype=float)
    for at in ("union", tw.grid(1)):
        expected = tw.align(sources, at, dtype=float)
        assert list(expected) == ["card", "time", "a", "b"]
        pd.testing.assert_frame_equal(aligner.frame(at), expected)
    assert_cells(aligner.windows(tw.grid(1), 1)[:][:, 0], expected[["a", "b"]])
    assert_cells(tw.examples({"x": (aligner, None)}, tw.grid(1))[:]["x"], expected[["a", "b"]])


def test_each_key_has_its_own_ends():
    data = tw.examples(
        {"y": (tw.Aligner(per_key()), [1])}, SALES.assign(time=1, shop=1, card=[1, 2, 3])
    )
    np.testing.assert_equal(data[:]["y"][:, 0], [[2, np.nan], [np.nan, np.nan], [np.nan, np.nan]])
    data = tw.examples({"y": (tw.Aligner(per_key()), [1])}, SALES.assign(time=2, shop=1, card=1))
    np.testing.assert_equal(data[0], {"y": [[np.nan, 4]], "v": 1})


def test_live_keys_of_different_types_stay_in_the_kernels(monkeypatch):
    live = tw.Aligner(per_key(SALES.assign(shop="x")), **SUMS).live(9)
    live.array(3, groups={"card": 1, "shop": "x"})
    with pytest.raises(tw.AlignError, match="numbers but those of `group`"):
        live.push("card", 4, 8, "x")
    monkeypatch.delattr(type(live), "_push")
    monkeypatch.delattr(type(live), "_array")
    live.push("card", 4, 8, 2)
    live.push("shop", 4, 16, "y")
    assert live.array(4, groups={"card": 2, "shop": "y"}).tolist() == [12, 16]
