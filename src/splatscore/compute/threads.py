"""Parallel loops. Nested loops share one pool, so they never start more threads than there are cores."""

import functools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import TypeVar

from splatscore.model.errors import InputError

Item = TypeVar("Item")
Output = TypeVar("Output")

THREADS_VARIABLE = "SPLATSCORE_THREADS"


@functools.cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    import loky

    return int(loky.cpu_count())


def thread_count() -> int:
    chosen = os.environ.get(THREADS_VARIABLE)
    if not chosen:
        return usable_cores()
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 1024:
        raise InputError(f"The number of threads is {chosen!r}. Give a whole number from 1 to 1024.")
    return int(chosen)


class _Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, thread_name_prefix="splatscore")
        self.streaming: set[int] = set()
        """The threads that are busy with an item of a `stream`."""

    def work_on(self, work: Callable[[Item], Output], item: Item) -> Output:
        self.streaming.add(threading.get_ident())
        try:
            return work(item)
        finally:
            self.streaming.remove(threading.get_ident())


@functools.cache
def _pool(threads: int, process: int) -> _Pool:
    """Each process has its own pool, because a forked child inherits its parent's pool but none of the threads."""
    return _Pool(threads)


def free_threads() -> int:
    """Count the caller and the threads that are not busy with a `stream`."""
    threads = thread_count()
    return max(1, threads + 1 - max(len(_pool(threads, os.getpid()).streaming), 1))


def spread(work: Callable[[Item], Output], items: Sequence[Item], *, lasting: bool = False) -> list[Output]:
    """Run `work` on every item, in the caller and in any idle threads. The outputs keep the order of the items.

    If the work is `lasting`, threads that are busy now also join it when they become free.
    """
    pool = _pool(thread_count(), os.getpid())
    idle = min(thread_count() if lasting else free_threads(), len(items)) - 1
    if idle <= 0:
        return [work(item) for item in items]
    waiting = deque(enumerate(items))
    outputs: dict[int, Output] = {}

    def drain() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                outputs[index] = work(item)
        finally:
            waiting.clear()

    # A cancelled request stays in the pool's queue, where a strong reference would keep the work's arrays alive.
    drain_reference = weakref.ref(drain)
    helpers = [pool.submit(lambda: drain_reference()()) for _ in range(idle)]  # type: ignore[misc]
    try:
        drain()
    finally:
        # A helper that has not started is cancelled, because waiting for it could be a deadlock.
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [outputs[index] for index in range(len(items))]


def stream(work: Callable[[Item], Output], items: Iterable[Item], *, at_once: int) -> Iterator[Output]:
    """Like `map`, but works on up to `at_once` items at the same time. Use it for the outermost loop."""
    threads = thread_count()
    at_once = min(at_once, threads)
    if at_once <= 1 or threading.current_thread().name.startswith("splatscore"):
        yield from map(work, items)
        return
    pool = _pool(threads, os.getpid())
    # Extra items are queued, so that one slow item does not leave the other threads idle.
    window = 2 * threads if at_once == threads else at_once
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            if len(pending) == window:
                yield pending.popleft().result()
            pending.append(pool.submit(pool.work_on, work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) pieces of nearly equal length, none longer than `size`."""
    pieces = -(-count // max(size, 1))
    return list(pairwise(count * piece // pieces for piece in range(pieces + 1))) if count else []
