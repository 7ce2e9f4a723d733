from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Stretches: TypeAlias = tuple[_Array, _Array, _Array]

# Methods.
BACKWARD: int
FORWARD: int
NEAREST: int
LINEAR: int
SUM: int
MEAN: int
COUNT: int
MIN: int
MAX: int
COPY: int
# What a fill writes.
VALUE: int
NULLS: int
MISSED: int
ROW: int
AGE: int
COMPUTED: int
# Faults.
UNSORTED: int
AGE_OVERFLOW: int
OUT_OF_MEMORY: int
MAYBE_ROUNDED: int

class Work:
    def abandon(self) -> None: ...

class Summary:
    def __init__(self, values: _Array, method: int) -> None: ...

class Program:
    def add_copy(self, rows: int) -> None: ...
    def add_take(self, found: _Array, table_rows: int) -> None: ...
    def add_track(
        self,
        keys: _Array,
        samples: Any,
        method: int,
        exact: bool,
        reach: float | None,
        summary: Summary | None,
    ) -> None: ...
    def add_fill(
        self, what: int, source: Any, slot: tuple[int, int], ticks_per_age: float = 1
    ) -> None: ...

class Run(Work):
    def __init__(self, blocks: list[_Array]) -> None: ...
    @property
    def size(self) -> float: ...
    def add(
        self, program: Program, keys: _Array | None, pieces: tuple[Any, ...] | None, offset: int
    ) -> None: ...
    def start(self, threads: int) -> None: ...
    def finish(self) -> int: ...

def forget_threads() -> None: ...
def plain_programs(
    times: list[_Array],
    columns: list[list[_Array]],
    slots: list[tuple[int, int]],
    method: int,
    exact: bool,
    reach: float | None,
) -> tuple[Program, Program] | None: ...
def is_ascending(keys: _Array, threads: int) -> bool: ...
def find_runs(keys: _Array, codes: _Array | None, most: int) -> _Array | None: ...
def summarise(summaries: list[Summary], threads: int) -> None: ...
def encode(columns: list[Any], threads: int) -> tuple[_Array, _Array]: ...
def encode_objects(objects: list[Any], known: dict[Any, int]) -> _Array: ...
def recode(codes: _Array, replacements: _Array, threads: int) -> None: ...
def partition(
    codes: _Array, groups: int, columns: list[Any], threads: int
) -> tuple[_Array, list[_Array]]: ...
def take_objects(source: _Array, found: _Array, miss: object, out: _Array) -> None: ...
def merge_pairs(pairs: list[tuple[_Stretches, _Stretches]], threads: int) -> list[_Stretches]: ...
