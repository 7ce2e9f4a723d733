"""The tests that pandas ships for its `merge_asof`, run from the installed package on ours."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

import timeweft as tw

SUITE = Path(pd.__file__).parent / "tests/reshape/merge/test_merge_asof.py"
# It expects a refusal of `by` keys that are text on one side and categorical on the other.
ACCEPTED_HERE = {"test_valid_join_keys_one_sided_categorical"}


def test_pandas_own_tests_pass(tmp_path):
    (tmp_path / "pytest.ini").touch()
    folders = [Path(__file__).parent, Path(tw.__file__).parent.parent]
    options = [
        "-q",
        "-c",
        "pytest.ini",
        "--junitxml=report.xml",
        f"--confcutdir={SUITE.parents[3]}",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", SUITE, *options, "-p", "swap_merge_asof"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))},
        capture_output=True,
        text=True,
    )
    output = run.stdout + run.stderr
    assert run.returncode in (0, 1), output
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    failed = {
        case.get("name"): problem.get("message")
        for case in cases
        for problem in case
        if problem.tag in ("failure", "error")
    }
    assert set(failed) == ACCEPTED_HERE.intersection(case.get("name") for case in cases), output
    assert all("DID NOT RAISE" in message for message in failed.values()), output
    assert sum(len(case) == 0 for case in cases) > 140, output
