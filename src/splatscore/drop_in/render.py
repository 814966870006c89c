"""Inria's render.py."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from splatscore.drop_in.answer import InriaAnswer
from splatscore.formats.files import PathLike
from splatscore.formats.folders import list_pictures
from splatscore.formats.images import write_png
from splatscore.formats.runs.inria import read_inria_run
from splatscore.formats.runs.layout import is_there, position_name
from splatscore.model.arrays import as_bytes
from splatscore.model.dataset import Run, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.pair import crop, finish_render
from splatscore.protocol.values import Settings
from splatscore.scene.held_out import choose_views, no_held_out_views
from splatscore.scene.opening import open_scene
from splatscore.scene.precedence import Wishes
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views

_OF_SCORES_ONLY = {"training-views", "own-preset"}


def render_run(
    *,
    model_path: PathLike,
    source_path: PathLike | None = None,
    images: str | None = None,
    resolution: int | None = None,
    white_background: bool = False,
    eval: bool = False,
    train_test_exp: bool = False,
    antialiasing: bool = False,
    iteration: int = -1,
    skip_train: bool = False,
    skip_test: bool = False,
    set: Settings | None = None,
    device: str = "auto",
) -> InriaAnswer:
    """Write `{train,test}/ours_N/{renders,gt}/00000.png` and onward into the run."""
    folder = Path(model_path)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give --model_path the folder that train.py wrote.")
    given = {"images": images, "resolution": resolution, "white_background": white_background}
    given |= {"train_test_exp": train_test_exp, "antialiasing": antialiasing}
    overrides = {name: value for name, value in given.items() if value}
    run = read_inria_run(folder, iteration, overrides)
    if iteration == -1 and run.checkpoints and not run.checkpoint:
        run = read_inria_run(folder, max(run.checkpoints), overrides)
    if run.holds_out_views is False and not skip_test and (eval or skip_train):
        raise no_held_out_views(run, "leave out --eval and --skip_train to render")
    dataset = source_path or run.dataset
    if not (source_path or (run.dataset and is_there(run.dataset))):
        lack = f"its dataset is no longer at {dataset}" if dataset else "there is no cfg_args to name its dataset"
        raise InputError(f"{folder}: {lack}. Give it with --source_path.")
    scene = open_scene(run, dataset, run.trainer, use="checkpoint", split="all", set=set, device=device)
    if scene.run and scene.run.trainer != run.trainer:
        # The model turned out to be a fork's, such as 2DGS's.
        scene = open_scene(scene.run, dataset, scene.run.trainer, use="checkpoint", split="all", set=set, device=device)
    skipped = {"train": skip_train, "test": skip_test or run.holds_out_views is False}
    views = {split: _views_of(split, scene, run) for split, skip in skipped.items() if not skip}
    targets = {split: folder / split / f"ours_{run.iteration}" for split in views}
    for split, target in targets.items():
        _check_nothing_is_left_over(target, len(views[split]))
    for split, target in targets.items():
        _write(replace(scene, views=views[split]), target)
    findings = [finding for finding in scene.findings if finding.code not in _OF_SCORES_ONLY]
    if run.holds_out_views is False and not skip_test:
        findings.append(Finding("no-held-out-views", "warning", "The run was trained without --eval: no test views."))
    rendered = {target: len(views[split]) for split, target in targets.items()}
    return InriaAnswer(script="render", rendered=rendered, findings=findings)


def _views_of(split: str, scene: Scene, run: Run) -> Sequence[View]:
    """In Inria's order, which numbers the files."""

    def chosen(name: str) -> Sequence[View]:
        return choose_views(scene.dataset, replace(scene.protocol, split=name), Wishes(scene.preset, {}, {}), run).views

    if split == "train" and run.renders_are_halves and scene.dataset.kind == "colmap":
        return sorted(chosen("all"), key=lambda view: view.listed_as)
    return chosen(split)


def _check_nothing_is_left_over(target: Path, count: int) -> None:
    """Pictures of an earlier split would be scored along with these."""
    names = {position_name(index) for index in range(count)}
    for side in "renders", "gt":
        if left := [picture for name, picture in list_pictures(target / side).items() if name not in names]:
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
