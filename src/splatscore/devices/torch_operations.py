"""The operations behind the image metrics, in torch. Long sums end on the host, as Metal has no float64."""

import functools
import math
import threading
from contextlib import AbstractContextManager
from pathlib import Path
from types import FunctionType

import numpy as np
import torch
from torch import Tensor

from splatscore.devices.accelerator import Accelerator, convolve, fits_whole, pieces
from splatscore.devices.torch_lpips import TorchLpips
from splatscore.metrics.lpips.weights import locate_weights, read_weights
from splatscore.metrics.operations import LpipsNetwork, Operations, WeightsFile
from splatscore.metrics.pixel_error import PixelError
from splatscore.metrics.ssim import LUMA, SsimForm, padded_indices, similarity_terms
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats, beside, holds_bytes, to_device, to_numpy

# Up to 258 squared byte differences add up exactly in float32.
_EXACT_ROWS = 256

# The CPU's formula itself, with the two names that it uses given their meaning for tensors.
_similarity_terms = FunctionType(
    similarity_terms.__code__, similarity_terms.__globals__ | {"maximum": torch.clamp_min, "F": float}
)


class TorchOperations(Operations):
    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator = accelerator
        self._building = threading.Lock()
        self._network = functools.lru_cache(maxsize=2)(self._build_network)

    def working(self, purpose: str) -> AbstractContextManager[None]:
        return self.accelerator.working(purpose)

    def hold(self, image: Image) -> Image:
        return to_device(image, self.accelerator.device) if fits_whole(*image.shape[:2]) else image

    def luma(self, image: Image) -> Floats:
        # Not a matrix product, which a trainer may have switched to TF32.
        weighted: Floats = as_floats(image[..., :3]) * beside(np.array(LUMA, np.float32), image)
        return (weighted[..., 0] + weighted[..., 1] + weighted[..., 2])[..., None]

    def pixel_error(self, render: Image, truth: Image, weights: Floats | None = None) -> PixelError:
        upload, planes = self.accelerator.upload, self.accelerator.planes
        in_bytes = holds_bytes(render) and holds_bytes(truth)
        sums = np.zeros((2, truth.shape[2]))
        for piece in pieces(*truth.shape[:2]):
            with self.accelerator.working("measuring pixel errors"):
                if in_bytes:
                    gap = (upload(render[piece]).float() - upload(truth[piece])).permute(2, 0, 1)
                else:
                    gap = planes(render[piece]) - planes(truth[piece])
                errors = torch.stack([gap * gap, gap.abs()])
                sums += _plane_sums(errors if weights is None else errors * upload(as_floats(weights[piece])))
        squared, absolute = sums / (math.prod(truth.shape[:2]) if weights is None else weights.sum(dtype=np.float64))
        return PixelError(squared / 255**2, absolute / 255) if in_bytes else PixelError(squared, absolute)

    def structural_similarity(
        self, render: Image, truth: Image, form: SsimForm, *, keep_map: bool = False, structure_only: bool = False
    ) -> tuple[Array, Floats | None]:
        reach = len(form.window) // 2
        sources = [padded_indices(length, form, reach) for length in truth.shape[:2]]
        height, width = (len(indices) - 2 * reach for indices in sources)
        shortfalls = np.zeros(truth.shape[2])
        whole_map = np.empty((height, width), np.float32) if keep_map else None
        for piece in pieces(height, width):
            seen = [indices[span.start : span.stop + 2 * reach] for indices, span in zip(sources, piece, strict=True)]
            with self.accelerator.working("computing SSIM"):
                values = self._similarity(self._padded(render, *seen), self._padded(truth, *seen), form, structure_only)
                shortfalls += _plane_sums(1 - values)
                if whole_map is not None:
                    whole_map[piece] = to_numpy(values.mean(0))
        return 1 - shortfalls / (height * width), whole_map

    def _padded(self, image: Image, rows: Array, columns: Array) -> Tensor:
        """Planes of those rows and columns, where -1 stands for zero."""
        top, left = rows[rows >= 0].min(), columns[columns >= 0].min()
        part = self.accelerator.planes(image[top : rows.max() + 1, left : columns.max() + 1])
        part = torch.nn.functional.pad(part, (1, 0, 1, 0))
        for axis, indices in (1, rows - top), (2, columns - left):
            part = part.index_select(axis, self.accelerator.upload(np.maximum(indices + 1, 0)))
        return part

    def _similarity(self, x: Tensor, y: Tensor, form: SsimForm, structure_only: bool) -> Tensor:
        moments = torch.cat([x, y, x * x + y * y, (x - y) * (x - y)])
        taps = self.accelerator.upload(np.tile(form.window, (len(moments), 1)))
        for kernel in taps[:, None, None, :], taps[:, None, :, None]:
            moments = convolve(moments, kernel, groups=len(moments))
        least_variance = 0.0 if form.clip_variance else -np.inf
        luminance, structure = _similarity_terms(*moments.chunk(4), form.c1, form.c2, least_variance)
        values: Tensor = structure if structure_only else luminance * structure
        return values.clamp(-1, 1) if form.clamp else values

    def lpips_network(self, net: str, weights: WeightsFile) -> LpipsNetwork:
        with self._building:
            return self._network(net, locate_weights(net, weights))

    def _build_network(self, net: str, file: Path) -> LpipsNetwork:
        return TorchLpips(read_weights(net, file), self.accelerator)


def _plane_sums(values: Tensor) -> Doubles:
    """Sums over the last two axes."""
    columns = torch.stack([rows.sum(-2) for rows in values.split(_EXACT_ROWS, -2)], -2)
    return np.asarray(to_numpy(columns).sum(axis=(-2, -1), dtype=np.float64))
