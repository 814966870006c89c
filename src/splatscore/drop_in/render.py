"""Inria's render.py."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from typing_extensions import Unpack

from splatscore.drop_in.options import RenderFlags
from splatscore.formats.files import PathLike
from splatscore.formats.folders import list_pictures
from splatscore.formats.images import write_png
from splatscore.formats.runs.inria import read_inria_run
from splatscore.formats.runs.layout import is_there, position_name
from splatscore.model.arrays import as_bytes
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.pair import crop, finish_render
from splatscore.results.files import InriaAnswer
from splatscore.scene.identify import dataset_folder
from splatscore.scene.opening import open_scene
from splatscore.scene.resolve import DraftProtocol, RequestedSettings, recorded_protocol
from splatscore.scene.scene import Scene
from splatscore.scene.views import no_held_out_views, select_for_run
from splatscore.scoring.loop import over_views

_OVERRIDES = {"images", "resolution", "white_background", "train_test_exp", "antialiasing"}
"""The flags that replace an option of cfg_args."""
_ABOUT_SCORES = {"training-views", "holdout-unknown", "stale-renders"}


def render_run(model_path: PathLike, **flags: Unpack[RenderFlags]) -> InriaAnswer:
    """Write `{train,test}/ours_N/{renders,gt}/00000.png` and onward into the run."""
    folder, iteration, given = Path(model_path), flags.get("iteration", -1), flags.get("source_path")
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give --model_path the folder that train.py wrote.")
    overrides = {name: value for name, value in flags.items() if name in _OVERRIDES and value}
    run = read_inria_run(folder, iteration, dataset_folder(given), overrides)
    if iteration == -1 and run.model.checkpoints and not run.checkpoint:
        run = read_inria_run(folder, max(run.model.checkpoints), dataset_folder(given), overrides)
    lacks_test_views = run.held_out is False and not flags.get("skip_test")
    if lacks_test_views and (flags.get("eval") or flags.get("skip_train")):
        raise no_held_out_views(run, "leave out --eval and --skip_train to render")
    if not (given or (run.dataset and is_there(run.dataset))):
        lack = f"its dataset is no longer at {run.dataset}" if run.dataset else "no cfg_args names its dataset"
        raise InputError(f"{folder}: {lack}. Give it with --source_path.")
    device = flags.get("device", "auto")
    scene = open_scene(run, given, run.trainer, use="checkpoint", split="all", set=flags.get("set"), device=device)
    skipped = {"train": flags.get("skip_train"), "test": flags.get("skip_test") or run.held_out is False}
    views = {
        folder / split / f"ours_{run.iteration}": _views_of(split, scene) for split in skipped if not skipped[split]
    }
    for target, chosen in views.items():
        _check_nothing_is_left_over(target, len(chosen))
    for target, chosen in views.items():
        _write(replace(scene, views=chosen), target)
        logging.getLogger("splatscore").info("Wrote %d views to %s", len(chosen), target)
    findings = [finding for finding in scene.findings if finding.code not in _ABOUT_SCORES]
    if lacks_test_views:
        message = "The run was trained without --eval, so it has no test views."
        findings.append(Finding("no-held-out-views", "warning", message))
    return InriaAnswer(script="render", rendered={target: len(views[target]) for target in views}, findings=findings)


def _views_of(split: str, scene: Scene) -> Sequence[View]:
    """List a split's views in Inria's order, which numbers the files."""
    run, dataset = scene.run, scene.dataset
    assert run
    # With learned exposures, the left halves of the test views are trained on too.
    is_everything = split == "train" and run.images.are_halves and dataset.is_colmap_model
    preset = replace(scene.preset, protocol=replace(scene.protocol, split="all" if is_everything else split))
    views = select_for_run(dataset, DraftProtocol(RequestedSettings(preset)), run, recorded_protocol(run)).views
    return sorted(views, key=lambda view: view.listed_as) if is_everything else views


def _check_nothing_is_left_over(target: Path, count: int) -> None:
    """Refuse a folder that holds images of an earlier split, because metrics.py would score them too."""
    names = {position_name(index) for index in range(count)}
    for side in "renders", "gt":
        if left := [image for name, image in list_pictures(target / side).items() if name not in names]:
            raise InputError(
                f"{left[0]}: this is none of the {count} views to render, and would be scored with them. "
                f"Move or delete {target} first."
            )


def _write(scene: Scene, target: Path) -> None:
    names = {view: f"{position_name(index)}.png" for index, view in enumerate(scene.views)}

    def write(view: View) -> None:
        truth = scene.truth(view)
        render = finish_render(scene.frame(view, truth), scene.protocol)
        for side, image in ("renders", render), ("gt", truth.image):
            write_png(target / side / names[view], as_bytes(crop(image, scene.protocol)))

    list(over_views(scene, write, f"Rendering {target.parent.name}"))
