"""Which files a cell's renders and scores depend on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from splatscore.formats.splats.detect import checkpoint_files
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene
from splatscore.suites.cell import Cell, Setting
from splatscore.suites.contents import Contents
from splatscore.suites.patterns import fixed_part


def named_inputs(cell: Cell, setting: Setting, prediction: Path) -> list[Path]:
    """Those that the suite names. Among the protocol and the extras, planning has made every path absolute."""
    masks = cell.extras.get("masks")
    texts = [setting.protocol, *cell.extras.values(), *(masks.values() if isinstance(masks, Mapping) else ())]
    sources = [fixed_part(text) for text in texts if isinstance(text, str) and Path(text).is_absolute()]
    return [prediction, *filter(None, [cell.truth, setting.weights]), *sources]


def further_inputs(scene: Scene, named: Sequence[Path], contents: Contents) -> list[Path]:
    """What opening the scene drew in from outside the paths that the suite names."""
    files = {file for view in scene.views for file in (view.picture.path, view.mask, view.depth) if file}
    source, drawn = scene.dataset.path, isinstance(scene.prediction, DrawnModel) and scene.prediction.path
    # One split's file stands for the dataset around it.
    paths = [scene.run.path if scene.run else None, source.parent if source and source.suffix == ".json" else source]
    paths += checkpoint_files(drawn) if drawn else []
    paths += [Path(scene.protocol.split) if scene.split == "list" else None, *sorted({file.parent for file in files})]
    roots = list(named)
    for path in (path.absolute() for path in paths if path):
        if not any(contents.covers(root, path) for root in roots):
            roots.append(path)
    return roots[len(named) :]
