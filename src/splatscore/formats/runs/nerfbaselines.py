"""Output folders of NerfBaselines."""

import base64
import shutil
import tarfile
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.folders import dataset_of, list_pictures
from splatscore.formats.runs.layout import numbered, numbers_in, pick_iteration
from splatscore.model.arrays import Image
from splatscore.model.dataset import Dataset, Picture, Run
from splatscore.model.errors import InputError
from splatscore.model.limits import MAX_UNPACKED_BYTES

_WANTED = {"color", "gt-color", "mask", "info.json"}


def is_nerfbaselines_run(folder: Path) -> bool:
    return bool(_predictions(folder))


def _predictions(folder: Path) -> dict[int, Path]:
    """Archives, or their contents where they were unpacked. Published runs leave the step out of the name."""
    found = [*folder.glob("predictions*.tar.gz"), *(path.parent for path in folder.glob("predictions*/gt-color"))]
    by_step = numbered(found, r"predictions-(\d+)\.tar\.gz") | numbered(found, r"predictions-(\d+)")
    unnumbered = [path for path in found if path.name in {"predictions", "predictions.tar.gz"}]
    return by_step or dict(enumerate(unnumbered[-1:]))


def read_nerfbaselines_run(folder: Path, iteration: int | None) -> Run:
    predictions = dict(sorted(_predictions(folder).items()))
    iteration = pick_iteration(folder, iteration, predictions)
    assert iteration is not None
    source = predictions[iteration]
    contents = _Contents(source)
    info_file = contents.folder / "info.json"
    results_file = folder / (f"results-{iteration}.json" if "-" in source.name else "results.json")
    info = read_json(info_file) if info_file.is_file() else {}
    results = read_json(results_file) if results_file.is_file() else {}
    renders = contents.pictures("color")
    with reading(results_file if results else source, "NerfBaselines' results"):
        metadata = {**results.get("render_dataset_metadata", {}), **info.get("dataset_metadata", {})}
        metadata |= info.get("render_dataset_metadata", {})
        rules = results.get("evaluation_protocol") or info.get("evaluation_protocol")
        rules = rules or metadata.get("evaluation_protocol")
        settings = _settings(metadata, rules)
        means, views = _recorded(results, renders, rules)
    return Run(
        path=folder,
        trainer="nerfbaselines-nerf" if rules == "nerf" else "nerfbaselines",
        iteration=iteration,
        settings=settings,
        rendered=list(predictions),
        renders=renders,
        saved_truth=_truth(contents, source),
        renders_are_exact=True,
        recorded_mean=means,
        recorded_views=views,
    )


class _Contents:
    """A folder of predictions. An archive cannot be read out of order, so it is unpacked for as long as it is used."""

    def __init__(self, source: Path) -> None:
        self.folder = source
        if source.is_file():
            self.folder = Path(tempfile.mkdtemp(prefix=f"splatscore-{source.name}-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
            _unpack(source, self.folder)

    def pictures(self, name: str) -> dict[str, Picture]:
        listed = list_pictures(self.folder / name)
        return {view: replace(picture, read=partial(self._read, picture)) for view, picture in listed.items()}

    def _read(self, picture: Picture) -> Image:
        """A method, so that each picture keeps the files alive."""
        return picture.read()


def _unpack(archive: Path, folder: Path) -> None:
    unpacked = 0
    with reading(archive, "an archive of predictions"), tarfile.open(archive, "r|gz") as members:
        for member in members:
            if (unpacked := unpacked + member.size) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{archive}: it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB. Unpack it yourself."
                )
            if member.isfile() and member.name.removeprefix("./").partition("/")[0] in _WANTED:
                members.extract(member, folder, filter="data")


def _truth(contents: _Contents, source: Path) -> Dataset:
    truth, masks = (
        dataset_of(contents.pictures("gt-color"), source, prepared=True, split="test"),
        contents.pictures("mask"),
    )
    views = [replace(view, mask=masks[view.name].path) if view.name in masks else view for view in truth.views]
    return replace(truth, views=views)


def _settings(metadata: Mapping[str, Any], rules: str | None) -> dict[str, object]:
    colour = metadata.get("background_color") or (0, 0, 0)
    settings: dict[str, object] = {"background": tuple(level / 255 for level in colour)}
    if factor := metadata.get("downscale_factor"):
        settings["downscale"] = factor
    if rules == "nerfw":
        settings["crop_half"] = "right"
    return settings


def _recorded(
    results: Mapping[str, Any], renders: Mapping[str, Picture], rules: str | None
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    def renamed(scores: dict[str, float]) -> dict[str, float]:
        """Under `nerf`, the preset's LPIPS is the one on VGG."""
        if rules == "nerf" and "lpips_vgg" in scores:
            names = {"lpips": "lpips_alex", "lpips_vgg": "lpips"}
            return {names.get(metric, metric): score for metric, score in scores.items()}
        return scores

    # The values carry no names. They follow the sorted paths, extensions included.
    names = sorted(renders, key=lambda name: str(renders[name].path))
    columns = {
        metric: np.frombuffer(base64.b64decode(packed), "<f4").tolist()
        for metric, packed in results.get("metrics_raw", {}).items()
    }
    columns = {metric: values for metric, values in columns.items() if len(values) == len(names)}
    views = {name: renamed({metric: values[k] for metric, values in columns.items()}) for k, name in enumerate(names)}
    return renamed(numbers_in(results.get("metrics", {}))), views if columns else {}
