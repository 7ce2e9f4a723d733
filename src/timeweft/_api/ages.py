"""The exact median and the greatest of a column of ages, whole or in parts."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _kernels
from .._time.time_types import REAL, UNSIGNED, TimeType
from .._time.times import Times
from .._time.units import UNITS, Array, arange

# Where to sample a column, as shares of its length. Golden steps keep clear of any period.
PROBES = np.sort(arange(2048) * (math.sqrt(5) - 1) / 2 % 1)
# So many ages of a stream are kept as they are, before it is worth asking how often they repeat.
FEW_AGES = 1 << 16


def lengths_of(ages: Times) -> tuple[Array, Array]:
    """Which rows are matched, and the ages of those without their sign."""
    nulls = ages.nulls()
    matched = np.ones(len(ages.keys), bool) if nulls is None else ~nulls
    lengths = np.abs(ages.keys if nulls is None else ages.keys[matched])
    return matched, lengths if ages.type.real else lengths.view(np.uint64)


class AgeSummary(NamedTuple):
    rows: int
    matched: int
    median: Any
    greatest: Any


def _summary(type: TimeType, rows: int, matched: int, found: Any) -> AgeSummary:
    """`found` has the two middle lengths and the greatest, as uint64 or the bits of floats."""
    if not matched:
        return AgeSummary(rows, 0, *((pd.NaT, pd.NaT) if type.temporal else (np.nan, None)))
    low, high, most = np.array(found, np.uint64).view("f8" if type.real else "u8").tolist()
    twice, tick = low + high, type.tick
    if not type.temporal:
        return AgeSummary(rows, matched, twice / 2, most)
    finer = twice % 2 and tick > 1 and twice * 500 < 2**63
    median = _timedelta(twice * 500, tick // 1000) if finer else _timedelta(twice // 2, tick)
    return AgeSummary(rows, matched, median, _timedelta(most, tick))


def _timedelta(count: int, tick: int) -> pd.Timedelta:
    return pd.Timedelta(np.int64(count).view(f"m8[{UNITS[tick]}]"))


def _probe(ages: Times) -> Array:
    """The ascending lengths of a sample of the rows."""
    rows = (
        (PROBES * len(ages.keys)).astype(np.intp) if len(ages.keys) > len(PROBES) else slice(None)
    )
    return np.sort(lengths_of(ages.take(rows))[1].view(np.uint64))


def summarise(ages: Times) -> AgeSummary:
    """A sample brackets the median, so that few of the ages need be put in order."""
    type, sample = ages.type, _probe(ages)
    longest = 0x7FF << 52 if type.real else 2**63 - type.temporal
    middle, doubt = len(sample) // 2, 2 * math.isqrt(len(sample))
    guess = sample[[middle - doubt, middle + doubt]].tolist() if middle > doubt else (0, longest)
    for low, high in (guess, (0, longest)):
        most, between, counts = _kernels.sift(ages.keys, ages.mask, type.real, longest, low, high)
        under, to_low, to_high, matched = counts
        if under <= (matched - 1) // 2 and matched // 2 < to_high:
            break
    ranks = [(matched - 1) // 2 - to_low, matched // 2 - to_low]
    if inside := [rank for rank in ranks if 0 <= rank < len(between)]:
        between.partition(inside)
    middles = [between.item(r) if r in inside else low if r < 0 else high for r in ranks]
    return _summary(type, len(ages.keys), matched, [*middles, most])


class AgeCounts:
    """The least that gives an exact median of a stream: each age, or its count if it is common."""

    def __init__(self) -> None:
        self._rows, self._type = 0, REAL
        self._loose: list[Array] = []
        self._size, self._room = 0, FEW_AGES  # of those
        self._ages: Array = np.empty(0, np.uint64)
        self._counts: Array = np.empty(0, np.int64)

    def add(self, ages: Times) -> None:
        self._rows, self._type = self._rows + len(ages.keys), ages.type
        self._loose.append(lengths_of(ages)[1].view(np.uint64))
        self._size += len(self._loose[-1]) + 16
        if self._size > self._room:
            self._loose = [np.concatenate(self._loose)]
            sample = _probe(Times(self._loose[0], UNSIGNED))
            # So many repeats in the sample mean that counts are the smaller.
            if np.count_nonzero(sample[1:] == sample[:-1]) * self._size > 2 * len(PROBES) ** 2:
                self._count()
            self._room = max(FEW_AGES, 4 * self._size, 2 * len(self._ages))

    def _count(self) -> None:
        new = np.unique(np.concatenate([self._ages[:0], *self._loose]), return_counts=True)
        self._loose, self._size = [], 0
        ages, counts = map(np.concatenate, zip((self._ages, self._counts), new))
        order = np.argsort(ages, kind="stable")  # which merges sorted runs
        ages, counts = ages[order], counts[order]
        starts = np.flatnonzero(np.append(True, ages[1:] != ages[:-1])[: len(ages)])
        self._ages, self._counts = ages[starts], np.add.reduceat(counts, starts)

    def summary(self) -> AgeSummary:
        if not len(self._ages):
            lengths = np.concatenate([self._ages, *self._loose])
            self._loose = [lengths]
            keys = lengths.view("f8" if self._type.real else "i8")
            return summarise(Times(keys, self._type))._replace(rows=self._rows)
        self._count()
        totals = np.cumsum(self._counts)
        matched = int(totals[-1])
        places = totals.searchsorted([(matched - 1) // 2, matched // 2, matched - 1], "right")
        return _summary(self._type, self._rows, matched, self._ages[places])
