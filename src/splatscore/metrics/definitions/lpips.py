"""LPIPS, with the network and the form that the protocol states."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from splatscore.metrics.lpips.networks import NETWORKS, lpips_form
from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.arrays import Floats, as_floats, beside, holds_bytes
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol

if TYPE_CHECKING:
    from splatscore.metrics.operations import LpipsNetwork, Operations, WeightsFile


class Lpips(Metric):
    runs_on_device = True

    def prepare(self, protocol: Protocol, operations: "Operations", weights: "WeightsFile") -> "LpipsNetwork":
        return operations.lpips_network(protocol.lpips_net, weights)

    def score(self, pair: MetricInput) -> Score:
        return self.score_together([pair])[0]

    def score_together(self, pairs: Sequence[MetricInput]) -> list[Score]:
        """The features of the ground truth are computed once for all the renders."""
        truth, protocol, network = pairs[0].truth, pairs[0].protocol, pairs[0].prepared[self.name]
        height, width = truth.shape[:2]
        least = NETWORKS[protocol.lpips_net].least_side
        if min(height, width) < least:
            raise InputError(
                f"LPIPS needs at least {least} pixels a side, and the images are {width}×{height}. "
                "Score larger images, or leave lpips out of --metrics."
            )
        renders = [pair.render for pair in pairs]
        if protocol.lpips_clamp:
            renders = [render if holds_bytes(render) else render.clip(0, 1) for render in renders]
        if protocol.lpips_mask == "zeroed" and (weights := pairs[0].weights) is not None:
            truth, *renders = (as_floats(image) * beside(weights, image)[..., None] for image in (truth, *renders))
        stages = network.distance_maps(truth, renders, lpips_form(protocol))
        maps = [[stage[index] for stage in stages] for index in range(len(pairs))]
        return [Score(self._mean(own, pair), own) for pair, own in zip(pairs, maps, strict=True)]

    def _mean(self, maps: Sequence[Floats], pair: MetricInput) -> float:
        rule, weights = pair.protocol.lpips_mask, pair.weights
        if rule == "zeroed":
            from splatscore.metrics.masked import upsampled_mean

            weights = np.ones(pair.truth.shape[:2], np.float32) if weights is None else weights
            return sum(upsampled_mean(stage, weights) for stage in maps)
        if rule == "eroded" and weights is not None:
            from splatscore.metrics.masked import eroded_stage_masks

            masks = eroded_stage_masks(weights, NETWORKS[pair.protocol.lpips_net])
            if not masks[-1].any():
                raise InputError(
                    "No feature of the last stage lies fully inside one view's mask, so its LPIPS is undefined. "
                    "Use a larger mask, or leave lpips out of --metrics."
                )
            return sum(float(stage[mask > 0].mean(dtype=np.float64)) for stage, mask in zip(maps, masks, strict=True))
        return self.weighted_mean(maps, None if rule == "ignored" else weights)

    def weights_on_map(self, size: tuple[int, ...], weights: Floats) -> Floats:
        """The maps of the deeper layers are coarser, so each position takes the mean weight of its pixels."""
        for axis in 0, 1:
            edges = np.arange(size[axis] + 1) * weights.shape[axis] // size[axis]
            lengths = np.expand_dims(np.diff(edges), 1 - axis)
            weights = (np.add.reduceat(weights, edges[:-1], axis) / lengths).astype(np.float32)
        return weights


# LPIPS has no exact upper bound. Unrelated images give about 1, and a table with more than 2 holds percentages.
METRICS = [Lpips("lpips", label="LPIPS", higher_is_better=False, range=(0, 2))]
