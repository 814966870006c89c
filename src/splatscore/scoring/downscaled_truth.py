"""Checking whether the renders fit the dataset's own images_N folder better than resized photos, or the reverse."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from splatscore.diagnosis.sample import evenly_spaced
from splatscore.formats.datasets.detect import read_dataset
from splatscore.metrics.scorer import Scorer
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views

_MOST_VIEWS = 48
_LEAST_GAIN_DB = {"shipped": 0.2, "resize": 1.5}
"""Resized photos have no JPEG noise of their own, so they raise any method's PSNR a little."""


def downscale_findings(scene: Scene) -> Iterator[Finding]:
    # The other images are not being scored, so a missing or damaged one must not stop the evaluation.
    with contextlib.suppress(InputError):
        if (other := _with_other_images(scene)) is None:
            return
        least = _LEAST_GAIN_DB[other.protocol.downscale_from]
        if _mean_psnr(other, other.views[:1]) - _mean_psnr(scene, scene.views[:1]) < least:
            return
        ours, theirs = (_mean_psnr(each, evenly_spaced(each.views, _MOST_VIEWS)) for each in (scene, other))
        if theirs - ours >= least:
            yield _finding(scene, other, ours, theirs)


def _with_other_images(scene: Scene) -> Scene | None:
    """Return the scene with the other kind of downscaled ground truth, if the dataset has both kinds."""
    dataset, protocol, photo = scene.dataset, scene.protocol, scene.views[0].picture.path
    if protocol.downscale == 1 or not (dataset.can_be_split and dataset.path and photo):
        return None
    is_shipped = dataset.stored_downscale > 1
    if not (is_shipped or any(any(folder.glob(f"*_{protocol.downscale:g}")) for folder in photo.parents[1:3])):
        return None
    protocol = replace(protocol, downscale_from="resize" if is_shipped else "shipped")
    other = read_dataset(dataset.path, protocol)
    if other.stored_downscale == dataset.stored_downscale:
        return None
    images = {view.listed_as: view.picture for view in other.views}
    views = [replace(view, picture=images.get(view.listed_as, view.picture)) for view in scene.views]
    return replace(
        scene, protocol=protocol, dataset=replace(dataset, stored_downscale=other.stored_downscale), views=views
    )


def _mean_psnr(scene: Scene, views: Sequence[View]) -> float:
    scorer = Scorer(scene.protocol, ["psnr"])

    def psnr_of(view: View) -> float:
        return scorer.score(scene.pair(view)).scores["psnr"]

    return float(np.mean(list(over_views(replace(scene, views=views), psnr_of, "Checking the downscaled images"))))


def _finding(scene: Scene, other: Scene, ours: float, theirs: float) -> Finding:
    rule = other.protocol.downscale_from
    folder = f"the dataset's own images_{scene.protocol.downscale:g} folder"
    better, used = (folder, "resized photos") if rule == "shipped" else ("resized photos", folder)
    count = min(len(scene.views), _MOST_VIEWS)
    return Finding(
        "shipped-downscale",
        "warning",
        f"The renders fit {better} better than {used}, which this protocol uses. PSNR is {theirs:.3f} there, and "
        f"{ours:.3f} here{f', on {count} of the views' if count < len(scene.views) else ''}.",
        {"downscale_from": rule, "psnr": theirs, "views_measured": count},
        theirs - ours,
        f"--set downscale_from={rule}",
    )
