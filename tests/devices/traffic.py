"""Watching what would cross between the host and a GPU, with CPU tensors in the GPU's place."""

from dataclasses import dataclass, field

import numpy as np
import torch


@dataclass
class Traffic:
    """The number of values in each large transfer."""

    down: list = field(default_factory=list)
    up: list = field(default_factory=list)

    def unwatched(self, function):
        def call(*arguments):
            before = len(self.down)
            output = function(*arguments)
            del self.down[before:]
            return output

        return call


def watch_traffic(monkeypatch, least):
    """Torch is patched, as a torch-function mode would miss the other threads."""
    traffic, numpy, tensor = Traffic(), torch.Tensor.numpy, torch.tensor

    def cpu(self):
        fetched = self.detach()
        fetched.is_fetched = True
        return fetched

    def to_array(self, *_, **__):
        if self.numel() >= least:
            traffic.down.append(self.numel())
        return numpy(self)

    def implicit_array(self, *_, **__):
        assert getattr(self, "is_fetched", False), "NumPy met a tensor, which fails on a GPU"
        return to_array(self)

    def upload(values, **options):
        if np.size(values) >= least:
            traffic.up.append(np.size(values))
        return tensor(values, **options)

    monkeypatch.setattr(torch.Tensor, "cpu", cpu)
    monkeypatch.setattr(torch.Tensor, "numpy", to_array)
    monkeypatch.setattr(torch.Tensor, "__array__", implicit_array)
    monkeypatch.setattr(torch, "tensor", upload)
    return traffic
