"""Undistort a photo, by splatscore's own rule or by a trainer's.

Pixel centres are at whole numbers in this file, as they are in OpenCV, on which the trainers' rules are built.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats
from splatscore.model.camera import PANORAMA, Camera, Lens
from splatscore.model.errors import InputError
from splatscore.protocol import lenses
from splatscore.protocol.pixels import quantise
from splatscore.protocol.sampling import STRIP_PIXELS, sample_bilinear, sample_nearest

WIDEST_RAY = 3**0.5
"""tan 60°. A pinhole image that is wider than this would mostly show a few stretched pixels of a fisheye photo."""

_OPENCV_MODELS = {"SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV"}


class _Pinhole(NamedTuple):
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def shifted(self, by: float) -> "_Pinhole":
        return self._replace(cx=self.cx + by, cy=self.cy + by)

    def rays(self, pixels: Array) -> Doubles:
        return np.asarray((pixels - np.array([self.cx, self.cy])) / [self.fx, self.fy])


@dataclass(frozen=True, eq=False)
class Warp:
    """The position in the photo of each pixel of the undistorted image."""

    pinhole: _Pinhole
    xs: Floats
    ys: Floats
    valid: Array | None = None
    """(H, W). It is false where the photo does not cover a pixel, and the render is set to zero there."""
    truncates: bool = False
    """Interpolated bytes are rounded down, not to the nearest level."""

    def camera(self, distorted: Camera) -> Camera:
        return replace(distorted, lens=None, **self.pinhole._asdict())

    def apply(self, values: Image, *, blend: bool = True) -> Image:
        if blend and self.truncates and values.dtype == np.uint8:
            return quantise(sample_bilinear(as_floats(values), self.xs, self.ys), "floor", clamp=True)
        return (sample_bilinear if blend else sample_nearest)(values, self.xs, self.ys)


def warp_for(camera: Camera, rule: str) -> Warp | None:
    """Build the warp that undistorts the camera's photos, or None if they stay as they are, as panoramas do."""
    if rule in {"none", "ignore"} or camera.lens is None or camera.lens.model == PANORAMA:
        return None
    return _warp(_Pinhole(camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy), camera.lens, rule)


@functools.lru_cache(maxsize=4)
def _warp(photo: _Pinhole, lens: Lens, rule: str) -> Warp:
    """Build a warp. The cache key leaves out the pose, so that the views of one camera share the result."""
    if min(photo.width, photo.height) < 4:
        raise _unusable(photo, lens)
    terms = lenses.terms_of(lens)
    if rule == "gsplat" and lens.model == "OPENCV_FISHEYE":
        return _gsplat_fisheye(photo, lens)
    if rule == "nerfbaselines":
        return _nerfbaselines_warp(photo, lens)
    # gsplat hands COLMAP's principal point to OpenCV as it is, although they differ by half a pixel.
    offset = 0.0 if rule == "gsplat" and lens.model in _OPENCV_MODELS else 0.5
    photo = photo.shifted(-offset)
    follows_opencv = rule != "crop" and lens.model in _OPENCV_MODELS
    with np.errstate(all="ignore"):
        if rule == "same-camera":
            pinhole = photo
        elif follows_opencv:
            pinhole = _framing(photo, _inner_rectangle(lenses.undistort_as_opencv(_border(photo, 9), terms)))
        elif rule == "nerfstudio" and lens.model == "OPENCV_FISHEYE":
            pinhole = _opencv_fisheye_framing(photo, terms)
        else:
            pinhole = _framing(photo, _valid_rectangle(photo, terms))
    if not (np.isfinite(pinhole).all() and min(pinhole.fx, pinhole.fy) > 0):
        raise _unusable(photo, lens)
    xs, ys = _trace(pinhole, terms, photo)
    if follows_opencv and rule in {"nerfstudio", "same-camera"}:
        # cv2.undistort, and cv2.remap before OpenCV 5, keep their maps in 32nds of a pixel.
        xs, ys = (np.rint(places * np.float32(32)) / np.float32(32) for places in (xs, ys))
    return Warp(pinhole.shifted(offset), xs, ys)


