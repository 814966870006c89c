"""Score images within regions, and on the bounding boxes of components."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

import numpy as np

from splatscore.metrics.lpips.networks import NETWORKS
from splatscore.metrics.regions import bounding_box
from splatscore.metrics.scorer import PairScores
from splatscore.metrics.ssim import TAPS
from splatscore.model.arrays import Floats
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.pair import Pair, crop
from splatscore.protocol.signature import hash_array, hash_named
from splatscore.results.details import RegionDetails
from splatscore.results.result import Result
from splatscore.scoring.loop import Addition, ScoredView
from splatscore.scoring.region_masks import Region, Regions

_FAINTEST_MASK = 0.25
"""Masks that mostly stay under this weight are label maps, whose small ids were read as grey levels."""


@dataclass(frozen=True)
class RegionCoverage:
    """How much of one view a region covers, and whether it was scored there."""

    outcome: Literal["scored", "hidden", "too_small"]
    weight: float
    pixels: int
    peak: float


def score_regions(item: ScoredView, regions: Regions) -> tuple[Addition, dict[str, Floats]]:
    """Score the view's regions. Also give the weights of the regions that are large enough to be scored."""
    if not regions.listed:
        return Addition(), {}
    masks, pair = regions.masks(item.view, item.truth), item.pair
    if crop(item.truth.image, item.scene.protocol).shape[:2] != pair.truth.shape[:2]:
        raise InputError("Regions need the images at their own size, and mask_downscale resized them. Set it to 1.")
    # The protocol sets this limit, not the chosen metrics, so that a part's PSNR always covers the same views.
    least_side = NETWORKS[item.scene.protocol.lpips_net].least_side
    together, coverages, shown, digests = PairScores(), {}, {}, []
    for region in regions.listed:
        mask = masks[region.name]
        weights = (mask >= 0.5).astype(np.float32) if region.boxed else mask
        digests.append((f"{region.name}/box-{least_side}" if region.boxed else region.name, hash_array(weights)))
        if pair.weights is not None:
            weights = weights * pair.weights
        total = float(weights.sum(dtype=np.float64))
        scored = None
        if total:
            scored = _in_box(item, weights, least_side) if region.boxed else _under_mask(item, weights, total)
        outcome: Literal["scored", "hidden", "too_small"] = "scored" if scored else "too_small" if total else "hidden"
        coverages[region.name] = RegionCoverage(outcome, total, mask.size, float(mask.max()))
        if scored:
            shown[region.name] = weights
            together.scores |= {f"{region.name}/{name}": value for name, value in scored.scores.items()}
            together.pools |= {f"{region.name}/{name}": pool for name, pool in scored.pools.items()}
    return Addition(together.scores, together.pools, hash_named(digests).encode(), coverages), shown


def _under_mask(item: ScoredView, weights: Floats, total: float) -> PairScores:
    """Score one region. Views are pooled by the mask's weight, so a view that shows little of it counts less."""
    assert item.scored.input
    out = PairScores()
    for metric in item.scorer.for_regions().definitions:
        if score := metric.score_region(item.scored.input, weights):
            error = score.value if score.error is None else score.error
            out.scores[metric.name], out.pools[metric.name] = score.value, (error * total, total)
    return out


def _in_box(item: ScoredView, weights: Floats, least_side: int) -> PairScores | None:
    box, pair, margin = bounding_box(weights), item.pair, TAPS // 2
    kept = None if pair.weights is None else pair.weights[box]
    if min(weights[box].shape) < least_side or (kept is not None and not kept[margin:-margin, margin:-margin].any()):
        return None
    scorer = item.scorer.for_regions()
    return scorer.score(Pair(np.ascontiguousarray(pair.render[box]), np.ascontiguousarray(pair.truth[box]), kept))


def finish_regions(result: Result, regions: Regions, notes: Sequence[Mapping[str, RegionCoverage]]) -> Result:
    described: dict[str, RegionDetails] = {}
    findings = list(result.findings)
    for region in regions.listed:
        seen = [note[region.name] for note in notes]
        _check_weights(region, seen)
        counts = Counter(coverage.outcome for coverage in seen)
        described[region.name] = {
            "source": region.source,
            "scored_on": "box" if region.boxed else "mask",
            "share": sum(coverage.weight for coverage in seen) / sum(coverage.pixels for coverage in seen),
            "scored": counts["scored"],
            "hidden": counts["hidden"],
            "too_small": counts["too_small"],
            "view_shares": {view.name: s.weight / s.pixels for view, s in zip(result.views, seen, strict=True)},
        }
        if not counts["scored"]:
            too_small = f" and too small in {counts['too_small']}" if region.boxed else ""
            message = f"The region {region.name} has no scores: it is empty in {counts['hidden']} views{too_small}."
            findings.append(Finding("empty-region", "warning", message, {"region": region.name}))
    given = [region.name for region in regions.listed if region.source != "derived"]
    if given and all(note[name].outcome == "hidden" for note in notes for name in given):
        raise InputError(
            f"No pixel of any view lies in {', '.join(given)}. "
            "Check that the masks are not blank, and that the name table has the values that the maps hold."
        )
    return replace(result, details={**result.details, "regions": described}, findings=findings)


def _check_weights(region: Region, seen: Sequence[RegionCoverage]) -> None:
    peaks = [coverage.peak for coverage in seen if coverage.peak]
    if region.source == "mask" and peaks and (peak := median(peaks)) < _FAINTEST_MASK:
        raise InputError(
            f"The masks of {region.name} mostly weigh no more than {peak:.3g}, so they look like label maps. "
            "Give them with --labels and --label-names, or scale the weights so that full is 1 or white."
        )
