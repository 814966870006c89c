"""What `compare`, `ablate`, `curves`, `pareto` and `split` return. A number that cannot be computed is NaN."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer

Verdict: TypeAlias = Literal["better", "worse", "inconclusive"]
Unit: TypeAlias = Literal["view", "scene", "seed", "none"]


@dataclass(frozen=True, kw_only=True)
class Analysis(Answer):
    format: str
    findings: list[Finding] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """The files and folders that were read."""


@dataclass(frozen=True, kw_only=True)
class ComparedMethod:
    name: str
    scenes: list[str]
    """The scenes that the mean is over. A lone scene may be called ""."""
    runs: int
    mean: dict[str, float]
    """The mean over seeds, and then over scenes."""
    seed_std: dict[str, float]
    """Sample standard deviation between seeds, pooled over scenes."""
    protocol: str
    """A preset's name, or "unknown" for imported scores that do not show their protocol."""
    signatures: list[str]


@dataclass(slots=True)
class ViewDelta:
    """One view's difference. There are many of these, and a frozen dataclass is several times slower to make."""

    name: str
    scene: str
    baseline: float
    candidate: float
    delta: float
    """Positive favours the candidate. Infinite where only one side is."""


@dataclass(frozen=True, kw_only=True)
class SceneDelta:
    """One scene alone, with an interval over its views and seeds."""

    name: str
    baseline: float
    candidate: float
    mean: float
    low: float
    high: float
    unpaired: list[str] = field(default_factory=list)
    """Views that are left out, as only some of the runs score them."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One candidate against the baseline on one metric. Positive always favours the candidate."""

    candidate: str
    metric: str
    mean: float
    low: float
    high: float
    verdict: Verdict
    p_value: float
    p_corrected: float
    """The p-value after Holm's correction for the number of candidates."""
    detectable: float
    """The smallest true effect that the test would find four times in five."""
    baseline_mean: float
    candidate_mean: float
    """Like `baseline_mean`, over just the views that `mean` covers."""
    unit: Unit
    count: int
    """How many units the mean is over."""
    wins: int
    losses: int
    ties: int
    """Counted in scenes where there are several, and otherwise in views."""
    top: list[str]
    """The few views or scenes that moved most in the mean's direction."""
    top_share: float
    """Their share of the net change. Above 1, the rest move the other way."""
    typical: ViewDelta | None
    gain: ViewDelta | None
    regression: ViewDelta | None
    """The views at the median, and the 90% and 10% quantiles, of Δ. A gain has Δ > 0, and a regression Δ < 0."""
    views: list[ViewDelta]
    """In capture order, scene by scene, averaged over seeds."""
    scenes: list[SceneDelta]
    comparable: bool = True
    """False where the sides may have computed this metric in different ways. There is then no test."""


@dataclass(frozen=True, kw_only=True)
class Gate:
    margins: dict[str, float]
    """The largest mean loss that each metric may have. It is 0 where only the verdict counts."""
    failures: list[str]
    passed: bool
    by_verdict: list[str] = field(default_factory=list)
    """The metrics for which no margin was given. A `worse` verdict fails on these, however small the loss."""


@dataclass(frozen=True, kw_only=True)
class Comparisons(Analysis):
    format: str = "splatscore-comparison/1"
    baseline: str
    methods: list[ComparedMethod]
    """The baseline first."""
    directions: dict[str, int]
    """Each metric's direction: +1 where higher is better, and −1 where lower is."""
    held_out: bool | None
    """True if every run shows that its views were held out, False if one scores training views, and otherwise None."""
    interval: str
    confidence: float
    resamples: int
    seed: int
    comparisons: list[Comparison]
    gate: Gate | None = None
    summary: str = ""
    """The outcome in one sentence that can go into a paper."""
    best: str = ""
    """The method with the best mean on the first metric. It is "" where the means are not comparable."""
    against_best: list[Comparison] = field(default_factory=list)
    """With three or more methods: each other method against the best, on the first metric, without views and scenes.

    The p-values are corrected for all pairs of methods.
    """
    show_details: bool = False
    """Whether the printed tables include the means, the wins and losses, and the views to look at."""

    @property
    def exit_status(self) -> int:
        return 1 if self.gate and not self.gate.passed else 0


@dataclass(frozen=True, kw_only=True)
class Combination:
    levels: dict[str, bool]
    """Whether each factor is on."""
    mean: dict[str, float]
    runs: int


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A main effect of one factor, or an interaction of several. Positive is an improvement."""

    factors: list[str]
    metric: str
    value: float
    low: float
    high: float
    p_value: float
    reading: str
    """helps, hurts or inconclusive; for an interaction, additive, overlapping or synergistic."""
    given: dict[str, bool] = field(default_factory=dict)
    """The factor that is held off or on. The effect is averaged over all others."""


@dataclass(frozen=True, kw_only=True)
class Ablation(Analysis):
    format: str = "splatscore-ablation/1"
    factors: list[str]
    levels: dict[str, tuple[str, str]]
    """What the table calls each factor's off and on."""
    directions: dict[str, int]
    held_out: bool | None
    scenes: list[str]
    unit: Unit
    interval: str
    confidence: float
    cells: list[Combination]
    effects: list[Effect]
    conditional: list[Effect]
    """Each factor's effect with another off, and on."""


