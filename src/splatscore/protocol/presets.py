"""Each trainer's conventions, as a row of axis values. No scoring code knows a trainer by name."""

from dataclasses import dataclass, field, replace
from typing import Any

from splatscore.model.errors import unknown_name
from splatscore.protocol.axes import BLACK, WHITE, Protocol, axes_of

SLATE_BLUE = 0.1490, 0.1647, 0.2157
"""What splatfacto's random background becomes when it scores."""
BACKGROUNDS = frozenset({"truth_background", "render_background"})
_RUN_OPTIONS = frozenset(
    {*axes_of("views"), "images", "downscale", "downscale_from", "size_cap", "cap_rule", "crop_half"}
    | {"antialiasing", "dilation", "compensation", "near"}
)
_HOW_TRUTH_WAS_SIZED = frozenset({"size_rounding", "resize_filter", "intrinsics"})


@dataclass(frozen=True)
class Preset:
    name: str
    summary: str
    source: str
    """The revision whose code the preset follows."""
    protocol: Protocol
    from_run: frozenset[str] = _RUN_OPTIONS
    """The axes that a run's own record, or a model's file, decides in place of the preset."""
    draws_models: bool = True
    """False where the trainer's models need a renderer of another kind, so only saved renders can be scored."""
    reports: tuple[str, ...] = ("psnr", "ssim", "lpips")
    """The metrics that the trainer itself reports."""
    on_photos: dict[str, Any] = field(default_factory=dict, hash=False)
    """Axes that the trainer sets otherwise for a dataset of photos than for Blender's format."""

    def for_photos(self) -> "Preset":
        return replace(self, protocol=replace(self.protocol, **self.on_photos))


def _like(base: Protocol, **axes: Any) -> Protocol:
    return replace(base, **axes)


_TRAINER = Protocol(truth_background=BLACK, render_background=BLACK, truth_quantiser="none")
_INRIA_2023 = _like(
    _TRAINER,
    holdout_order="stem",
    size_cap=1600,
    undistort="none",
    truth_alpha="floor64",
    photo_alpha="drop",
    truth_quantiser="same",
    principal_point=False,
    near=0.2,
    antialiasing="off",
    footprint="inria",
    quantiser="half-up",
    ssim_border="zero",
    lpips_input="unit",
)
_INRIA_2024 = _like(
    _INRIA_2023,
    holdout_order="name",
    truth_alpha="drop",
    photo_alpha="same",
    alpha_order="after-resize",
    antialiasing="auto",
)
_GSPLAT_1_5_RASTERISER = {"alpha_cap": 0.999, "stop_rule": "at-or-below", "compensation": "plain"}
_GSPLAT_1_4_RASTERISER = {**_GSPLAT_1_5_RASTERISER, "footprint": "gsplat-1.4"}
_TORCHMETRICS = {"ssim_border": "mirror", "ssim_clip_variance": True, "lpips_epsilon": "inside"}
_GSPLAT = _like(
    _TRAINER,
    **_TORCHMETRICS,
    downscale_from="shipped-unless-jpg",
    intrinsics="gsplat",
    undistort="gsplat",
    truth_alpha="drop",
    stop_rule="at-or-below",
    quantiser="none",
    lpips_net="alex",
)
_BRUSH = _like(
    _TRAINER,
    **_GSPLAT_1_5_RASTERISER,
    split="val-else-test",
    size_cap=1920,
    cap_rule="long-side",
    resize_filter="lanczos",
    truth_alpha="premultiply",
    alpha_order="after-resize",
    clamp=False,
    ssim_border="zero",
    ssim_clip_variance=True,
    ssim_clamp=True,
)
_NERFSTUDIO = _like(
    _TRAINER,
    holdout="nerfstudio",
    downscale_from="shipped",
    size_cap=1600,
    cap_rule="halve",
    size_rounding="floor",
    resize_filter="bilinear",
    intrinsics="factor",
    truth_background=WHITE,
    quantiser="none",
    lpips_net="alex",
    lpips_epsilon="inside",
)
_NERFBASELINES = Protocol(
    downscale_from="shipped",
    size_rounding="half-up",
    undistort="none",
    truth_alpha="floor32",
    quantiser="floor",
    mask="zeroed",
    mask_from_alpha=False,
    ssim_clip_variance=True,
    lpips_net="alex",
)
_WITH_BACKGROUNDS = _RUN_OPTIONS | BACKGROUNDS

