"""The axes of a protocol. To add one, add a field here and read it in the step that it belongs to."""

import re
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias

Stage: TypeAlias = Literal["views", "truth", "rasteriser", "pair", "metric"]
"""The step in which an axis acts.

The steps choose the views, prepare the ground truth, render a model, prepare the pair of images, and score the pair.
"""

Colour: TypeAlias = tuple[float, float, float]
Background: TypeAlias = Colour | Literal["auto"]
BLACK: Colour = (0.0, 0.0, 0.0)
WHITE: Colour = (1.0, 1.0, 1.0)

AlphaRule: TypeAlias = Literal[
    "float", "drop", "floor64", "floor64-last", "floor32", "floor-bytes", "premultiply", "linear"
]
Quantiser: TypeAlias = Literal["round", "half-up", "floor", "none"]

NAMED_SPLITS = ("test", "val", "val-else-test", "train", "all")
HOLDOUT_RULE = re.compile(r"(?:every|monogs|splatam)-[1-9]\d*|fraction-0?\.\d+|nerfstudio|dtu")

COMPUTED_FROM = {
    "avge": ("psnr", "ssim", "lpips"),
    "avge_sk": ("psnr", "ssim_sk", "lpips"),
    "dssim_ssim": ("ssim",),
    "dssim_sk2": ("ssim_sk2",),
    "dssim_ms": ("ms_ssim",),
}
"""The metrics that are a formula of other metrics, and so move with the axes of those."""
_FIXED_SSIM_FORMS = ("ssim_sk", "ssim_sk2", "ms_ssim")


