"""The axes of a protocol. To add one, add a field here and read it in the step that it belongs to."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias

Stage: TypeAlias = Literal["views", "truth", "rasteriser", "pair", "metric"]
"""Where an axis acts: choosing views, preparing truth, drawing a model, preparing the pair, or scoring it."""

Colour: TypeAlias = tuple[float, float, float]
Background: TypeAlias = Colour | Literal["auto"]
BLACK: Colour = (0.0, 0.0, 0.0)
WHITE: Colour = (1.0, 1.0, 1.0)

AlphaRule: TypeAlias = Literal["float", "drop", "floor64", "floor32", "floor-bytes", "premultiply", "linear"]
Quantiser: TypeAlias = Literal["round", "half-up", "floor", "none"]


def _axis(
    default: Any, stage: Stage, meaning: str, *, metrics: str = "", within: tuple[float, float] | None = None
) -> Any:
    """`metrics` names the only scores that the axis can move, and `within` bounds a number."""
    return field(default=default, metadata={"stage": stage, "meaning": meaning, "metrics": metrics, "within": within})


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Every choice that can move a score. The defaults are the `standard` preset."""

    split: str = _axis(
        "test", "views", "Views to score: test, val, val-else-test, train, all, every-N, fraction-F or a file of names"
    )
    holdout: str = _axis(
        "every-8", "views", "Test views of a dataset that names none: every-N, fraction-F or nerfstudio"
    )
    holdout_order: Literal["name", "stem", "natural", "id", "file"] = _axis(
        "name", "views", "Order in which the held-out views are counted"
    )
    own_split: bool = _axis(True, "views", "Use the dataset's own test views, where it names some")

    images: str = _axis("", "truth", "Folder of photos inside the dataset, if not its usual one")
    downscale: float = _axis(1.0, "truth", "Factor by which the truth is made smaller", within=(1, 1024))
    downscale_from: Literal["resize", "shipped", "shipped-unless-jpg"] = _axis(
        "resize", "truth", "Resize the photos, or read the dataset's images_N folder"
    )
    size_cap: int = _axis(0, "truth", "Largest size in pixels, or 0; applies when downscale is 1", within=(0, 65536))
    cap_rule: Literal["width", "exact-width", "long-side", "halve"] = _axis(
        "width", "truth", "What the cap limits: the width, the width also from below, the long side, or that by halving"
    )
    size_rounding: Literal["even", "half-up", "floor", "ceil"] = _axis("even", "truth", "Rounding of a downscaled size")
    resize_filter: Literal["bicubic", "bilinear", "lanczos", "box", "nearest", "unfiltered"] = _axis(
        "bicubic", "truth", "Filter that resizes the truth"
    )
    intrinsics: Literal["true-ratio", "factor", "gsplat"] = _axis(
        "true-ratio", "truth", "Scale the camera by the true size ratio, by the nominal factor, or as gsplat does"
    )
    undistort: Literal["crop", "gsplat", "nerfstudio", "none"] = _axis(
        "crop", "truth", "How a distorted photo becomes a pinhole one; none keeps it, for saved renders"
    )
    truth_alpha: AlphaRule = _axis("float", "truth", "Arithmetic that flattens transparent truth")
    photo_alpha: AlphaRule | Literal["same"] = _axis(
        "same", "truth", "The same, for datasets of photos (COLMAP, nerfstudio), where a trainer differs"
    )
    alpha_order: Literal["before-resize", "after-resize", "after-resize-straight"] = _axis(
        "before-resize", "truth", "When transparent truth is flattened; a straight resize does not premultiply"
    )
    truth_background: Background = _axis("auto", "truth", "Colour behind transparent truth")
    truth_quantiser: Quantiser | Literal["same"] = _axis(
        "same", "truth", "How truth that is not 8-bit becomes so; same follows quantiser"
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
        "below", "rasteriser", "A pixel ends when transmittance would fall below, or to, 1e-4"
    )
    footprint: Literal["none", "inria", "gsplat-1.4"] = _axis(
        "none", "rasteriser", "Whose 3σ tile rectangle cuts the tails of splats"
    )

    render_background: Background | Literal["none"] = _axis("auto", "pair", "Colour behind the render")
    clamp: bool = _axis(True, "pair", "Clamp the render to [0, 1]")
    quantiser: Quantiser = _axis("round", "pair", "How the render becomes 8-bit")
    colour_space: Literal["stored", "linear"] = _axis("stored", "pair", "Score values as stored, or in linear light")
    alpha_channel: bool = _axis(False, "pair", "Count alpha as a fourth channel")
    mask: Literal["none", "weighted", "zeroed"] = _axis(
        "none", "pair", "Use of the truth's mask: weight the means, or zero both images outside it"
    )
    mask_from_alpha: bool = _axis(True, "pair", "Where a view has no mask file, zeroing uses the truth's alpha")
    crop_border: int = _axis(0, "pair", "Pixels cut from every side", within=(0, 32768))
    crop_half: Literal["none", "left", "right"] = _axis("none", "pair", "Half of the image that is kept")
    colour_correction: Literal["none", "affine", "quadratic"] = _axis(
        "none", "pair", "Fit of the render's colours to the truth, reported beside the raw scores"
    )

    psnr_pooling: Literal["joint", "per-channel"] = _axis(
        "joint", "metric", "One MSE over all channels, or the mean of a PSNR for each", metrics="psnr"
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
    lpips_net: Literal["vgg", "alex"] = _axis("vgg", "metric", "Network", metrics="lpips")
    lpips_input: Literal["signed", "unit"] = _axis(
        "signed", "metric", "Feed the network [−1, 1], as it was fitted, or [0, 1]", metrics="lpips"
    )
    lpips_clamp: bool = _axis(False, "metric", "Clamp the render for LPIPS, even where clamp is off", metrics="lpips")
    lpips_epsilon: Literal["outside", "inside"] = _axis(
        "outside", "metric", "Place of the epsilon, relative to the norm's square root", metrics="lpips"
    )


AXES = {axis.name: axis for axis in fields(Protocol)}


def axes_of(*stages: Stage) -> list[str]:
    return [name for name, axis in AXES.items() if axis.metadata["stage"] in stages]


def differing_axes(a: Protocol, b: Protocol) -> list[str]:
    return [name for name in AXES if getattr(a, name) != getattr(b, name)]
