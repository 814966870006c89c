"""Draw a map of overdraw as an image file."""

import io

from matplotlib.figure import Figure

from splatscore.model.arrays import Floats


def heat_map_file(overdraw: Floats, title: str, form: str) -> bytes:
    """Return the (H, W) map beside its colour scale, as "png", "pdf" or "svg"."""
    height, width = overdraw.shape
    figure = Figure(figsize=(8, min(max(6.8 * height / width, 2), 12) + 0.4), dpi=150, layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(overdraw, cmap="magma", vmin=0, vmax=max(1.0, float(overdraw.max())))
    axes.set_axis_off()
    axes.set_title(title, parse_math=False)
    figure.colorbar(image, label="Splats blended in a pixel")
    file = io.BytesIO()
    figure.savefig(file, format=form)
    return file.getvalue()
