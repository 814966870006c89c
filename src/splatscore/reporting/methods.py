"""The paragraph that tells a paper's reader how the scores were made."""

from collections.abc import Sequence
from typing import Any

from splatscore.metrics.lpips.networks import NETWORKS
from splatscore.model.measures import IMAGE_MEASURES, label_of
from splatscore.protocol.axes import AXES, axes_of
from splatscore.protocol.values import format_value
from splatscore.reporting.regions import region_blocks
from splatscore.reporting.wording import joined, views_of
from splatscore.results.analysis import Comparisons
from splatscore.results.result import Result

_WINDOWS = {
    "gaussian": "an 11×11 Gaussian window (σ = 1.5)",
    "narrow": "an 11×11 Gaussian window (σ = 2/3)",
    "lopsided": "OpenSplat's 11×11 window",
    "ngp": "instant-ngp's 5×5 window",
    "uniform-7": "a uniform 7×7 window",
}
_BORDERS = {
    "valid": "no padding",
    "zero": "zero padding",
    "mirror": "mirror padding",
    "symmetric": "symmetric padding",
}
_QUANTISERS = {
    "round": "rounded to 8 bits",
    "half-up": "rounded half up to 8 bits",
    "floor": "truncated to 8 bits",
    "none": "not quantised",
}


class _Axes:
    """A result's protocol, which keeps track of the axes that the text has covered."""

    def __init__(self, result: Result) -> None:
        self.values = {axis: format_value(result.protocol.get(axis, AXES[axis].default)) for axis in AXES}
        self.told: set[str] = set()

    def __getitem__(self, axis: str) -> str:
        self.told.add(axis)
        return self.values[axis]

    def untold(self, among: Sequence[str]) -> list[str]:
        """Those that depart from `standard`, so that no axis, however new, goes unmentioned."""
        return [
            f"{axis}={self.values[axis]}"
            for axis in among
            if axis not in self.told
            and self.values[axis].replace("Infinity", "inf") != format_value(AXES[axis].default)
        ]


def methods_paragraph(*results: Result, comparison: Comparisons | None = None) -> str:
    """For one result, or for several that are comparable."""
    first = results[0]
    axes = _Axes(first)
    named = {*IMAGE_MEASURES, "depth_rmse", "normal_rmse"}
    metrics = [score for score in first.mean if score in named]
    version: Any = first.provenance.get("versions", {}).get("splatscore", "")
    sentences = [
        f"We report {joined(map(label_of, metrics))} on {_views(first, axes)}, "
        f"computed by {f'splatscore {version}'.strip()} under its {first.preset} protocol.",
        _truth(first, axes),
        *_drawing(results),
        _render(axes, drawn=any(map(_is_drawn, results))),
        *_pair(axes),
        *_metrics(metrics, axes),
        "Each score is the mean over views"
        + (", but PSNR is that of their mean squared error." if axes["aggregation"] == "pooled" else "."),
    ]
    if any(score != "psnr" and "/" not in score for view in first.views for score in view.pools):
        sentences.append("Depth and normal errors pool the valid pixels of all views.")
        sentences += [note for note in region_blocks(first) if isinstance(note, str)]
    if regions := first.details.get("regions"):
        names = [name + " (on its bounding box)" * (facts["scored_on"] == "box") for name, facts in regions.items()]
        sentences.append(f"We also score {joined(names)}, with masks that depend on no prediction.")
    stages = axes_of("pair", "metric") if _is_prepared(first) else axes_of("truth", "pair", "metric")
    relevant = [axis for axis in stages if AXES[axis].metadata["metrics"] in {"", *metrics}]
    if further := axes.untold(relevant):
        sentences.append(f"Further settings: {', '.join(further)}.")
    if comparison:
        sentences.append(statistics_sentence(comparison))
    signatures = list(dict.fromkeys(result.signature for result in results))
    return " ".join([*sentences, f"Signature{'s' * (len(signatures) > 1)}: {'; '.join(signatures)}."])


def statistics_sentence(answer: Comparisons) -> str:
    unit = next((row.unit for row in answer.comparisons if row.unit != "none"), None)
    if unit is None:
        return "With a single score a side, differences have no interval."
    method = "t intervals" + " that allow for correlation between neighbouring views" * (unit == "view")
    if answer.interval != "calibrated":
        method = f"bootstrap intervals ({answer.interval}, {answer.resamples:,} resamples, seed {answer.seed})"
    corrected = f", Holm-corrected over {len(answer.methods) - 1} candidates" * (len(answer.methods) > 2)
    noise = " With one run of each method, the intervals leave out training noise."
    return (
        f"Differences from {answer.baseline} are taken over {unit}s, with {100 * answer.confidence:g}% {method}. "
        f"Tests are two-sided{corrected}.{noise * all(item.runs <= len(item.scenes) for item in answer.methods)}"
    )


