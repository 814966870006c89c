"""Apply and undo lens distortion. A ray is (X/Z, Y/Z). A bent ray is the same after distortion."""

import math

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.camera import Lens

Terms = tuple[float, ...]
"""One form for every model: its projection, whether its tangential terms act last, and then `_NAMES`."""

_NAMES = ("a", "b", "k1", "k2", "k3", "k4", "k5", "k6", "d1", "d2", "d3", "p1", "p2", "sx1", "sx2", "sy1", "sy2")
_PERSPECTIVE, _FISHEYE, _FOV, _DIVISION, _EUCM = 0.0, 1.0, 2.0, 3.0, 4.0
_STEP = 1e-6


def terms_of(lens: Lens) -> Terms:
    families = {"FISHEYE": _FISHEYE, "FOV": _FOV, "DIVISION": _DIVISION, "EUCM": _EUCM}
    projection = next((code for word, code in families.items() if word in lens.model), _PERSPECTIVE)
    named = lens.terms
    return projection, float(lens.model.startswith("RAD_TAN")), *(float(named.get(name, 0)) for name in _NAMES)


@inline
def _projection_gain(u: float, v: float, terms: Terms) -> float:
    projection, a, b, r2 = terms[0], terms[2], terms[3], u * u + v * v
    r = math.sqrt(max(r2, 1e-24))
    if projection == _FISHEYE:
        return math.atan(r) / r
    if projection == _FOV and a != 0:
        return math.atan(2 * r * math.tan(a / 2)) / (r * a)
    if projection == _DIVISION:
        return 2 / (1 + math.sqrt(1 - 4 * a * r2))
    if projection == _EUCM:
        return 1 / (a * math.sqrt(1 + b * r2) + 1 - a)
    return 1.0


@inline
def _bend(u: float, v: float, projected: float, terms: Terms) -> tuple[float, float, float]:
    """Give the radial gain on the ray, and the shift that is then added."""
    _, shift_last, _, _, k1, k2, k3, k4, k5, k6, d1, d2, d3, p1, p2, sx1, sx2, sy1, sy2 = terms
    s = (u * u + v * v) * projected * projected
    radial = 1 + s * (k1 + s * (k2 + s * (k3 + s * (k4 + s * (k5 + s * k6)))))
    gain = projected * radial / (1 + s * (d1 + s * (d2 + s * d3)))
    x, y = (u * gain, v * gain) if shift_last else (u * projected, v * projected)
    s = x * x + y * y
    return (
        gain,
        2 * p1 * x * y + p2 * (s + 2 * x * x) + s * (sx1 + s * sx2),
        2 * p2 * x * y + p1 * (s + 2 * y * y) + s * (sy1 + s * sy2),
    )


@kernel
def _bend_rays(rays: Doubles, terms: Terms, out: Doubles) -> None:
    for index in range(len(rays)):
        u, v = rays[index, 0], rays[index, 1]
        out[index, 0], out[index, 1], out[index, 2] = _bend(u, v, _projection_gain(u, v, terms), terms)


@kernel
def trace_grid(us: Doubles, vs: Doubles, terms: Terms, pinhole: Doubles, xs: Floats, ys: Floats) -> None:
    """Fill the (V, U) arrays with the pixel that each ray of a grid lands on, through (fx, fy, cx, cy)."""
    fx, fy, cx, cy = pinhole[0], pinhole[1], pinhole[2], pinhole[3]
    projected = np.ones(len(us))
    for row in range(len(vs)):
        v = vs[row]
        # Apart from the polynomials, so that their loop has no calls and is vectorised.
        for column in range(0 if terms[0] == _PERSPECTIVE else len(us)):
            projected[column] = _projection_gain(us[column], v, terms)
        for column in range(len(us)):
            gain, dx, dy = _bend(us[column], v, projected[column], terms)
            xs[row, column] = fx * (us[column] * gain + dx) + cx
            ys[row, column] = fy * (v * gain + dy) + cy


def _gain_and_shift(rays: Doubles, terms: Terms) -> tuple[Doubles, Doubles]:
    parts = np.empty((len(rays), 3))
    _bend_rays(np.ascontiguousarray(rays, np.float64), terms, parts)
    return parts[:, :1], parts[:, 1:]


def distort(rays: Doubles, terms: Terms) -> Doubles:
    """Apply the lens to (N, 2) rays."""
    gain, shift = _gain_and_shift(rays, terms)
    return rays * gain + shift


def _slopes(rays: Doubles, terms: Terms) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """Give the bent rays, their derivatives by u and by v, and the determinant of those."""
    bent = distort(rays, terms)
    by_u, by_v = ((distort(rays + step, terms) - bent) / _STEP for step in _STEP * np.eye(2))
    return bent, by_u, by_v, by_u[:, 0] * by_v[:, 1] - by_u[:, 1] * by_v[:, 0]


def is_unfolded(rays: Doubles, terms: Terms) -> Array:
    """Test that the lens is one-to-one at these rays. Far from the axis, a fitted polynomial turns back."""
    bent, _, _, determinant = _slopes(rays, terms)
    return np.asarray((determinant > 0) & ((bent * rays).sum(axis=1) >= 0))


def undistort(bent: Doubles, terms: Terms) -> Doubles:
    """Invert `distort` by Newton's method. The result is NaN where no ray lands."""
    rays = bent.copy()
    with np.errstate(all="ignore"):
        for _ in range(30):
            reached, by_u, by_v, determinant = _slopes(rays, terms)
            x, y = (bent - reached).T
            arrived = np.hypot(x, y) < 1e-11
            if arrived.all():
                break
            step = np.stack([x * by_v[:, 1] - y * by_v[:, 0], y * by_u[:, 0] - x * by_u[:, 1]], axis=1)
            rays += step / determinant[:, None]
        return np.where((arrived & is_unfolded(rays, terms))[:, None], rays, np.nan)


def undistort_as_opencv(bent: Doubles, terms: Terms) -> Doubles:
    """Take OpenCV's five fixed-point steps. For a strong lens they do not converge."""
    rays, given_up = bent, np.zeros((len(bent), 1), bool)
    for _ in range(5):
        gain, shift = _gain_and_shift(rays, terms)
        given_up |= gain <= 0
        rays = np.where(given_up, bent, (bent - shift) / np.where(given_up, 1, gain))
    return rays
