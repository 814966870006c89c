"""LPIPS in torch, for either network, on overlapping pieces of an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from splatscore.devices.accelerator import Accelerator, convolve, pieces
from splatscore.metrics.lpips.networks import NETWORKS, LpipsForm, Stage, Weights
from splatscore.model.arrays import Floats, Image, to_numpy


@dataclass(frozen=True)
class _Field:
    """Along either axis, a stage's feature i sees `size` pixels from i · stride − before on."""

    stride: int = 1
    before: int = 0
    size: int = 1

    def through(self, size: int, stride: int, padding: int) -> "_Field":
        return _Field(self.stride * stride, self.before + padding * self.stride, self.size + (size - 1) * self.stride)


def _fields(stages: Sequence[Stage]) -> Iterator[_Field]:
    field = _Field()
    for stage in stages:
        field = field.through(stage.pool, 2, 0) if stage.pool else field
        for layer in stage.convolutions:
            field = field.through(layer.size, layer.stride, layer.padding)
        yield field


class TorchLpips:
    def __init__(self, weights: Weights, accelerator: Accelerator) -> None:
        self.accelerator, self.stages = accelerator, NETWORKS[weights.net].stages
        self.fields = list(_fields(self.stages))
        with accelerator.working("loading the LPIPS network"):
            self.convolutions = {
                index: (accelerator.upload(kernel), accelerator.upload(bias))
                for index, (kernel, bias) in weights.convolutions.items()
            }
            self.linear = [accelerator.upload(values.reshape(-1, 1, 1)) for values in weights.linear]

    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """Give each stage's (renders, h, w) distances. The ground truth's features are computed only once."""
        bands: dict[int, list[list[Floats]]] = {}
        for piece in pieces(*truth.shape[:2]):
            seen = self._with_halo(piece[0]), self._with_halo(piece[1])
            with self.accelerator.working("computing LPIPS"):
                maps = self._distances(truth[seen], [render[seen] for render in renders], form)
            bands.setdefault(piece[0].start, []).append(
                [_own(part, piece, seen, field.stride) for part, field in zip(maps, self.fields, strict=True)]
            )
        return [np.block([[maps[k] for maps in band] for band in bands.values()]) for k in range(len(self.stages))]

    def _with_halo(self, span: slice) -> slice:
        """Widen a span to all pixels that its features see. It starts on the coarsest grid of pooling."""
        widest = self.fields[-1]
        start = (span.start - widest.before) // widest.stride * widest.stride
        return slice(max(start, 0), span.stop + widest.size - widest.before)

    def _distances(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        targets = list(self._directions(truth, form))
        by_render = [
            [
                # Not a matrix product, which a trainer may have switched to TF32.
                features.sub_(target).square_().mul_(linear).sum(0)
                for features, target, linear in zip(self._directions(render, form), targets, self.linear, strict=True)
            ]
            for render in renders
        ]
        return [to_numpy(torch.stack(maps)) for maps in zip(*by_render, strict=True)]

    def _directions(self, image: Image, form: LpipsForm) -> Iterator[Tensor]:
        """Each stage's features, at unit length."""
        gain, offset = (self.accelerator.upload(values.reshape(3, 1, 1)) for values in (form.gain, form.offset))
        features = self.accelerator.planes(image[..., :3]) * gain + offset
        for stage in self.stages:
            if stage.pool:
                features = torch.nn.functional.max_pool2d(features, stage.pool, 2)
            for layer in stage.convolutions:
                kernel, bias = self.convolutions[layer.index]
                features = convolve(features, kernel, bias, stride=layer.stride, padding=layer.padding).relu_()
            yield features / ((features.square().sum(0) + form.inner_epsilon).sqrt() + form.outer_epsilon)


def _own(maps: Floats, piece: tuple[slice, slice], seen: tuple[slice, slice], stride: int) -> Floats:
    """Cut maps that were computed from the `seen` pixels to the part that belongs to the piece."""
    rows, columns = (
        slice((span.start - whole.start) // stride, -(-(span.stop - whole.start) // stride))
        for span, whole in zip(piece, seen, strict=True)
    )
    return maps[..., rows, columns]
