"""NVIDIA's FLIP, through its authors' own package."""

from types import ModuleType

import numpy as np

from splatscore.model.arrays import Floats, Image, as_floats, to_numpy
from splatscore.model.errors import import_extra


def flip_evaluator() -> ModuleType:
    return import_extra("flip_evaluator", extra="flip", purpose="FLIP")


def flip_map(render: Image, truth: Image) -> Floats:
    """(H, W) perceived difference from 0 to 1, for sRGB images at the default 67 pixels per degree."""
    reference, test = (np.clip(as_floats(to_numpy(image[..., :3])), 0, 1) for image in (truth, render))
    errors, _, _ = flip_evaluator().evaluate(reference, test, "LDR", applyMagma=False)
    return np.asarray(errors, np.float32).reshape(truth.shape[:2])
