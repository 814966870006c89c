"""The kind of loop that pose-free papers use for test cameras: Adam through a differentiable renderer.

It follows NoPoSplat's settings without the LPIPS term: a twist that is reset after each step, and a rate of 0.005.
The renderer is dense, so it suits only a few hundred splats of degree 0.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from splatscore.model.arrays import as_floats
from splatscore.model.splats import SH_C0


def differentiable_render(splats, camera, pose):
    axes = Rotation.from_quat(splats.quats[:, [1, 2, 3, 0]]).as_matrix() * splats.scales[:, None]
    axes, means, opacities = (
        torch.tensor(part, dtype=torch.float32) for part in (axes, splats.means, splats.opacities)
    )
    colours = torch.tensor(0.5 + SH_C0 * splats.sh[:, 0]).clamp(min=0)
    x, y, z = (means @ pose[:3, :3].T + pose[:3, 3]).T
    zero = torch.zeros_like(z)
    jacobian = torch.stack([camera.fx / z, zero, -camera.fx * x / z**2, zero, camera.fy / z, -camera.fy * y / z**2], 1)
    projected = jacobian.view(-1, 2, 3) @ pose[:3, :3] @ axes
    conic = torch.linalg.inv(projected @ projected.mT + 0.3 * torch.eye(2))[..., None, None]
    dx = torch.arange(camera.width) + 0.5 - (camera.fx * x / z + camera.cx)[:, None, None]
    dy = torch.arange(camera.height)[:, None] + 0.5 - (camera.fy * y / z + camera.cy)[:, None, None]
    power = conic[:, 0, 0] * dx * dx + 2 * conic[:, 0, 1] * dx * dy + conic[:, 1, 1] * dy * dy
    order = z.argsort()
    alpha = (opacities[:, None, None] * torch.exp(-power.clamp(max=40) / 2)).clamp(max=0.99)[order]
    alpha = alpha * (alpha >= 1 / 255)
    weights = alpha * torch.cumprod(1 - alpha, 0) / (1 - alpha)
    return torch.einsum("nhw,nc->hwc", weights, colours[order])


def adam_fit(splats, camera, photo, steps):
    pose, target = torch.tensor(camera.world_to_camera, dtype=torch.float32), torch.tensor(as_floats(photo))
    twist = torch.zeros(6, requires_grad=True)
    generators = torch.zeros(6, 4, 4)
    generators[:3, :3, 3] = torch.eye(3)
    generators[3:, :3, :3] = torch.tensor(np.cross(np.eye(3)[None], np.eye(3)[:, None]))
    optimiser = torch.optim.Adam([twist], lr=0.005)

    def moved():
        return torch.matrix_exp(torch.einsum("k,kij->ij", twist, generators)) @ pose

    for _ in range(steps):
        optimiser.zero_grad()
        (differentiable_render(splats, camera, moved()).clamp(max=1) - target).square().mean().backward()
        optimiser.step()
        with torch.no_grad():
            pose = moved()
            twist.zero_()
    return replace(camera, world_to_camera=pose.double().numpy())
