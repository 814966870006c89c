"""Derived masks, region scores and normals, beside the same work in plain NumPy and SciPy."""

import numpy as np

from benchmarks.harness import DATA, Row, race
from splatscore import evaluate
from splatscore.formats.images import read_image
from splatscore.metrics.normals import normals_from_depth
from splatscore.metrics.regions import TEXTURE_REGIONS, texture_masks
from splatscore.metrics.scorer import Scorer
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair
from tests.support.derived_masks import scipy_masks
from tests.support.geometry import rays, sphere
from tests.support.scenes import noisy, orbit_camera, textured

SIDE, PARTS, VIEWS = 800, 8, 4


def numpy_normals(depth, camera):
    """The recipe of 2DGS and DN-Splatter, which does not mask depth edges."""
    points = rays(camera).astype(np.float32) * depth[..., None]
    normals = np.cross(points[2:, 1:-1] - points[:-2, 1:-1], points[1:-1, 2:] - points[1:-1, :-2])
    return normals / np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-12)


def scikit_regions(renders, truths, labels):
    """Each part's pooled PSNR and SSIM, from one SSIM map a view."""
    from skimage.metrics import structural_similarity

    form = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "full": True}
    sums = np.zeros((PARTS, 3))
    for pair in zip(renders, truths, strict=True):
        render, truth = (image / np.float32(255) for image in pair)
        error = ((render - truth) ** 2).mean(axis=2)
        similarity = structural_similarity(render, truth, **form)[1].mean(axis=2)
        for part in range(PARTS):
            mask = labels == part
            sums[part] += error[mask].sum(), similarity[mask].sum(), mask.sum()
    return -10 * np.log10(sums[:, 0] / sums[:, 2]), sums[:, 1] / sums[:, 2]


def rows():
    file = DATA / "checkpoints/lego-gsplat/test/r_0.png"
    truth = np.ascontiguousarray(read_image(file)[..., :3]) if file.is_file() else textured(0, SIDE, SIDE)
    render, scorer = noisy(truth, 0), Scorer(Protocol(), ["ssim"])
    ours, theirs, ssim = race(
        lambda: texture_masks(TEXTURE_REGIONS, truth),
        lambda: scipy_masks(truth),
        lambda: scorer.score(Pair(render, truth)),
        rounds=9,
    )
    yield Row("Three derived masks, 800²", ours, "SciPy's filters", theirs)
    yield Row("The same, in SSIMs of that image", ours / ssim, target="a few", unit="x")

    labels = (np.arange(SIDE)[:, None] * 2 // SIDE * 4 + np.arange(SIDE) * 4 // SIDE).astype(np.uint8)
    renders, truths = [render] * VIEWS, [truth] * VIEWS
    parts = {"labels": [labels] * VIEWS, "label_names": {f"part {k}": k for k in range(PARTS)}}
    ours, theirs = race(
        lambda: evaluate(renders, truths, metrics="psnr,ssim", device="cpu", **parts),
        lambda: scikit_regions(renders, truths, labels),
    )
    yield Row(f"PSNR and SSIM of {PARTS} regions, {VIEWS} views of 800²", ours, "NumPy and scikit-image", theirs)

    camera = orbit_camera(width=SIDE, height=SIDE)
    depth = sphere(camera, distance=2.5)[0]
    ours, theirs = race(lambda: normals_from_depth(depth, camera), lambda: numpy_normals(depth, camera), rounds=9)
    yield Row("Normals from depth, 800²", ours, "NumPy", theirs)
