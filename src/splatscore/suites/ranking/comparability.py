"""Decide which values of a dataset may be ranked together, and write the footnotes that say why others may not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from splatscore.analysis.comparability import differences
from splatscore.metrics.registry import metric_of
from splatscore.model.benchmarks import BENCHMARKS, dataset_named, scene_key
from splatscore.model.wording import counted
from splatscore.protocol.signature import scoring_differences
from splatscore.stats.columns import is_cost
from splatscore.stats.run_scores import ByScene, RunScores
from splatscore.suites.departures import downscale_of, published_image_departures
from splatscore.suites.ranking.quoted import Quote

_SMALL_AXES = frozenset(
    {"quantiser", "clamp", "render_background", "mask_from_alpha", "psnr_zero_mse", "psnr_at_zero", "lpips_epsilon"}
    | {"lpips_clamp", "ssim_clip_variance", "ssim_clamp", "colour_correction", "fit_poses"}
)
"""The axes that move a dataset's mean by less than the last digit that papers print, or that only add columns."""
_DEFINING_AXES = {"lpips": {"lpips_net", "lpips_input"}, "ssim": {"ssim_border"}}
"""A score's form is known if these axes are. For any other score, `psnr_pooling` stands for a whole protocol."""
_NETWORKS = {"vgg": "VGG", "alex": "AlexNet"}
_LPIPS_INPUTS = {"unit": "[0, 1]", "signed": "[−1, 1]"}


@dataclass(frozen=True)
class Note:
    text: str
    bars_rank: bool = False
    is_doubt: bool = False
    """Whether it only says that something is not known. It is left out where the value has no rank anyway."""


def unranked(reason: str) -> Note:
    return Note(f"Not ranked: {reason}.", bars_rank=True)


def doubt(text: str) -> Note:
    return Note(text, is_doubt=True)


def lpips_form(axes: Mapping[str, Any]) -> str:
    network = _NETWORKS.get(axes.get("lpips_net", ""), "an unknown network")
    return network + (f" on inputs in {_LPIPS_INPUTS[axes['lpips_input']]}" if "lpips_input" in axes else "")


def split_by_comparability(runs: Mapping[str, ByScene], score: str) -> tuple[list[str], dict[str, dict[str, str]]]:
    """Return the largest set of methods that are comparable on a score, and each other method's reason by scene.

    Methods that have every scene count first. Among sets of the same size, the one with the most views is chosen, since
    a half-written run has fewer. After that, the first method's set is chosen.
    """
    most = max(map(len, runs.values()), default=0)

    def conflict(method: str, others: Sequence[str]) -> dict[str, str]:
        """Checking every pair would be slow. The first method and the best documented one stand for the others."""
        best = max(
            others, key=lambda other: (all(seeds[0].protocol for seeds in runs[other].values()), len(runs[other]))
        )
        for other in dict.fromkeys([others[0], best]):
            if reasons := _reasons(runs[other], runs[method], score):
                subject = "its seeds differ" if other == method else f"it differs from {other}"
                return {scene: f"{subject} in {reason}" for scene, reason in reasons.items()}
        return {}

    apart = {method: reasons for method in runs if (reasons := conflict(method, [method]))}
    sets: list[list[str]] = []
    for method in runs:
        if method not in apart:
            if (alike := next((others for others in sets if not conflict(method, others)), None)) is None:
                sets.append([method])
            else:
                alike.append(method)

    def size(alike: Sequence[str]) -> tuple[int, int, int]:
        views = sum(len(seeds[0].views) for seeds in runs[alike[0]].values())
        return sum(len(runs[each]) == most for each in alike), len(alike), views

    largest = max(sets, key=size, default=[])
    others = [method for method in runs if method not in largest and method not in apart]
    apart |= {method: reasons for method in others if (reasons := conflict(method, largest))}
    return [method for method in runs if method not in apart], apart


def _reasons(reference: ByScene, runs: ByScene, score: str) -> dict[str, str]:
    found = {}
    for scene in reference.keys() & runs.keys():
        for run in runs[scene]:
            if run is not reference[scene][0] and (reasons := differences(reference[scene][0], run, [score])):
                found[scene] = " and ".join(reasons)
    return dict(sorted(found.items()))


def is_form_known(axes: Mapping[str, Any], score: str) -> bool:
    metric = metric_of(score)
    return bool(metric and metric.family != "image") or _DEFINING_AXES.get(score, {"psnr_pooling"}) <= axes.keys()


def quote_notes(
    quote: Quote, score: str, dataset: str, scenes: Sequence[str], own: Sequence[RunScores], axes: Mapping[str, Any]
) -> Iterator[Note]:
    """Yield the footnotes of a quoted value. It is ranked against the runs `own`, whose protocol is `axes`."""
    yield from _scene_notes(quote, dataset, scenes)
    if is_cost(score):
        if score not in {"bytes", "splats"}:
            yield unranked("it was timed on other hardware")
        return
    metric = metric_of(score)
    if metric and metric.family != "image":
        if quote.protocol and (others := {run.preset for run in own if run.preset} - {quote.protocol}):
            yield unranked(f"its protocol is {quote.protocol}, not {min(others)}")
        return
    shared = (quote.axes.keys() & axes.keys()) - _SMALL_AXES
    theirs, ours = ({axis: each[axis] for axis in shared} for each in (quote.axes, axes))
    if differing := scoring_differences(theirs, ours, [score]):
        is_lpips = differing[0].startswith("lpips")
        yield unranked(f"its LPIPS uses {lpips_form(quote.axes)}" if is_lpips else f"it differs in {differing[0]}")
    elif not is_form_known(quote.axes, score):
        yield doubt("The paper's protocol is not known, so this value may not be comparable.")
    yield from _size_notes(quote, own)


def _scene_notes(quote: Quote, dataset: str, scenes: Sequence[str]) -> Iterator[Note]:
    count = len(scenes)
    if quote.by_scene:
        if 0 < count < len(quote.by_scene):
            yield Note(f"The paper's scores on the same {counted(count, 'scene')}, not on all {len(quote.by_scene)}.")
        elif not count:
            yield Note(
                f"A mean over {counted(len(quote.by_scene), 'scene')}. The scenes of the other rows are not known."
            )
        return
    usual = {len(benchmark.scenes) for benchmark in BENCHMARKS.values() if benchmark.dataset == dataset_named(dataset)}
    are_others = quote.scenes and set(map(scene_key, quote.scenes)) != set(map(scene_key, scenes))
    if count and quote.scene_count and (quote.scene_count != count or are_others):
        yield unranked(f"it is a mean over {counted(quote.scene_count, 'scene')}, and not over these {count}")
    elif count and not quote.scene_count and usual and count < min(usual):
        yield unranked(f"it is a mean over the whole dataset, and not over {counted(count, 'scene')}")
    elif not (count and quote.scene_count):
        yield doubt("It is not known whether this mean is over the same scenes.")


def _size_notes(quote: Quote, own: Sequence[RunScores]) -> Iterator[Note]:
    factors = {downscale_of(run.result) if run.result else None for run in own}
    if quote.sizes and (found := published_image_departures(quote.sizes, own)):
        yield unranked(f"the other rows have another resolution or other views than the paper: {found[0]}")
    elif quote.downscale and (others := factors - {quote.downscale, None}):
        yield unranked(
            f"its resolution is 1/{quote.downscale:g} of the images' size, not 1/{min(filter(None, others)):g}"
        )
    elif own and (None in factors or not (quote.sizes or quote.downscale)):
        yield doubt("It is not known whether the resolution is the same.")
