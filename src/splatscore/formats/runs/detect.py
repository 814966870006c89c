"""Recognising a trainer's run folder, from the folder itself or from a path inside it."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from splatscore.formats.runs.brush import is_brush_run, read_brush_run
from splatscore.formats.runs.gsplat import is_gsplat_run, read_gsplat_run
from splatscore.formats.runs.inria import is_inria_run, read_inria_run
from splatscore.formats.runs.nerfbaselines import is_nerfbaselines_run, read_nerfbaselines_run
from splatscore.formats.runs.nerfstudio import is_nerfstudio_run, read_nerfstudio_run
from splatscore.model.dataset import Run
from splatscore.model.errors import InputError

Reader = Callable[[Path, int | None], Run]
_READERS: list[tuple[Callable[[Path], bool], Reader]] = [
    (is_inria_run, read_inria_run),
    (is_gsplat_run, read_gsplat_run),
    (is_nerfstudio_run, read_nerfstudio_run),
    (is_nerfbaselines_run, read_nerfbaselines_run),
    (is_brush_run, read_brush_run),
]
_RENDERS_INSIDE = re.compile(
    r"(?:test/ours_(\d+)(?:/renders)?|eval_(\d+)|predictions(?:-(\d+))?(?:\.tar\.gz)?|renders)"
)
_MODEL_INSIDE = re.compile(
    r"point_cloud/iteration_(\d+)/[^/]+|(?:ply|ckpts|nerfstudio_models)/\D*(\d+)[^/]*|(?:export_|chkpnt)(\d+)[^/]*"
)
_CONFIGURATIONS = {"cfg_args", "cfg.yml", "config.yml"}


def is_run(folder: Path) -> bool:
    return _reader_of(folder) is not None


def find_run(path: Path, iteration: int | None = None) -> Run | None:
    """The run whose folder or configuration is at `path`, or None. The default iteration is the last."""
    folder = path.parent if path.name in _CONFIGURATIONS else path
    reader = _reader_of(folder)
    return reader(folder, iteration) if reader else None


def run_of_renders(path: Path) -> Run | None:
    """The run, at that iteration, whose saved renders are at `path`: test/ours_30000, say, or eval_30000."""
    for folder, inside in _ancestors(path):
        if (match := _RENDERS_INSIDE.fullmatch(inside)) and (reader := _reader_of(folder)):
            # The folder may hold other pictures that merely go by such a name.
            with contextlib.suppress(InputError):
                run = reader(folder, _number_in(match))
                places = [picture.path for picture in (run.renders or {}).values()]
                places.append(run.saved_truth.path if run.saved_truth else None)
                if any(place and place.is_relative_to(_plain(path)) for place in places):
                    return run
    return None


def run_of_checkpoint(path: Path) -> Run | None:
    """The run that a model file lies in. Its recorded scores are kept only if they are that very model's."""
    for folder, inside in _ancestors(path):
        match = _MODEL_INSIDE.fullmatch(inside)
        # Exports and conversions get any name, but stay near the top of the run.
        if (match or inside.count("/") < 2) and (reader := _reader_of(folder)):
            if reader is read_brush_run and not match:
                return None
            run = reader(folder, None)
            if match:
                # Where all that is left of an iteration is a converted file, the run has no such iteration.
                with contextlib.suppress(InputError):
                    run = run if run.iteration == _number_in(match) else reader(folder, _number_in(match))
            is_own = path.suffix in {".pt", ".pth", ".ckpt"} or path.name == "splat.ply"
            if is_own or (run.checkpoint and run.checkpoint.samefile(path)):
                return replace(run, checkpoint=path)
            return replace(
                run, checkpoint=path, iteration=match and _number_in(match), recorded_mean={}, recorded_views={}
            )
    return None


def _reader_of(folder: Path) -> Reader | None:
    return next((reader for recognises, reader in _READERS if recognises(folder)), None) if folder.is_dir() else None


def _ancestors(path: Path) -> list[tuple[Path, str]]:
    """The three folders above a path, each with the path as seen from there."""
    path = _plain(path)
    return [(folder, path.relative_to(folder).as_posix()) for folder in path.parents[:3]]


def _plain(path: Path) -> Path:
    """Absolute and without `..`. Links stay, since a run may link to models on another disk."""
    return Path(os.path.normpath(path.absolute()))


def _number_in(match: re.Match[str]) -> int | None:
    return int(match[match.lastindex]) if match.lastindex else None
