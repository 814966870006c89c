"""Keep decoded images and renders for a job that needs them many times, such as a search through protocols."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


@dataclass
class _Store:
    free_bytes: int
    values: dict[Hashable, Any] = field(default_factory=dict)


_store: ContextVar[_Store | None] = ContextVar("store", default=None)


@contextlib.contextmanager
def reusing(most_bytes: int) -> Iterator[None]:
    """Let `reused` keep values in this context.

    The first values stay, because a job that cycles through its views would never find the latest ones again.
    """
    token = _store.set(_Store(most_bytes))
    try:
        yield
    finally:
        _store.reset(token)


def reused(key: Hashable, make: Callable[[], Value]) -> Value:
    """Give the value that is kept under `key`, or make it. The caller must not write to its arrays.

    Only an array, or the arrays among a dataclass's fields, count against the memory.
    """
    if (store := _store.get()) is None:
        return make()
    if key in store.values:
        return cast(Value, store.values[key])
    value = make()
    size = sum(getattr(part, "nbytes", 0) for part in (value, *getattr(value, "__dict__", {}).values()))
    if size <= store.free_bytes:
        store.free_bytes -= size
        store.values[key] = value
    return value
