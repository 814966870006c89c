"""Output folders of NerfBaselines, and the output.zip that it publishes."""

import base64
import contextlib
import re
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.folders import dataset_of, list_pictures
from splatscore.formats.runs.layout import BLENDER_CAMERAS, find_cameras, numbered, numbers_in, pick_iteration
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.arrays import Image
from splatscore.model.dataset import Picture
from splatscore.model.limits import check_unpacked
from splatscore.model.run import RecordedScores, Run, RunImages, RunModel, RunSplit, SavedImages

PRESET_OF_RULES = {"default": "nerfbaselines", "nerf": "nerfbaselines-nerf"}
"""The preset for each `evaluation_protocol` that has one."""
_PREDICTION_FILES = r"(?:(?:color|gt-color|mask|cameras)/.+|info\.json)"
_MODEL_FILE = r"point_cloud/iteration_\d+/point_cloud\.ply"
_MODEL_GLOB = "point_cloud/iteration_*/point_cloud.ply"
_RASTERISERS: dict[str, dict[str, object]] = {
    "gaussian-splatting": {"near": 0.2, "footprint": "inria", "antialiasing": "off"}
}
"""The methods whose checkpoints can be rendered. The wrapper adds the principal point to Inria's rasteriser."""


def _recognises(path: Path) -> bool:
    return bool(_predictions(path) or _checkpoint_records(path)) or _published_archive(path) is not None


def _checkpoint_records(folder: Path) -> dict[int, Path]:
    """List the nb-info.json of each checkpoint that can be rendered, by step. The folder may itself be one."""
    records: dict[int, Path] = {}
    for model in *folder.glob(_MODEL_GLOB), *folder.glob(f"checkpoint*/{_MODEL_GLOB}"):
        record = model.parents[2] / "nb-info.json"
        # A damaged record is refused. Without it, the checkpoint would be scored as an Inria run.
        with reading(record, "NerfBaselines' record"):
            is_renderable = record.is_file() and read_json(record).get("method") in _RASTERISERS
        if is_renderable:
            records |= dict.fromkeys(numbered([model.parent], r"iteration_(\d+)"), record)
    return records


def _published_archive(path: Path) -> Path | None:
    file = path / "output.zip" if path.is_dir() else path
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return file if any(name.startswith("predictions/gt-color/") for name in archive.namelist()) else None
    return None


def _predictions(folder: Path) -> dict[int, Path]:
    """List the archives of predictions, or their unpacked folders, by step. Published runs do not name the step."""
    found = [*folder.glob("predictions*.tar.gz"), *(path.parent for path in folder.glob("predictions*/gt-color"))]
    # Another split than test is named after the step.
    patterns = (
        rf"predictions-(\d+){split}{ending}" for split in ("-val", "(?:-test)?") for ending in (r"\.tar\.gz", "")
    )
    by_step = {step: path for pattern in patterns for step, path in numbered(found, pattern).items()}
    unnumbered = [path for path in found if path.name in {"predictions", "predictions.tar.gz"}]
    return by_step or dict(enumerate(unnumbered[-1:]))


