"""Times that durations have been added to, kept exact until a unit is chosen for them."""

from typing import NamedTuple

from .calendar import seconds_later
from .durations import Duration
from .rescaling import FARTHEST, Scale, rescale, whole_seconds
from .times import Times
from .units import SECOND, Array


class Moved(NamedTuple):
    """Integer times, plus nanoseconds for all of them and seconds for each."""

    times: Times
    nanoseconds: int = 0
    seconds: Array | None = None

    def by(self, duration: Duration | None) -> "Moved":
        times = self.times
        if duration is None:
            return self
        if not duration.varies(times.type):
            return self._replace(nanoseconds=self.nanoseconds + duration.amount)
        now = whole_seconds(times.keys, times.type.tick, self.nanoseconds)
        now = now if self.seconds is None else now + self.seconds
        whole, rest = divmod(duration.amount, SECOND)
        more = seconds_later(now, times.zone, duration.months, whole, duration.keeps_month_end)
        more = more if self.seconds is None else more + self.seconds
        return Moved(times, self.nanoseconds + rest, more)

    def keys(self, tick: int, wide: bool = False) -> Array | None:
        """The times in ticks that hold them exactly, or None if they must be `wide`."""
        offset = min(max(self.nanoseconds // tick, -FARTHEST), FARTHEST)
        more = None if self.seconds is None else (self.seconds, SECOND // tick)
        return rescale(self.times.keys, Scale(self.times.type.tick // tick, offset), wide, more)
