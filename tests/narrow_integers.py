"""A pytest plugin under which timeweft sees NumPy 1 as it is on Windows.

There the default integer has 32 bits: Python integers that fit become int32, and so do the sums of
booleans and narrower integers. `pytest -p narrow_integers` does the same to the NumPy functions
that timeweft calls, though not to the methods of arrays.
"""

import sys
from types import ModuleType

import numpy as np
import pytest

# By name, the position of the `dtype` argument.
MAKERS = {"arange": 3, "array": 1, "asarray": 1, "full": 2, "cumsum": 2, "sum": 2}
MAKERS |= dict.fromkeys(["append", "atleast_1d", "concatenate", "repeat", "where"], 9)
SIZED_BY_FIRST, SIZED_BY_SECOND = ("full", "where"), ("repeat",)


def is_wide(thing):
    if isinstance(thing, list | tuple):
        return any(map(is_wide, thing))
    if isinstance(thing, int):
        return not -(2**31) <= thing < 2**31
    return np.asarray(thing).dtype.itemsize > 4


def narrowed(name):
    def call(*arguments, **options):
        result = getattr(np, name)(*arguments, **options)
        typed = len(arguments) > MAKERS[name] or {"dtype", "out"} & options.keys()
        if typed or getattr(result, "dtype", None) != np.int64:
            return result
        values = arguments[name in SIZED_BY_FIRST : 1 if name in SIZED_BY_SECOND else None]
        return result if not values or is_wide(values) else result.astype(np.int32)

    return call


NARROW = ModuleType("numpy")
vars(NARROW).update({name: narrowed(name) for name in MAKERS}, __getattr__=np.__getattribute__)


@pytest.fixture(autouse=True)
def narrow_integers():
    for name, module in list(sys.modules.items()):
        if name.startswith("timeweft.") and getattr(module, "np", None) is np:
            module.np = NARROW
