"""Inria's full_eval.py. Training goes through `suite`, so it is logged, timed and resumable."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from splatscore.drop_in.answer import InriaAnswer
from splatscore.drop_in.metrics import score_runs
from splatscore.drop_in.render import render_run
from splatscore.formats.files import PathLike, read_text, write_atomically
from splatscore.model.benchmarks import BENCHMARKS
from splatscore.model.errors import InputError
from splatscore.model.suite import Method, SceneSet, Suite

_BENCHMARK_OF = {"m360": "mipnerf360-9", "tandt": "tanks-and-temples", "db": "deep-blending"}
"""By the names that timing.txt gives the datasets."""
_ITERATIONS = (7000, 30000)
_SCRIPT = Path("train.py")
_EXPOSURE_RATES = {"init": "0.001", "final": "0.0001", "delay_steps": "5000", "delay_mult": "0.001"}


def full_eval(
    *,
    mipnerf360: PathLike | None = None,
    tanksandtemples: PathLike | None = None,
    deepblending: PathLike | None = None,
    output_path: PathLike = "./eval",
    skip_training: bool = False,
    skip_rendering: bool = False,
    skip_metrics: bool = False,
    aa: bool = False,
    use_expcomp: bool = False,
    use_depth: bool = False,
    fast: bool = False,
    weights: PathLike | None = None,
    device: str = "auto",
) -> InriaAnswer:
    """Train with the train.py of the working folder, render and score. A dataset that is not given is left out."""
    given = zip(_BENCHMARK_OF, (mipnerf360, tanksandtemples, deepblending), strict=True)
    roots, output = {dataset: Path(root) for dataset, root in given if root}, Path(output_path)
    if not roots and not (skip_training and skip_rendering):
        raise InputError(
            "Training and rendering need datasets. Give --mipnerf360, --tanksandtemples or --deepblending."
        )
    scenes = {
        scene: dataset for dataset in roots or _BENCHMARK_OF for scene in BENCHMARKS[_BENCHMARK_OF[dataset]].scenes
    }
    answer = InriaAnswer(script="full_eval")
    if not skip_training:
        flags = ["--antialiasing"] * aa + ["-d", "depths2/"] * use_depth + ["--optimizer_type", "sparse_adam"] * fast
        rates = [part for name, rate in _EXPOSURE_RATES.items() for part in (f"--exposure_lr_{name}", rate)]
        answer.failed.update(_train(roots, output, flags + [*rates, "--train_test_exp"] * use_expcomp))
    for scene, dataset in scenes.items():
        if skip_rendering or output / scene in answer.failed:
            continue
        try:
            for iteration in _ITERATIONS:
                done = render_run(
                    model_path=output / scene,
                    source_path=roots[dataset] / scene,
                    iteration=iteration,
                    eval=True,
                    skip_train=True,
                    antialiasing=aa,
                    train_test_exp=use_expcomp,
                    device=device,
                )
                answer.rendered.update(done.rendered)
                answer.findings.extend(finding for finding in done.findings if finding not in answer.findings)
        except InputError as error:
            answer.failed[output / scene] = str(error)
    if skip_metrics:
        return answer
    sound = [output / scene for scene in scenes if output / scene not in answer.failed]
    scored = score_runs(model_paths=sound, weights=weights, device=device)
    failed, findings = answer.failed | scored.failed, answer.findings + scored.findings
    return replace(answer, results=scored.results, failed=failed, findings=findings)


def _train(roots: Mapping[str, Path], output: Path, flags: list[str]) -> dict[Path, str]:
    """The runs that failed, and why."""
    from splatscore.suites.run import suite

    if not _SCRIPT.is_file():
        raise InputError(
            f"There is no {_SCRIPT} in {Path.cwd()}. Run this in your trainer's folder, or --skip_training."
        )
    # The trainer's environment is the active one, which need not be where splatscore is installed.
    command = [
        shutil.which("python") or sys.executable,
        str(_SCRIPT),
        "-s",
        "{truth}",
        "-i",
        "{images}",
        "-m",
        "{model}",
    ]
    command += ["--disable_viewer"] * ("--disable_viewer" in read_text(_SCRIPT))
    command += ["--quiet", "--eval", "--test_iterations", "-1", *flags]
    definition = Suite(
        name="full_eval",
        methods={"ours": Method(prediction=_scene_pattern(output), train=command)},
        datasets={
            name: SceneSet(truth=_scene_pattern(root), benchmark=_BENCHMARK_OF[name]) for name, root in roots.items()
        },
    )
    # Hidden, so that a script's eval/* still means the runs.
    cells = suite(definition, skip=("render", "score"), output=output / ".suite").cells
    minutes = {
        name: sum(cell.costs.get("train_seconds", 0) for cell in cells if cell.dataset == name) / 60 for name in roots
    }
    write_atomically(
        output / "timing.txt", " \n ".join(f"{name}: {time} minutes" for name, time in minutes.items()) + "\n"
    )
    return {output / cell.scene: cell.error for cell in cells if cell.error}


def _scene_pattern(folder: Path) -> str:
    return str(folder.absolute()).replace("{", "{{").replace("}", "}}") + "/{scene}"
