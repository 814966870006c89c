"""Find the files that a cell's renders and scores depend on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from splatscore.formats.splats.detect import checkpoint_files
from splatscore.model.dataset import Picture
from splatscore.scene.scene import Scene
from splatscore.suites.cell import Cell, SharedSettings
from splatscore.suites.contents import Contents
from splatscore.suites.patterns import fixed_part


def named_inputs(cell: Cell, shared: SharedSettings, prediction: Path) -> list[Path]:
    """List the paths that the cell names. Planning has made the paths among its options absolute."""
    masks = cell.extras.get("masks")
    texts = [cell.protocol, *cell.options.values(), *cell.extras.values()]
    texts += masks.values() if isinstance(masks, Mapping) else ()
    sources = [fixed_part(text) for text in texts if isinstance(text, str) and Path(text).is_absolute()]
    return [prediction, *filter(None, [cell.truth, shared.weights]), *sources]


def further_inputs(scene: Scene, named: Sequence[Path], contents: Contents) -> list[Path]:
    """List what the opened scene reads from outside the paths that the cell names."""
    sources = (source for view in scene.views for source in (view.picture, view.mask, view.depth))
    files = {file for source in sources if (file := source.path if isinstance(source, Picture) else source)}
    source, checkpoint = scene.dataset.path, scene.prediction.model and scene.prediction.path
    # The camera file of one split stands for the whole dataset around it.
    paths = [scene.run.path if scene.run else None, source.parent if source and source.suffix == ".json" else source]
    paths += checkpoint_files(checkpoint) if checkpoint else []
    paths += [Path(scene.protocol.split) if scene.split == "list" else None, *sorted({file.parent for file in files})]
    roots = list(named)
    for path in (path.absolute() for path in paths if path):
        if not any(contents.covers(root, path) for root in roots):
            roots.append(path)
    return roots[len(named) :]
