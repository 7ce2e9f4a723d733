"""A pytest plugin that runs pandas' own tests on `timeweft.merge_asof`, whatever its messages."""

import pandas as pd
import pytest

import timeweft as tw


@pytest.fixture(autouse=True)
def swap(request, monkeypatch):
    monkeypatch.setattr(pd, "merge_asof", tw.merge_asof)
    monkeypatch.setattr(request.module, "merge_asof", tw.merge_asof, raising=False)
    monkeypatch.delattr("pandas.core.reshape.merge._AsOfMerge")  # so pandas cannot do the work
    raises = pytest.raises
    monkeypatch.setattr(pytest, "raises", lambda expected, match=None: raises(expected))
