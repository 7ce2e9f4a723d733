"""All arithmetic on times. This package does not depend on tables or on matching methods.

Times and durations:
    units           The ticks that times are counted in, and the NumPy types of keys.
    time_types      `TimeType`, which says what kind of time a column holds.
    times           `Times`, a column of times as flat keys.
    single_times    Moments (single times as Python numbers), and where they fall in a column.
    durations       `Duration`, read from a string, a timedelta or a number.

Arithmetic:
    calendar        Time zones, wall clocks and months.
    rescaling       Keys converted to another unit without rounding or overflow.
    moved_times     Integer times plus durations, kept exact.
    float_margin    The rounding error within which two float times are the same.

Axes:
    grid            `Grid` as the user gives it, and its bounds read as numbers.
    grid_steps      Even, wall-clock and float steps from a grid's origin.
    grid_spans      A grid's type and spans, worked out without reading any sample.
    grid_bounds     The first and last row of each span and group.
    grid_rows       `resolve` and its result, `GridRows`, which computes a grid's times lazily.
    union           The type and the keys of `at="union"`.

Matching:
    row_edges       `Clock`, which places a row's time, tolerance and look-back among samples.
    anchor_offsets  `Offsets`, the `offsets` argument of arrays and examples.
    anchor_shifts   The times of every anchor at every offset.
    anchor_limits   Whether shifted anchors pass the end of a recording, or a train/test split.
"""
