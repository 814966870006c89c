"""Render a model's views into image files, with their depth and normals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.depth import MILLIMETRE, write_depth, write_normals
from splatscore.formats.files import PathLike
from splatscore.formats.images import write_png
from splatscore.metrics.normals import normals_from_depth
from splatscore.model.arrays import Image, as_bytes
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import finish_render
from splatscore.results.answer import plain
from splatscore.results.files import Rendering
from splatscore.scene.identify import find_model, is_model
from splatscore.scene.opening import open_scene
from splatscore.scene.options import SceneOptions
from splatscore.scene.resolve import RequestedSettings, resolve_run
from splatscore.scene.scene import Scene
from splatscore.scene.source import open_truth
from splatscore.scoring.depth_maps import DepthRendering
from splatscore.scoring.extra_options import RenderedDepthOptions
from splatscore.scoring.loop import over_views


class RenderJob:
    """Making one opens the scene and names every file, so that the caller can check them before any is written."""

    def __init__(
        self,
        model: Any,
        dataset: Any,
        protocol: PathLike | Protocol,
        options: SceneOptions,
        *,
        folder: Path,
        depth_format: str | None,
        depth_scale: float | None,
        normals: bool,
        depth_options: RenderedDepthOptions,
    ) -> None:
        self.scene, self._posed = _open(model, dataset, protocol, {**options, "use": "checkpoint"})
        if not (splat_model := self.scene.prediction.model):
            raise InputError(f"{model}: there is no splat model here to render. Give a checkpoint.")
        self._depth = DepthRendering.chosen(depth_options, splat_model)
        self._folder, self._step = folder, (depth_scale or MILLIMETRE) if depth_format == "png" else 1.0
        endings = {"colour": ".png"}
        endings |= {"depth": f"_depth.{depth_format}"} if depth_format else {}
        endings |= {"normals": "_normal.png"} if normals else {}
        self._has_geometry = len(endings) > 1
        self._targets = {
            view.name: {part: (folder / f"{view.name}{ending}").resolve() for part, ending in endings.items()}
            for view in self.scene.views
        }
        self.files = [path for files in self._targets.values() for path in files.values()]
        self._check_targets()

    def _check_targets(self) -> None:
        # Whole folders are refused, because depth and masks may lie beside the photos under any name.
        taken = {folder.resolve() for folder in {path.parent for path in self._input_images()}}
        root = self._folder.resolve()
        for path, count in Counter(self.files).items():
            if path.parent in taken:
                raise InputError(
                    f"{path}: this would lie among the input images, or replace one. Choose another folder."
                )
            if count > 1 or not path.is_relative_to(root):
                cause = "two views would both be written here" if count > 1 else f"this lies outside {self._folder}"
                raise InputError(f"{path}: {cause}. Rename the view.")

    def _input_images(self) -> Iterator[Path]:
        saved = self.scene.run.images.test if self.scene.run else None
        for view in (*self._posed.views, *(saved.truth.views if saved and saved.truth else ())):
            yield from (path for path in (view.picture.path, view.mask, view.depth) if isinstance(path, Path))
        yield from (render.path for render in (saved.renders.values() if saved else ()) if render.path)

    def run(self, *, rgba: bool) -> Rendering:
        scene = self.scene
        list(over_views(scene, lambda view: self._write(view, rgba=rgba), "Rendering"))
        return Rendering(
            folder=self._folder,
            files=self.files,
            protocol=plain(scene.protocol),
            depth={**asdict(self._depth), "scale": self._step} if self._has_geometry else None,
            decisions=scene.decisions,
            findings=list(scene.findings),
        )

    def _write(self, view: View, *, rgba: bool) -> None:
        scene, files = self.scene, self._targets[view.name]
        truth = scene.truth(view)
        frame = scene.frame(view, truth, geometry=self._has_geometry)
        if "depth" in files:
            write_depth(files["depth"], self._depth.depth(frame), self._step)
        if "normals" in files and self._depth.normals == "surfels":
            write_normals(files["normals"], self._depth.surfel_normals(frame))
        elif "normals" in files:
            assert truth.camera
            write_normals(files["normals"], normals_from_depth(self._depth.depth(frame), truth.camera))
        image = _with_alpha(frame) if rgba else finish_render(frame, replace(scene.protocol, clamp=True))
        write_png(files["colour"], as_bytes(image))


def _open(model: Any, dataset: Any, protocol: PathLike | Protocol, options: SceneOptions) -> tuple[Scene, Dataset]:
    """Open the scene, and also give the dataset that its cameras come from.

    A model that is opened against itself has cameras without needing photos.
    """
    run = found[1] if is_model(model) and (found := find_model(model, None)) else None
    if is_model(model) and dataset is None and not (run and (run.dataset or run.images.test)):
        dataset = model
    elif is_model(model) and run is None and not is_model(dataset):
        dataset = posed = open_truth(dataset, resolve_run(RequestedSettings.of(protocol, options), None).current)
        if not any(view.has_image for view in posed.views):
            options["cameras"] = posed
            scene = open_scene(model, model, protocol, **options)
            message = (
                f"{posed} has no photos, so its cameras are taken as pinholes, and nothing checks that the model is "
                "in their frame."
            )
            return replace(scene, findings=[*scene.findings, Finding("no-photos", "info", message)]), posed
    scene = open_scene(model, dataset, protocol, **options)
    return scene, scene.dataset


def _with_alpha(frame: Frame) -> Image:
    assert frame.alpha is not None
    alpha = frame.alpha[..., None]
    return np.dstack([np.divide(frame.colour, alpha, out=np.zeros_like(frame.colour), where=alpha > 0), alpha])
