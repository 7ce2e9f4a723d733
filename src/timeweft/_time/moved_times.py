"""Integer times with durations added, kept exact until a unit is chosen for the sums.

Adding "1ms" to times in seconds needs a finer unit, in which they might overflow. So the times
and the added durations are stored separately until `keys` is called:

    Moved(times).by(delay).by(tolerance).keys(tick)
"""

from typing import NamedTuple

from .calendar import seconds_later
from .durations import Duration
from .rescaling import FARTHEST, Scale, as_numbers, rescale, whole_seconds
from .times import Times
from .units import SECOND, Array


class Moved(NamedTuple):
    """Integer times and the durations added to them, stored separately until `keys` sums them.

    Attributes:
        nanoseconds: The fixed amount added to every time. For plain numbers it is in their unit.
        seconds: The amount added to each time by durations of varying length, or None if none was.
    """

    times: Times
    nanoseconds: int = 0
    seconds: Array | None = None

    def by(self, duration: Duration | None) -> "Moved":
        """Return these times moved by a further duration. None moves nothing."""
        times = self.times
        if duration is None:
            return self
        if not duration.varies(times.type):
            return self._replace(nanoseconds=self.nanoseconds + duration.amount)
        starts = whole_seconds(times.keys, times.type.tick, self.nanoseconds)
        if self.seconds is not None:
            starts = starts + self.seconds
        whole, rest = divmod(duration.amount, SECOND)
        added = seconds_later(starts, times.zone, duration.months, whole, duration.keeps_month_end)
        if self.seconds is not None:
            added = added + self.seconds
        return Moved(times, self.nanoseconds + rest, added)

    def keys(self, tick: int, wide: bool = False) -> Array | None:
        """Return the sums as keys of `tick`, which must be fine enough to hold them exactly.

        The result is None if a sum overflows int64. Ask again with `wide` for 128-bit keys.
        """
        offset = min(max(self.nanoseconds // tick, -FARTHEST), FARTHEST)
        more = None if self.seconds is None else (self.seconds, SECOND // tick)
        return rescale(self.times.keys, Scale(self.times.type.tick // tick, offset), wide, more)

    def numbers(self, tick: int) -> Array:
        """Return the sums in units of `tick`: as int64, or as Python ints if any overflows that."""
        keys = self.keys(tick)
        if keys is None:
            keys = self.keys(tick, wide=True)
        assert keys is not None
        return as_numbers(keys)
