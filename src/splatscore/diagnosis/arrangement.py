"""Faults of what is where: flipped images, renders of other views, and models out of the cameras' frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from splatscore.diagnosis.sample import Sample, directions, gain_db, mean_squared, some
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding

_FLIPS = {"upside down": (1,), "mirrored left to right": (2,), "turned by 180°": (1, 2)}
_MOST_RENDERS_MATCHED = 256


def _clearly_better(other: Array, own: Array) -> Array:
    """Whether one correlation is high, and leaves much less unexplained than another."""
    return np.asarray((other > 0.4) & (1 - other < 0.6 * (1 - own)) & (other - own > 0.01))


def flip_findings(renders: Floats, truths: Floats) -> Iterator[Finding]:
    ours, theirs = directions(renders).reshape(renders.shape), directions(truths).reshape(truths.shape)
    own = np.vdot(ours, theirs) / len(ours)
    flipped = {name: np.vdot(np.flip(ours, axes), theirs) / len(ours) for name, axes in _FLIPS.items()}
    name = max(flipped, key=lambda name: float(flipped[name]))
    if _clearly_better(np.asarray(flipped[name]), np.asarray(own)):
        yield Finding(
            "flipped",
            "warning",
            f"The renders are {name}: they correlate with the truth at {own:.2f}, "
            f"and at {flipped[name]:.2f} once flipped.",
            {"flip": name, "correlation": float(own), "correlation_flipped": float(flipped[name])},
            gain_db(mean_squared(renders, truths), mean_squared(np.flip(renders, _FLIPS[name]), truths)),
            "save the top row first, with the camera's x to the right and y down",
        )


def mispairing_findings(samples: Sequence[Sample]) -> Iterator[Finding]:
    if len(samples) < 2:
        return
    asked = np.unique(np.linspace(0, len(samples) - 1, _MOST_RENDERS_MATCHED).astype(int))
    renders = np.array([samples[index].render for index in asked])
    ours, batches = directions(renders), range(0, len(samples), _MOST_RENDERS_MATCHED)
    likeness = np.hstack([ours @ directions(_truths(samples[first:][:_MOST_RENDERS_MATCHED])).T for first in batches])
    best = likeness.argmax(axis=1)
    wrong = _clearly_better(likeness.max(axis=1), likeness[np.arange(len(asked)), asked])
    if wrong.any():
        shows = {samples[own].name: samples[other].name for own, other in zip(asked[wrong], best[wrong], strict=True)}
        before, after = (
            mean_squared(renders, _truths([samples[index] for index in partners]))
            for partners in (asked, np.where(wrong, best, asked))
        )
        listing = some([f"{name} shows {other}" for name, other in shows.items()])
        yield Finding(
            "mispaired",
            "warning",
            f"{len(shows)} renders match another view's truth better than their own: {listing}.",
            {"shows": shows},
            gain_db(before, after),
            "name each render after its view, or choose the views' order with the trainer's --protocol",
        )


def _truths(samples: Sequence[Sample]) -> Floats:
    return np.array([sample.truth for sample in samples])


def frame_findings(samples: Sequence[Sample], renders: Floats, truths: Floats, empty: Array) -> Iterator[Finding]:
    """For a drawn model."""
    alphas = np.array([sample.render_alpha for sample in samples])
    if all(sample.truth_alpha is not None for sample in samples):
        empty = np.array([sample.truth_alpha for sample in samples]) < 0.9
    if (~empty).sum() < 50:
        return
    covered = float(alphas[~empty].mean())
    # On the object alone, so that a wrong background does not pass for a wrong frame.
    backed = [np.where(empty[..., None], truths[~empty].mean(axis=0), images) for images in (renders, truths)]
    likeness = float(np.vdot(directions(backed[0]), directions(backed[1])) / len(samples))
    if likeness < 0.35 or (covered < 0.5 and likeness < 0.7):
        yield Finding(
            "frame-mismatch",
            "warning",
            f"The model does not sit in front of these cameras: it covers {covered:.0%} of what the truth shows, "
            f"and correlates with it at {likeness:.2f}. It is in another world frame, or of another scene.",
            {"covered": covered, "correlation": likeness},
            fix="--transform with the matrix from the dataset's frame to the model's, or give the run folder",
        )
