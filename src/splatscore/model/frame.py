"""One render, before a protocol puts it on a background."""

from dataclasses import dataclass

from splatscore.model.arrays import Floats, Image


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """The maps after `alpha` are (H, W). The renderer fills them only when it is asked for geometry."""

    colour: Image
    """(H, W, 3), unclamped, and premultiplied where there is an alpha."""
    alpha: Floats | None = None
    """(H, W). None for an image that already includes its background."""
    depth: Floats | None = None
    """Finished z-depth that a user's render function returned, with 0 where there is none."""
    depth_sum: Floats | None = None
    """Σ w·z over the blended splats. Divided by alpha, it is the expected depth."""
    inverse_depth: Floats | None = None
    """Σ w/z, which Inria's rasteriser calls depth."""
    median_depth: Floats | None = None
    """z of the last splat blended while transmittance was above one half; 0 where none was."""
    overdraw: Floats | None = None
    """How many splats were blended."""
    normal_sum: Floats | None = None
    """(H, W, 3) Σ w·n in camera axes, for surfels."""
