"""Inria's full_eval.py. Training goes through `suite`, so it is logged, timed and resumable."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from typing_extensions import Unpack

from splatscore.drop_in.metrics import score_runs
from splatscore.drop_in.options import FullEvalFlags
from splatscore.drop_in.render import render_run
from splatscore.formats.files import PathLike, read_text, write_atomically
from splatscore.model.benchmarks import BENCHMARKS
from splatscore.model.errors import InputError
from splatscore.model.suite import Method, SceneSet, Suite
from splatscore.results.files import InriaAnswer

_BENCHMARK_OF = {"m360": "mipnerf360-9", "tandt": "tanks-and-temples", "db": "deep-blending"}
"""By the names that timing.txt gives the datasets."""
_ITERATIONS = (7000, 30000)
_SCRIPT = Path("train.py")
_TRAINING_FLAGS = {
    "aa": ["--antialiasing"],
    "use_depth": ["-d", "depths2/"],
    "fast": ["--optimizer_type", "sparse_adam"],
    "use_expcomp": [
        *("--exposure_lr_init", "0.001", "--exposure_lr_final", "0.0001"),
        *("--exposure_lr_delay_steps", "5000", "--exposure_lr_delay_mult", "0.001", "--train_test_exp"),
    ],
}
"""What each flag of full_eval.py passes on to train.py."""


def full_eval(weights: PathLike | None, **flags: Unpack[FullEvalFlags]) -> InriaAnswer:
    """Train with the train.py of the working folder, render and score. A dataset that is not given is left out."""
    folders = flags.get("mipnerf360"), flags.get("tanksandtemples"), flags.get("deepblending")
    roots = {dataset: Path(root) for dataset, root in zip(_BENCHMARK_OF, folders, strict=True) if root}
    output, device = Path(flags.get("output_path", "./eval")), flags.get("device", "auto")
    skip_training, skip_rendering = flags.get("skip_training"), flags.get("skip_rendering")
    if not roots and not (skip_training and skip_rendering):
        raise InputError(
            "Training and rendering need datasets. Give --mipnerf360, --tanksandtemples or --deepblending."
        )
    scenes = {
        scene: dataset for dataset in roots or _BENCHMARK_OF for scene in BENCHMARKS[_BENCHMARK_OF[dataset]].scenes
    }
    answer = InriaAnswer(script="full_eval")
    if not skip_training:
        added = [part for flag, parts in _TRAINING_FLAGS.items() if flags.get(flag) for part in parts]
        answer.failed.update(_train(roots, output, added))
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
                    antialiasing=flags.get("aa", False),
                    train_test_exp=flags.get("use_expcomp", False),
                    device=device,
                )
                answer.rendered.update(done.rendered)
                answer.findings.extend(finding for finding in done.findings if finding not in answer.findings)
        except InputError as error:
            answer.failed[output / scene] = str(error)
    if flags.get("skip_metrics"):
        return answer
    sound = [output / scene for scene in scenes if output / scene not in answer.failed]
    scored = score_runs(sound, -1, weights, device)
    failed, findings = answer.failed | scored.failed, answer.findings + scored.findings
    return replace(answer, results=scored.results, failed=failed, findings=findings)


def _train(roots: Mapping[str, Path], output: Path, flags: list[str]) -> dict[Path, str]:
    """Train every scene, and give the reason for each run that failed."""
    from splatscore.suites.run import suite

    if not _SCRIPT.is_file():
        raise InputError(
            f"There is no {_SCRIPT} in {Path.cwd()}. Run this in your trainer's folder, or --skip_training."
        )
    # The trainer's environment is the active one, which need not be where splatscore is installed.
    python = shutil.which("python") or sys.executable
    command = [python, str(_SCRIPT), "-s", "{truth}", "-i", "{images}", "-m", "{model}"]
    command += ["--disable_viewer"] if "--disable_viewer" in read_text(_SCRIPT) else []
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
