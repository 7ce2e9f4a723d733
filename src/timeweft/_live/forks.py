"""A fork waits for the calls of live Aligners, so that the child finds each one whole and free."""

import os
import threading
import weakref
from contextlib import suppress

from .._kernels import LiveBase, Lock

_stores: weakref.WeakSet[LiveBase] = weakref.WeakSet()
_registry_lock = threading.RLock()
_taken: list[Lock] = []  # Those that the forking thread holds.


def guard_against_forks(store: LiveBase) -> None:
    with _registry_lock:
        _stores.add(store)


def _before_fork() -> None:
    _registry_lock.acquire()
    for store in list(_stores):
        with suppress(RuntimeError):  # This thread is inside that store's call, and will finish it.
            store._lock.__enter__()
            _taken.append(store._lock)


def _after_fork_in_parent() -> None:
    while _taken:
        _taken.pop().__exit__()
    _registry_lock.release()


def _after_fork_in_child() -> None:
    while _taken:
        _taken.pop().reset()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
