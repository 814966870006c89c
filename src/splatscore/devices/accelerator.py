"""A torch device: taking turns on it, and carrying pictures to it piece by piece."""

import contextlib
import itertools
import re
import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from splatscore.formats.arrays import METAL_TURN
from splatscore.model.arrays import Array, Image, as_floats
from splatscore.model.errors import UnavailableError

PIECE = 1088, 2048
"""The most rows and columns worked on at once, which bounds the device's memory. Full HD fits in one piece."""

# Torch, cuDNN, Metal and the CUDA driver each have an error type and a wording of their own for this.
_OUT_OF_MEMORY = re.compile(r"out.of.memory|alloc(ation)?_failed", re.IGNORECASE)


class Accelerator:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._turn = METAL_TURN if device.type == "mps" else threading.Lock()

    @contextlib.contextmanager
    def working(self, purpose: str) -> Iterator[None]:
        """One thread has the device, while the others decode. A trainer's autocast and stream do not apply."""
        try:
            with self._turn, torch.inference_mode(), torch.autocast(self.device.type, enabled=False), self._queue():
                yield
        except Exception as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise UnavailableError(
                f"Device {self.device} ran out of memory while {purpose}. Free some of its memory, "
                "or pass --device cpu, which gives the same scores."
            ) from error

    @contextlib.contextmanager
    def _queue(self) -> Iterator[None]:
        """Numba launches on the default stream, so torch must use it too."""
        with contextlib.ExitStack() as stack:
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
                stack.enter_context(torch.cuda.stream(torch.cuda.default_stream(self.device)))
            yield

    def upload(self, values: Array) -> Tensor:
        # Torch takes no negative strides, which a flipped array keeps along a side of length 1.
        return torch.tensor(np.ravel(values), device=self.device).view(values.shape)

    def planes(self, image: Image) -> Tensor:
        """(C, H, W) floats. Bytes travel as bytes."""
        if image.dtype != np.uint8:
            return self.upload(as_floats(image)).permute(2, 0, 1).contiguous()
        # Looked up, as a GPU may divide by 255 through the reciprocal, which moves the last bit.
        levels = self.upload(as_floats(np.arange(256, dtype=np.uint8)))
        return levels[self.upload(image).permute(2, 0, 1).contiguous().int()]


def pieces(height: int, width: int) -> list[tuple[slice, slice]]:
    """The rows and columns of each piece of a picture, row by row."""
    cuts = (
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip((height, width), PIECE, strict=True)
    )
    return list(itertools.product(*cuts))


def convolve(
    planes: Tensor, kernel: Tensor, bias: Tensor | None = None, *, stride: int = 1, padding: int = 0, groups: int = 1
) -> Tensor:
    """`conv2d` in true float32.

    `conv2d` reads TF32 and benchmarking from flags that a trainer's threads share. The operator behind it takes them
    as arguments, so the flags are neither obeyed nor touched.
    """
    geometry = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], groups
    return torch._convolution(
        planes[None], kernel, bias, *geometry, benchmark=False, deterministic=True, cudnn_enabled=True, allow_tf32=False
    )[0]
