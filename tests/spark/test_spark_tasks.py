"""The code that runs in tasks, without a JVM: any layout and any chunks give the local result."""

import random

import cases
import drawing
import numpy as np
import pyarrow as pa
import pytest

import timeweft as tw
from timeweft._rules.options import Options
from timeweft.spark import _parcels
from timeweft.spark._layout import Draws, Layout, lay_out
from timeweft.spark._match import Matching
from timeweft.spark._order import in_sample_order
from timeweft.spark._parts import TIME, Part, key_names, positions_of, usable_options
from timeweft.spark._route import route

[KEY] = key_names(1)
OPTIONS = Options("align", {})


def with_our_names(table):
    columns = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table]
    return pa.table(columns, [{"time": TIME, "g": KEY}.get(n, n) for n in table.column_names])


def part_of(table, name=0, tiebreak=(), **options):
    rule = OPTIONS.rule_for(tw.Source(table, **options))
    keys = [KEY] * (KEY in table.column_names)
    values = [n for n in table.column_names if n not in (TIME, KEY, *tiebreak)]
    own = usable_options(rule, OPTIONS.inherited)
    return Part(table.schema, keys, rule, name, own, values, list(tiebreak))


def parcels_of(table, part, number, layout):
    return list(_parcels.from_batches(route({number: part}, layout, table.to_batches())))


def check_seed(seed):
    rng = random.Random(seed)
    case = drawing.random_case(
        seed, libraries=("arrow",), axes=["table", "table", "union"], features=()
    )
    expected = with_our_names(tw.align(case.arguments, case.at, **case.options))
    tables = [with_our_names(source.data) for source in case.arguments]
    tables = [table.append_column("row", pa.array(np.arange(len(table)))) for table in tables]
    series = [
        part_of(table, number, ["row"], **source.options)
        for number, (table, source) in enumerate(zip(tables, case.arguments))
    ]
    keys = [KEY] * bool(case.options["by"])
    axis = Part(pa.schema(list(expected.schema)[: len(keys) + 1]), keys)
    parts = [*series, axis]
    tables += [with_our_names(case.at)] if case.axis == "table" else []

    hashes = {}  # few, so that they collide
    draws = []
    for number, (table, part) in enumerate(zip(tables, parts)):
        labels = table[KEY].to_pylist() if part.keys else []
        own = np.array([hashes.setdefault(g, rng.randrange(6)) for g in labels] or [0] * len(table))
        tables[number] = table.append_column("hash", pa.array(own.astype(np.int64)))
        positions = positions_of(table[TIME]) + rng.choice([0, part.delay])
        draws.append(Draws(own.astype(np.int64), positions, np.zeros(len(table))))
    layout = lay_out(draws, rng.choice([1, 2, 7, 40]))

    parcels = []
    for number, (table, part) in enumerate(zip(tables, parts)):
        rows = rng.sample(range(len(table)), len(table))
        for chunk in np.array_split(
            np.array(sorted(rows) if seed % 2 else rows, int), 1 + seed % 4
        ):
            parcels += parcels_of(table.take(chunk), part, number, layout)
    rng.shuffle(parcels)
    parcels.sort(key=lambda parcel: parcel[:3])
    options = {name: case.options[name] for name in ("dtype", "age")}
    rows = rng.choice([2, 1000])
    matching = Matching(series, axis, case.axis == "union", layout, options, expected.schema, rows)
    batches = matching.run(_parcels.to_batches(parcels))
    found, expected = map(
        cases.as_lists, (pa.Table.from_batches(batches, expected.schema), expected)
    )
    assert sorted(map(repr, zip(*found.values()))) == sorted(map(repr, zip(*expected.values())))


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_jobs_on_random_layouts(first):
    for seed in range(first, first + 100):
        try:
            check_seed(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.parametrize(
    "ascending",
    [
        pa.array([None, -np.inf, -1.5, -0.0, 0.0, 2.0, np.inf, np.nan], pa.float32()),
        pa.array([None, "", "a", "ab", "é"]),
        pa.array([None, False, True]),
        pa.array([None, [], [None], [1], [1, None], [1, 0], [300]]),
        pa.array([None, {"a": None, "b": None}, {"a": None, "b": [1]}, {"a": 1, "b": None}]),
        pa.array([None, [], [("a", 1)], [("a", 2)], [("b", 0)]], pa.map_(pa.string(), pa.int8())),
    ],
    ids=lambda values: str(values.type),
)
def test_equal_times_are_ordered_by_value(rng, ascending):
    table = pa.table({TIME: [5] * len(ascending), "same": pa.nulls(len(ascending)), "v": ascending})
    for _ in range(5):
        ordered, _ = in_sample_order(table.take(rng.permutation(len(table))), part_of(table))
        assert repr(ordered["v"].to_pylist()) == repr(ascending.to_pylist())


def cells_of(table, layout, **options):
    part = part_of(table, **options)
    return {p.cell: p.opened(part.schema) for p in parcels_of(table, part, 0, layout)}


def test_a_stuck_clock_sends_only_its_first_and_last_samples():
    table = pa.table({TIME: [7] * 1000, "v": range(1000)})
    layout = Layout(np.empty(0, np.int64), {0: np.array([-np.inf, 5, 10, np.inf])})
    cells = cells_of(table, layout, direction="nearest")
    assert {n: cell["v"].to_pylist() for n, cell in cells.items()} == {
        0: [0],
        1: [0, 999],
        2: [999],
    }


@pytest.mark.parametrize("lookback", [1, 300, 3000, 10**9])
def test_lookbacks_at_most_double_the_shuffle(lookback):
    table = pa.table({TIME: range(10_000), "v": range(10_000)})
    draws = Draws(np.zeros(10_000, np.int64), np.arange(10_000.0), np.full(10_000, lookback))
    cells = cells_of(table, lay_out([draws], 100), method="sum", lookback=lookback)
    assert len(cells) > 5
    assert sum(map(len, cells.values())) <= 2 * len(table)


def test_cells_are_bounded_whatever_the_groups(rng):
    hashes = np.concatenate([np.full(5000, 2**40), rng.integers(0, 2**62, 500).repeat(10)])
    positions = rng.exponential(size=len(hashes)) ** 4
    layout = lay_out([Draws(hashes, positions, np.zeros(len(hashes)))], 100)
    bands = layout.bands_of(pa.chunked_array([hashes]))
    sizes = [np.bincount(layout.cells_of(b, positions[bands == b])) for b in np.unique(bands)]
    assert list(layout.cuts) == [bands[0]]
    assert np.concatenate(sizes).max() <= 150


def test_tasks_keep_nothing_of_the_rows_they_have_passed_on():
    table = pa.table({TIME: np.arange(100_000), "v": np.arange(100_000)})
    parts = [part_of(table), Part(table.select([TIME]).schema, [])]
    layout = Layout(np.empty(0, np.int64), {0: np.array([-np.inf, 50_000, np.inf])})
    before = pa.total_allocated_bytes()
    parcels = [p for n, part in enumerate(parts) for p in parcels_of(table, part, n, layout)]
    parcels.sort(key=lambda parcel: parcel[:3])
    matching = Matching(parts[:1], parts[1], False, layout, {}, table.schema, 10**6)
    assert sum(map(len, matching.run(_parcels.to_batches(parcels)))) == len(table)
    del parcels
    assert pa.total_allocated_bytes() - before < table.nbytes / 100
