"""Optional libraries that are too old are refused by name, and only when they are used."""

import subprocess
import sys

import pytest

PROGRAM = """
import pandas as pd, polars as pl, pyarrow as pa, pytest, timeweft as tw
pa.__version__, pl.__version__ = "15.0.2", "1.9.0"
data = {"time": [1], "v": [2.0]}
assert tw.align([pd.DataFrame(data)]).v.tolist() == [2.0]
with pytest.raises(ImportError, match="polars 1.43 or later .* but 1.9.0 is installed"):
    tw.align([pl.DataFrame(data)])
text = pd.DataFrame(data).assign(g=pd.array(["a"], "string[pyarrow]"))
for call in (lambda: tw.align([pa.table(data)]), lambda: tw.merge_asof(text, text, "time", by="g")):
    with pytest.raises(ImportError, match="pyarrow 16.0 or later .* but 15.0.2 is installed"):
        call()
"""


def test_old_polars_and_pyarrow():
    process = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_the_command_needs_a_later_pyarrow(monkeypatch):
    pytest.importorskip("click")
    from timeweft._cli import main

    monkeypatch.setattr("pyarrow.__version__", "20.0.0")
    with pytest.raises(SystemExit, match=r"pyarrow 21\.0 or later for its command, but 20\.0\.0"):
        main()
