"""Moving cameras until their renders fit the ground truth images, with the model frozen.

The unknown is one similarity of the world, which moves all given cameras together. For one view, that is the view's
camera pose. The fit has two stages:

1. The search renders each view, and then aligns that render to the ground truth by warping it, from a small size up.
   It allows for exposure and gives little weight to outliers. It renders again until the cameras stop moving.
2. The polish takes plain least-squares steps at full size, because PSNR is the plain squared error. It stays within a
   pixel of the search's result, so an occluder or an exposure difference cannot pull a camera away.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from splatscore.alignment.normal_equations import Appearance, NormalEquations, normal_equations
from splatscore.alignment.pyramids import (
    INVERSE_DEPTH,
    WEIGHT,
    Pyramid,
    mean_squared_error,
    render_pyramid,
    shift_correlations,
)
from splatscore.model.arrays import Doubles
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame
from splatscore.model.similarity import rotations_from_quaternions, scale_of
from splatscore.protocol.axes import BLACK, Colour

_SMALLEST_SIDE = 12
_MOST_JOINT_PIXELS = 1e6
_SEARCH_RENDERS = 6
_POLISH_RENDERS = 8
_STEPS_PER_LEVEL = 12
_CONVERGED_PIXELS = 0.5
_POLISH_PIXELS = 1.0
_LEAST_CORRELATION = 0.7
_TYPICAL_STEP = 0.007


@dataclass(frozen=True)
class Target:
    """One view to fit."""

    camera: Camera
    render: Callable[[Camera], Frame]
    """Renders colour, alpha and inverse depth from any camera."""
    truth: Pyramid
    background: Colour
    """The colour behind the render."""

    def reduced(self) -> "Target":
        """Halve the size until it is at most a megapixel. A fit of several views holds them all in memory."""
        level = max(0, math.ceil(math.log(self.camera.width * self.camera.height / _MOST_JOINT_PIXELS, 4)))
        if level == 0:
            return self
        image, factor, c = self.truth[level], 2**level, self.camera

        def render(camera: Camera) -> Frame:
            # A render at the smaller size would swell the splats, so the full render is made smaller.
            frame = self.render(replace(c, world_to_camera=camera.world_to_camera))
            small = render_pyramid(frame, BLACK)[level]
            return Frame(colour=small[..., :3], alpha=small[..., WEIGHT], inverse_depth=small[..., INVERSE_DEPTH])

        camera = replace(c, width=image.shape[1], height=image.shape[0])
        camera = replace(camera, fx=c.fx / factor, fy=c.fy / factor, cx=c.cx / factor, cy=c.cy / factor)
        return Target(camera, render, Pyramid(image), self.background)


@dataclass(frozen=True)
class Fit:
    similarity: Doubles
    """(4, 4). Pass it to `move_camera`. It is the identity if the fit failed or found nothing better."""
    gain_db: float
    """The rise in mean PSNR on the pixels that were fitted."""
    pixels: float
    """How far the image content moved, as a root mean square in pixels."""
    shift: float
    """The length of the content's mean motion. A zoom or a roll about the middle has none."""
    renders: int
    """How many times each view was rendered."""
    failure: str | None = None
    """Why the fit failed."""


def move_camera(camera: Camera, similarity: Doubles) -> Camera:
    """Return the camera that sees the world as `camera` sees the world after the similarity."""
    pose = camera.world_to_camera @ similarity
    pose[:3] /= scale_of(similarity)
    return replace(camera, world_to_camera=pose)


def fit_cameras(targets: Sequence[Target]) -> Fit:
    """Find the similarity with which the renders fit their ground truth best. The mean PSNR never falls."""
    start = current = Renders(targets, np.eye(4))
    renders, pixels, correlation = 1, math.inf, 0.0
    while start.shows_model and renders <= _SEARCH_RENDERS and pixels > _CONVERGED_PIXELS:
        step, correlation = current.align(pixels, finest_level=max(0, min(3 - renders, current.levels - 3)))
        pixels = current.pixels_moved(step) if renders > 1 else max(current.pixels_moved(step), 1)
        tried, renders = Renders(targets, current.similarity @ step), renders + 1
        if not tried.shows_model or (renders > 2 and tried.psnr <= current.psnr):
            break
        current = tried

    failure = None
    if not start.shows_model:
        failure = "the camera does not see the model"
    elif correlation < _LEAST_CORRELATION:
        failure = f"the best render still does not resemble the ground truth (correlation {correlation:.2f})"
    else:
        current, polished = _polish(current)
        renders += polished
    best = start if failure or current.psnr <= start.psnr else current
    pixels, shift = start.pixels_moved(best.similarity), start.mean_shift(best.similarity)
    return Fit(best.similarity, best.psnr - start.psnr, pixels, shift, renders, failure)


def gain_of(target: Target, similarity: Doubles) -> float:
    """Return the PSNR that one view gains from a similarity."""
    return Renders([target], similarity).psnr - Renders([target], np.eye(4)).psnr


