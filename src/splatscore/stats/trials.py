"""Old names, until their users have moved to `run_scores`."""

from splatscore.stats.run_scores import ByScene, average, grouped, mean_over_scenes
from splatscore.stats.run_scores import RunScores as Trial

__all__ = ["ByScene", "Trial", "average", "grouped", "mean_over_scenes"]
