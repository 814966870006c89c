"""Progress reports from long loops. Nothing is shown unless the command line installs a watcher."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Watcher = Callable[[Iterable[Any], int, str], Iterable[Any]]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextlib.contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def track(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    watcher = _watcher.get()
    return watcher(items, total, label) if watcher else items
