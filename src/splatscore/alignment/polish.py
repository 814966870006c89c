"""The last stage of a fit: minimising the squared error that PSNR scores, near the cameras that the search found."""

import math
from collections.abc import Sequence

import numpy as np

from splatscore.alignment import measured_jacobian
from splatscore.alignment.measured_jacobian import MeasuredJacobian
from splatscore.alignment.search import Renders
from splatscore.alignment.target import mean_psnr, render_colour
from splatscore.model.arrays import Doubles
from splatscore.model.frame import Frame

_MOST_STEPS = 6
_STEP_LENGTH = 0.9
_LEAST_EXPECTED_DB = 0.0005
_MOST_PIXELS = 1.0
"""The steps stay this near to the search's result, so an occluder or an exposure difference cannot pull them away."""
_MOST_RENDERS = 14
_PROBE_DEVIATIONS = 2.5
_GOLDEN_ANGLE = 2.4
_LONG_STEP_RADIANS = 0.01
_LEAST_RISE_DB = 0.05


class Polish:
    """Takes Gauss-Newton steps when it is made, and remembers the best similarity that it has rendered."""

    def __init__(self, found: Renders) -> None:
        self._found, self._best = found, np.zeros(found.to_camera[0].shape[1])
        self.psnr, self.renders = found.psnr, measured_jacobian.RENDERS
        views = zip(found.targets, found.cameras, found.images, found.depths, strict=True)
        self._jacobians = [MeasuredJacobian(target, camera, image[0], depth) for target, camera, image, depth in views]
        # Each view is divided by its MSE, because the score is the mean of the logarithms.
        errors = [target.error(frame) for target, frame in zip(found.targets, found.frames, strict=True)]
        self._bases = [basis / error for basis, error in zip(found.to_camera, errors, strict=True)]
        parts = zip(self._bases, self._jacobians, found.to_camera, strict=True)
        hessian = np.sum([weighted.T @ each.hessian @ basis for weighted, each, basis in parts], axis=0)
        self._covariance = np.linalg.inv(hessian + np.eye(len(hessian)))
        self._estimate, self._expected_db = self._step_from(self._best, found.frames)
        self._take_steps()

    @property
    def similarity(self) -> Doubles:
        return self._found.similarity @ self._found.similarity_of(self._best)

    def probe(self) -> None:
        """Render cameras on a ring around the estimate, which the noise of the ground truth cannot tell from it.

        The error jumps where two splats change their order, and a turn of 0.003° can cause that. No gradient shows on
        which side of a jump the true camera is.
        """
        axes = self._weak_axes()
        for index in range(_MOST_RENDERS - self.renders):
            angle = _GOLDEN_ANGLE * index
            self._try(self._estimate + _PROBE_DEVIATIONS * axes @ [math.cos(angle), math.sin(angle)])

    def is_at_peak(self) -> bool:
        """Take one long step around the scene, in the direction of the short ones. At a peak, that gains no PSNR."""
        axes, before = self._weak_axes(), self.psnr
        axes /= np.linalg.norm(axes, axis=0)
        if (direction := axes @ axes.T @ self._best).any():
            self._try(self._best + _LONG_STEP_RADIANS * direction / np.linalg.norm(direction))
        return self.psnr < before + _LEAST_RISE_DB

    def _take_steps(self) -> None:
        for _ in range(_MOST_STEPS):
            pixels = self._found.pixels_moved(self._found.similarity_of(self._estimate))
            if self._expected_db < _LEAST_EXPECTED_DB or pixels > _MOST_PIXELS or not self._try(self._estimate):
                return

    def _step_from(self, unknowns: Doubles, frames: Sequence[Frame]) -> tuple[Doubles, float]:
        """Return the unknowns after one Gauss-Newton step, and the PSNR that the step should gain."""
        parts = zip(self._bases, self._jacobians, frames, strict=True)
        gradient = np.sum([basis.T @ each.gradient(frame) for basis, each, frame in parts], axis=0)
        step, values = self._covariance @ gradient, sum(each.values for each in self._jacobians)
        return unknowns + _STEP_LENGTH * step, 10 / math.log(10) * float(step @ gradient) / values

    def _weak_axes(self) -> Doubles:
        """Return the two least certain directions as columns, each one standard deviation long."""
        variances, axes = np.linalg.eigh(self._covariance)
        return np.asarray(axes[:, -2:] * np.sqrt(variances[-2:] * 10 ** ((self._found.psnr - self.psnr) / 10)))

    def _try(self, unknowns: Doubles) -> bool:
        """Render the cameras, and return whether they are the best so far. The estimate always comes from the best."""
        found, self.renders = self._found, self.renders + 1
        frames = render_colour(found.targets, found.similarity @ found.similarity_of(unknowns))
        if (psnr := mean_psnr(found.targets, frames)) <= self.psnr:
            return False
        self._best, self.psnr = unknowns, psnr
        self._estimate, self._expected_db = self._step_from(unknowns, frames)
        return True
