"""One predicted picture, before a protocol puts it on a background."""

from dataclasses import dataclass, replace

from splatscore.model.arrays import Floats, Image, to_numpy


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """The maps after `alpha` are (H, W), and are filled only when geometry was asked of a renderer."""

    colour: Image
    """(H, W, 3), unclamped, and premultiplied where there is an alpha."""
    alpha: Floats | None = None
    """(H, W). None for a picture that is already flattened onto its background."""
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

    def on_host(self) -> "Frame":
        """The geometry maps are never anywhere else."""
        return replace(self, colour=to_numpy(self.colour), alpha=None if self.alpha is None else to_numpy(self.alpha))
