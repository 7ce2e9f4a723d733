"""Checks on the versions of optional libraries, which pip cannot enforce."""

import re
from types import ModuleType


def version_of(library: ModuleType) -> tuple[int, ...]:
    """Return the library's major and minor version."""
    return tuple(map(int, re.findall(r"\d+", library.__version__)[:2]))


def require_version(library: ModuleType, oldest: tuple[int, int], purpose: str) -> None:
    """Raise ImportError if the library is older than `oldest`. `purpose` says what needs it."""
    if version_of(library) < oldest:
        name = library.__name__
        raise ImportError(
            f"timeweft needs {name} {oldest[0]}.{oldest[1]} or later for {purpose}, but "
            f"{library.__version__} is installed. Run: pip install --upgrade {name}"
        )
