"""Picture files as other libraries write them."""

import io

import numpy as np
import OpenEXR
import PIL.Image
import tifffile

from tests.support.scenes import textured


def pillow_bytes(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff_bytes(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def exr_bytes(channels, **header):
    file = io.BytesIO()
    planes = {name: np.ascontiguousarray(plane) for name, plane in channels.items()}
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, **header}, planes).write(file)
    return file.getvalue()


_BYTES = textured(0, 21, 34)
_FLOATS = _BYTES / np.float32(255)

PICTURES = {
    **{
        kind: lambda kind=kind: pillow_bytes(PIL.Image.fromarray(_BYTES), kind)
        for kind in ("PNG", "JPEG", "WEBP", "BMP", "PPM", "TIFF")
    },
    "float TIFF": lambda: tiff_bytes(_FLOATS, photometric="rgb", compression="zlib", tile=(16, 16)),
    "PFM": lambda: pillow_bytes(PIL.Image.fromarray(_FLOATS[..., 0]), "PPM"),
    "EXR": lambda: exr_bytes(dict(zip("RGB", np.moveaxis(_FLOATS, 2, 0), strict=True))),
}
"""A 34×21 sample of each format."""