def _axis(
    default: Any,
    stage: Stage,
    meaning: str,
    *,
    metrics: str = "",
    prefix: str = "",
    within: tuple[float, float] | None = None,
) -> Any:
    """Declare an axis. `within` gives the limits of a number.

    An axis with `metrics` moves only that metric. An axis with `prefix` moves only scores such as `cc/psnr`.
    """
    metadata = {"stage": stage, "meaning": meaning, "metrics": metrics, "prefix": prefix, "within": within}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Every choice that can move a score. The defaults are the `standard` preset."""

    split: str = _axis(
        "test", "views", "Views to score: test, val, val-else-test, train, all, a holdout rule or a file of names"
    )
    holdout: str = _axis(
        "every-8",
        "views",
        "Rule that chooses the test views where the dataset lists none: "
        "every-N, fraction-F, nerfstudio, dtu, monogs-N or splatam-N",
    )
    holdout_order: Literal["name", "stem", "natural", "id", "file", "name-if-colmap"] = _axis(
        "name", "views", "Order in which that rule counts the views; name-if-colmap uses file order for other formats"
    )
    own_split: bool = _axis(True, "views", "Use the dataset's own test views, if it lists some")
    train_views: int = _axis(
        0, "views", "Number of training views in a sparse-view split of photos, or 0 for all", within=(0, 1_000_000)
    )
    blender_views: Literal["all", "dietnerf", "first-8"] = _axis(
        "all", "views", "Sparse-view split of Blender data: every 8th test view, and 8 training views"
    )
    keyframes: str = _axis("", "views", "File that lists a SLAM run's keyframes, which are not used as test views")
    index_hash: str = _axis("", "views", "Hash of a feed-forward benchmark's evaluation index; --index sets it")

    camera_file: Literal["usual", "any-colmap"] = _axis(
        "usual",
        "truth",
        "Look for cameras in the usual places, or first take the largest COLMAP model in any subfolder",
    )
    images: str = _axis("", "truth", "Folder of photos in the dataset, if it is not the usual one")
    downscale: float = _axis(1.0, "truth", "Factor by which the ground truth is made smaller", within=(1, 1024))
    downscale_from: Literal["resize", "shipped", "shipped-unless-jpg"] = _axis(
        "resize", "truth", "Resize the photos, or read the dataset's images_N folder"
    )
    size_cap: int = _axis(0, "truth", "Largest size in pixels, or 0; applies when downscale is 1", within=(0, 65536))
    cap_rule: Literal["width", "exact-width", "long-side", "halve"] = _axis(
        "width", "truth", "How the cap applies: limit the width, set the width, limit the long side, or halve to fit"
    )
    size_rounding: Literal["even", "half-up", "floor", "ceil"] = _axis("even", "truth", "Rounding of a downscaled size")
    crop_to: str = _axis("", "truth", "Size such as 256x256: scale the ground truth to cover it, and keep the centre")
    resize_filter: Literal["bicubic", "bilinear", "lanczos", "box", "nearest", "unfiltered"] = _axis(
        "bicubic", "truth", "Filter that resizes the ground truth"
    )
    intrinsics: Literal["true-ratio", "factor", "gsplat"] = _axis(
        "true-ratio", "truth", "Scale the camera by the true size ratio, by the nominal factor, or as gsplat does"
    )
    undistort: Literal["crop", "gsplat", "nerfstudio", "nerfbaselines", "same-camera", "none", "ignore"] = _axis(
        "crop",
        "truth",
        "How a distorted photo is undistorted; none keeps it, for saved renders; ignore also treats it as a pinhole",
    )
    truth_alpha: AlphaRule = _axis("float", "truth", "Formula that composites transparent ground truth")
    photo_alpha: AlphaRule | Literal["same"] = _axis(
        "same", "truth", "That formula for datasets of photos (COLMAP, nerfstudio), if a trainer uses another"
    )
    alpha_order: Literal["before-resize", "after-resize", "after-resize-straight"] = _axis(
        "before-resize", "truth", "When transparent ground truth is composited; a straight resize does not premultiply"
    )
    truth_background: Background = _axis("auto", "truth", "Colour behind transparent ground truth")
    truth_quantiser: Quantiser | Literal["same"] = _axis(
        "same", "truth", "How the ground truth is converted to 8 bits; same follows quantiser"
    )
    mask_from_depth: bool = _axis(
        False, "truth", "Make the mask from a depth map: a pixel is valid where its value is above 0"
    )
    mask_downscale: int = _axis(
        1, "truth", "Shrink the mask by this factor, and resize both images to its size", within=(1, 64)
    )

    principal_point: bool = _axis(True, "rasteriser", "Use the camera's principal point, not the image centre")
    near: float = _axis(0.01, "rasteriser", "Splats nearer than this are dropped", within=(1e-9, 1e9))
    dilation: float = _axis(0.3, "rasteriser", "Variance added on screen, in square pixels", within=(0, 100))
    antialiasing: Literal["auto", "on", "off"] = _axis(
        "auto", "rasteriser", "Lower each splat's opacity to make up for dilation"
    )
    compensation: Literal["floored", "plain", "mip-splatting"] = _axis(
        "floored", "rasteriser", "Formula that antialiasing uses"
    )
    alpha_cap: float = _axis(0.99, "rasteriser", "Largest alpha of one splat", within=(0.01, 1))
    stop_rule: Literal["below", "at-or-below"] = _axis(
        "below", "rasteriser", "Blending stops when transmittance would fall below, or to, 1e-4"
    )
    footprint: Literal["none", "inria", "gsplat-1.4"] = _axis(
        "none", "rasteriser", "Cut off each splat outside the 3σ tile rectangle of this rasteriser"
    )

    render_background: Background | Literal["none"] = _axis("auto", "pair", "Colour behind the render")
    resize_render: bool = _axis(False, "pair", "Resize a render of another size with a bicubic filter")
    clamp: bool = _axis(True, "pair", "Clamp the render to [0, 1]")
    quantiser: Quantiser = _axis("round", "pair", "How the render is converted to 8 bits")
    colour_space: Literal["stored", "linear"] = _axis("stored", "pair", "Score values as stored, or in linear light")
    alpha_channel: bool = _axis(False, "pair", "Count alpha as a fourth channel")
    mask: Literal["none", "weighted", "zeroed", "binary", "white"] = _axis(
        "none",
        "pair",
        "Use of the ground truth's mask: weight the means, zero both images outside it, score the pixels above 0, "
        "or fill both images with white outside it and score the pixels at 1",
    )
    mask_from_alpha: bool = _axis(True, "pair", "Use the ground truth's alpha as the mask of a view that has none")
    crop_border: int = _axis(0, "pair", "Pixels cut from every side", within=(0, 32768))
    crop_half: Literal["none", "left", "right"] = _axis("none", "pair", "Half of the image that is scored")
    colour_correction: Literal["none", "affine", "inverse-affine", "quadratic"] = _axis(
        "none", "pair", "Fit the render's colours to the ground truth, and add cc/ scores to the raw ones", prefix="cc"
    )
    correction_pixels: Literal["scored", "left-half"] = _axis(
        "scored", "pair", "Pixels on which the colour correction is fitted", prefix="cc"
    )
    fit_poses: Literal["none", "whole", "left-half"] = _axis(
        "none",
        "pair",
        "Refine each camera on the whole image or its left half, and add fit/ scores to the raw ones",
        prefix="fit",
    )

    mean_over: Literal["views", "scenes"] = _axis(
        "views", "metric", "Average over all views, or first within each scene of views named SCENE/FRAME"
    )
    psnr_pooling: Literal["joint", "per-channel"] = _axis(
        "joint", "metric", "One MSE over all channels, or the mean of a PSNR for each", metrics="psnr"
    )
    psnr_values: Literal["all", "nonzero"] = _axis(
        "all", "metric", "Count all values, or only those where the ground truth is above 0", metrics="psnr"
    )
    psnr_peak: float = _axis(1.0, "metric", "Peak value, where white is 1", metrics="psnr", within=(1e-9, 1e9))
    psnr_log_base: float = _axis(10.0, "metric", "Base of the logarithm", metrics="psnr", within=(1.001, 1e9))
    psnr_zero_mse: float = _axis(0.0, "metric", "An MSE up to this counts as no error", metrics="psnr", within=(0, 1))
    psnr_at_zero: float = _axis(float("inf"), "metric", "PSNR at no error", metrics="psnr", within=(0, float("inf")))
    aggregation: Literal["mean", "pooled"] = _axis(
        "mean", "metric", "Mean of the views' PSNR, or PSNR of their mean MSE", metrics="psnr"
    )
    ssim_window: Literal["gaussian", "narrow", "lopsided", "ngp", "uniform-7"] = _axis(
        "gaussian",
        "metric",
        "Window: 11 taps with σ = 1.5 or 2/3, OpenSplat's, instant-ngp's, or a box",
        metrics="ssim",
    )
    ssim_border: Literal["valid", "zero", "mirror", "symmetric"] = _axis(
        "valid", "metric", "Drop the border, or pad it with zeros or a mirror without or with the edge", metrics="ssim"
    )
    ssim_k1: float = _axis(0.01, "metric", "Constant of the luminance term", metrics="ssim", within=(1e-6, 1))
    ssim_k2: float = _axis(0.03, "metric", "Constant of the structure term", metrics="ssim", within=(1e-6, 1))
    ssim_range: Literal["unit", "data"] = _axis("unit", "metric", "Range that scales the constants", metrics="ssim")
    ssim_channels: Literal["rgb", "luma"] = _axis("rgb", "metric", "Score each channel, or luminance", metrics="ssim")
    ssim_sample_covariance: bool = _axis(False, "metric", "Scale variances by n/(n − 1)", metrics="ssim")
    ssim_clip_variance: bool = _axis(False, "metric", "Keep variances from going negative", metrics="ssim")
    ssim_clamp: bool = _axis(False, "metric", "Clamp the map to [−1, 1]", metrics="ssim")
    ssim_mask: Literal["weighted", "eroded", "partial", "ignored"] = _axis(
        "weighted",
        "metric",
        "With a mask: weight the map, keep windows fully inside, use partial convolutions, or score the whole image",
        metrics="ssim",
    )
    lpips_net: Literal["vgg", "alex"] = _axis("vgg", "metric", "Network", metrics="lpips")
    lpips_input: Literal["signed", "unit"] = _axis(
        "signed", "metric", "Feed the network [−1, 1], as it was fitted, or [0, 1]", metrics="lpips"
    )
    lpips_clamp: bool = _axis(False, "metric", "Clamp the render for LPIPS, even where clamp is off", metrics="lpips")
    lpips_epsilon: Literal["outside", "inside"] = _axis(
        "outside", "metric", "Place of the epsilon, relative to the norm's square root", metrics="lpips"
    )
    lpips_mask: Literal["weighted", "eroded", "zeroed", "ignored"] = _axis(
        "weighted",
        "metric",
        "With a mask: weight the maps, keep features fully inside, zero the images first, or score the whole image",
        metrics="lpips",
    )


AXES = {axis.name: axis for axis in fields(Protocol)}


def axes_of(*stages: Stage) -> list[str]:
    return [name for name, axis in AXES.items() if axis.metadata["stage"] in stages]


def axes_moving(metric: str) -> list[str]:
    """List the axes that belong to this metric, or to the metrics from which it is computed."""
    if metric in _FIXED_SSIM_FORMS:
        return ["ssim_mask"]
    own = [name for name, axis in AXES.items() if axis.metadata["metrics"] == metric]
    return own + [axis for part in COMPUTED_FROM.get(metric, ()) for axis in axes_moving(part)]


def differing_axes(a: Protocol, b: Protocol) -> list[str]:
    return [name for name in AXES if getattr(a, name) != getattr(b, name)]