@dataclass(frozen=True, kw_only=True)
class CurveFigures:
    final: float
    auc: float
    """The curve's mean height over the steps that the scene's runs share."""
    tail_std: float
    """Sample standard deviation of the last checkpoints."""
    decline: float
    """How much worse the last checkpoint is than the best."""
    best: float
    """The best checkpoint's score. It is optimistic, because the same views choose the checkpoint and score it."""
    selected: float
    """The test score of the checkpoint that was best on validation, where both were logged."""
    steps_to_target: float
    seconds_to_target: float
    at_equal_steps: float
    at_equal_time: float


@dataclass(frozen=True, kw_only=True)
class Curve(CurveFigures):
    """One metric of one run."""

    method: str
    scene: str
    seed: str
    metric: str
    split: str
    """test, val, train, or "" where the log does not say."""
    source: str
    steps: list[int]
    seconds: list[float]
    values: list[float]
    best_step: int
    selected_step: int | None


@dataclass(frozen=True, kw_only=True)
class CurveSummary(CurveFigures):
    """A method's figures, averaged over seeds and then over scenes."""

    method: str
    metric: str
    split: str
    runs: int
    seed_std: float
    """The standard deviation of the final score between seeds, pooled over scenes."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What the runs of one scene share."""

    scene: str
    metric: str
    first_step: float
    last_step: float
    seconds: float
    target: float


@dataclass(frozen=True, kw_only=True)
class OrderFlip:
    metric: str
    scene: str | None
    """None for the mean over several scenes."""
    ahead_at_equal_steps: str
    ahead_at_equal_time: str


@dataclass(frozen=True, kw_only=True)
class Curves(Analysis):
    format: str = "splatscore-curves/1"
    directions: dict[str, int]
    scenes: list[str]
    tail: int
    summaries: list[CurveSummary]
    budgets: list[Budget]
    flips: list[OrderFlip]
    curves: list[Curve]


@dataclass(frozen=True, kw_only=True)
class ParetoPoint:
    name: str
    values: dict[str, float]
    """The value of each objective that is not missing."""
    missing: list[str]
    on_front: bool | None
    """None where a missing value leaves it open."""
    dominates: list[str]
    dominated_by: list[str]
    method: str = ""
    """The method that this point is a setting of. It is "" for a method that has only one point."""
    setting: str = ""


@dataclass(frozen=True, kw_only=True)
class RateCurve:
    """One quality metric against size, for the settings of one method. The lists are in order of rising size."""

    method: str
    metric: str
    points: list[str]
    """The name of each setting's `ParetoPoint`."""
    rates: list[float]
    values: list[float]


@dataclass(frozen=True, kw_only=True)
class BjontegaardDelta:
    """The mean distance between a candidate's rate-distortion curve and the baseline's."""

    candidate: str
    metric: str
    rate_percent: float
    """BD-rate: the change of size at equal quality. Negative favours the candidate."""
    gain: float
    """BD-PSNR, or the same for another metric: the change of quality at equal size. Positive favours the candidate."""
    quality_overlap: float
    rate_overlap: float
    """The range that both curves cover, as a share of the range that either covers: in quality, and in log size."""
    note: str = ""
    """Why `rate_percent` or `gain` is NaN."""


@dataclass(frozen=True, kw_only=True)
class Front(Analysis):
    format: str = "splatscore-pareto/1"
    directions: dict[str, int]
    """The objectives, each with its direction."""
    held_out: bool | None
    scenes: list[str]
    front: list[str]
    points: list[ParetoPoint]
    rate: str = ""
    """The column that holds the size, where there are rate-distortion curves."""
    curves: list[RateCurve] = field(default_factory=list)
    baseline: str = ""
    bd: list[BjontegaardDelta] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class PlacedView:
    name: str
    split: str
    position: tuple[float, float, float]
    direction: tuple[float, float, float]


@dataclass(frozen=True, kw_only=True)
class Overlap:
    kind: Literal["path", "pixels", "pose"]
    splits: tuple[str, str]
    views: tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Gap:
    """The distance and angle from a test view to the nearest training view."""

    name: str
    nearest: str
    distance: float
    angle: float
    """Between the viewing directions, in degrees."""
    score: float = math.nan


@dataclass(frozen=True, kw_only=True)
class GapBand:
    name: str
    views: int
    distance: float
    score: float


@dataclass(frozen=True, kw_only=True)
class GapTrend:
    metric: str
    distance_correlation: float
    angle_correlation: float
    """Both correlations are Spearman's."""
    bands: list[GapBand]
    """The nearest, middle and farthest third of the test views."""


@dataclass(frozen=True, kw_only=True)
class HarderSplit:
    test_file: str
    train_file: str
    test: list[str]
    train: list[str]
    median_distance: float
    median_angle: float


@dataclass(frozen=True, kw_only=True)
class SplitCheck(Analysis):
    format: str = "splatscore-split/1"
    dataset: str
    counts: dict[str, int]
    overlaps: list[Overlap]
    radius: float
    """Root mean square distance of the cameras from their centre, which gives the gaps a scale."""
    median_distance: float
    median_angle: float
    gaps: list[Gap]
    cameras: list[PlacedView]
    trend: GapTrend | None = None
    harder: HarderSplit | None = None
