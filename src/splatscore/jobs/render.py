"""`render`: what does a model look like from a dataset's cameras?"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from splatscore.formats.files import PathLike
from splatscore.formats.images import write_png
from splatscore.jobs.opening import SceneOptions, open_scene
from splatscore.jobs.predictions import DrawnModel
from splatscore.jobs.scoring import over_views
from splatscore.model.arrays import as_bytes
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.result import Answer, Finding, plain
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import finish_render


@dataclass(frozen=True, kw_only=True)
class Rendering(Answer):
    folder: Path
    files: list[Path]
    protocol: dict[str, Any]
    findings: list[Finding]


def render(
    model: Any,
    dataset: Any = None,
    *,
    output: PathLike,
    protocol: PathLike | Protocol = "standard",
    **options: Unpack[SceneOptions],
) -> Rendering:
    """Write a PNG for each view into the folder `output`, as the protocol would score it."""
    scene, folder = open_scene(model, dataset, protocol, **options), Path(output)
    if not isinstance(scene.prediction, DrawnModel):
        raise InputError(f"{model}: there is no splat model here to draw. Give a checkpoint.")
    targets = {view.name: (folder / f"{view.name}.png").resolve() for view in scene.views}
    photos = {view.picture.path.resolve() for view in scene.dataset.views if view.picture.path}
    if clashes := [path for path in targets.values() if path in photos or not path.is_relative_to(folder.resolve())]:
        raise InputError(
            f"{clashes[0]}: a render would replace a photo, or land outside {folder}. Choose another folder."
        )

    def draw(view: View) -> Path:
        frame = scene.frame(view, scene.truth(view))
        write_png(targets[view.name], as_bytes(finish_render(frame, replace(scene.protocol, clamp=True))))
        return targets[view.name]

    files = list(over_views(scene, draw, "Rendering"))
    return Rendering(folder=folder, files=files, protocol=plain(scene.protocol), findings=list(scene.findings))
