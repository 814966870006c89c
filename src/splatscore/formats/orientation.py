"""Read the EXIF tag that tells a viewer to rotate an image. Scoring ignores it, and uses it only in messages."""

from pathlib import Path

import numpy as np
import PIL.Image

from splatscore.model.arrays import Image

_TAG = 0x0112
_MIRRORED_AND_TURNS = {1: (0, 0), 2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
"""By tag: whether to mirror left and right, and then how many quarter turns anticlockwise."""


def read_orientation(path: Path) -> int:
    """Return the tag, from 1 to 8. An upright or untagged image gives 1."""
    try:
        with PIL.Image.open(path) as image:
            # PNG's own method decodes the whole image, in case the tag comes last.
            tag = PIL.Image.Image.getexif(image).get(_TAG)
    except Exception:  # Whatever Pillow cannot parse has no tag that a viewer would obey.
        return 1
    return int(tag) if tag in _MIRRORED_AND_TURNS else 1


def upright(image: Image, orientation: int) -> Image:
    """Rotate and mirror the image as a viewer would."""
    mirrored, turns = _MIRRORED_AND_TURNS[orientation]
    return np.rot90(image[:, ::-1] if mirrored else image, turns)
