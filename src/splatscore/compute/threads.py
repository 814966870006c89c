"""One pool of threads that nested loops share, so that work is spread at any level without oversubscribing."""

import functools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from splatscore.model.errors import InputError

Item = TypeVar("Item")
Output = TypeVar("Output")

THREADS_VARIABLE = "SPLATSCORE_THREADS"
_CPU_QUOTA_FILES = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


@functools.cache
def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _CPU_QUOTA_FILES:
        if all((cgroup / name).is_file() for name in names):
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                return max(1, min(cores, -(-int(quota) // int(period))))
    return cores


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
    """Keyed by process, since a forked child inherits its parent's pool but none of the threads."""
    return _Pool(threads)


def free_threads() -> int:
    """The caller, and the threads that no `stream` occupies at present."""
    threads = thread_count()
    return max(1, threads + 1 - max(len(_pool(threads, os.getpid()).streaming), 1))


def spread(work: Callable[[Item], Output], items: Sequence[Item], *, lasting: bool = False) -> list[Output]:
    """`work` on every item, by the caller and whichever threads are idle. Outputs keep the items' order.

    `lasting` work is also offered to the threads that are busy now.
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

    # Weakly, as a withdrawn request lingers in the pool's queue, and would keep the work's arrays alive.
    drain_reference = weakref.ref(drain)
    helpers = [pool.submit(lambda: drain_reference()()) for _ in range(idle)]  # type: ignore[misc]
    try:
        drain()
    finally:
        # A helper that never started is withdrawn, so the caller cannot wait on a pool that waits on it.
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [outputs[index] for index in range(len(items))]


def stream(work: Callable[[Item], Output], items: Iterable[Item], *, at_once: int) -> Iterator[Output]:
    """Like `map`, with up to `at_once` items under way. For outer loops, whose outputs are used in turn."""
    threads = thread_count()
    at_once = min(at_once, threads)
    if at_once <= 1 or threading.current_thread().name.startswith("splatscore"):
        yield from map(work, items)
        return
    pool = _pool(threads, os.getpid())
    # With every thread allowed, a queue behind them keeps a slow item from idling the rest.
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
    """`range(count)` cut into (start, stop) pieces of nearly equal length, none longer than `size`."""
    pieces = -(-count // max(size, 1))
    return list(pairwise(count * piece // pieces for piece in range(pieces + 1))) if count else []
