"""A torch device that threads take turns on. Large images are sent to it piece by piece."""

import contextlib
import itertools
import re
import threading
from collections.abc import Iterator

import torch
from torch import Tensor

from splatscore.model.arrays import METAL_TURN, Array, Image, as_floats, to_device
from splatscore.model.errors import InputError, UnavailableError

PIECE = 1088, 2048
"""The most rows and columns worked on at once, which bounds the device's memory. Full HD fits in one piece."""

PIECES_HELD = 4
"""An image of up to this many pieces' pixels, such as 4K, is put on the device whole."""

# Torch, cuDNN, Metal and the CUDA driver each have an error type and a wording of their own for this.
_OUT_OF_MEMORY = re.compile(r"out.of.memory|alloc(ation)?_failed", re.IGNORECASE)


class Accelerator:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._turn = METAL_TURN if device.type == "mps" else threading.RLock()

    @contextlib.contextmanager
    def working(self, purpose: str) -> Iterator[None]:
        """One thread has the device, while the others decode. A trainer's autocast and stream do not apply."""
        try:
            with self._turn, torch.inference_mode(), torch.autocast(self.device.type, enabled=False), self._queue():
                yield
        except Exception as error:
            if isinstance(error, InputError) or not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise UnavailableError(
                f"Device {self.device} ran out of memory while {purpose}. Free some of its memory, "
                "or pass --device cpu, which gives the same scores."
            ) from error

    @contextlib.contextmanager
    def _queue(self) -> Iterator[None]:
        """Numba launches on the default stream, so torch must use it too. Draining it lets other streams read."""
        if self.device.type != "cuda":
            yield
            return
        stream = torch.cuda.default_stream(self.device)
        with torch.cuda.device(self.device), torch.cuda.stream(stream):
            yield
            stream.synchronize()

    def upload(self, values: Array) -> Tensor:
        tensor: Tensor = to_device(values, self.device)
        return tensor

    def planes(self, image: Image) -> Tensor:
        """(C, H, W) floats. Bytes travel as bytes."""
        return self.upload(as_floats(to_device(image, self.device))).permute(2, 0, 1).contiguous()


def fits_whole(height: int, width: int) -> bool:
    return height * width <= PIECES_HELD * PIECE[0] * PIECE[1]


def pieces(height: int, width: int) -> list[tuple[slice, slice]]:
    """The rows and columns of each piece of an image, row by row."""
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
