"""Problems of fine detail: a shift, blur and JPEG blocks. They are measured on a view's most textured patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from splatscore.diagnosis.sample import GRID, gain_db, grid_of, mean_squared, on_grid
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats, namespace, to_numpy
from splatscore.model.finding import Finding

_SIDE = 32
_PATCHES = 24
_MARGIN = 9
"""Patches keep this far from the edge, so that they can be moved by the largest offset sought."""
_ACROSS, _DOWN = np.fft.rfftfreq(_SIDE), np.fft.fftfreq(_SIDE)
_RADIUS = np.hypot(_DOWN[:, None], _ACROSS)
_COARSE, _FINE = (_RADIUS > 0.04) & (_RADIUS < 0.12), (_RADIUS > 0.2) & (_RADIUS < 0.4)
_TAPER = np.outer(np.hanning(_SIDE + 2)[1:-1], np.hanning(_SIDE + 2)[1:-1]).astype(np.float32)


@dataclass(frozen=True)
class Detail:
    offset: Doubles
    """(right, down) in pixels, from the ground truth's content to the render's."""
    agreement: float
    """How well edges correlate at that offset, from 0 to 1."""
    errors: Floats
    """The sample's MSE as it is, and with the offset undone."""
    sharpness: float
    """The render's fine detail as a share of the ground truth's. Each is relative to its own coarse detail."""
    blockiness: float
    """How much stronger the render's steps are on JPEG's 8-pixel grid than off it, relative to the ground truth."""


