"""Name a run's saved images after the photos, so that its renders and its checkpoint give the same view names."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from splatscore.formats.runs.layout import position_name
from splatscore.model.dataset import Picture, View
from splatscore.model.run import Run, SavedImages
from splatscore.scene.pairing import match_recorded


def saved_for_views(images: Mapping[str, Picture], test: Sequence[View]) -> dict[View, Picture]:
    """Find the image that a run saved for each of its test views. Some may have been deleted."""
    names = match_recorded(images, test)
    if not names and all(name.isdecimal() and int(name) < len(test) for name in images):
        return {test[int(name)]: image for name, image in images.items()}
    return {view: images[names[view.name]] for view in test if view.name in names}


def named_after_photos(run: Run, photos: Sequence[str] | None) -> Run:
    """Rename the saved test images and their recorded scores. `photos` are the test views in the trainer's order."""
    saved = run.images.test
    if not (saved and saved.truth and photos) or run.images.are_shuffled:
        return run
    # The recorded scores count too, because some of the images may have been deleted since.
    names = _photo_names({*saved.renders, *(view.name for view in saved.truth.views), *run.recorded.views}, photos)
    if not names:
        return run
    views = [replace(v, name=names[v.name], listed_as=v.name, saved_as=v.name) for v in saved.truth.views]
    truth = replace(saved.truth, views=views)
    renders = {names[name]: render for name, render in saved.renders.items()}
    return replace(
        run,
        images=replace(run.images, test=SavedImages(renders, truth)),
        recorded=replace(run.recorded, views={names[name]: row for name, row in run.recorded.views.items()}),
    )


def _photo_names(saved: Collection[str], photos: Sequence[str]) -> dict[str, str]:
    by_position = {position_name(index): name for index, name in enumerate(photos)}
    if {*saved} != {*photos}:
        return by_position if by_position.keys() == {*saved} and len({*photos}) == len(photos) else {}
    # A dataset names its views without the folder that they all share, such as test/.
    shared = posixpath.commonpath([posixpath.dirname(name) for name in saved])
    return {name: name.removeprefix(f"{shared}/") for name in saved} if shared else {}
