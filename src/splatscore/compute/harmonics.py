"""Real spherical harmonics up to degree 4, in the order and with the signs that splat files use."""

import numpy as np

from splatscore.compute.kernels import inline
from splatscore.compute.simd import Lanes
from splatscore.model.splats import SH_C0

F = np.float32


@inline
def harmonics(x: Lanes, y: Lanes, z: Lanes) -> tuple[Lanes, ...]:
    """The 25 basis functions at a unit direction."""
    xx, yy, zz = x * x, y * y, z * z
    cos2, sin2 = xx - yy, F(2) * x * y
    cos3, sin3 = x * cos2 - y * sin2, x * sin2 + y * cos2
    cubic_band, quartic_band = F(5) * zz - F(1), z * (F(7) * zz - F(3))
    return (
        x * F(0) + F(SH_C0),
        F(-0.4886025119029199) * y,
        F(0.4886025119029199) * z,
        F(-0.4886025119029199) * x,
        F(0.5462742152960396) * sin2,
        F(-1.0925484305920792) * y * z,
        F(0.31539156525252005) * (F(3) * zz - F(1)),
        F(-1.0925484305920792) * x * z,
        F(0.5462742152960396) * cos2,
        F(-0.5900435899266435) * sin3,
        F(1.445305721320277) * z * sin2,
        F(-0.4570457994644658) * y * cubic_band,
        F(0.3731763325901154) * z * (F(5) * zz - F(3)),
        F(-0.4570457994644658) * x * cubic_band,
        F(1.445305721320277) * z * cos2,
        F(-0.5900435899266435) * cos3,
        F(0.6258357354491761) * (x * sin3 + y * cos3),
        F(-1.7701307697799304) * z * sin3,
        F(0.47308734787878004) * sin2 * (F(7) * zz - F(1)),
        F(-0.6690465435572892) * y * quartic_band,
        F(0.10578554691520431) * (zz * (F(35) * zz - F(30)) + F(3)),
        F(-0.6690465435572892) * x * quartic_band,
        F(0.47308734787878004) * cos2 * (F(7) * zz - F(1)),
        F(-1.7701307697799304) * z * cos3,
        F(0.6258357354491761) * (x * cos3 - y * sin3),
    )
