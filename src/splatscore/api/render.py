"""`render`: what does a model look like from a dataset's cameras?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from splatscore.formats.depth import MILLIMETRE, MapFormat, write_depth, write_normals
from splatscore.formats.files import PathLike
from splatscore.formats.images import write_png
from splatscore.formats.protocol_file import find_protocol
from splatscore.formats.runs.detect import run_of_checkpoint
from splatscore.metrics.normals import normals_from_depth
from splatscore.model.arrays import Image, as_bytes
from splatscore.model.dataset import Dataset, Run, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import finish_render
from splatscore.results.answer import Answer, plain
from splatscore.scene.opening import SceneOptions, flagged_axes, open_scene
from splatscore.scene.precedence import Wishes
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.reference_model import is_model
from splatscore.scene.run_offer import open_truth
from splatscore.scene.scene import Scene
from splatscore.scene.sources import as_path
from splatscore.scoring.depth_maps import Drawing
from splatscore.scoring.extra_options import RenderedDepthOptions, checked, split_options
from splatscore.scoring.loop import over_views


class RenderOptions(SceneOptions, RenderedDepthOptions, total=False):
    """Which views are drawn, and how depth and normals are taken from them."""


@dataclass(frozen=True, kw_only=True)
class Rendering(Answer):
    folder: Path
    files: list[Path]
    protocol: dict[str, Any]
    depth: dict[str, Any] | None
    """How depth and normals were drawn, if they were, and the size of one stored step of depth."""
    findings: list[Finding]


def render(
    model: Any,
    dataset: Any = None,
    *,
    output: PathLike,
    protocol: PathLike | Protocol = "standard",
    rgba: bool = False,
    depth: bool = False,
    depth_format: MapFormat | None = None,
    depth_scale: float | None = None,
    normals: bool = False,
    **options: Unpack[RenderOptions],
) -> Rendering:
    """Write a PNG for each view into the folder `output`, as the protocol would score it.

    Args:
        dataset: Whose cameras to use. By default the one that a run names, or an orbit of a model outside any run.
        rgba: Keep straight alpha, in place of the protocol's background.
        depth: Also write z-depth in the dataset's units, with 0 where there is none, as `NAME_depth.npy`.
        depth_format: Write it as tiff, exr, pfm or png instead.
        depth_scale: One step of a PNG's 16 bits. By default 0.001.
        normals: Also write normals in OpenCV's camera axes, as the 16-bit `NAME_normal.png`.
    """
    if unknown := options.keys() - RenderOptions.__annotations__.keys():
        raise unknown_name("option", min(unknown), RenderOptions.__annotations__)
    depth_options, scene_options = split_options(options)
    depth_options = checked({**depth_options, "depth_format": depth_format, "depth_scale": depth_scale})
    if depth_scale and depth_format != "png":
        raise InputError("--depth-scale is for --depth-format png. The other formats hold the dataset's units.")
    scene_options["use"] = "checkpoint"
    scene, posed = _open(model, dataset, protocol, **scene_options)
    if not isinstance(scene.prediction, DrawnModel):
        raise InputError(f"{model}: there is no splat model here to draw. Give a checkpoint.")
    drawing, step = Drawing.chosen(depth_options, scene.prediction), depth_scale or MILLIMETRE
    endings = {"colour": ".png"}
    endings |= {"depth": f"_depth.{depth_format or 'npy'}"} if depth or depth_format else {}
    endings |= {"normals": "_normal.png"} if normals else {}
    folder, geometry = Path(output), len(endings) > 1
    targets = _targets(scene, posed, folder, endings)

    def draw(view: View) -> None:
        truth, files = scene.truth(view), targets[view.name]
        frame = scene.frame(view, truth, geometry=geometry)
        if "depth" in files:
            write_depth(files["depth"], drawing.depth(frame), step)
        if "normals" in files:
            assert truth.camera
            blended = drawing.normals == "surfels"
            found = drawing.surfel_normals(frame) if blended else normals_from_depth(drawing.depth(frame), truth.camera)
            write_normals(files["normals"], found)
        picture = _with_alpha(frame) if rgba else finish_render(frame, replace(scene.protocol, clamp=True))
        write_png(files["colour"], as_bytes(picture))

    list(over_views(scene, draw, "Rendering"))
    return Rendering(
        folder=folder,
        files=[path for files in targets.values() for path in files.values()],
        protocol=plain(scene.protocol),
        depth={**asdict(drawing), "scale": step if depth_format == "png" else 1.0} if geometry else None,
        findings=list(scene.findings),
    )


def _open(
    model: Any, dataset: Any, protocol: PathLike | Protocol, **options: Unpack[SceneOptions]
) -> tuple[Scene, Dataset]:
    """Also the dataset that the cameras are from.

    Opened against itself, a model has cameras with no need of photos. A run's views are left to its record.
    """
    is_bare = is_model(model) and not ((path := as_path(model)) and run_of_checkpoint(path))
    if is_bare and dataset is not None and not is_model(dataset):
        dataset = posed = open_truth(dataset, Wishes(*find_protocol(protocol), flagged_axes(options)).protocol())
        if all(view.picture.path and not view.picture.path.exists() for view in posed.views):
            options["cameras"] = posed
            scene = open_scene(model, model, protocol, **options)
            message = (
                f"{posed} has no photos, so its cameras are taken as pinholes, and nothing checks that the model is "
                "in their frame."
            )
            return replace(scene, findings=[*scene.findings, Finding("no-photos", "info", message)]), posed
    scene = open_scene(model, model if is_bare and dataset is None else dataset, protocol, **options)
    return scene, scene.dataset


def _with_alpha(frame: Frame) -> Image:
    assert frame.alpha is not None
    alpha = frame.alpha[..., None]
    return np.dstack([np.divide(frame.colour, alpha, out=np.zeros_like(frame.colour), where=alpha > 0), alpha])


def _targets(scene: Scene, posed: Dataset, folder: Path, endings: Mapping[str, str]) -> dict[str, dict[str, Path]]:
    """Each view's files, none of which may replace an input or another of them."""
    targets = {
        view.name: {part: (folder / f"{view.name}{ending}").resolve() for part, ending in endings.items()}
        for view in scene.views
    }
    # Whole folders are spared, since true depth and masks may lie beside the photos under any name.
    taken = {folder.resolve() for folder in {path.parent for path in _input_pictures(posed, scene.run)}}
    root, counts = folder.resolve(), Counter(path for files in targets.values() for path in files.values())
    for path, count in counts.items():
        if path.parent in taken:
            raise InputError(f"{path}: this would lie among the input pictures, or replace one. Choose another folder.")
        if count > 1 or not path.is_relative_to(root):
            cause = "two views would both be written here" if count > 1 else f"this lies outside {folder}"
            raise InputError(f"{path}: {cause}. Rename the view.")
    return targets


def _input_pictures(dataset: Dataset, run: Run | None) -> Sequence[Path]:
    views = [*dataset.views, *(run.saved_truth.views if run and run.saved_truth else ())]
    paths = [path for view in views for path in (view.picture.path, view.mask, view.depth)]
    paths += [picture.path for picture in run.renders.values()] if run and run.renders else []
    return [path for path in paths if path]
