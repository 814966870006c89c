"""A slow and obvious splat renderer, which shares no code with the fast one."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y


def real_harmonics(degree, direction):
    """From SciPy's complex harmonics, whose Condon-Shortley sign splat files keep."""
    polar, azimuth = np.arccos(direction[2]), np.arctan2(direction[1], direction[0])
    values = []
    for band in range(degree + 1):
        for order in range(-band, band + 1):
            value = sph_harm_y(band, abs(order), polar, azimuth)
            values.append(value.real if order == 0 else np.sqrt(2) * (value.real if order > 0 else value.imag))
    return np.array(values)


def compensation(protocol, before, after):
    if protocol.antialiasing != "on":
        return 1.0
    if protocol.compensation == "mip-splatting":
        return np.sqrt(before / (after + 1e-6) + 1e-6) if min(before, after) > 1e-6 else 0.0
    return np.sqrt(max(before / after, 2.5e-5 if protocol.compensation == "floored" else 0))


def inside_tiles(protocol, centre, covariance, pixels):
    if protocol.footprint == "none":
        return True
    middle = np.trace(covariance) / 2
    spread = max(0.1 if protocol.footprint == "inria" else 0.01, middle**2 - np.linalg.det(covariance))
    radius = np.ceil(3 * np.sqrt(middle + np.sqrt(spread)))
    if protocol.footprint == "inria":
        first, last = np.trunc((centre - 0.5 - radius) / 16), np.trunc((centre - 0.5 + radius + 15) / 16)
    else:
        first, last = np.floor((centre - radius) / 16), np.ceil((centre + radius) / 16)
    return ((pixels // 16 >= first) & (pixels // 16 < last)).all(axis=-1)


def render_reference(splats, camera, protocol):
    """Every splat on every pixel, in float64. Returns colour, alpha, Σ w·z and the median depth."""
    size, focal = np.array([camera.width, camera.height]), np.array([camera.fx, camera.fy])
    principal = np.array([camera.cx, camera.cy]) if protocol.principal_point else size / 2
    pixels = np.stack(np.meshgrid(np.arange(size[0]), np.arange(size[1])), axis=-1) + 0.5
    rotation = camera.world_to_camera[:3, :3]
    centres = splats.means @ rotation.T + camera.world_to_camera[:3, 3]
    colour, depth, median = np.zeros((*size[::-1], 3)), np.zeros(size[::-1]), np.zeros(size[::-1])
    # In float32, as the trainers have it: two capped splats leave 9.99998e-5 there, and exactly 1e-4 on paper.
    transmittance, ended = np.ones(size[::-1], np.float32), np.zeros(size[::-1], bool)
    for index in np.argsort(centres[:, 2], kind="stable"):
        xy, z = centres[index, :2], centres[index, 2]
        if z <= protocol.near:
            continue
        slopes = np.clip(xy / z, (-0.15 * size - principal) / focal, (1.15 * size - principal) / focal)
        jacobian = focal[:, None] / z * np.column_stack([np.eye(2), -slopes])
        axes = jacobian @ rotation @ Rotation.from_quat(splats.quats[index], scalar_first=True).as_matrix()
        plain = axes @ np.diag(splats.scales[index].astype(float) ** 2) @ axes.T
        covariance = plain + protocol.dilation * np.eye(2)
        centre = focal * xy / z + principal
        offsets = pixels - centre
        falloff = np.exp(-0.5 * np.einsum("yxi,ij,yxj->yx", offsets, np.linalg.inv(covariance), offsets))
        opacity = splats.opacities[index] * compensation(protocol, np.linalg.det(plain), np.linalg.det(covariance))
        alpha = np.minimum(protocol.alpha_cap, opacity * falloff).astype(np.float32)
        counts = ~ended & (alpha >= 1 / 255) & inside_tiles(protocol, centre, covariance, pixels)
        after = transmittance * (1 - alpha)
        ended |= counts & (after < 1e-4 if protocol.stop_rule == "below" else after <= 1e-4)
        weight = np.where(counts & ~ended, alpha * transmittance, 0)
        direction = splats.means[index] - camera.position
        basis = real_harmonics(splats.sh_degree, direction / np.linalg.norm(direction))
        colour += weight[..., None] * np.maximum(0, 0.5 + basis @ splats.sh[index])
        depth += weight * z
        median[(weight > 0) & (transmittance > 0.5)] = z
        transmittance = np.where(weight > 0, after, transmittance)
    return colour, 1 - transmittance, depth, median
