"""`inria`: Inria's render.py, metrics.py and full_eval.py, for scripts that already call them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import WeightsOption
from splatscore.drop_in.options import AllRenderFlags, FullEvalFlags, IgnoredFlags, ModelPaths
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.option import REQUIRED, Option, parameters_of
from splatscore.results.files import InriaAnswer
from splatscore.scene.options import DeviceOption


@command
def _render(
    *,
    model_path: Annotated[PathLike, Option("The folder that train.py wrote.", "RUN", flags=("--model_path", "-m"))],
    **flags: Unpack[AllRenderFlags],
) -> InriaAnswer:
    """Write a run's renders and ground truth into its train/ and test/ folders."""
    from splatscore.drop_in.render import render_run

    used: dict[str, Any] = {name: value for name, value in flags.items() if name not in IgnoredFlags.__annotations__}
    return render_run(model_path, **used)


@command
def _metrics(
    *,
    model_paths: ModelPaths,
    resolution: Annotated[
        int, Option("The R of Mip-Splatting's test_preds_R folder.", "R", flags=("--resolution", "-r"))
    ] = -1,
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> InriaAnswer:
    """Write results.json and per_view.json into each run."""
    from splatscore.drop_in.metrics import score_runs

    answer = score_runs(model_paths, resolution, weights, device)
    if not answer.results:
        raise InputError("\n".join(answer.failed.values()) or "There is no run to score. Give one.")
    return _with_failures_shown(answer)


@command
def _full_eval(*, weights: WeightsOption = None, **flags: Unpack[FullEvalFlags]) -> InriaAnswer:
    """Train with your train.py, then render and score the paper's 13 scenes."""
    from splatscore.drop_in.full_eval import full_eval

    return _with_failures_shown(full_eval(weights, **flags))


def _with_failures_shown(answer: InriaAnswer) -> InriaAnswer:
    failures = [Finding("run-failed", "warning", reason, {"run": str(run)}) for run, reason in answer.failed.items()]
    return replace(answer, findings=[*answer.findings, *failures])


SCRIPTS: dict[str, Callable[..., InriaAnswer]] = {"render": _render, "metrics": _metrics, "full_eval": _full_eval}


def inria(script: str, **options: Any) -> InriaAnswer:
    """Do what one of Inria's scripts does, and write where it writes.

    Args:
        script: "render", "metrics" or "full_eval".
        **options: The script's long flags, such as `model_path="output/garden", skip_train=True`.

    Raises:
        InputError: For bad input. Where there are several runs, those that fail are in the answer's `failed`.
    """
    if script not in SCRIPTS:
        raise unknown_name("script", script, SCRIPTS)
    options.pop("quiet", None)
    parameters = parameters_of(SCRIPTS[script])
    lacking = [name for name, parameter in parameters.items() if parameter.default is REQUIRED and name not in options]
    if lacking and options.keys() <= parameters.keys():
        raise InputError(f"{script} needs a run. Give {lacking[0]}.")
    return SCRIPTS[script](**options)
