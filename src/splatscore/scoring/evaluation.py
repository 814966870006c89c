"""One evaluation, from the user's inputs to a `Result`. It writes no file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from splatscore.formats.files import PathLike
from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.registry import resolve_metrics
from splatscore.metrics.scorer import Scorer
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.results.result import Result
from splatscore.scene.opening import inputs_of, open_scene
from splatscore.scene.scene import Scene
from splatscore.scoring.alternatives import alternative_extensions
from splatscore.scoring.diagnosis import Diagnosis
from splatscore.scoring.extra_options import ExtraOptions, split_options
from splatscore.scoring.extras import extensions_for
from splatscore.scoring.loop import Extension, score_scene
from splatscore.scoring.options import EvaluateOptions
from splatscore.scoring.recorded import recorded_extensions


class Evaluation:
    """Making one opens the scene, so that the caller can check its outputs before any view is scored."""

    def __init__(
        self,
        prediction: Any,
        truth: Any = None,
        *,
        protocol: PathLike | Protocol = "standard",
        metrics: str | Iterable[Any] | None = None,
        weights: PathLike | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> None:
        self.metrics = resolve_metrics(find_protocol(protocol)[0].metrics if metrics is None else metrics)
        self.weights = weights
        self.extra_options, scene_options = split_options(options)
        self.diagnose = not scene_options.pop("no_diagnosis", False)
        fit = {"whole": scene_options.pop("fit_poses", False), "left_half": scene_options.pop("fit_left_half", False)}
        if any(fit.values()) and not scene_options.get("use"):
            # Saved renders cannot be rendered again from a moved camera.
            scene_options["use"] = "checkpoint"
        self.scene = _with_pose_fit(open_scene(prediction, truth, protocol, **scene_options), **fit)
        self.inputs = [prediction, truth, protocol, weights, *options.values(), *inputs_of(self.scene)]

    def run(self) -> Result:
        scene = self.scene
        scorer = Scorer(scene.protocol, self.metrics, weights=self.weights, operations=scene.device.operations)
        return score_scene(scene, scorer, all_extensions(scene, scorer, self.extra_options, diagnose=self.diagnose))


def evaluate(prediction: Any, truth: Any = None, **options: Any) -> Result:
    """Score a prediction, for the commands that need a result and save none. The options are `Evaluation`'s."""
    return Evaluation(prediction, truth, **options).run()


def all_extensions(scene: Scene, scorer: Scorer, extras: ExtraOptions, *, diagnose: bool = True) -> list[Extension]:
    """The extensions for fitted poses, regions, depth, a run's recorded scores and the diagnosis."""
    return [
        *_pose_fit_extensions(scene),
        *extensions_for(scene, extras),
        *recorded_extensions(scene, scorer),
        *([*alternative_extensions(scene, scorer), Diagnosis(scene)] if diagnose else []),
    ]


def _with_pose_fit(scene: Scene, *, whole: bool = False, left_half: bool = False) -> Scene:
    """Turn the two flags into the protocol's axis. After a fit on the left half, only the right half is scored."""
    protocol = scene.protocol
    if left_half or (protocol.fit_poses == "left-half"):
        if protocol.crop_half == "left":
            raise InputError("--fit-left-half scores the right half, and the protocol has crop_half=left. Drop one.")
        return replace(scene, protocol=replace(protocol, fit_poses="left-half", crop_half="right"))
    return replace(scene, protocol=replace(protocol, fit_poses="whole")) if whole else scene


def _pose_fit_extensions(scene: Scene) -> list[Extension]:
    if scene.protocol.fit_poses == "none":
        return []
    # Importing the optimiser would slow every short run.
    from splatscore.scoring.pose_fit import pose_fit_extension

    return [pose_fit_extension(scene)]