def measure_detail(render: Image, truth: Image, alpha: Floats | None) -> Detail | None:
    """Return None if the view is too small or has no texture. `alpha` is the ground truth's, on the sample's grid."""
    height, width = truth.shape[:2]
    if min(height, width) < 4 * _SIDE:
        return None
    sample = as_floats(on_grid(truth))
    green = sample[..., 1]
    contrast = np.minimum(abs(np.diff(green, axis=0))[:, 1:], abs(np.diff(green, axis=1))[1:])
    if alpha is not None:
        # An outline moves with the rule that flattens alpha, so patches inside the object are preferred.
        solid = np.pad(alpha == 1, 1, mode="edge")
        contrast += (solid[:-2, 1:-1] & solid[2:, 1:-1] & solid[1:-1, :-2] & solid[1:-1, 2:])[1:, 1:]
    # Every third candidate, so that the patches do not all crowd onto one object.
    picks = np.argsort(contrast, axis=None)[::-1][: 3 * min(_PATCHES, height * width // (2 * _SIDE) ** 2) : 3]
    tops = np.clip(grid_of(height)[picks // (GRID - 1) + 1] - _SIDE // 2, _MARGIN, height - _SIDE - _MARGIN)
    lefts = np.clip(grid_of(width)[picks % (GRID - 1) + 1] - _SIDE // 2, _MARGIN, width - _SIDE - _MARGIN)
    spectra = np.array([_spectra(image, tops, lefts) for image in (render, truth)])
    power = (spectra.real**2 + spectra.imag**2).sum(axis=1)
    if power[:, _COARSE].sum(axis=1).min() < 1e-3:
        return None
    slopes = power[:, _FINE].sum(axis=1) / power[:, _COARSE].sum(axis=1)
    offset, agreement = _offset((spectra[0] * spectra[1].conj()).sum(axis=0), power)
    if abs(offset).max() > 0.75:
        # The taper pulls a far peak toward zero, so what remains is measured on patches that are nearly aligned.
        right, down = whole = np.round(offset).astype(int)
        aligned = _spectra(render, tops + down, lefts + right)
        rest, agreement = _offset((aligned * spectra[1].conj()).sum(axis=0), power)
        offset = whole + rest
    # Conventions differ by whole and half pixels, so a peak close to one is taken to be it.
    halves = np.round(2 * offset) / 2
    offset = np.where(abs(offset - halves) < 0.1, halves, offset)
    moved = _sample_at(render, offset) if abs(offset).max() > 0.2 else as_floats(on_grid(render))
    errors = mean_squared(np.array([as_floats(on_grid(render)), moved]), sample[None])
    return Detail(
        offset,
        agreement,
        errors,
        float(slopes[0] / max(slopes[1], 1e-9)),
        _blockiness(render) / max(_blockiness(truth), 1),
    )


def _spectra(image: Image, tops: Array, lefts: Array) -> Array:
    cut = [image[y : y + _SIDE, x : x + _SIDE, 1] for y, x in zip(tops.tolist(), lefts.tolist(), strict=True)]
    patches = as_floats(to_numpy(namespace(image).stack(cut)))
    return np.fft.rfft2((patches - patches.mean(axis=(1, 2), keepdims=True)) * _TAPER)


def _offset(cross: np.ndarray, power: Floats) -> tuple[Doubles, float]:
    """Find the offset at which the edges correlate best, first in whole pixels and then in sixteenths."""
    emphasis = _RADIUS * (_RADIUS < 0.35) * np.where(_ACROSS > 0, 2, 1)
    weighted, peak = cross * emphasis, np.zeros(2)
    for steps in np.arange(-8, 9), np.arange(-12, 13) / 16:
        across = np.exp(2j * np.pi * np.outer(_ACROSS, peak[0] + steps))
        down = np.exp(2j * np.pi * np.outer(peak[1] + steps, _DOWN))
        surface = (down @ weighted @ across).real
        y, x = np.unravel_index(surface.argmax(), surface.shape)
        peak = peak + steps[[x, y]]
    return peak, float(surface.max() / np.sqrt((power * emphasis).sum(axis=(1, 2)).prod()))


def _sample_at(image: Image, offset: Doubles) -> Floats:
    """Read the grid's pixels at an offset, with bilinear interpolation."""
    (left, top), (right, down) = np.floor(offset).astype(int), (offset % 1).astype(np.float32)
    rows = np.clip(grid_of(image.shape[0]) + top + np.arange(2)[:, None], 0, image.shape[0] - 1)
    columns = np.clip(grid_of(image.shape[1]) + left + np.arange(2)[:, None], 0, image.shape[1] - 1)
    corners = as_floats(to_numpy(image[rows[:, None, :, None], columns[None, :, None, :]]))
    return np.asarray(np.tensordot(np.outer([1 - down, down], [1 - right, right]), corners, 2), np.float32)


def _blockiness(image: Image) -> float:
    on, off = 1e-6, 1e-6
    for plane in image[..., 1], image[..., 1].T:
        # Large steps are the scene's own edges, which would hide the small ones between blocks.
        steps = np.minimum(abs(np.diff(as_floats(to_numpy(plane[grid_of(len(plane))[::2], :2048])), 3)), 0.03)
        blocks = steps.shape[1] // 8
        on, off = on + steps[:, 6::8][:, :blocks].sum(), off + steps[:, 2::8][:, :blocks].sum()
    return float(on / off)


def shift_findings(details: Sequence[Detail], *, is_model: bool) -> Iterator[Finding]:
    trusted = [detail for detail in details if detail.agreement > 0.25]
    if not trusted:
        return
    offsets = np.array([detail.offset for detail in trusted])
    right, down = typical = np.median(offsets, axis=0)
    size = float(np.hypot(right, down))
    consistent = np.hypot(*(offsets - typical).T) < max(0.3, size / 3)
    gain = gain_db(*np.array([detail.errors for detail in trusted]).T)
    # The edges of a blurry model can also lie to one side, but moving them back then gains nothing.
    if size >= 0.3 and consistent.sum() >= 0.6 * len(details) and (gain > 0 or size < 1.5):
        is_uniform = bool(np.abs(offsets - typical).max() < 0.13)
        yield Finding(
            "pixel-shift",
            "warning" if size >= 0.45 else "info",
            f"The renders lie {abs(right):.2f} px to the {'left' if right < 0 else 'right'} of the ground truth and "
            f"{abs(down):.2f} px {'above' if down < 0 else 'below'} it, in most views.",
            {"right": float(right), "down": float(down), "views_measured": len(details), "is_uniform": is_uniform},
            max(0.0, gain),
            "Pass --set principal_point=off if the trainer ignores the principal point, or on if it uses it."
            if is_model
            else "Render with the first pixel's centre at (0.5, 0.5), and with the dataset's principal point.",
        )


def blur_findings(details: Sequence[Detail]) -> Iterator[Finding]:
    if details and (sharpness := float(np.median([detail.sharpness for detail in details]))) < 0.35:
        yield Finding(
            "blur",
            "warning" if sharpness < 0.13 else "info",
            f"The renders keep {sharpness:.0%} of the ground truth's fine detail. That affects LPIPS more than PSNR.",
            {"fine_detail": sharpness, "views_measured": len(details)},
            fix="If the model was trained on smaller images, pass --resolution.",
        )


def looks_like_jpeg(details: Sequence[Detail]) -> bool:
    return bool(details) and bool(np.median([detail.blockiness for detail in details]) > 1.15)