class _Files:
    """The files of a folder or of an archive. An archive stays unpacked for as long as its images are in use."""

    def __init__(self, source: Path) -> None:
        self.folder = source
        if source.is_file():
            self.folder = Path(tempfile.mkdtemp(prefix=f"splatscore-{source.name}-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
            with reading(source, "an archive of predictions"):
                (_unzip if source.suffix.lower() == ".zip" else _untar)(source, self.folder)

    def pictures(self, folder: Path) -> dict[str, Picture]:
        return {
            name: replace(each, read=partial(self._read, each.read)) for name, each in list_pictures(folder).items()
        }

    def _read(self, read: Callable[[], Image]) -> Image:
        """This is a method so that each image keeps the unpacked files alive."""
        return read()


def _untar(archive: Path, folder: Path) -> None:
    unpacked = 0
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            check_unpacked(unpacked := unpacked + member.size, archive)
            if member.isfile() and re.fullmatch(_PREDICTION_FILES, member.name.removeprefix("./")):
                members.extract(member, folder, filter="data")


def _unzip(archive: Path, folder: Path) -> None:
    wanted = rf"results\.json|predictions/{_PREDICTION_FILES}|checkpoint/{_MODEL_FILE}"
    with zipfile.ZipFile(archive) as opened:
        members = [member for member in opened.infolist() if re.fullmatch(wanted, member.filename)]
        check_unpacked(sum(member.file_size for member in members), archive)
        opened.extractall(folder, members)


def _read(path: Path, iteration: int | None, dataset: Path | None) -> Run:
    step, predictions, archive = None, _predictions(path), _published_archive(path)
    if predictions:
        step = pick_iteration(path, iteration, predictions) or 0
        files = _Files(source := predictions[step])
        root, folder, suffix = path, files.folder, source.name.removeprefix("predictions").removesuffix(".tar.gz")
        info_file = folder / "info.json"
    elif archive:
        files = _Files(source := archive)
        root, folder, suffix = files.folder, files.folder / "predictions", ""
        info_file = folder / "info.json"
    else:
        step = pick_iteration(path, iteration, records := _checkpoint_records(path)) or 0
        files = _Files(source := path)
        root, folder, suffix, info_file = path, path / "predictions", f"-{step}", records[step]
    results_file = root / f"results{suffix}.json"
    info = read_json(info_file) if info_file.is_file() else {}
    results = read_json(results_file) if results_file.is_file() else {}
    renders = files.pictures(folder / "color")
    with reading(results_file if results else source, "NerfBaselines' results"):
        metadata = {**results.get("render_dataset_metadata", {}), **info.get("dataset_metadata", {})}
        metadata |= info.get("render_dataset_metadata", {})
        rules = results.get("evaluation_protocol") or info.get("evaluation_protocol")
        rules = rules or metadata.get("evaluation_protocol")
        if step is None:
            predictions = {int(info.get("num_iterations") or 0): source}
            step = pick_iteration(path, iteration, predictions) or 0
        split = "val" if suffix.endswith("-val") else "test"
        saved = _saved(files, folder, renders, source) if predictions else None
        return Run(
            path=path,
            trainer=PRESET_OF_RULES.get(rules or "", "nerfbaselines"),
            iteration=step,
            settings=_settings(metadata, rules),
            undistort="nerfbaselines" if not predictions or _has_pinhole_cameras(folder) else None,
            camera_file=find_cameras(dataset, BLENDER_CAMERAS if rules == "nerf" else "sparse/0"),
            split=RunSplit(held_out=True, name=split, test_names=list(renders) or None),
            model=_model(root, step, info),
            images=RunImages(test=saved, iterations=list(predictions), are_exact=True),
            recorded=_recorded(results, renders, rules, info.get("total_train_time")),
        )


def _saved(files: _Files, folder: Path, renders: Mapping[str, Picture], source: Path) -> SavedImages:
    truth = dataset_of(files.pictures(folder / "gt-color"), source, prepared=True, split="test")
    masks = list_pictures(folder / "mask")
    views = [replace(view, mask=masks[view.name].path) if view.name in masks else view for view in truth.views]
    return SavedImages(renders, replace(truth, views=views))


def _has_pinhole_cameras(folder: Path) -> bool:
    """A method that cannot model a lens is given undistorted photos, and then its saved cameras are pinholes."""
    if (file := next(folder.glob("cameras/**/*.npz"), None)) is None:
        return False
    with np.load(file) as camera:
        return all(camera[key] == 0 for key in ("camera_models", "camera_types") if key in camera)


def _model(root: Path, step: int, info: Mapping[str, Any]) -> RunModel:
    method, options = info.get("method"), info.get("hparams") or {}
    if method not in _RASTERISERS or options.get("scale_coords"):
        return RunModel(unsupported=f"NerfBaselines renders {method or 'it'} with that method's own code")
    checkpoints = {}
    for file in *root.glob(_MODEL_GLOB), *root.glob(f"checkpoint*/{_MODEL_GLOB}"):
        number = file.parents[2].name.partition("-")[2]
        checkpoints[int(number) if number.isdecimal() else step] = file
    behind = "white" if options.get("white_background") else "black"
    settings = _RASTERISERS[method] | {"render_background": behind}
    return RunModel(path=checkpoints.get(step), checkpoints=checkpoints, settings=settings)


def _settings(metadata: Mapping[str, Any], rules: str | None) -> dict[str, object]:
    colour = metadata.get("background_color") or (0, 0, 0)
    settings: dict[str, object] = {"background": tuple(level / 255 for level in colour)}
    if factor := metadata.get("downscale_factor"):
        settings["downscale"] = factor
    if rules == "nerfw":
        settings["crop_half"] = "right"
    return settings


def scores_by_view(results: Mapping[str, Any]) -> dict[str, list[float]]:
    """Decode each metric's values in a results.json. They have no names, and follow the views' sorted paths."""
    return {
        metric: np.frombuffer(base64.b64decode(packed, validate=True), "<f4").tolist()
        for metric, packed in results.get("metrics_raw", {}).items()
    }


def with_preset_names(scores: dict[str, Any], rules: str | None) -> dict[str, Any]:
    """Under the `nerf` protocol, the preset's LPIPS is the one on VGG."""
    names = {"lpips": "lpips_alex", "lpips_vgg": "lpips"} if rules == "nerf" and "lpips_vgg" in scores else {}
    return {names.get(metric, metric): score for metric, score in scores.items()}


def _recorded(
    results: Mapping[str, Any], renders: Mapping[str, Picture], rules: str | None, seconds: float | None
) -> RecordedScores:
    # The extensions are part of the sorted paths.
    names = sorted(renders, key=lambda name: str(renders[name].path))
    columns = with_preset_names(scores_by_view(results), rules)
    columns = {metric: values for metric, values in columns.items() if len(values) == len(names)}
    views = {name: {metric: values[k] for metric, values in columns.items()} for k, name in enumerate(names)}
    mean = with_preset_names(numbers_in(results.get("metrics", {})), rules)
    return RecordedScores(mean=mean, views=views if columns else {}, train_seconds=seconds and float(seconds))


TRAINER = Trainer(
    name="nerfbaselines",
    recognises=_recognises,
    read=_read,
    renders_pattern=r"predictions(?:-(\d+))?(?:-val|-test)?(?:\.tar\.gz)?",
    model_pattern=rf"(?:checkpoint(?:-(\d+))?/)?{_MODEL_FILE}",
)
