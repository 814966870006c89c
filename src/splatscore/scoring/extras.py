"""The extensions that `ExtraOptions` ask for: the number of training views, and region, depth and normal scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.extra_options import ExtraOptions, checked
from splatscore.scoring.loop import Addition, Extension, ScoredView


def extensions_for(scene: Scene, options: ExtraOptions) -> list[Extension]:
    """What `score_scene` needs for these options. Files are found, and depth is tried, before any scoring."""
    options = checked(options)
    count = options.get("training_views") or len((scene.run and scene.run.training_names) or scene.training_views)
    extensions: list[Extension] = [_TrainingViews(count)] if count else []
    if options.keys() - {"training_views"}:
        # Importing the code for regions and depth would slow every short run.
        from splatscore.scoring.extra_scores import ExtraScores

        extensions.append(ExtraScores(scene, options))
    return extensions


class _TrainingViews(Extension):
    """Records how many views the model was trained on."""

    def __init__(self, count: int) -> None:
        self.count = count

    def observe(self, item: ScoredView) -> Addition:
        return Addition()

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        return replace(result, details=result.details | {"training_views": self.count})
