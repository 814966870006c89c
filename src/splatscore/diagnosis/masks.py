"""A mask that was painted onto both the render and the ground truth before they were saved."""

from collections.abc import Iterator, Sequence

import numpy as np

from splatscore.diagnosis.sample import GRID, Sample
from splatscore.model.arrays import Array, Image, as_floats, holds_bytes, to_numpy
from splatscore.model.finding import Finding

_LEAST_SHARE = 0.02
# A rendered Gaussian ends at an opacity of 1/255, so its last pixel is only a level or two from the background.
_LARGEST_FADING_STEP = 2.5 / 255


def masked_share(render: Image, truth: Image, sample: Sample) -> tuple[float, str]:
    """Return the share of pixels that a mask made black or white in both images, and that colour."""
    for level, colour in (0, "black"), (1, "white"):
        if (_has_level(sample.stored_render, level) & _has_level(sample.stored_truth, level)).mean() < _LEAST_SHARE:
            continue
        rows, columns = (slice(side // GRID, None, max(1, 2 * side // GRID)) for side in truth.shape[:2])
        lines = [
            [_distance_from(image[rows], level), _distance_from(image[:, columns], level).T]
            for image in (render, truth)
        ]
        edges, shared, sharp = np.sum([_count_edges(ours, theirs) for ours, theirs in zip(*lines, strict=True)], axis=0)
        # A mask ends at the same pixel in both images, and cuts through their content. A background or a shadow ends
        # at the same pixel only in a very good render, and there it fades.
        if shared > 0.7 * edges and sharp > 0.3 * edges:
            masked = _has_level(render, level) & _has_level(truth, level)
            return int(masked.sum()) / (truth.shape[0] * truth.shape[1]), colour
    return 0.0, ""


def _has_level(image: Image, level: int) -> Array:
    equal = image == (255 * level if holds_bytes(image) else level)
    return equal[..., 0] & equal[..., 1] & equal[..., 2]  # type: ignore[no-any-return]


def _distance_from(image: Image, level: int) -> Array:
    distance = np.abs(as_floats(to_numpy(image)) - level)
    return np.asarray(np.maximum(np.maximum(distance[..., 0], distance[..., 1]), distance[..., 2]))


def _count_edges(ours: Array, theirs: Array) -> tuple[int, int, int]:
    """Count the edges of the region that both images fill, those at which both stop filling it, and the sharp ones.

    The arguments hold each pixel's distance from the colour that fills the region.
    """
    distance = np.maximum(ours, theirs)
    is_edge = np.diff(distance == 0)
    is_shared = is_edge & np.diff(np.minimum(ours, theirs) == 0)
    is_sharp = is_edge & (np.abs(np.diff(distance)) > _LARGEST_FADING_STEP)
    return int(is_edge.sum()), int(is_shared.sum()), int(is_sharp.sum())


def mask_findings(masks: Sequence[tuple[float, str]], psnr: float) -> Iterator[Finding]:
    """`masks` has the result of `masked_share` for every view, and `psnr` is their mean score."""
    shares = np.array([share for share, _ in masks])
    if shares.mean() < _LEAST_SHARE or not np.isfinite(psnr):
        return
    # A masked pixel has no error, so the others have the same sum of errors over fewer pixels.
    rest = psnr + float(10 * np.log10(1 - shares).mean())
    colour = max(masks)[1]
    yield Finding(
        "zeroed-mask",
        "warning" if psnr - rest > 0.5 else "info",
        f"{shares.mean():.1%} of the pixels are {'zeroed' if colour == 'black' else 'white'} in both the renders and "
        f"the ground truth, as by a mask. They count as perfect. On the rest, PSNR is {rest:.3f} and not {psnr:.3f}.",
        {"masked_share": float(shares.mean()), "colour": colour, "psnr_of_rest": rest},
        fix="Score only the pixels inside the mask, with --truth-mask PATH --set mask=weighted.",
    )
