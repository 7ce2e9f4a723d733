"""The `timeweft` command.

Data flows one way: `files` opens each input as a stream of Arrow batches, `job` puts the streams
in the order that `align_batches` and `coverage` need, and `output` writes what those return.
"""

import os
import signal
import sys
from importlib.util import find_spec

from .._versions import require_version

EXTRA = ("click", "duckdb", "pyarrow", "tqdm")


def main() -> None:
    if not all(map(find_spec, EXTRA)):
        sys.exit('The timeweft command needs an extra. In your clone, run: pip install ".[cli]"')
    import pyarrow

    try:
        require_version(pyarrow, (21, 0), "its command")
    except ImportError as error:
        sys.exit(str(error))
    from .commands import timeweft

    # Unwind as for Ctrl-C, so that no temporary file is left.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        timeweft(prog_name="timeweft")
    except SystemExit as done:
        # All is written and cleaned up. After an error Arrow may still be reading ahead, and its
        # thread can abort a Python that is shutting down.
        sys.stderr.flush()
        os._exit(int(done.code or 0))
