"""Running a check of another library, without disturbing the rest of the process.

There is deliberately no lock, because a forked child could inherit it locked and hang. Threads that
need the same check at the same time each run it.
"""

import contextlib
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_running = ContextVar("timeweft_self_test", default=False)


def is_running() -> bool:
    """Return whether this thread is inside `passes`."""
    return _running.get()


class _MatchesWhileRunning(type):
    """A metaclass for a warning category that matches any warning, but only inside `passes`."""

    def __subclasscheck__(cls, category: type) -> bool:
        return _running.get()


def passes(check: Callable[[], bool]) -> bool:
    """Return whether the check returns True without raising or warning."""
    # `warnings.catch_warnings` would replace the filters of all threads. This filter applies to
    # no thread that is outside a check, and each call removes only the filter that it added.
    category: Any = _MatchesWhileRunning("SelfTestWarning", (Warning,), {})
    token = _running.set(True)
    try:
        warnings.simplefilter("error", category)
        return check()
    except Exception:
        return False
    finally:
        _running.reset(token)
        with contextlib.suppress(ValueError):  # Another thread may have reset the filters.
            warnings.filters.remove(("error", None, category, None, 0))  # type: ignore[attr-defined]
