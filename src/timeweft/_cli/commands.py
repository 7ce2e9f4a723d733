"""The commands `timeweft align` and `timeweft coverage`. Their docstrings are their help."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from typing import Any

import click
import pyarrow as pa

from .. import AlignError, __version__, coverage, plot_coverage
from .._disk.scratch import ScratchError
from .errors import BadData
from .flags import COMMON
from .job import FileJob
from .messages import worded
from .output import TABLE_SUFFIXES, coverage_text, print_out, replacing, write
from .request import Request
from .workspace import Workspace

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _output(*names: str, suffixes: Sequence[str], help: str) -> Callable[[Any], Any]:
    """Return the decorator of a flag that names a file to write, with one of `suffixes`."""

    def check(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
        if path is not None and not path.lower().endswith(tuple(suffixes)):
            raise click.BadParameter(f"{path} must end in one of {', '.join(suffixes)}.")
        return path

    return click.option(*names, type=click.Path(dir_okay=False), callback=check, help=help)


@contextmanager
def _running(request: Request, prints_rows: bool = False) -> Iterator[FileJob]:
    """Yield an opened job, and turn library, scratch file and Arrow errors into BadData.

    `prints_rows` says that rows go to standard output. If that is a terminal, the progress bar is
    hidden so that it does not mix with them.
    """
    hide_progress = request.quiet or (prints_rows and sys.stdout.isatty())
    with closing(Workspace(request.threads, hide_progress)) as space:
        job = FileJob(request, space)
        try:
            job.open()
            yield job
        except AlignError as error:
            raise BadData(worded(error, job.inputs)) from None
        except ScratchError as error:
            raise BadData(f"{error}. Set TMPDIR to a folder with more room.") from None
        except pa.ArrowException as error:
            raise BadData(str(error)) from None


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def timeweft() -> None:
    """Align time series in CSV or Parquet files onto one time axis.

    \b
    Examples:
      timeweft align logs/*.csv --on timestamp --every 5min --tolerance 30min -o wide.parquet
      timeweft coverage logs/*.csv --on timestamp --every 5min --plot coverage.png
    """


@timeweft.command("align", params=[*COMMON])
@click.option("--dtype", type=click.Choice(["float32", "float64"]), help="One type for all values.")
@click.option("--age", is_flag=True, help="Add how old each matched sample is.")
@_output("-o", "--output", suffixes=TABLE_SUFFIXES, help="A .parquet, .csv or .tsv file.")
def align_command(output: str | None, **flags: Any) -> None:
    """Put many files' values side by side.

    Each of FILES is a series, named by its stem. The result has a row for each row of the first
    file, unless --at, --every or --union gives the axis. Without -o, it is printed as CSV. A flag
    with FILE= before its value applies to that file alone.

    \b
    Examples:
      timeweft align trades.parquet quotes.parquet --by symbol --tolerance 2s -o matched.parquet
      timeweft align logs/*.csv --on timestamp --every 5min --tolerance 30min -o wide.parquet
      timeweft align export.parquet --long tag value --union
    """
    request = Request(flags, [output])
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(output)) if output else None
        job = stack.enter_context(_running(request, prints_rows=output is None))
        write(*job.aligned(), draft, request.verbatim)


@timeweft.command("coverage", params=[*COMMON])
@_output("--plot", suffixes=PLOT_SUFFIXES, help="Draw a timeline: .png, .svg or .pdf.")
@_output("-o", "--output", suffixes=TABLE_SUFFIXES, help="A .parquet, .csv or .tsv file.")
def coverage_command(plot: str | None, output: str | None, **flags: Any) -> None:
    """Show how well each column matches, and how stale it is.

    Use it to choose a tolerance or to spot a dead clock. FILES and the flags are as for align.

    \b
    Examples:
      timeweft coverage logs/*.csv --on timestamp --every 5min --tolerance 30min
      timeweft coverage flight/*.csv --on timestamp --time-unit us --every 100ms --plot gaps.png
    """
    request = Request(flags, [output, plot] if plot else [output])
    if len(request.readings) == 1 and not request.at:
        raise click.UsageError("The only file is the axis. Add another, --at, --every or --union.")
    if plot and not find_spec("matplotlib"):
        raise BadData("--plot needs matplotlib: pip install matplotlib")
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(output)) if output else None
        picture = stack.enter_context(replacing(plot)) if plot else None
        with _running(request) as job:
            report = job.call(plot_coverage if picture else coverage)
        if picture:
            report.savefig(picture)
            report = report.coverage
        if draft:
            table = pa.Table.from_pandas(report.reset_index(), preserve_index=False)
            write(table.schema, table.to_batches(), draft, request.verbatim)
    if not draft:
        print_out([coverage_text(report, job.column_counts()).encode()])