def _unusable(photo: _Pinhole, lens: Lens) -> InputError:
    return InputError(
        f"No pinhole view fits inside the {photo.width}×{photo.height} photos of the {lens.model} camera with the "
        f"coefficients {', '.join(f'{value:g}' for value in lens.coefficients)}. "
        "Check its calibration, or score saved renders with --set undistort=none."
    )


def _trace(pinhole: _Pinhole, terms: lenses.Terms, photo: _Pinhole) -> tuple[Floats, Floats]:
    us, vs = (np.arange(pinhole.width) - pinhole.cx) / pinhole.fx, (np.arange(pinhole.height) - pinhole.cy) / pinhole.fy
    xs, ys = np.empty((2, pinhole.height, pinhole.width), np.float32)

    def strip(span: tuple[int, int]) -> None:
        rows = slice(*span)
        lenses.trace_grid(us, vs[rows], terms, np.array(photo[2:], np.float64), xs[rows], ys[rows])

    spread(strip, spans(pinhole.height, STRIP_PIXELS // pinhole.width))
    return xs, ys


def _outline(low: Array, high: Array, count: int) -> Doubles:
    """Place `count` points along each of a rectangle's left, top, right and bottom sides."""
    sides = np.tile(np.linspace(low, high, count), (4, 1, 1))
    sides[0, :, 0], sides[1, :, 1], sides[2, :, 0], sides[3, :, 1] = *low, *high
    return sides.reshape(-1, 2)


def _border(photo: _Pinhole, count: int, inset: float = 0) -> Doubles:
    """Give the distorted rays of the photo's outermost pixels."""
    return photo.rays(_outline(np.full(2, inset), np.array([photo.width, photo.height]) - 1 - inset, count))


def _inner_rectangle(outline: Doubles, widest: float = np.inf) -> Doubles:
    """Find the (low, high) corners of the rectangle inside a curved outline. Points that are NaN are ignored."""
    left, top, right, bottom = outline.reshape(4, -1, 2)
    low = np.fmax.reduce([left[:, 0], top[:, 1]], axis=1, initial=-widest)
    high = np.fmin.reduce([right[:, 0], bottom[:, 1]], axis=1, initial=widest)
    return np.array([low, high])


def _valid_rectangle(photo: _Pinhole, terms: lenses.Terms) -> Doubles:
    """Find a rectangle of rays that all land inside the photo. It is NaN if there is none."""
    # The inset covers what the border bulges between its samples.
    corners = _inner_rectangle(lenses.undistort(_border(photo, 129, inset=0.02), terms), WIDEST_RAY)
    border = _border(photo, 2)
    # Where part of the border is out of the lens's reach, the sides alone do not bound the corners.
    for _ in range(600):
        outline = _outline(corners[0], corners[1], 129)
        bent = lenses.distort(outline, terms)
        inside = (bent >= border.min(axis=0)) & (bent <= border.max(axis=0))
        if inside.all() and lenses.is_unfolded(outline, terms).all():
            return corners
        corners = corners + 0.005 * (corners.mean(axis=0) - corners)
    return corners * np.nan


def _framing(photo: _Pinhole, corners: Doubles) -> _Pinhole:
    """Compute OpenCV's optimal camera matrix at alpha 0. Its valid rectangle lacks the last row and column."""
    width, height = photo.width - 1, photo.height - 1
    focal = np.array([width, height]) / (corners[1] - corners[0])
    return _Pinhole(width, height, *focal.tolist(), *(-focal * corners[0]).tolist())


def _opencv_fisheye_framing(photo: _Pinhole, terms: lenses.Terms) -> _Pinhole:
    """Compute cv2.fisheye's new camera matrix at balance 0, which fits inside the middles of the four sides."""
    width, height = size = np.array([photo.width, photo.height])
    middles = np.array([[width // 2, 0], [width, height // 2], [width // 2, height], [0, height // 2]])
    aspect = np.array([1, photo.fx / photo.fy])
    rays = lenses.undistort(photo.rays(middles), terms) * aspect
    centre = rays.mean(axis=0)
    focal = np.max(size * aspect / 2 / np.minimum(centre - rays.min(axis=0), rays.max(axis=0) - centre))
    return _Pinhole(
        photo.width, photo.height, *(focal / aspect).tolist(), *(size / 2 - centre * focal / aspect).tolist()
    )


def _gsplat_fisheye(photo: _Pinhole, lens: Lens) -> Warp:
    """gsplat applies the polynomial without the fisheye's arctangent, and about the middle of the photo."""
    terms = lenses.terms_of(Lens("BROWN", (*lens.coefficients, 0.0, 0.0)))
    xs, ys = _trace(photo, terms, photo._replace(cx=photo.width // 2, cy=photo.height // 2))
    valid = (xs > 0) & (ys > 0) & (xs < photo.width - 1) & (ys < photo.height - 1)
    if not valid.any():
        raise _unusable(photo, lens)
    (top, bottom), (left, right) = (np.flatnonzero(valid.any(axis=axis))[[0, -1]].tolist() for axis in (1, 0))
    kept = slice(top, bottom + 1), slice(left, right + 1)
    pinhole = photo._replace(width=right + 1 - left, height=bottom + 1 - top, cx=photo.cx - left, cy=photo.cy - top)
    return Warp(pinhole, xs[kept].copy(), ys[kept].copy(), None if valid[kept].all() else valid[kept])


def _nerfbaselines_warp(photo: _Pinhole, lens: Lens) -> Warp:
    """Size the image by COLMAP's rule, and keep the photo's top-left corner, as NerfBaselines cde53bd does.

    It means to undistort, but overwrites the distorted camera first, so it warps between two equal pinholes. Its
    float32 rounding decides whether the first row and column are black, so each step here is in float32 too.
    """
    size = np.array([photo.width, photo.height])
    focal, centre = np.array([[photo.fx, photo.fy], [photo.cx, photo.cy]], np.float32)
    terms = lenses.terms_of(Lens(lens.model, tuple(np.array(lens.coefficients, np.float32).tolist())))
    columns, rows = (np.arange(side, dtype=np.float32) + np.float32(0.5) for side in size)
    sides = [(columns[0], rows), (columns, rows[0]), (columns[-1], rows), (columns, rows[-1])]
    with np.errstate(all="ignore"):
        bent = [(np.column_stack(np.broadcast_arrays(*side)) - centre) / focal for side in sides]
        left, top, right, bottom = (
            lenses.undistort(rays.astype(np.float64), terms).astype(np.float32) * focal + centre for rays in bent
        )
        low, high = np.array([[left[:, 0].max(), top[:, 1].max()], [right[:, 0].min(), bottom[:, 1].min()]])
        scale = np.clip(1 / np.maximum(centre / (centre - low), (size - 0.5 - centre) / (high - centre)), 0.2, 2)
    if not (np.isfinite(scale).all() and (size * scale >= 2).all()):
        raise _unusable(photo, lens)
    centre, size = (centre * (scale * size) / size).astype(np.float32), (size * scale).astype(int)
    half, positions = np.float32(0.5), []
    for side, length, middle, stored in zip(size, focal, centre, (photo.width, photo.height), strict=True):
        along = (np.arange(side, dtype=np.float32) + half - middle) / length * length + middle - half
        # A pixel is black unless both of its neighbours are in the corner that is kept.
        positions.append(np.where((along < 0) | (along >= min(side, stored) - 1), np.float32(-2), along))
    pinhole = _Pinhole._make([*size.tolist(), photo.fx, photo.fy, *centre.tolist()])
    xs, ys = np.meshgrid(*positions)
    return Warp(pinhole, xs, ys, truncates=True)