_ROWS = (
    Preset(
        "standard",
        "Each metric as its authors defined it, on one background and in 8 bits",
        "splatscore",
        Protocol(),
        _WITH_BACKGROUNDS - {"crop_half"} | _HOW_TRUTH_WAS_SIZED | {*axes_of("rasteriser")},
    ),
    Preset(
        "inria-2023",
        "Inria's render.py and metrics.py as most forks have them",
        "graphdeco-inria/gaussian-splatting 2eee0e2",
        _INRIA_2023,
        _WITH_BACKGROUNDS,
    ),
    Preset(
        "inria-2024",
        "The same since August 2024, when truth stopped being composited",
        "graphdeco-inria/gaussian-splatting 54c035f",
        _INRIA_2024,
        _WITH_BACKGROUNDS,
    ),
    Preset(
        "inria-log",
        "Inria's training log: PSNR per channel on floats, on the 2023 truth",
        "graphdeco-inria/gaussian-splatting 2eee0e2",
        _like(_INRIA_2023, quantiser="none", psnr_pooling="per-channel"),
        _WITH_BACKGROUNDS,
        reports=("psnr", "mae"),
    ),
    Preset(
        "2dgs",
        "Inria 2023, with renders truncated to 8 bits",
        "hbb1/2d-gaussian-splatting 1920a23",
        _like(_INRIA_2023, quantiser="floor"),
        _WITH_BACKGROUNDS,
    ),
    Preset(
        "mip-splatting",
        "Inria 2023, with its own filters",
        "autonomousvision/mip-splatting dda02ab",
        _like(_INRIA_2023, dilation=0.1, antialiasing="on", compensation="mip-splatting"),
        _WITH_BACKGROUNDS,
    ),
    Preset(
        "brush",
        "Val views, truth premultiplied in bytes, the render rounded but not clamped",
        "ArthurBrussee/brush 8b7f5c6c",
        _BRUSH,
        reports=("psnr", "ssim"),
    ),
    Preset(
        "brush-0.3",
        "Before Lanczos resizing and the guards in SSIM",
        "ArthurBrussee/brush v0.3.0",
        _like(_BRUSH, resize_filter="bilinear", ssim_clip_variance=False, ssim_clamp=False),
        reports=("psnr", "ssim"),
    ),
    Preset(
        "splat-rs",
        "Val views, truth on white, the render left on black and in floats",
        "its published notes; the source was not available",
        _like(
            _TRAINER,
            **_GSPLAT_1_5_RASTERISER,
            split="val",
            truth_background=WHITE,
            clamp=False,
            quantiser="none",
            psnr_zero_mse=1e-12,
            psnr_at_zero=100.0,
        ),
        reports=("psnr",),
    ),
    Preset(
        "gsplat",
        "The example trainer: floats, torchmetrics 1.4.2 or later, LPIPS on AlexNet",
        "nerfstudio-project/gsplat 90d7b4b3",
        _GSPLAT,
        _RUN_OPTIONS | {"lpips_net", "lpips_input", "colour_correction"},
    ),
    Preset(
        "gsplat-1.5",
        "With an alpha cap of 0.999",
        "nerfstudio-project/gsplat v1.5.3",
        _like(_GSPLAT, **_GSPLAT_1_5_RASTERISER),
        _RUN_OPTIONS | {"lpips_net", "lpips_input", "colour_correction"},
    ),
    Preset(
        "gsplat-1.4",
        "With 3σ tiles and the shipped JPEG folders. Before torchmetrics 1.4.2, set ssim_border=valid",
        "nerfstudio-project/gsplat v1.4.0",
        _like(_GSPLAT, **_GSPLAT_1_4_RASTERISER, downscale_from="shipped"),
        _RUN_OPTIONS - {"downscale_from"} | {"lpips_net", "lpips_input"},
    ),
    Preset(
        "splatfacto",
        "ns-eval: Blender truth on white, the render on slate blue unless the run says otherwise",
        "nerfstudio-project/nerfstudio 50e0e3c7",
        _like(
            _NERFSTUDIO,
            **_GSPLAT_1_4_RASTERISER,
            undistort="nerfstudio",
            truth_alpha="floor-bytes",
            photo_alpha="float",
            render_background=SLATE_BLUE,
        ),
        _WITH_BACKGROUNDS,
        on_photos={"truth_background": SLATE_BLUE},
    ),
    Preset(
        "nerfacto",
        "ns-eval for NeRF models: SSIM takes its range from the data",
        "nerfstudio-project/nerfstudio 50e0e3c7",
        _like(_NERFSTUDIO, **_TORCHMETRICS, undistort="none", render_background=WHITE, ssim_range="data"),
        _WITH_BACKGROUNDS,
        on_photos=dict.fromkeys(BACKGROUNDS, BLACK),
    ),
    Preset(
        "nerfbaselines",
        "Its default protocol: both images truncated to 8 bits, LPIPS on AlexNet",
        "nerfbaselines/nerfbaselines cde53bd",
        _NERFBASELINES,
        _WITH_BACKGROUNDS | {*axes_of("rasteriser")},
    ),
    Preset(
        "nerfbaselines-nerf",
        "Its nerf protocol, whose lpips_vgg is this preset's LPIPS",
        "nerfbaselines/nerfbaselines cde53bd",
        _like(_NERFBASELINES, lpips_net="vgg"),
        _WITH_BACKGROUNDS | {*axes_of("rasteriser")},
    ),
    Preset(
        "multinerf",
        "Float truth on white against a rounded render, with colour-corrected scores beside",
        "google-research/multinerf 5b4d4f6",
        _like(
            _TRAINER,
            downscale_from="shipped",
            size_rounding="floor",
            resize_filter="box",
            intrinsics="factor",
            undistort="none",
            alpha_order="after-resize-straight",
            truth_background=WHITE,
            render_background=WHITE,
            clamp=False,
            colour_correction="quadratic",
            ssim_clip_variance=True,
        ),
        reports=("psnr", "ssim"),
    ),
    Preset(
        "instant-ngp",
        "Truth on black in linear light, SSIM on luminance with a 5-tap window",
        "NVlabs/instant-ngp abe236e",
        _like(
            _TRAINER,
            holdout_order="natural",
            undistort="none",
            truth_alpha="linear",
            quantiser="none",
            ssim_window="ngp",
            ssim_border="symmetric",
            ssim_channels="luma",
        ),
        reports=("psnr", "ssim"),
    ),
    Preset(
        "lichtfeld",
        "Every 8th training view in file order, SSIM with σ = 2/3",
        "MrNeRF/LichtFeld-Studio 0ff1dc2",
        _like(
            _TRAINER,
            holdout_order="file",
            own_split=False,
            size_cap=3840,
            cap_rule="long-side",
            size_rounding="floor",
            resize_filter="unfiltered",
            truth_alpha="drop",
            antialiasing="off",
            alpha_cap=0.999,
            quantiser="none",
            psnr_zero_mse=1e-10,
            psnr_at_zero=100.0,
            ssim_window="narrow",
            ssim_border="zero",
        ),
    ),
    Preset(
        "3dgrut",
        "Unclamped floats, with affine-corrected scores beside. Saved renders only",
        "nv-tlabs/3dgrut a37ef72",
        _like(
            _TRAINER,
            **_TORCHMETRICS,
            downscale_from="shipped",
            intrinsics="factor",
            undistort="none",
            truth_alpha="floor32",
            clamp=False,
            quantiser="none",
            colour_correction="affine",
            lpips_clamp=True,
        ),
        _WITH_BACKGROUNDS,
        draws_models=False,
    ),
)
PRESETS = {preset.name: preset for preset in _ROWS}


def preset_named(name: str) -> Preset:
    key = name.strip().lower().replace("_", "-")
    if key not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return PRESETS[key]
