"""The matching rules in plain Python: slow, and plainly right.

Times are exact numbers (nanoseconds, for datetimes). A sample is `(time, group, value)`, and a
null value or a miss is None.
"""

import math
from fractions import Fraction


def is_absent(value):
    return value is None or value != value


def distance(early, late):
    return 0 if early == late else late - early


def cell(
    samples,
    time,
    direction="backward",
    tolerance=None,
    allow_exact_matches=True,
    method="asof",
    lookback=None,
    delay=None,
    skipna=False,
):
    """The value and age at `time`, from one group's `(time, value)` pairs in table order."""
    aggregates = method not in ("asof", "linear")
    if time is None:
        return 0 if method == "count" else None, None
    samples = sorted(samples, key=lambda sample: sample[0])
    samples = [(t + delay if delay else t, value) for t, value in samples]
    if skipna or aggregates:
        samples = [(t, value) for t, value in samples if not is_absent(value)]
    if not allow_exact_matches:
        samples = [(t, value) for t, value in samples if t != time]
    if aggregates:
        return _aggregate(method, [s for s in samples if time - lookback < s[0] <= time], time)

    def near(sample):
        return tolerance is None or abs(distance(sample[0], time)) <= tolerance

    before = [sample for sample in samples if sample[0] <= time][-1:]
    after = [sample for sample in samples if sample[0] >= time][:1]
    if method == "linear":
        return _interpolate([sample for sample in before + after if near(sample)], time)
    candidates = {"backward": before, "forward": after, "nearest": before + after}[direction]
    match = min(candidates, key=lambda sample: abs(distance(sample[0], time)), default=None)
    if match is None or not near(match):
        return None, None
    return match[1], distance(match[0], time)


def _interpolate(neighbours, time):
    if len(neighbours) < 2:
        return None, None
    (t0, v0), (t1, v1) = neighbours
    if t0 == time:
        return None if v0 is None else float(v0), 0
    if v0 is None or v1 is None:
        return None, time - t0
    share = (time - t0) / (t1 - t0)
    return float(v0) * (1 - share) + float(v1) * share, time - t0


def _aggregate(method, covered, time):
    values = [value for _, value in covered]
    age = time - covered[-1][0] if covered else None
    if method == "count":
        return len(values), age
    if not values:
        return None, None
    if method in ("min", "max"):
        return (min if method == "min" else max)(values), age
    floats = list(map(float, values))
    total = float(sum(map(Fraction, floats))) if all(map(math.isfinite, floats)) else sum(floats)
    return total / len(values) if method == "mean" else total, age


def column(samples, rows, *, shared=False, **options):
    """The values and the ages for `(time, group)` rows."""
    own = {
        group: [(t, v) for t, g, v in samples if shared or g == group]
        for group in {group for _, group in rows}
    }
    known = {(time, group): cell(own[group], time, **options) for time, group in set(rows)}
    cells = [known[row] for row in rows]
    return [value for value, _ in cells], [age for _, age in cells]


def generated_rows(times_by_group, every=None, origin=0):
    """The rows of a union or, given `every`, of a grid through `origin` with default bounds."""
    rows = []
    for group in sorted(times_by_group, key=lambda group: (group is None, group)):
        times = sorted(set(times_by_group[group]))
        if every is not None and times:
            ends = (Fraction(time - origin) / Fraction(every) for time in (times[0], times[-1]))
            first, last = map(math.ceil, ends)
            times = [origin + step * every for step in range(first, last + 1)]
        rows += [(time, group) for time in times]
    return rows
