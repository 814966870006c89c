"""Some scripts save the ground truth as r_0.png, beside the render r_0_pred.png. Find the renders in such a folder."""

import re
from collections.abc import Mapping, Sequence

from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.scene.pairing import match_names
from splatscore.scene.thumbnails import Thumbnails

_WORD = "(?:pred(?:icted|iction)?|render(?:ed)?)"
_MARK_OF_RENDER = re.compile(rf"[_.-]{_WORD}$|(?<![^/]){_WORD}[_.-]", re.IGNORECASE)
_COPY_ERROR = 4e-6
"""The thumbnail of a copy has at most this mean squared error. It is that of cutting values to 8 bits."""


def without_copies_of_truth(images: Mapping[str, Picture], views: Sequence[View]) -> Mapping[str, Picture]:
    """Put each render in the place of the copy that has its view's name."""
    marked = {plain: name for name in images if (plain := _MARK_OF_RENDER.sub("", name)) != name and plain in images}
    if not marked:
        return images
    named = match_names(images, views)
    marked = {plain: marked[plain] for plain in marked.keys() & named.values() if marked[plain] not in named.values()}
    view = next((view for view in views if named.get(view.name) in marked and view.has_image), None)
    if view is None:
        return images
    copy, render, thumbnails = images[named[view.name]], images[marked[named[view.name]]], Thumbnails()
    copy_error, render_error = (thumbnails.error([(image, view.picture)]) for image in (copy, render))
    if copy_error > min(_COPY_ERROR, render_error):
        raise InputError(
            f"{copy} and {render} could each be the view {view.name}. Give a folder that holds only the renders."
        )
    replaced = set(marked.values())
    return {name: images[marked.get(name, name)] for name in images if name not in replaced}
