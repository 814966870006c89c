"""Write the paragraph that tells a paper's reader how the scores were made."""

from collections.abc import Sequence
from typing import Any

from splatscore.metrics.lpips.networks import NETWORKS
from splatscore.metrics.registry import known_metrics, label_of
from splatscore.model.wording import joined
from splatscore.protocol.axes import AXES, axes_moving, axes_of
from splatscore.protocol.values import format_value
from splatscore.reporting.answers.regions import region_blocks
from splatscore.reporting.wording import views_of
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
    """A result's axis values. It records which axes the text has mentioned."""

    def __init__(self, result: Result) -> None:
        self.values = {axis: format_value(result.protocol.get(axis, AXES[axis].default)) for axis in AXES}
        self.mentioned: set[str] = set()

    def __getitem__(self, axis: str) -> str:
        self.mentioned.add(axis)
        return self.values[axis]

    def unmentioned(self, among: Sequence[str]) -> list[str]:
        """List the axes that differ from `standard` and have no sentence, so that a new axis is never left out."""
        return [
            f"{axis}={self.values[axis]}"
            for axis in among
            if axis not in self.mentioned
            and self.values[axis].replace("Infinity", "inf") != format_value(AXES[axis].default)
        ]


def methods_paragraph(*results: Result, comparison: Comparisons | None = None) -> str:
    """Write the paragraph for one result, or for several that are comparable."""
    first = results[0]
    axes = _Axes(first)
    named = {*known_metrics("image"), "depth_rmse", "normal_rmse"}
    metrics = [score for score in first.mean if score in named]
    version: Any = first.provenance.get("versions", {}).get("splatscore", "")
    sentences = [
        f"We report {joined(map(label_of, metrics))} on {_views(results, axes)}, "
        f"computed by {f'splatscore {version}'.strip()} under its {first.preset} protocol.",
        _truth(first, axes),
        *_rendering_rules(results),
        _render(axes, rendered=any(map(_is_rendered, results))),
        *_pair(axes),
        *_metrics(metrics, axes),
        _averaging(axes),
    ]
    if trained := [result.name for result in results if result.held_out is False]:
        sentences.append(f"These views were not held out from the training of {joined(trained)}.")
    if any(score != "psnr" and "/" not in score for view in first.views for score in view.pools):
        sentences.append("Depth and normal errors pool the valid pixels of all views.")
        sentences += [note for note in region_blocks(first) if isinstance(note, str)]
    if regions := first.details.get("regions"):
        names = [
            f"{name} (on its bounding box)" if facts["scored_on"] == "box" else name for name, facts in regions.items()
        ]
        sentences.append(f"We also score {joined(names)}, with masks that depend on no prediction.")
    stages = axes_of("pair", "metric") if _is_prepared(first) else axes_of("truth", "pair", "metric")
    metric_axes = {axis for metric in metrics for axis in axes_moving(metric)}
    relevant = [axis for axis in stages if not AXES[axis].metadata["metrics"] or axis in metric_axes]
    if further := axes.unmentioned(relevant):
        sentences.append(f"Further settings: {', '.join(further)}.")
    if comparison:
        sentences.append(statistics_sentence(comparison))
    signatures = list(dict.fromkeys(result.signature for result in results))
    heading = "Signatures" if len(signatures) > 1 else "Signature"
    return " ".join([*sentences, f"{heading}: {'; '.join(signatures)}."])


def statistics_sentence(answer: Comparisons) -> str:
    unit = next((row.unit for row in answer.comparisons if row.unit != "none"), None)
    if unit is None:
        return "With a single score a side, differences have no interval."
    method = "t intervals that allow for correlation between neighbouring views" if unit == "view" else "t intervals"
    if answer.interval != "calibrated":
        method = f"bootstrap intervals ({answer.interval}, {answer.resamples:,} resamples, seed {answer.seed})"
    corrected = f", Holm-corrected over {len(answer.methods) - 1} candidates" if len(answer.methods) > 2 else ""
    has_one_run = all(item.runs <= len(item.scenes) for item in answer.methods)
    noise = " With one run of each method, the intervals leave out training noise." if has_one_run else ""
    return (
        f"Differences from {answer.baseline} are taken over {unit}s, with {100 * answer.confidence:g}% {method}. "
        f"Tests are two-sided{corrected}.{noise}"
    )


def _is_rendered(result: Result) -> bool:
    return bool(result.inputs.get("prediction", {}).get("kind") == "splats")


def _is_prepared(result: Result) -> bool:
    return bool(result.inputs.get("truth", {}).get("prepared"))


def _views(results: Sequence[Result], axes: _Axes) -> str:
    result = results[0]
    views = views_of(len(result.views), result.split)
    truth = result.inputs.get("truth", {})
    rule = axes["split"] if axes["split"].startswith(("every-", "fraction-")) else ""
    is_by_rule = "split" not in result.decisions or result.decisions["split"].source != "dataset"
    if not rule and is_by_rule and result.split == "test" and truth.get("kind") in {"colmap", "llff"}:
        rule = "" if _is_prepared(result) else axes["holdout"]
    if rule.startswith("every-"):
        views += f" (one in {rule.removeprefix('every-')}, in {axes['holdout_order']} order)"
    if index := result.details.get("index"):
        views += f" of {index['scenes']:,} scenes (evaluation index {index['hash']})"
        views += f", {len(index['input_views']):,} of which are also input frames" if index["input_views"] else ""
    if missing := max(map(_count_missing, results)):
        views += f", leaving out {missing:,} of the {len(result.views) + missing:,} that had no render or no photo"
    return views


