"""The published definitions of ATE and RPE, as rows of data."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from splatscore.model.errors import unknown_name
from splatscore.model.trajectory import Alignment

PoseForm: TypeAlias = Literal["c2w", "w2c-from-first", "w2c-against-mixed"]
"""Which matrices are compared.

- c2w: camera-to-world, whose translations are the camera positions.
- w2c-from-first: world-to-camera, where each trajectory's world is its own first camera.
- w2c-against-mixed: the estimate is world-to-camera. The ground truth has the camera-to-world rotation and the
  world-to-camera translation.
"""
Statistic: TypeAlias = Literal["rmse", "mean"]


@dataclass(frozen=True, kw_only=True)
class TrajectoryProtocol:
    align: Alignment = "similarity"
    normalise: bool = False
    """Centre each set of translations and divide it by its Frobenius norm, before the alignment."""
    ate_poses: PoseForm = "c2w"
    ate_statistic: Statistic = "rmse"
    rpe_poses: PoseForm = "c2w"
    rpe_statistic: Statistic = "rmse"
    rpe_translation_factor: float = 1


_CF_3DGS = TrajectoryProtocol(normalise=True, rpe_statistic="mean", rpe_translation_factor=100)

# MonoGS and SplaTAM report no RPE, so their rows keep evo's.
PRESETS = {
    "standard": TrajectoryProtocol(),
    "monogs": TrajectoryProtocol(align="rigid"),
    "splatam": TrajectoryProtocol(align="rigid", ate_poses="w2c-from-first", ate_statistic="mean"),
    "cf-3dgs": _CF_3DGS,
    "instantsplat": replace(_CF_3DGS, ate_poses="w2c-against-mixed", rpe_poses="w2c-against-mixed"),
}


def find_preset(protocol: str, align: Alignment | None) -> tuple[str, TrajectoryProtocol]:
    """Return the preset's name and its rules. `protocol` is a name or a signature, and `align` outranks both."""
    name, *parts = (part.strip().lower() for part in str(protocol).split("|"))
    if name not in PRESETS:
        raise unknown_name("protocol for poses", name, PRESETS)
    alignments: tuple[Alignment, ...] = ("none", "rigid", "similarity")
    signed = next((each for each in alignments if f"align={each}" in parts), None)
    rules = PRESETS[name]
    return name, replace(rules, align=align or signed or rules.align)
