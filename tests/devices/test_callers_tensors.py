"""Tensors on a GPU, played by CPU tensors that say they are elsewhere."""

from types import SimpleNamespace

import pytest

from splatscore.formats.arrays import METAL_TURN, pictures_in_memory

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


def test_metal_is_read_by_one_thread_at_a_time():
    from splatscore.devices.accelerator import Accelerator

    locked = []

    class OnMetal(torch.Tensor):
        is_mps = True

        def cpu(self):
            locked.append(METAL_TURN.locked())
            return self

    pictures_in_memory(torch.zeros(3, 8, 8).as_subclass(OnMetal), "prediction")["0"].read()
    with Accelerator(torch.device("mps")).working("scoring"):
        locked.append(METAL_TURN.locked())
    assert locked == [True, True] and not METAL_TURN.locked()
