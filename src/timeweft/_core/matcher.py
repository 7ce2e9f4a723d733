"""Series made ready to be matched: in order, by group, and cut into tracks."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import _kernels
from .._errors import AlignError
from .._machine import threads_for
from .._tables import Array, Column
from .._tables.values import absent, as_floats, as_numbers, as_ranks
from .samples import Samples, checked_samples, unchecked_samples
from .series import Series

NOT_NUMERIC = "Leave it out with Source(data, columns=[...])."


class Track(NamedTuple):
    """Samples that are matched once, for some of a series' columns."""

    samples: Samples
    columns: Sequence[int]
    summary: _kernels.Summary | None = None
    floats: dict[int, Array] | None = None  # per column, the values to interpolate


def numbers_of(series: Series, position: int) -> Column:
    try:
        return as_numbers(series.columns[position])
    except AlignError as error:
        raise series.column_error(position, error, NOT_NUMERIC) from None


class Matcher:
    """Series that are ready to be matched, to any number of axes."""

    def __init__(
        self,
        series: list[Series],
        threads: int | None,
        codes: Sequence[Array | None],
        groups: int,
        *,
        check_later: bool = False,
        interleave: bool = False,
    ) -> None:
        """`check_later` and `interleave` are faster, but need one axis that ascends throughout."""
        self.series, self.threads, self.codes, self.groups = series, threads, codes, groups
        self.samples: list[Samples] = []
        self.tracks: list[Sequence[Track]] = []
        summaries: list[_kernels.Summary] = []
        for one, own_codes in zip(series, codes):
            rule = one.rule
            if (
                check_later
                and own_codes is None
                and not (rule.sort or rule.skipna or one.times.starts_with_null())
            ):
                samples = unchecked_samples(one)
            else:
                mixed = interleave and not rule.aggregates
                samples = checked_samples(one, own_codes, groups, threads, interleave=mixed)
            self.samples.append(samples)
            if rule.skipna or rule.method == _kernels.LINEAR:
                self.tracks.append(_tracks(one, samples))
                summaries += [track.summary for track in self.tracks[-1] if track.summary]
            else:
                self.tracks.append((Track(samples, range(len(one.columns))),))
        if summaries:
            size = sum(len(samples.keys) for samples in self.samples)
            _kernels.summarise(summaries, threads_for(size, threads))

    def check_order(self) -> None:
        """Raise the error of the first series that is unsorted, among those not yet checked."""
        for series, samples in zip(self.series, self.samples):
            self.check(series, samples)

    def check(self, series: Series, samples: Samples) -> None:
        if samples.unchecked:
            checked_samples(series, None, 0, self.threads, interleave=False)
            samples.unchecked = False


def _tracks(series: Series, samples: Samples) -> list[Track]:
    """One track for the columns that have nothing to skip, and one for each of the others."""
    rule = series.rule
    tracks: list[Track] = []
    together: list[int] = []
    for position, column in enumerate(series.columns):
        if rule.interpolates_or_sums:
            column = numbers_of(series, position)
        flags = absent(column) if rule.skipna else None
        present = samples if flags is None else samples.without(flags)
        if rule.aggregates and rule.method != _kernels.COUNT:
            try:
                values = as_floats(column) if rule.interpolates_or_sums else as_ranks(column)
            except AlignError as error:
                raise series.column_error(position, error, NOT_NUMERIC) from None
            summary = _kernels.Summary(present.in_order(values), rule.method)
            tracks.append(Track(present, [position], summary))
        elif flags is None:
            together.append(position)
        else:
            tracks.append(Track(present, [position]))
    if together or not tracks:
        tracks.append(Track(samples, together))
    if rule.method != _kernels.LINEAR:
        return tracks
    return [
        track._replace(
            floats={i: track.samples.in_order(as_floats(series.columns[i])) for i in track.columns}
        )
        for track in tracks
    ]
