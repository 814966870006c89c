"""The first stage of a fit: warping renders onto the ground truth with their depth, from a small size up.

It allows for a difference of exposure, and gives little weight to outliers such as occluders.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splatscore.alignment.normal_equations import Appearance, NormalEquations, normal_equations
from splatscore.alignment.pyramids import INVERSE_DEPTH, WEIGHT, render_pyramid, shift_correlations
from splatscore.alignment.target import Target, mean_psnr, move_camera
from splatscore.model.arrays import Doubles
from splatscore.model.similarity import rotations_from_quaternions, scale_of

_SMALLEST_SIDE = 12
_MOST_RENDERS = 6
_STEPS_PER_LEVEL = 12
_CONVERGED_PIXELS = 0.5
_TYPICAL_STEP = 0.007


def search(start: "Renders") -> tuple["Renders", float, int]:
    """Align and render again until the cameras stop moving.

    Returns the best renders, their correlation with the ground truth, and how many times it rendered.
    """
    current, pixels, correlation, renders = start, math.inf, 0.0, 0
    while renders < _MOST_RENDERS and pixels > _CONVERGED_PIXELS:
        step, correlation = current.align(pixels, finest_level=max(0, min(2 - renders, current.levels - 3)))
        # The first alignment is coarse, so it is neither final nor expected to raise PSNR.
        pixels = current.pixels_moved(step) if renders else max(current.pixels_moved(step), 1)
        tried, renders = Renders(current.targets, current.similarity @ step), renders + 1
        if not tried.shows_model or (renders > 1 and tried.psnr <= current.psnr):
            break
        current = tried
    return current, correlation, renders


class Renders:
    """The targets, rendered with one similarity applied. Its methods find a further similarity, called a step."""

    def __init__(self, targets: Sequence[Target], similarity: Doubles) -> None:
        self.targets, self.similarity = targets, similarity
        self.cameras = [move_camera(target.camera, similarity) for target in targets]
        self.frames = [each.render(camera, geometry=True) for each, camera in zip(targets, self.cameras, strict=True)]
        self.images = [render_pyramid(frame, each.background) for each, frame in zip(targets, self.frames, strict=True)]
        self.psnr = mean_psnr(targets, self.frames)
        shortest = min(min(camera.width, camera.height) for camera in self.cameras)
        self.levels = max(1, (shortest // _SMALLEST_SIDE).bit_length())

        self._poses = np.array([camera.world_to_camera for camera in self.cameras])
        self._inverse_poses = np.linalg.inv(self._poses)
        self._intrinsics = np.array([[camera.fx, camera.fy, camera.cx, camera.cy] for camera in self.cameras])
        self._points = [self._visible_points(view) for view in range(len(targets))]
        self._inverse_depth_ranges = [_inverse_depth_range(points[2]) for points in self._points]
        world = np.hstack([pose @ points for pose, points in zip(self._inverse_poses, self._points, strict=True)])
        self.shows_model = world.size > 0
        # Steps rotate and scale about the middle of the visible scene, and translate in units of its depth. So all
        # seven unknowns move the image by similar amounts, whatever the units of the world are.
        self._pivot = _middle(world[:3]) if self.shows_model else np.zeros(3)
        self._depth = float(_middle(np.hstack(self._points)[2])) if self.shows_model else 1.0
        self.depths = [float(_middle(points[2])) if points.size else self._depth for points in self._points]
        # A single view cannot tell a change of scale from a move of the camera.
        self.to_camera = [self._step_to_camera(pose)[:, : 6 if len(targets) == 1 else 7] for pose in self._poses]

    def align(self, expected_pixels: float, finest_level: int) -> tuple[Doubles, float]:
        """Warp the renders onto the ground truth. Returns the step and the correlation after it."""
        step = self._best_shift() if math.isinf(expected_pixels) and len(self.targets) == 1 else np.eye(4)
        appearances = [Appearance()] * len(self.targets)
        coarsest = int(min(self.levels - 1, max(finest_level + 1, math.log2(expected_pixels))))
        for level in range(coarsest, finest_level - 1, -1):
            for _ in range(_STEPS_PER_LEVEL if level > finest_level or self.levels < 4 else 3):
                equations = self._equations(level, step, appearances)
                appearances = [each.appearance for each in equations]
                update = self.similarity_of(self._solve(equations))
                step = step @ update
                if self.pixels_moved(update) < 0.03 * 2**level:
                    break
        # Strict outlier weights find some agreeing pixels even in a wrong image, so the correlation uses milder ones.
        mild = [replace(each, squared_error=3 * each.squared_error) for each in appearances]
        equations = self._equations(finest_level, step, mild)
        return step, float(np.median([each.correlation for each in equations]))

    def similarity_of(self, unknowns: Doubles) -> Doubles:
        """Turn a translation, a rotation vector and, for several views, a log scale into a similarity."""
        linear = rotations_from_quaternions(np.array([1, *(unknowns[3:6] / 2)])) * np.exp(unknowns[6:].sum())
        similarity = np.eye(4)
        similarity[:3, :3], similarity[:3, 3] = linear, self._pivot - linear @ self._pivot + self._depth * unknowns[:3]
        return similarity

    def pixels_moved(self, step: Doubles) -> float:
        """How far a step moves the image content, as a root mean square in pixels."""
        flow = self._flow(step)
        return math.sqrt(np.vdot(flow, flow) / max(flow.shape[1], 1))

    def mean_shift(self, step: Doubles) -> float:
        """The length of the mean motion that a step gives the image content, in pixels."""
        flow = self._flow(step)
        return float(np.linalg.norm(flow.sum(axis=1)) / max(flow.shape[1], 1))

    def _flow(self, step: Doubles) -> Doubles:
        flows = []
        for view, points in enumerate(self._points):
            moved = self._motion(view, step) @ points
            flows.append(self._intrinsics[view, :2, None] * (moved[:2] / moved[2] - points[:2] / points[2]))
        return np.hstack(flows)

    def _best_shift(self) -> Doubles:
        """Try every shift of the smallest render, because Gauss-Newton only finds a match within a pixel or two."""
        level = self.levels - 1
        render, focal = self.images[0][level], self._intrinsics[0, :2] / 2**level
        reach = int(min(0.35 * min(render.shape[:2]), 0.2 * focal.max()))
        correlations = np.empty((2 * reach + 1, 2 * reach + 1), np.float32)
        shift_correlations(render, self.targets[0].truth[level], correlations)
        # The penalty prefers the smaller of two shifts that fit about equally well.
        shifts = np.indices(correlations.shape).reshape(2, -1)[::-1].T - reach
        right, down = shifts[np.argmax(correlations.ravel() - 0.05 * np.hypot(*shifts.T) / max(reach, 1))] / focal
        turn = np.eye(4)
        turn[:3, :3] = rotations_from_quaternions(np.array([1, -down / 2, right / 2, 0]))
        return np.asarray(self._inverse_poses[0] @ turn @ self._poses[0])

    def _motion(self, view: int, step: Doubles) -> Doubles:
        return np.asarray(self._poses[view] @ step @ self._inverse_poses[view])

    def _equations(self, level: int, step: Doubles, appearances: Sequence[Appearance]) -> list[NormalEquations]:
        return [
            normal_equations(
                self.images[view][level],
                target.truth[level],
                self._intrinsics[view] / 2**level,
                self._inverse_depth_ranges[view],
                self._motion(view, step),
                appearances[view],
            )
            for view, target in enumerate(self.targets)
        ]

    def _solve(self, equations: Sequence[NormalEquations]) -> Doubles:
        pairs = list(zip(self.to_camera, equations, strict=True))
        hessian = np.sum([basis.T @ each.hessian @ basis for basis, each in pairs], axis=0)
        gradient = np.sum([basis.T @ each.gradient for basis, each in pairs], axis=0)
        # The damping is a prior on the step. It matters only where few pixels, or badly fitting ones, determine it.
        damping = sum(min(each.appearance.squared_error, 1) for each in equations) / _TYPICAL_STEP**2
        solution = np.linalg.solve(hessian + damping * np.eye(len(hessian)), gradient)
        # The equations move the render towards the ground truth's sample positions, so the cameras move the other
        # way. A step of over 0.1 radians is far outside the range in which they hold.
        return np.asarray(-solution * min(1, 0.1 / max(abs(solution).max(), 1e-30)))

    def _visible_points(self, view: int) -> Doubles:
        """Return a few hundred surface points as (4, N) homogeneous camera coordinates."""
        image = self.images[view][0]
        stride = max(1, int(math.sqrt(image.shape[0] * image.shape[1] / 600)))
        grid = image[::stride, ::stride]
        rows, columns = np.nonzero((grid[..., WEIGHT] > 0.2) & (grid[..., INVERSE_DEPTH] > 0))
        depths = grid[rows, columns, WEIGHT] / grid[rows, columns, INVERSE_DEPTH]
        fx, fy, cx, cy = self._intrinsics[view]
        rays = (columns * stride + 0.5 - cx) / fx, (rows * stride + 0.5 - cy) / fy
        return np.array([rays[0] * depths, rays[1] * depths, depths, np.ones(len(depths))])

    def _step_to_camera(self, pose: Doubles) -> Doubles:
        """Return the (6, 7) matrix from the unknowns to a translation and a rotation in one camera's axes."""
        rotation, pivot = pose[:3, :3] / scale_of(pose), pose[:3, :3] @ self._pivot + pose[:3, 3]
        basis = np.zeros((6, 7))
        basis[:3, :3] = self._depth * pose[:3, :3]
        basis[:3, 3:6], basis[3:, 3:6] = np.cross(pivot, rotation.T).T, rotation
        basis[:3, 6] = -pivot
        return basis


def _middle(values: Doubles) -> Doubles:
    """Return the upper median along the last axis. For a few hundred values, sorting is faster than `np.median`."""
    return np.sort(values)[..., values.shape[-1] // 2]


def _inverse_depth_range(depths: Doubles) -> Doubles:
    """Leave out the nearest and the farthest 2%. An edge-on surfel has any depth, and would outweigh all others."""
    tail = len(depths) // 50
    return np.sort(1 / depths)[[tail, -1 - tail]] if len(depths) else np.zeros(2)
