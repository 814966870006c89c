"""Find the renders that an earlier run with more test views left in a run's folder.

Trainers number their renders from zero and never delete any, so the stale ones are the last.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import fmean

from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.runs.layout import position_name
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.run import Run, SavedImages
from splatscore.model.wording import counted, some
from splatscore.scene.antialiasing import psnr_between
from splatscore.scene.resolve import recorded_protocol
from splatscore.scene.run_split import with_trainers_split
from splatscore.scene.scene import Scene
from splatscore.scene.thumbnails import Thumbnails
from splatscore.scene.views import divide_as_trained

_SAME_VIEW_SHARE = 0.1
"""A copy of the ground truth differs from its photo by less than this share of a flat image's error."""
_SAME_IMAGE_ERROR = 1e-9
_SAME_RUN_SECONDS = 60
"""Files that were copied together may be this far apart in time, in any order."""


def rounding_db(psnr: float) -> float:
    """Give a generous limit on how far a PSNR moves when the renders are cut to 8 bits.

    Cutting darkens a render by half a level. That adds 1/3 to the squared error in levels, plus the render's own bias,
    which is taken to be at most 0.3 of its error.
    """
    error = max(255 * 10 ** (-psnr / 20), 1e-6)
    return 0.02 + 10 * math.log10(1 + (1 / 3 + 0.3 * error) / error**2)


def without_stale_renders(run: Run, dataset: Dataset) -> Run:
    """Leave out the renders beyond the run's test views. Give the same run if there are none."""
    saved = run.images.test
    is_open = run.held_out and run.split.test_names is None and not (run.lost_configuration or run.images.are_shuffled)
    if not (is_open and saved and saved.truth):
        return run
    copies = saved.truth.views
    if any(copy.name != position_name(index) for index, copy in enumerate(copies)):
        return run
    if not (count := _count_of_own_renders(run, saved, copies, dataset)):
        return run
    own = {copy.name for copy in copies[:count]}
    stale = {name: render for name, render in saved.renders.items() if name not in own}
    images = replace(run.images, test=saved.without({*stale, *(copy.name for copy in copies[count:])}))
    return replace(run, images=images, findings=[*run.findings, *_findings(stale, count)])


def _count_of_own_renders(run: Run, saved: SavedImages, copies: Sequence[View], dataset: Dataset) -> int | None:
    """Give the number of test views, if the dataset or the recorded scores show fewer than the run has saved."""
    # The saved images can be scored without the dataset, so a damaged dataset is no error here.
    with contextlib.suppress(InputError):
        if test := _test_views(run, dataset):
            return len(test) if len(test) < len(copies) and _starts_with(run, saved, copies, test) else None
        count = len(run.recorded.views)
        if 0 < count < len(copies) and run.recorded.views.keys() == {copy.name for copy in copies[:count]}:
            return count if _shows_two_runs(copies, count, Thumbnails()) else None
    return None


def _test_views(run: Run, dataset: Dataset) -> Sequence[View]:
    if not dataset.can_be_split:
        if not run.camera_file:
            return []
        dataset = read_dataset(run.camera_file, recorded_protocol(run))
    run = with_trainers_split(run, dataset, recorded_protocol(run, dataset), is_split_given=True)
    return divide_as_trained(dataset, run, recorded_protocol(run, dataset))[0]


def _starts_with(run: Run, saved: SavedImages, copies: Sequence[View], test: Sequence[View]) -> bool:
    """Say whether the first saved images show these views and give the recorded PSNR.

    If they do not, it is the configuration or the dataset that has changed since the images were saved.
    """
    first, photo, thumbnails = copies[: len(test)], test[-1].picture, Thumbnails()
    if any(copy.name not in saved.renders for copy in first):
        return False
    errors = [thumbnails.error([(copy.picture, photo)]) for copy in copies if copy.name in saved.renders]
    if errors[len(test) - 1] > min(2 * min(errors), _SAME_VIEW_SHARE * thumbnails.variance(photo)):
        return False
    if (recorded := run.recorded.mean.get("psnr")) is None:
        return True
    psnr = fmean(psnr_between(copy.picture.read(), saved.renders[copy.name].read()) for copy in first)
    return abs(psnr - recorded) <= rounding_db(recorded)


def _findings(stale: dict[str, Picture], count: int) -> list[Finding]:
    if not (paths := [render.path for render in stale.values() if render.path]):
        return []
    message = (
        f"The run has {counted(count, 'test view')}, so the saved renders after them are left out: "
        f"{some([path.name for path in paths])}."
    )
    fix = f"Remove them from {paths[0].parent}. They are probably left over from an earlier run."
    return [Finding("stale-renders", "warning", message, {"views": list(stale)}, fix=fix)]


def check_stale_renders(scene: Scene, psnrs: Sequence[float], recorded: float) -> str | None:
    """Explain why saved renders do not give the recorded PSNR, if their first ones do. `psnrs` has one for each view.

    The first ones can also give it by chance, so the run is refused only if its files show the same.
    """
    run, saved = scene.run, scene.prediction.saved
    assert run
    if not (scene.dataset.prepared and saved) or run.recorded.views or any(view.saved_as for view in scene.views):
        return None
    gaps = {count: abs(total / count - recorded) for count, total in enumerate(accumulate(psnrs[:-1]), 1)}
    counts = sorted((count for count in gaps if gaps[count] <= rounding_db(recorded)), key=gaps.__getitem__)
    if not counts:
        return None
    thumbnails = Thumbnails()
    shown = next((count for count in counts if _shows_two_runs(scene.views, count, thumbnails)), None)
    count = shown or counts[0]
    cause = (
        f"Without {saved[scene.views[count].name]} and the renders after it, PSNR is what the run recorded, so they "
        f"{'are' if shown else 'may be'} left over from an earlier run. Remove the images with those numbers"
    )
    if shown:
        raise InputError(
            f"{run.path}: only {count} of its {len(psnrs)} saved renders are its own. {cause}, or give the dataset "
            "after the run."
        )
    return f"{cause} if they are."


def _shows_two_runs(copies: Sequence[View], count: int, thumbnails: Thumbnails) -> bool:
    """Say whether the images after the first `count` are older files, or repeat the ground truth of the first ones."""
    images = [copy.picture for copy in copies]
    times = [image.path.stat().st_mtime if image.path and image.path.exists() else math.inf for image in images]
    return max(times[count:]) < min(times[:count]) - _SAME_RUN_SECONDS or any(
        thumbnails.error([(early, late)]) < _SAME_IMAGE_ERROR for early in images[:count] for late in images[count:]
    )
