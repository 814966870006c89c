"""How the forks of Inria's trainer that have a benchmark preset differ in what they save."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Fork:
    preset: str | None = None
    test_folder: str = "test"
    """The folder of the renders that its script scores."""
    scores_suffix: str = ""
    """What follows `results` and `per_view` in the names of its score files."""
    score_names: Mapping[str, str] = field(default_factory=dict)
    """Our names for its metrics, where they differ."""
    masks: str | None = None
    """The folder in which it keeps a mask for each test render."""
    unsupported: str | None = None

    def renamed(self, scores: Mapping[str, float]) -> dict[str, float]:
        return {self.score_names.get(name, name): value for name, value in scores.items()}


# DNGaussian's test folder holds other views than its eval folder, and it trains on some of them.
_DNGAUSSIAN = Fork("dngaussian", "eval", "_eval", unsupported="DNGaussian takes colours and opacities from a network")
_DNGAUSSIAN_DTU = replace(_DNGAUSSIAN, preset="dngaussian-dtu", scores_suffix="_eval_mask", masks="mask")
_BY_OPTION = {
    "n_views": Fork("fsgs"),
    "n_sparse": _DNGAUSSIAN,
    "kplanes_config": Fork(
        "4dgaussians", score_names={"lpips-vgg": "lpips", "ms-ssim": "ms_ssim", "d-ssim": "dssim_ms"}
    ),
}


def fork_of(options: Mapping[str, Any]) -> Fork:
    """Guess the fork from a run's options. Other forks use them too, so only recorded scores can confirm it."""
    fork = next((fork for option, fork in _BY_OPTION.items() if option in options), Fork())
    return _DNGAUSSIAN_DTU if fork is _DNGAUSSIAN and options.get("dataset") == "DTU" else fork
