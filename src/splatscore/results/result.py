"""The outcome of an evaluation. Everything that analyses scores reads this and nothing else."""

from collections.abc import KeysView
from dataclasses import dataclass, field
from typing import Any

from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.model.metric import MetricDescription
from splatscore.results.answer import Answer
from splatscore.results.details import Details, Inputs

RESULT_FORMAT = "splatscore-result/1"


@dataclass(frozen=True)
class ViewScores:
    """The scores of one view."""

    name: str
    scores: dict[str, float]
    pools: dict[str, tuple[float, float]] = field(default_factory=dict)
    """(Σ error, Σ weight) of each score whose overall value is a ratio of sums and not a mean."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Answer):
    """The scores of one prediction. `result["psnr"]` gives a mean."""

    format: str = RESULT_FORMAT
    name: str
    """What was scored, as tables label it."""
    signature: str
    """One line that states the protocol, the views and the ground truth. Quote it with the scores."""
    preset: str
    """The name of the preset that the protocol started from."""
    protocol: dict[str, Any]
    """Every axis, with the value that was in force."""
    split: str
    """The set of views that was scored: "test", "val", "train", "all" or "list"."""
    truth_hash: str
    """A hash of the views' names and their prepared ground truth."""
    mean: dict[str, float]
    """Each score over all views."""
    views: list[ViewScores]
    """The scores of each view, in capture order."""
    metrics: dict[str, MetricDescription] = field(default_factory=dict)
    """The label, direction and range of each metric that is not built in."""
    held_out: bool | None = None
    """Whether the scored views were kept out of training. It is None where nothing shows it."""
    decisions: dict[str, Decision] = field(default_factory=dict)
    """What was decided before scoring, such as the split and the background, with the source of each."""
    findings: list[Finding] = field(default_factory=list)
    """The problems that were found with the inputs."""
    details: Details = field(default_factory=Details)
    """Facts that particular scores bring, such as a trainer's recorded means or a depth alignment."""
    inputs: Inputs = field(default_factory=Inputs)
    """Paths and hashes of what was read."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Versions and hardware. They do not bar a comparison."""

    def __getitem__(self, score: str) -> float:
        """The mean of a score, as in `result["psnr"]`."""
        if score not in self.mean:
            raise KeyError(f"This result has no {score!r}. It has: {', '.join(self.mean)}.")
        return self.mean[score]

    def keys(self) -> KeysView[str]:
        """The names of the scores, so that `dict(result)` gives the means."""
        return self.mean.keys()

    def __contains__(self, score: object) -> bool:
        return score in self.mean

    def __repr__(self) -> str:
        means = ", ".join(f"{score}={value:.6g}" for score, value in list(self.mean.items())[:8])
        return f"Result({self.name!r}, {means}, signature={self.signature!r})"

    def to_pandas(self) -> Any:
        """A pandas `DataFrame` with a row for each view, indexed by its name, and a column for each score."""
        return super().to_pandas().set_index("view")[list(self.mean)].astype(float)
