"""The `timeweft` command.

Data flows one way: `files` opens each input as a stream of Arrow batches, `job` puts the streams
in the order that `align_batches` and `coverage` need, and `output` writes what those return.
"""

import gc
import signal
import sys
from importlib.util import find_spec

EXTRA = ("click", "duckdb", "pyarrow", "tqdm")


def main() -> None:
    if not all(map(find_spec, EXTRA)):
        sys.exit("The timeweft command needs an extra: pip install 'timeweft[cli]'")
    from .commands import timeweft

    gc.freeze()  # or collecting the imported modules adds a tenth of a second to the exit
    # Unwind as for Ctrl-C, so that no temporary file is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    timeweft(prog_name="timeweft")
