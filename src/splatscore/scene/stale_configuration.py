"""Notice that a run's configuration does not describe its saved images, as when its folder was used twice."""

import contextlib

from splatscore.formats.images import image_size
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.run import Run
from splatscore.protocol.truth import scored_size
from splatscore.scene.resolve import RequestedSettings, recorded_protocol
from splatscore.scene.views import divide_as_trained

_OTHER_SIZE = 1.4
"""Undistortion changes the height of an image by less than this factor."""


def is_out_of_date(run: Run, dataset: Dataset, request: RequestedSettings) -> bool:
    """Check the size and the split, unless the user has set them."""
    is_other_size = not request.sets_size and _saved_another_size(run, dataset)
    return is_other_size or (not request.sets_split and _saved_another_count(run, dataset))


def _saved_another_size(run: Run, dataset: Dataset) -> bool:
    """Say whether the run's settings do not give the size of its renders."""
    renders = run.images.test.renders if run.images.test else {}
    files = dataset.views[0].picture.path, next((render.path for render in renders.values()), None)
    if not (dataset.can_be_split and files[0] and files[1]) or run.images.are_shuffled:
        return False
    # The first image stands for all, unless the views have different sizes.
    heights = [view.camera.height for view in dataset.views if view.camera]
    if max(heights) > 1.1 * min(heights):
        return False
    with contextlib.suppress(InputError):
        height = scored_size(*image_size(files[0]), dataset, recorded_protocol(run, dataset))[1]
        return not 1 / _OTHER_SIZE < image_size(files[1])[1] / height < _OTHER_SIZE
    return False


def _saved_another_count(run: Run, dataset: Dataset) -> bool:
    """Say whether the run's settings give another number of test views than it saved images of."""
    saved = run.images.test
    if not (saved and saved.truth and dataset.can_be_split and run.held_out and run.split.test_names is None):
        return False
    return saved.count != len(divide_as_trained(dataset, run, recorded_protocol(run, dataset))[0])
