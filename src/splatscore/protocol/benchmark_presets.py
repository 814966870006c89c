"""The rules of the benchmarks beyond dense, static captures, each as a row of axis values.

No row sets a size, so that two folders of images are always scored as they are. `suite` knows each benchmark's size.
"""

from dataclasses import replace

from splatscore.protocol import papers
from splatscore.protocol.axes import BLACK, WHITE, axes_of
from splatscore.protocol.preset import BACKGROUNDS, USUAL_METRICS, WITH_BACKGROUNDS, Preset
from splatscore.protocol.trainer_presets import INRIA_2023, NERFBASELINES, ON_BLACK, PREMULTIPLIED_RESIZE

_FIXED_SPLIT = WITH_BACKGROUNDS - {*axes_of("views")}
"""A benchmark's split is part of its definition, so a run cannot change it."""
_ANY_RASTERISER = _FIXED_SPLIT | {*axes_of("rasteriser")}
"""For a benchmark that scores the renders of any method, and so has no rasteriser of its own."""

_INRIA_FORK = replace(INRIA_2023, undistort="ignore")
"""These forks treat a distorted camera, such as LLFF's, as a pinhole. Inria's own code refuses it."""
_ON_WHITE = replace(_INRIA_FORK, truth_background=WHITE, render_background=WHITE)
_PHOTOS_ON_BLACK = {**PREMULTIPLIED_RESIZE, **dict.fromkeys(BACKGROUNDS, BLACK)}
_SPARSE_METRICS = (*USUAL_METRICS, "ssim_sk", "avge")
_PIXELSPLAT = replace(
    ON_BLACK, resize_filter="lanczos", quantiser="floor", mean_over="scenes", ssim_sample_covariance=True
)
_SLAM = replace(
    ON_BLACK, holdout_order="natural", own_split=False, quantiser="none", lpips_net="alex", lpips_epsilon="inside"
)

