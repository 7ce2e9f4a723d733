"""Each folder of the package imports only those below it."""

import ast
from pathlib import Path

import pytest

import timeweft

PACKAGE = Path(timeweft.__file__).parent
# From the bottom up. "" is the public API.
STOREYS = [
    ["_kernels", "_caching", "_errors", "_versions"],
    ["_machine"],
    ["_time"],
    ["_rules", "_tables"],
    ["_core"],
    ["_stream", "_training"],
    ["_api"],
    [""],
    ["_cli", "spark"],
    ["__main__"],
]
LEVELS = {room: level for level, rooms in enumerate(STOREYS) for room in rooms}
FOR_FRONT_ENDS = {"", "_errors", "_machine", "_versions", "_rules", "_tables", "_time"}
FILES = sorted(PACKAGE.rglob("*.py"))


def room_of(parts):
    room = parts[0].removesuffix(".py") if parts else ""
    return "" if room == "__init__" or not (room.startswith("_") or room == "spark") else room


def rooms_imported_by(path):
    package = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ["timeweft", *package][: len(package) + 2 - node.level] if node.level else []
            module = [*base, *(node.module.split(".") if node.module else [])]
            names = [[*module, alias.name.replace("__version__", "")] for alias in node.names]
        else:
            continue
        yield from (room_of(name[1:]) for name in names if name[0] == "timeweft")


@pytest.mark.parametrize("room", sorted(LEVELS.keys() - {"_kernels"}))
def test_imports_lead_downwards(room):
    files = [path for path in FILES if room_of(path.relative_to(PACKAGE).parts) == room]
    assert files
    for path in files:
        for other in set(rooms_imported_by(path)) - {room}:
            assert LEVELS[other] < LEVELS[room], f"{path.name} imports {other}"
            assert room not in ("_cli", "spark") or other in FOR_FRONT_ENDS, f"{path.name}: {other}"


def test_every_file_is_in_a_known_room():
    assert {room_of(path.relative_to(PACKAGE).parts) for path in FILES} <= LEVELS.keys()