def _is_drawn(result: Result) -> bool:
    return bool(result.inputs.get("prediction", {}).get("kind") == "splats")


def _is_prepared(result: Result) -> bool:
    return bool(result.inputs.get("truth", {}).get("prepared"))


def _views(result: Result, axes: _Axes) -> str:
    views = views_of(len(result.views), result.split)
    truth = result.inputs.get("truth", {})
    rule = axes["split"] if axes["split"].startswith(("every-", "fraction-")) else ""
    if not rule and result.split == "test" and not _is_prepared(result) and truth.get("kind") in {"colmap", "llff"}:
        rule = axes["holdout"]
    if rule.startswith("every-"):
        views += f" (one in {rule.removeprefix('every-')}, in {axes['holdout_order']} order)"
    if missing := next((f.evidence.get("views") for f in result.findings if f.code == "missing-views"), None):
        views += f", leaving out {len(missing)} that had no render or no photo"
    return views


def _colour(value: str) -> str:
    return f"RGB ({value})" if "," in value else value


def _truth(result: Result, axes: _Axes) -> str:
    if "sizes" in result.details:
        return "The truth is a second splat model, drawn from the same cameras and by the same rules."
    if _is_prepared(result):
        return "The ground truth is as the trainer saved it, already resized and composited."
    steps = []
    if axes["downscale"] != "1":
        resized = axes["downscale_from"] == "resize"
        source = f"with a {axes['resize_filter']} filter" if resized else "from the dataset's reduced copies"
        source += " (resized afresh where they are JPEG)" * (axes["downscale_from"] == "shipped-unless-jpg")
        steps.append(f"is downscaled by {axes['downscale']} {source}")
    elif axes["size_cap"] != "0":
        side = "width" if "width" in axes.values["cap_rule"] else "longer side"
        steps.append(f"has its {side} limited to {axes['size_cap']} pixels")
    background = _colour(axes["truth_background"])
    if axes.values["truth_alpha"] == "drop":
        axes.told.add("truth_alpha")
        steps.append("has any alpha channel dropped")
    else:
        steps.append(f"is composited on {background} where it is transparent")
    return f"The ground truth {joined(steps if len(steps) > 1 else ['keeps its stored size', *steps])}."


def _drawing(results: Sequence[Result]) -> list[str]:
    """How a model is drawn belongs to the model, so comparable results may differ in it."""
    names_by_way: dict[str, list[str]] = {}
    for result in filter(_is_drawn, results):
        axes = _Axes(result)
        way = f"antialiasing {axes['antialiasing']} and a dilation of {axes['dilation']} square pixels"
        if others := axes.untold(axes_of("rasteriser")):
            way += f" ({', '.join(others)})"
        names_by_way.setdefault(way, []).append(result.name)
    return [
        f"{'Splats' if len(names) == len(results) else f'The splats of {joined(names)}'} are drawn with {way}."
        for way, names in names_by_way.items()
    ]


def _render(axes: _Axes, *, drawn: bool) -> str:
    background = axes["render_background"]
    steps = ["clamped to [0, 1]" if axes["clamp"] == "on" else "not clamped", _QUANTISERS[axes["quantiser"]]]
    behind = f"composited on {_colour(background)}" + " where they have alpha" * (not drawn)
    return f"Renders are {joined(['given no background' if background == 'none' else behind, *steps])}."


def _pair(axes: _Axes) -> list[str]:
    sentences = {
        "Both are converted to linear light.": axes["colour_space"] == "linear",
        "Alpha counts as a fourth channel.": axes["alpha_channel"] == "on",
        "The truth's mask weights every mean.": axes["mask"] == "weighted",
        "Where the truth has a mask, both are set to zero outside it.": axes["mask"] == "zeroed",
        f"Only the {axes['crop_half']} half is scored.": axes["crop_half"] != "none",
        f"A {axes['crop_border']}-pixel border is left out.": axes["crop_border"] != "0",
        f"Scores marked cc follow a per-view {axes['colour_correction']} fit of the render's colours to the truth.": (
            axes["colour_correction"] != "none"
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _metrics(metrics: Sequence[str], axes: _Axes) -> list[str]:
    joint = axes["psnr_pooling"] == "joint"
    channels = "each colour channel" if axes["ssim_channels"] == "rgb" else "luminance"
    inputs = "[−1, 1]" if axes["lpips_input"] == "signed" else "[0, 1]"
    sentences = {
        "psnr": "PSNR takes one mean squared error over all channels."
        if joint
        else "PSNR is taken for each channel and then averaged.",
        "ssim": f"SSIM uses {_WINDOWS[axes['ssim_window']]} on {channels}, with {_BORDERS[axes['ssim_border']]}.",
        "lpips": f"LPIPS uses {NETWORKS[axes['lpips_net']].title} with inputs in {inputs}.",
    }
    return [sentences[metric] for metric in metrics if metric in sentences]
