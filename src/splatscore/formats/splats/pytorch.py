"""Read the training checkpoints of gsplat, nerfstudio and Inria. Only tensors and plain values are ever unpickled."""

import pickle
import re
import threading
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.splats.assembly import joined, sh_of_colour
from splatscore.formats.splats.own_renderer import SCORE_RENDERS, check_can_be_rendered
from splatscore.formats.splats.parameters import activate
from splatscore.formats.splats.sog import check_zip
from splatscore.model.errors import InputError, import_extra
from splatscore.model.splats import Splats

_RANK = re.compile(r"(.*_rank)(\d+)\.pt")
_GSPLAT = "means", "scales", "quats", "opacities", "sh0", "shN"
_SPLATFACTO = "means", "scales", "quats", "opacities", "features_dc", "features_rest"
_safe_globals_lock = threading.Lock()
"""torch keeps one list of allowed types for the whole process."""


def rank_files(path: Path) -> list[Path]:
    """List all the files of a checkpoint. gsplat writes one for each GPU."""
    if not (given := _RANK.fullmatch(path.name)):
        return [path]
    matches = (_RANK.fullmatch(file.name) for file in path.parent.iterdir())
    ranks = {int(match[2]): path.with_name(match[0]) for match in matches if match and match[1] == given[1]}
    if missing := {*range(len(ranks))} - ranks.keys():
        raise InputError(
            f"{path}: it is one part of a model trained on several GPUs, and {given[1]}{min(missing)}.pt is missing. "
            "Put every rank's file in that folder."
        )
    return [ranks[rank] for rank in sorted(ranks)] or [path]


def read_pytorch(path: Path) -> Splats:
    return joined([_find_splats(_load(file), file) for file in rank_files(path)])


def _load(path: Path) -> Any:
    with zipfile.ZipFile(path) as bundle:
        check_zip(bundle, path)
    torch = import_extra("torch", extra="torch", purpose=f"Reading {path}")
    # Trainers keep their learning rates as NumPy scalars, whose module was renamed in NumPy 2.
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [np.dtype, *(type(np.dtype(code)) for code in ("f8", "f4", "i8", "i4", "?"))]
    with _safe_globals_lock:
        added = [item for item in allowed if item not in torch.serialization.get_safe_globals()]
        try:
            with torch.serialization.safe_globals(added):
                # With mmap, the optimiser's state, which is twice the model's size, is never read.
                return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        except pickle.UnpicklingError as error:
            named = re.search(r"GLOBAL (\S+)", str(error))
            raise InputError(
                f"{path}: it holds more than tensors and numbers{f' ({named[1]})' if named else ''}, and loading "
                "that could run code. Export the model as PLY."
            ) from error


def _find_splats(saved: Any, path: Path) -> Splats:
    match saved:
        case {"splats": {"features": _}}:
            raise InputError(f"{path}: its colours come from gsplat's appearance network. {SCORE_RENDERS}")
        case {"splats": {"means": _} as tensors} | ({"means": _, "sh0": _} as tensors):
            # Plain numbers, such as the training time, are no parameters.
            stored = {**saved, **tensors, **(saved.get("post_processing") or {})}
            check_can_be_rendered((name for name in stored if not isinstance(stored[name], int | float | str)), path)
            return replace(activate([tensors[name] for name in _GSPLAT], path), trainer="gsplat")
        case {"pipeline": Mapping() as pipeline}:
            return _splatfacto(pipeline, path)
        case [[int(), means, base, rest, log_scales, quats, logits, *others], int()]:
            if len(others) != 5:
                raise InputError(f"{path}: it is from a fork of Inria's code that keeps other state. Give its PLY.")
            splats = activate([means, log_scales, quats, logits, base, rest], path)
            return replace(splats, trainer=splats.trainer or "inria-2024")
    raise InputError(f"{path}: it is not a splat checkpoint of gsplat, nerfstudio or Inria. {SCORE_RENDERS}")


def _splatfacto(pipeline: Mapping[str, Any], path: Path) -> Splats:
    tensors = {re.sub(r"(module|_model|gauss_params)\.", "", key): value for key, value in pipeline.items()}
    check_can_be_rendered((key.rpartition(".")[2] for key in pipeline if "gauss_params." in key), path)
    if "means" not in tensors:
        raise InputError(f"{path}: it is a nerfstudio model without splats, such as a NeRF. {SCORE_RENDERS}")
    if not tensors["features_rest"].numel():
        # Without higher bands, splatfacto keeps the colour's logit in place of a coefficient.
        tensors["features_dc"] = sh_of_colour(tensors["features_dc"].sigmoid())
    return replace(activate([tensors[name] for name in _SPLATFACTO], path), trainer="splatfacto")
