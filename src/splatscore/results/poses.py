"""The answer of `poses`: how far an estimated camera trajectory is from the ground truth."""

from dataclasses import dataclass, field
from typing import Any

from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True)
class ErrorStatistics:
    rmse: float
    mean: float
    median: float
    max: float


@dataclass(frozen=True)
class PathSample:
    """Evenly spaced pose pairs for plots, in the ground truth's world frame."""

    names: list[str]
    estimate: list[list[float]]
    """(N, 3) camera positions after the alignment."""
    truth: list[list[float]]


@dataclass(frozen=True, kw_only=True)
class TrajectoryResult(Answer):
    format: str = "splatscore-poses/1"
    name: str
    signature: str
    preset: str
    protocol: dict[str, Any]
    """Every rule of the protocol, with the alignment under "align". Results are comparable only if all are equal."""
    truth_hash: str
    """The hash of the whole ground truth trajectory, so it identifies the scene."""
    paired_hash: str
    """The hash of the ground truth poses that were paired. It differs between methods with different keyframes."""
    pairs: int
    estimate_poses: int
    truth_poses: int
    mean: dict[str, float]
    """ate, rpe_translation and rpe_rotation (lower is better), and auc_5 to auc_30 (higher is better)."""
    statistics: dict[str, ErrorStatistics] = field(default_factory=dict)
    """The distribution of each error: ate, ate_rotation, rpe_translation and rpe_rotation."""
    by_preset: dict[str, dict[str, float]] = field(default_factory=dict)
    """ATE and RPE of the same pose pairs under every preset."""
    auc: dict[str, dict[str, float]] = field(default_factory=dict)
    """The AUC of the same camera pairs in each published form, by the name of the form and then by score."""
    alignment: list[list[float]] = field(default_factory=list)
    """The (4, 4) similarity that takes the estimate to the ground truth's world frame in `path`."""
    path: PathSample | None = None
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    """The paths of the "prediction" and the "truth", where they are files."""
