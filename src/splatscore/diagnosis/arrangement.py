"""Content in the wrong place: flipped images, renders of other views, and models in another world frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from splatscore.diagnosis.sample import GRID, Sample, dot_products, gain_db, mean_squared, unit_vectors
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding
from splatscore.model.wording import some

_FLIPS = {"upside down": (1,), "mirrored left to right": (2,), "turned by 180°": (1, 2)}
_MOST_RENDERS_MATCHED = 256
_OUTLINE_CORRELATION = 0.87


def _clearly_better(other: Array, own: Array) -> Array:
    """Whether the other correlation is high, and much closer to 1 than the view's own."""
    return np.asarray((other > 0.4) & (1 - other < 0.6 * (1 - own)) & (other - own > 0.01))


def flip_findings(renders: Floats, truths: Floats, *, is_model: bool) -> Iterator[Finding]:
    ours, theirs = unit_vectors(renders).reshape(renders.shape), unit_vectors(truths).reshape(truths.shape)
    own = np.vdot(ours, theirs) / len(ours)
    flipped = {name: np.vdot(np.flip(ours, axes), theirs) / len(ours) for name, axes in _FLIPS.items()}
    name = max(flipped, key=lambda name: float(flipped[name]))
    if _clearly_better(np.asarray(flipped[name]), np.asarray(own)):
        yield Finding(
            "flipped",
            "warning",
            f"The renders are {name}: they correlate with the ground truth at {own:.2f}, "
            f"and at {flipped[name]:.2f} after a flip.",
            {"flip": name, "correlation": float(own), "correlation_flipped": float(flipped[name])},
            gain_db(mean_squared(renders, truths), mean_squared(np.flip(renders, _FLIPS[name]), truths)),
            "Check that the trainer gives the cameras the same axes as the dataset does."
            if is_model
            else "Save the top row first, with the camera's x to the right and y down.",
        )


def mispairing_findings(samples: Sequence[Sample], *, is_model: bool) -> Iterator[Finding]:
    if len(samples) < 2:
        return
    checked = np.unique(np.linspace(0, len(samples) - 1, _MOST_RENDERS_MATCHED).astype(int))
    renders = np.array([samples[index].render for index in checked])
    ours, batches = unit_vectors(renders), range(0, len(samples), _MOST_RENDERS_MATCHED)
    correlations = np.hstack(
        [dot_products(ours, unit_vectors(_truths(samples[first:][:_MOST_RENDERS_MATCHED]))) for first in batches]
    )
    best = correlations.argmax(axis=1)
    wrong = _clearly_better(correlations.max(axis=1), correlations[np.arange(len(checked)), checked])
    if wrong.any():
        shows = {samples[own].name: samples[other].name for own, other in zip(checked[wrong], best[wrong], strict=True)}
        before, after = (
            mean_squared(renders, _truths([samples[index] for index in partners]))
            for partners in (checked, np.where(wrong, best, checked))
        )
        listing = some([f"{name} shows {other}" for name, other in shows.items()])
        yield Finding(
            "mispaired",
            "warning",
            f"{len(shows)} renders match another view's ground truth better than their own: {listing}.",
            {"shows": shows},
            gain_db(before, after),
            "Check that each camera in the dataset belongs to its image."
            if is_model
            else "Name each render after its view, or choose the order of the views with the trainer's --protocol.",
        )


def _truths(samples: Sequence[Sample]) -> Floats:
    return np.array([sample.truth for sample in samples])


def frame_findings(
    samples: Sequence[Sample], renders: Floats, truths: Floats, empty: Array, *, is_run: bool
) -> Iterator[Finding]:
    """Report a model whose renders do not show what the ground truth shows, unless the model is merely weak."""
    alphas = np.array([sample.render_alpha for sample in samples])
    if all(sample.truth_alpha is not None for sample in samples):
        empty = np.array([sample.truth_alpha for sample in samples]) < 0.9
    if (~empty).sum() < 50:
        return
    covered = float(alphas[~empty].mean())
    # Only the object is compared, so that a wrong background is not taken for a wrong frame.
    objects = [np.where(empty[..., None], truths[~empty].mean(axis=0), images) for images in (renders, truths)]
    correlation = _correlation(*objects)
    if correlation >= 0.7 or (correlation >= 0.35 and covered >= 0.5):
        return
    if _outlines_agree(alphas, ~empty) if empty.mean() > 0.1 else _fits_best_in_place(renders, truths, alphas):
        return
    wanted = "the dataset as it was when the run was trained" if is_run else "the run folder"
    yield Finding(
        "frame-mismatch",
        "warning",
        f"The model is not in front of these cameras: it covers {covered:.0%} of what the ground truth shows, and "
        f"correlates with it at {correlation:.2f}. It is in another world frame, or it is of another scene.",
        {"covered": covered, "correlation": correlation},
        fix=f"Give {wanted}, or pass --transform with the cameras that the model was trained on or with a matrix.",
    )


def _correlation(renders: Floats, truths: Floats) -> float:
    return float(np.vdot(unit_vectors(renders), unit_vectors(truths)) / len(renders))


def _outlines_agree(alphas: Floats, on_object: Array) -> bool:
    """A faint, sparse or badly coloured model of an object still has the object's outline, at a coarse scale."""
    blocks = (len(alphas), GRID // 4, 4, GRID // 4, 4, 1)
    ours, theirs = (each.reshape(blocks).mean(axis=(2, 4), dtype=np.float32) for each in (alphas, on_object))
    return _correlation(np.sqrt(ours), np.sqrt(theirs)) > _OUTLINE_CORRELATION


def _fits_best_in_place(renders: Floats, truths: Floats, alphas: Floats) -> bool:
    """A weak model of a whole scene still fits the ground truth about as well in place as at the best shift."""
    # Subtracting the mean colour times alpha keeps the holes of a sparse model from counting as dark content.
    weights = alphas[..., None]
    mean = renders.sum(axis=(1, 2), keepdims=True) / np.maximum(weights.sum(axis=(1, 2), keepdims=True), 1e-6)
    ours, theirs = (unit_vectors(each).reshape(truths.shape) for each in (renders - weights * mean, truths))
    spectra = [np.fft.rfft2(each, (2 * GRID, 2 * GRID), axes=(1, 2)) for each in (ours, theirs)]
    by_shift = np.fft.irfft2((spectra[0] * spectra[1].conj()).sum(axis=(0, 3))) / len(renders)
    in_place = by_shift[np.ix_([-1, 0, 1], [-1, 0, 1])].max()
    return bool(in_place > max(0.75 * by_shift.max(), 0.15))