def _polish(found: "Renders") -> tuple["Renders", int]:
    """Return the best renders near those that the search found, and how many times it rendered."""
    best = current = found
    without_gain = 0
    for renders in range(_POLISH_RENDERS):
        unknowns, expected_db = current.least_squares_step()
        # A tiny rotation can change the order of two splats, which matters more the smaller the other errors are.
        if without_gain == 2 or expected_db < 0.1 * float(np.mean(current.errors)):
            return best, renders
        # Central differences underestimate the gradient of a sharp render, so a full step would overshoot.
        similarity = current.similarity @ current.similarity_of(0.8 * unknowns)
        if found.pixels_moved(np.asarray(np.linalg.solve(found.similarity, similarity))) > _POLISH_PIXELS:
            return best, renders
        current = Renders(found.targets, similarity)
        best, without_gain = (current, 0) if current.psnr > best.psnr else (best, without_gain + 1)
    return best, _POLISH_RENDERS


class Renders:
    """The targets, rendered with one similarity applied. Its methods find a further similarity, called a step."""

    def __init__(self, targets: Sequence[Target], similarity: Doubles) -> None:
        self.targets, self.similarity = targets, similarity
        self.cameras = [move_camera(target.camera, similarity) for target in targets]
        self.images = [
            render_pyramid(target.render(camera), target.background)
            for target, camera in zip(targets, self.cameras, strict=True)
        ]
        self.errors = [mean_squared_error(i[0], t.truth[0]) for i, t in zip(self.images, targets, strict=True)]
        self.psnr = float(-10 * np.log10(np.maximum(self.errors, 1e-12)).mean())
        shortest = min(min(camera.width, camera.height) for camera in self.cameras)
        self.levels = max(1, (shortest // _SMALLEST_SIDE).bit_length())

        self._poses = np.array([camera.world_to_camera for camera in self.cameras])
        self._inverse_poses = np.linalg.inv(self._poses)
        self._intrinsics = np.array([[camera.fx, camera.fy, camera.cx, camera.cy] for camera in self.cameras])
        self._points = [self._visible_points(view) for view in range(len(targets))]
        world = np.hstack([pose @ points for pose, points in zip(self._inverse_poses, self._points, strict=True)])
        self.shows_model = world.size > 0
        # Steps rotate and scale about the middle of the visible scene, and translate in units of its depth. So all
        # seven unknowns move the image by similar amounts, whatever the units of the world are.
        self._pivot = np.median(world[:3], axis=1) if self.shows_model else np.zeros(3)
        self._depth = float(np.median(np.hstack(self._points)[2])) if self.shows_model else 1.0
        # A single view cannot tell a change of scale from a move of the camera.
        self._to_camera = [self._step_to_camera(pose)[:, : 6 if len(targets) == 1 else 7] for pose in self._poses]

    def align(self, expected_pixels: float, finest_level: int) -> tuple[Doubles, float]:
        """Warp the renders onto the ground truth. Returns the step and the correlation after it."""
        step = self._best_shift() if math.isinf(expected_pixels) and len(self.targets) == 1 else np.eye(4)
        appearances = [Appearance()] * len(self.targets)
        coarsest = int(min(self.levels - 1, max(finest_level + 1, math.log2(expected_pixels))))
        for level in range(coarsest, finest_level - 1, -1):
            for _ in range(_STEPS_PER_LEVEL if level > finest_level or self.levels < 4 else 3):
                equations = self._equations(level, step, appearances)
                appearances = [each.appearance for each in equations]
                update = self.similarity_of(self._solve(equations)[0])
                step = step @ update
                if self.pixels_moved(update) < 0.03 * 2**level:
                    break
        # Strict outlier weights find some agreeing pixels even in a wrong image, so the correlation uses milder ones.
        mild = [replace(each, squared_error=3 * each.squared_error) for each in appearances]
        equations = self._equations(finest_level, step, mild)
        return step, float(np.median([each.correlation for each in equations]))

    def least_squares_step(self) -> tuple[Doubles, float]:
        """Return the unknowns of one plain Gauss-Newton step at full size, and the PSNR that it should gain."""
        unknowns, reduction = self._solve(self._equations(0, np.eye(4), [Appearance()] * len(self.targets)))
        total = sum(3 * error * c.width * c.height for error, c in zip(self.errors, self.cameras, strict=True))
        return unknowns, 10 / math.log(10) * reduction / max(total, 1e-12)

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
                self._motion(view, step),
                appearances[view],
            )
            for view, target in enumerate(self.targets)
        ]

    def _solve(self, equations: Sequence[NormalEquations]) -> tuple[Doubles, float]:
        """Return the unknowns, and by how much they should reduce the sum of squared errors."""
        pairs = list(zip(self._to_camera, equations, strict=True))
        hessian = np.sum([basis.T @ each.hessian @ basis for basis, each in pairs], axis=0)
        gradient = np.sum([basis.T @ each.gradient for basis, each in pairs], axis=0)
        # The damping is a prior on the step. It matters only where few pixels, or badly fitting ones, determine it.
        damping = sum(min(each.appearance.squared_error, 1) for each in equations) / _TYPICAL_STEP**2
        solution = np.linalg.solve(hessian + damping * np.eye(len(hessian)), gradient)
        # The equations move the render towards the ground truth's sample positions, so the cameras move the other
        # way. A step of over 0.1 radians is far outside the range in which they hold.
        return -solution * min(1, 0.1 / max(abs(solution).max(), 1e-30)), float(solution @ gradient)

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