BENCHMARK_PRESETS = (
    Preset(
        "fsgs",
        "Sparse views, also for CoR-GS: Inria's metrics with SSIM_sk and AVGE; --resolution N reads images_N",
        "VITA-Group/FSGS a536a64",
        replace(
            _INRIA_FORK,
            train_views=3,
            blender_views="first-8",
            downscale_from="shipped",
            resize_filter="unfiltered",
            truth_alpha="floor64-last",
        ),
        _FIXED_SPLIT | {"train_views"},
        reports=(*_SPARSE_METRICS, "avge_sk"),
        on_photos={**PREMULTIPLIED_RESIZE, "resize_filter": "bicubic"},
        metrics=(*_SPARSE_METRICS, "avge_sk"),
        cite=(papers.FSGS,),
    ),
    Preset(
        "dngaussian",
        "Sparse views of LLFF and Blender: Inria's metrics with SSIM_sk and AVGE",
        "Fictionarry/DNGaussian 13ecf60",
        replace(_ON_WHITE, train_views=3, blender_views="dietnerf"),
        _FIXED_SPLIT | {"train_views"},
        reports=(*USUAL_METRICS, "ssim_sk"),
        on_photos=_PHOTOS_ON_BLACK,
        metrics=_SPARSE_METRICS,
        cite=(papers.DNGAUSSIAN,),
    ),
    Preset(
        "dngaussian-dtu",
        "Sparse views of DTU: both images are white outside the object's mask",
        "Fictionarry/DNGaussian 13ecf60",
        replace(
            _INRIA_FORK,
            holdout="dtu",
            train_views=3,
            mask_downscale=4,
            mask="white",
            mask_from_alpha=False,
            ssim_mask="ignored",
            lpips_mask="ignored",
        ),
        _FIXED_SPLIT | {"train_views"},
        reports=(*USUAL_METRICS, "ssim_sk"),
        on_photos=PREMULTIPLIED_RESIZE,
        metrics=_SPARSE_METRICS,
        cite=(papers.DNGAUSSIAN, papers.REGNERF),
    ),
    Preset(
        "pixelsplat",
        "Feed-forward models, also for MVSplat and DepthSplat: renders truncated to 8 bits, the mean over scenes",
        "dcharatan/pixelsplat 32b1b66",
        _PIXELSPLAT,
        _ANY_RASTERISER,
        cite=(papers.PIXELSPLAT,),
    ),
    Preset(
        "noposplat",
        "Feed-forward models: pixelSplat's metrics on float renders",
        "cvg/NoPoSplat 9b04307",
        replace(_PIXELSPLAT, quantiser="none"),
        _ANY_RASTERISER,
        cite=(papers.NOPOSPLAT,),
    ),
    Preset(
        "4dgaussians",
        "Dynamic scenes: Inria's metrics with MS-SSIM, and D-SSIM from MS-SSIM; D-NeRF on white",
        "hustvl/4DGaussians 843d5ac",
        _ON_WHITE,
        WITH_BACKGROUNDS,
        reports=(*USUAL_METRICS, "ms_ssim", "dssim_ms"),
        on_photos=PREMULTIPLIED_RESIZE,
        metrics=(*USUAL_METRICS, "ms_ssim", "dssim_ms"),
        cite=(papers.FOUR_D_GAUSSIANS,),
    ),
    Preset(
        "dycheck",
        "Dynamic scenes: mPSNR, mSSIM and mLPIPS inside the co-visibility mask",
        "KAIR-BAIR/dycheck ddf77a4",
        replace(
            ON_BLACK,
            downscale_from="shipped",
            undistort="none",
            quantiser="floor",
            mask="binary",
            mask_from_alpha=False,
            ssim_clip_variance=True,
            ssim_mask="partial",
            lpips_net="alex",
            lpips_mask="zeroed",
        ),
        _ANY_RASTERISER,
        on_photos={"photo_alpha": "drop"},
        cite=(papers.DYCHECK,),
    ),
    Preset(
        "scannetpp",
        "ScanNet++: each metric uses only the windows that lie fully inside the mask",
        "scannetpp/scannetpp f3b4712",
        replace(
            ON_BLACK,
            undistort="none",
            resize_render=True,
            mask="binary",
            mask_from_alpha=False,
            ssim_mask="eroded",
            lpips_mask="eroded",
        ),
        _ANY_RASTERISER,
        cite=(papers.SCANNETPP,),
    ),
    Preset(
        "nerfw",
        "Photos in the wild: the right half is scored; cc/ scores fit the colours on the left half",
        "nerfbaselines/nerfbaselines cde53bd",
        replace(
            NERFBASELINES, mask="none", crop_half="right", colour_correction="affine", correction_pixels="left-half"
        ),
        _ANY_RASTERISER - {"crop_half"},
        cite=(papers.NERF_W, papers.NERFBASELINES),
    ),
    Preset(
        "monogs",
        "SLAM: every 5th frame that is no keyframe; PSNR leaves out the ground truth's zeros",
        "muskie82/MonoGS 6c9254c",
        replace(_SLAM, holdout="monogs-5", undistort="same-camera", psnr_values="nonzero", ssim_border="zero"),
        _ANY_RASTERISER,
        cite=(papers.MONOGS,),
    ),
    Preset(
        "splatam",
        "SLAM: mapped frames, set to zero where there is no depth; its SSIM is MS-SSIM",
        "spla-tam/SplaTAM da6bbcd",
        replace(
            _SLAM,
            holdout="splatam-5",
            undistort="ignore",
            mask_from_depth=True,
            clamp=False,
            mask="zeroed",
            mask_from_alpha=False,
            psnr_pooling="per-channel",
            lpips_clamp=True,
        ),
        _ANY_RASTERISER,
        reports=("psnr", "ms_ssim", "lpips"),
        metrics=("psnr", "ms_ssim", "lpips"),
        cite=(papers.SPLATAM,),
    ),
)