def _count_missing(result: Result) -> int:
    """Count the test views that were not scored. A note about missing photos may concern training views instead."""
    lists = (
        finding.evidence.get("views", finding.evidence.get("images", ()))
        for finding in result.findings
        if finding.code in {"missing-views", "missing-images"} and finding.severity == "warning"
    )
    return max(map(len, lists), default=0)


def _averaging(axes: _Axes) -> str:
    over = "each scene's views and then over scenes" if axes["mean_over"] == "scenes" else "views"
    pooled = ", but PSNR is that of the views' mean squared error" if axes["aggregation"] == "pooled" else ""
    return f"Each score is the mean over {over}{pooled}."


def _colour(value: str) -> str:
    return f"RGB ({value})" if "," in value else value


def _truth(result: Result, axes: _Axes) -> str:
    if "sizes" in result.details:
        return "The ground truth is a second splat model, rendered from the same cameras and by the same rules."
    if _is_prepared(result):
        return "The ground truth is as the trainer saved it, already resized and composited."
    steps = []
    if axes["crop_to"]:
        size = axes["crop_to"].replace("x", "×")
        steps.append(f"is scaled with a {axes['resize_filter']} filter and cropped to the central {size} pixels")
    if axes["downscale"] != "1":
        resized = axes["downscale_from"] == "resize"
        source = f"with a {axes['resize_filter']} filter" if resized else "from the dataset's reduced copies"
        if axes["downscale_from"] == "shipped-unless-jpg":
            source += " (or resized from the originals if those copies are JPEG)"
        steps.append(f"is downscaled by {axes['downscale']} {source}")
    elif axes["size_cap"] != "0":
        side = "width" if "width" in axes.values["cap_rule"] else "longer side"
        steps.append(f"has its {side} limited to {axes['size_cap']} pixels")
    background = _colour(axes["truth_background"])
    if axes.values["truth_alpha"] == "drop":
        axes.mentioned.add("truth_alpha")
        steps.append("has any alpha channel dropped")
    else:
        steps.append(f"is composited on {background} where it is transparent")
    return f"The ground truth {joined(steps if len(steps) > 1 else ['keeps its stored size', *steps])}."


def _rendering_rules(results: Sequence[Result]) -> list[str]:
    """Describe each model's rendering rules. They belong to the model, so comparable results may differ in them."""
    names_by_way: dict[str, list[str]] = {}
    for result in filter(_is_rendered, results):
        axes = _Axes(result)
        way = f"antialiasing {axes['antialiasing']} and a dilation of {axes['dilation']} square pixels"
        if others := axes.unmentioned(axes_of("rasteriser")):
            way += f" ({', '.join(others)})"
        names_by_way.setdefault(way, []).append(result.name)
    return [
        f"{'Splats' if len(names) == len(results) else f'The splats of {joined(names)}'} are rendered with {way}."
        for way, names in names_by_way.items()
    ]


def _render(axes: _Axes, *, rendered: bool) -> str:
    background = axes["render_background"]
    steps = ["clamped to [0, 1]" if axes["clamp"] == "on" else "not clamped", _QUANTISERS[axes["quantiser"]]]
    behind = f"composited on {_colour(background)}" + ("" if rendered else " where they have alpha")
    return f"Renders are {joined(['given no background' if background == 'none' else behind, *steps])}."


def _pair(axes: _Axes) -> list[str]:
    sentences = {
        "Both are converted to linear light.": axes["colour_space"] == "linear",
        "Alpha counts as a fourth channel.": axes["alpha_channel"] == "on",
        "The ground truth's mask weights every mean.": axes["mask"] == "weighted",
        "Where the ground truth has a mask, both are set to zero outside it.": axes["mask"] == "zeroed",
        "Where the ground truth has a mask, only the pixels inside it are scored.": axes["mask"] == "binary",
        "Where the ground truth has a mask, both are filled with white outside it, and PSNR uses the pixels inside.": (
            axes["mask"] == "white"
        ),
        f"Only the {axes['crop_half']} half is scored.": axes["crop_half"] != "none",
        f"A {axes['crop_border']}-pixel border is left out.": axes["crop_border"] != "0",
    }
    if axes["colour_correction"] != "none":
        half = "the left half of " if axes["correction_pixels"] == "left-half" else ""
        fit = f"a per-view {axes['colour_correction']} fit of the render's colours to {half}the ground truth"
        sentences[f"Scores marked cc follow {fit}."] = True
    if axes["fit_poses"] != "none":
        half = "the left half of " if axes["fit_poses"] == "left-half" else ""
        fit = f"refining each camera against {half}its ground truth image with the model frozen"
        sentences[f"Scores marked fit follow {fit}, by splatscore's Gauss-Newton optimiser."] = True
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
        "ssim_sk": "SSIM_sk is scikit-image's default, with a uniform 7×7 window and a data range of 1.",
        "ssim_sk2": "SSIM_sk2 is scikit-image's default, with a uniform 7×7 window and a data range of 2.",
        "avge": "AVGE is the geometric mean of the MSE, √(1 − SSIM) and LPIPS of each view.",
        "dssim_ms": "DSSIM_ms is (1 − MS-SSIM)/2.",
        "dssim_ssim": "DSSIM_ssim is (1 − SSIM)/2.",
        "dssim_sk2": "DSSIM_sk2 is (1 − SSIM)/2, with a uniform 7×7 window and a data range of 2.",
    }
    return [sentences[metric] for metric in metrics if metric in sentences]
