"""A Gaussian splat model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from splatscore.model.arrays import Floats
from splatscore.model.finding import Finding

SH_C0 = 0.28209479177387814
"""The degree-0 basis function: a splat's base colour is 0.5 + SH_C0 * sh[:, 0]."""

SH_COEFFICIENTS = (1, 4, 9, 16, 25)
"""How many basis functions there are up to each degree."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Splats:
    """Activated float32 parameters, which must not change once the model has been rendered."""

    means: Floats
    """(N, 3)."""
    scales: Floats
    """(N, 3) standard deviations, or (N, 2) for surfels."""
    quats: Floats
    """(N, 4) unit quaternions, w first."""
    opacities: Floats
    """(N,) in [0, 1]."""
    sh: Floats
    """(N, (degree + 1)², 3) spherical-harmonic coefficients."""
    trainer: str | None = None
    """The preset of the trainer that wrote the file, where the file says."""
    drawing: Mapping[str, object] = field(default_factory=dict)
    """Rasteriser axes that the file itself records, such as antialiasing."""
    dropped: int = 0
    """How many of the file's splats were left out as not finite or without a rotation."""
    may_be_upside_down: bool = False
    """Writers of this format differ by a 180° rotation about x, and the file does not name its writer."""
    findings: tuple[Finding, ...] = ()
    """What the reader had to infer or approximate."""

    def __len__(self) -> int:
        return len(self.means)

    @property
    def are_surfels(self) -> bool:
        return bool(self.scales.shape[1] == 2)

    @property
    def sh_degree(self) -> int:
        return SH_COEFFICIENTS.index(self.sh.shape[1])
