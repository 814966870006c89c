"""Problems in the set of views: outliers that a mean hides, and test views that were also trained on."""

import filecmp
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from splatscore.model.dataset import View
from splatscore.model.finding import Finding
from splatscore.model.wording import some


def outlier_findings(names: Sequence[str], psnrs: Sequence[float]) -> Iterator[Finding]:
    finite = {name: psnr for name, psnr in zip(names, psnrs, strict=True) if math.isfinite(psnr)}
    if len(finite) < 4:
        return
    values = np.array(list(finite.values()))
    median = float(np.median(values))
    spread = 1.4826 * float(np.median(abs(values - median)))
    low = values < median - np.clip(3.5 * spread, 4, 6)
    if low.any():
        worst = sorted((name for name, is_low in zip(finite, low, strict=True) if is_low), key=finite.__getitem__)
        listing = some([f"{name} ({finite[name]:.1f} dB)" for name in worst])
        yield Finding(
            "outlier-view",
            "warning" if values.min() < median - max(7, 4 * spread) else "info",
            f"Far below the median of {median:.1f} dB: {listing}.",
            {"views": worst, "median_psnr": median},
            float(values[~low].mean() - values.mean()),
            "Look at them with --report.",
        )


def identical_findings(names: list[str], psnrs: Sequence[float]) -> Iterator[Finding]:
    if names:
        # Some protocols give identical images a finite PSNR.
        scoring = ", with infinite PSNR" if math.inf in psnrs else ""
        message = f"{len(names)} of {len(psnrs)} renders are identical to their ground truth{scoring}: {some(names)}."
        yield Finding(
            "identical", "warning", message, {"views": names}, fix="Check that the ground truth was not copied there."
        )


def leakage_findings(tested: Sequence[View], trained: Sequence[View]) -> Iterator[Finding]:
    """Report test views that have the same image or the same pose as a training view."""
    duplicates = _same_images(tested, trained) | _same_poses(tested, trained)
    if duplicates:
        yield Finding(
            "leakage",
            "warning",
            f"{len(duplicates)} of {len(tested)} scored views have the image or the pose of a training view, "
            f"which makes every score too good: {some(list(duplicates))}.",
            {"training_twins": duplicates},
            fix="`splatscore split` lists the overlap and writes a clean split to train on.",
        )


def _same_images(tested: Sequence[View], trained: Sequence[View]) -> dict[str, str]:
    def size(path: Path | None) -> int:
        return path.stat().st_size if path and path.is_file() else 0

    by_size: dict[int, list[View]] = {}
    for view in trained:
        by_size.setdefault(size(view.picture.path), []).append(view)
    by_size.pop(0, None)
    return {
        view.name: other.name
        for view in tested
        # Uncompressed images all have one size, and comparing each with each would cost more than scoring.
        for other in by_size.get(size(view.picture.path), [])[:8]
        if filecmp.cmp(str(view.picture.path), str(other.picture.path), shallow=False)
    }


def _same_poses(tested: Sequence[View], trained: Sequence[View]) -> dict[str, str]:
    poses = [
        np.array([view.camera.world_to_camera[:3] for view in views if view.camera]) for views in (tested, trained)
    ]
    if len(poses[0]) < len(tested) or len(poses[1]) < max(len(trained), 1):
        return {}
    scale = max(float(np.ptp(np.concatenate(poses)[..., 3], axis=0).max()), float(abs(poses[1][..., 3]).mean()), 1e-9)
    ours, theirs = ((pose / [1, 1, 1, scale]).reshape(len(pose), 12) for pose in poses)
    gaps = (ours * ours).sum(axis=1)[:, None] + (theirs * theirs).sum(axis=1) - 2 * ours @ theirs.T
    return {view.name: trained[row.argmin()].name for view, row in zip(tested, gaps, strict=True) if row.min() < 1e-8}
