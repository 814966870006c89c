import os
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.compute.threads import spans, spread, stream, usable_cores


@given(st.integers(0, 500), st.integers(1, 60))
def test_spans_tile_the_range(count, size):
    pieces = spans(count, size)
    assert [index for start, stop in pieces for index in range(start, stop)] == list(range(count))
    assert all(0 < stop - start <= size for start, stop in pieces)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_nested_loops_keep_order(monkeypatch, threads):
    monkeypatch.setenv("SPLATSCORE_THREADS", threads)
    sums = stream(lambda n: sum(spread(lambda k: sum(spread(abs, range(k))), range(n))), range(20), at_once=3)
    assert list(sums) == [sum(k * (k - 1) // 2 for k in range(n)) for n in range(20)]


def test_all_threads_really_work_at_once(monkeypatch):
    monkeypatch.setenv("SPLATSCORE_THREADS", "32")
    meeting = threading.Barrier(32, timeout=20)
    assert sorted(spread(lambda _: meeting.wait(), range(32))) == list(range(32))
    assert sorted(stream(lambda _: meeting.wait(), range(32), at_once=32)) == list(range(32))


def test_an_error_reaches_the_caller_and_ends_the_loop(monkeypatch):
    monkeypatch.setenv("SPLATSCORE_THREADS", "3")
    started = []
    with pytest.raises(ZeroDivisionError):
        spread(lambda n: 1 / (n - 5), range(10))
    with pytest.raises(ZeroDivisionError):
        list(stream(lambda n: started.append(n) or 1 / n, range(1000), at_once=3))
    assert len(started) < 10


def test_finished_work_is_not_kept_alive(monkeypatch):
    monkeypatch.setenv("SPLATSCORE_THREADS", "2")
    values = np.ones(4)
    alive = weakref.ref(values)
    spread(values.__getitem__, range(4))
    del values
    assert alive() is None


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
def test_the_affinity_mask_limits_the_threads():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores.__wrapped__() == 1
    finally:
        os.sched_setaffinity(0, allowed)
