"""A column of times as flat keys, with their type and zone."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from .calendar import tzinfo_of
from .durations import Duration
from .grid_steps import Places
from .time_types import UNTYPED, TimeType, time_type
from .units import INT64, NAT, SIGN, UINT64, Array


class Binning(IntEnum):
    """What an aggregate without a look-back covers on a grid."""

    NONE = 0  # One step, as if that were its look-back.
    WHOLE = 1  # The bin that ends at the row.
    IN_SPANS = 2  # The part of that bin that lies in the row's span.


class Times:
    """Contiguous int64, uint64 or float64 keys. Nulls are NaT, NaN, or flagged in `mask`.

    The times of a grid have its `step` and its `binning`. If its steps differ in length, or its
    bins are cut to spans, they also have their `places` on it.
    """

    __slots__ = ("binning", "checked", "keys", "mask", "places", "step", "type", "zone")

    def __init__(
        self,
        keys: Array,
        type: TimeType,
        zone: Any = None,
        mask: Array | None = None,
        step: Duration | None = None,
        places: Places | None = None,
        binning: Binning = Binning.NONE,
    ) -> None:
        self.keys, self.type, self.zone, self.mask = keys, type, zone, mask
        self.step, self.places, self.binning = step, places, binning
        self.checked = False  # whether they are known to ascend, without a null

    def nulls(self) -> Array | None:
        """Where the time is null, or None if it is nowhere."""
        if self.type.real:
            flags = np.isnan(self.keys)
        elif self.type.temporal:
            flags = self.keys == NAT
        else:
            return self.mask
        return flags if flags.any() else None

    def starts_with_null(self) -> bool:
        """Whether there is a null that checking the order would not find."""
        if self.mask is not None:
            return True
        if not len(self.keys):
            return False
        first = self.keys.item(0)
        return bool(first != first or (first == NAT and self.type.temporal))

    def sortable(self) -> Array:
        """int64 or float64 keys in the same order."""
        if self.type.key_dtype is UINT64:
            return (self.keys ^ SIGN).view(np.int64)
        return self.keys

    def with_keys(self, keys: Array) -> Times:
        """Other keys in the same places, none of them null."""
        return Times(keys, self.type, self.zone, None, self.step, self.places, self.binning)

    def take(self, rows: Array | slice) -> Times:
        mask = None if self.mask is None else self.mask[rows]
        places = None if self.places is None else self.places.take(rows)
        part = Times(self.keys[rows], self.type, self.zone, None, self.step, places, self.binning)
        part.mask = mask if mask is not None and mask.any() else None
        part.checked = self.checked and isinstance(rows, slice)
        return part

    def values(self) -> Array:
        """The times in their own NumPy type, over the same memory where that allows."""
        if self.type.temporal:
            return self.keys.view(self.type.dtype)
        return self.keys if self.type is UNTYPED else self.keys.astype(self.type.dtype, copy=False)

    def item(self, row: int) -> Any:
        """One time as a number, a pandas Timestamp or a Timedelta."""
        value = self.take(slice(row, row + 1 or None)).values()[0]
        if self.type.dtype.kind != "M":
            return pd.Timedelta(value) if self.type.temporal else value.item()
        stamp = pd.Timestamp(value)
        return (
            stamp
            if self.zone is None
            else stamp.tz_localize("UTC").tz_convert(tzinfo_of(self.zone))
        )

    def show(self, row: int) -> str:
        try:
            return str(self.item(row))
        except (ValueError, KeyError, OverflowError, NotImplementedError):  # a far year or odd zone
            return str(self.keys[row].view(self.type.dtype))


def times_of(values: Array, zone: Any = None, mask: Array | None = None) -> Times:
    """Times from an array of numbers, timedeltas, or datetimes (in UTC, if they have a zone)."""
    type = time_type(values.dtype, zone)
    if type.temporal:
        return Times(np.ascontiguousarray(values).view(INT64), type, zone)
    return Times(np.ascontiguousarray(values, type.key_dtype), type, None, mask)


def join_times(parts: Sequence[Times]) -> Times:
    """Times of one type, end to end."""
    first, mask, places = parts[0], None, None
    if any(part.mask is not None for part in parts):
        mask = np.concatenate(
            [np.zeros(len(p.keys), bool) if p.mask is None else p.mask for p in parts]
        )
    if first.places is not None:
        places = first.places.joined([part.places for part in parts[1:] if part.places])
    keys = np.concatenate([part.keys for part in parts])
    return Times(keys, first.type, first.zone, mask, first.step, places, first.binning)
