"""Tensors on a GPU, played by CPU tensors that say they are elsewhere."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from splatscore.formats.arrays import pictures_in_memory
from splatscore.model.arrays import METAL_TURN

torch = pytest.importorskip("torch")


def test_the_callers_stream_finishes_before_other_threads_read(monkeypatch):
    class OnCuda(torch.Tensor):
        is_cuda = True

    waited = []
    stream = SimpleNamespace(synchronize=lambda: waited.append("once"))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
    pictures_in_memory(torch.zeros(2, 3, 8, 8), "prediction")
    assert not waited
    pictures_in_memory(torch.zeros(2, 3, 8, 8).as_subclass(OnCuda), "prediction")
    assert waited == ["once"]


def metal_is_taken():
    def attempt():
        if free := METAL_TURN.acquire(blocking=False):
            METAL_TURN.release()
        return not free

    with ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(attempt).result()


def test_metal_is_read_by_one_thread_at_a_time():
    from splatscore.devices.accelerator import Accelerator

    locked = []

    class OnMetal(torch.Tensor):
        is_mps = True

        def cpu(self):
            locked.append(metal_is_taken())
            return self

    pictures_in_memory(torch.zeros(3, 8, 8).as_subclass(OnMetal), "prediction")["0"].read()
    with Accelerator(torch.device("mps")).working("scoring"):
        locked.append(metal_is_taken())
    assert locked == [True, True] and not metal_is_taken()
