"""PlayCanvas's SOG: a `meta.json` and lossless WebP pictures with a pixel for each splat, loose or in a ZIP."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from splatscore.compute.threads import spread
from splatscore.formats.files import read_json
from splatscore.formats.images import decode
from splatscore.formats.splats.assembly import Span, assemble, in_mode, lerp, rebuild_quats, sigmoid
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.limits import DEFLATE_RATIO, check_held, check_splat_count, check_unpacked
from splatscore.model.splats import SH_COEFFICIENTS, Splats

META = "meta.json"
_ENTRIES = "means", "scales", "quats", "sh0", "shN"
_PALETTE_ROW = 64
_FIRST_QUAT_TAG = 252


def is_sog_folder(folder: Path) -> bool:
    """A folder of renders may have a meta.json too."""
    try:
        meta = read_json(folder / META)
    except InputError:
        return (folder / "means_l.webp").is_file()
    return isinstance(meta, dict) and {"means", "quats"} <= meta.keys()


def loose_sog_files(path: Path) -> list[Path]:
    return [path, *(path.with_name(name) for name in _picture_names(read_json(path), path))]


def read_loose_sog(path: Path) -> Splats:
    return _read(read_json(path), lambda name: path.with_name(name).read_bytes(), path)


def read_bundled_sog(path: Path) -> Splats:
    with zipfile.ZipFile(path) as bundle:
        check_zip(bundle, path)
        # A bundle zipped by hand keeps its files in a folder.
        members = {Path(member.filename).name: member for member in bundle.infolist()}

        def load(name: str) -> bytes:
            with bundle.open(members[name]) as file:
                return file.read(members[name].file_size)

        return _read(json.loads(load(META)), load, path)


def check_zip(bundle: zipfile.ZipFile, path: Path) -> None:
    unpacked = sum(member.file_size for member in bundle.infolist())
    check_unpacked(unpacked, path)
    check_held(unpacked, DEFLATE_RATIO * path.stat().st_size, f"{unpacked:,} bytes", path)


def _picture_names(meta: Any, path: Path) -> list[str]:
    if "files" not in meta["means"]:
        raise InputError(f"{path}: it lists no pictures, as with gsplat's PNG compression. Export the model as PLY.")
    names = [name for entry in _ENTRIES if meta.get(entry) for name in meta[entry]["files"][:2]]
    if astray := [name for name in names if PureWindowsPath(name).name != name]:
        raise InputError(f"{path}: it names {astray[0]!r}, which is not beside it. Give plain file names.")
    return names


def _read(meta: Any, load: Callable[[str], bytes], path: Path) -> Splats:
    version = meta.get("version", 1)
    if version not in (1, 2):
        raise InputError(f"{path}: it is SOG version {version!r}, and 1 and 2 can be read. Convert it to PLY.")
    names = _picture_names(meta, path)
    count = int(meta["count"] if version == 2 else meta["means"]["shape"][0])
    check_splat_count(count, 1, path)
    decoded = spread(lambda pair: _rgba(pair[1], f"{path}: {pair[0]}"), [(name, load(name)) for name in names])
    pictures = dict(zip(names, decoded, strict=True))

    def per_splat(entry: str, index: int = 0) -> Array:
        pixels = pictures[meta[entry]["files"][index]].reshape(-1, 4)
        check_held(count, len(pixels), f"{count:,} splats", f"{path}: {meta[entry]['files'][index]}")
        return pixels

    low, high = per_splat("means"), per_splat("means", 1)
    scales, quats, base = per_splat("scales"), per_splat("quats"), per_splat("sh0")
    bounds = [np.array(meta["means"][end], float).reshape(3) for end in ("mins", "maxs")]
    log_scale_of, base_of = _lookup(meta["scales"], 3), _lookup(meta["sh0"], 3 if version == 2 else 4)
    palette = _palette(meta["shN"], pictures[meta["shN"]["files"][0]]) if meta.get("shN") else None
    labels = None if palette is None else per_splat("shN", 1)

    def decode_rows(rows: slice) -> Span:
        squeezed = lerp(bounds[0], bounds[1], (low[rows, :3] + 256.0 * high[rows, :3]) / 65535)
        tags = quats[rows, 3]
        rotations = rebuild_quats((quats[rows, :3] / 255 - 0.5) * np.sqrt(2), tags & 3)
        rotations[tags < _FIRST_QUAT_TAG] = 0
        colours = base_of(base[rows])
        sh = colours[:, None, :3]
        if palette is not None and labels is not None:
            sh = np.hstack([sh, palette[labels[rows, 0] + 256 * labels[rows, 1].astype(np.intp)]])
        return Span(
            means=np.sign(squeezed) * np.expm1(np.abs(squeezed)),
            scales=np.exp(log_scale_of(scales[rows])),
            quats=rotations,
            opacities=base[rows, 3] / 255 if version == 2 else sigmoid(colours[:, 3]),
            sh=sh,
        )

    return in_mode(assemble(count, decode_rows, path), meta.get("model"))


def _rgba(data: bytes, source: str) -> Array:
    pixels = decode(data, source)
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)):
        raise InputError(f"{source}: it is no 8-bit colour picture. Export the model again.")
    return np.pad(pixels, [(0, 0), (0, 0), (0, 4 - pixels.shape[2])], constant_values=255)


def _lookup(entry: Any, channels: int) -> Callable[[Array], Array]:
    """From pixels to values: by a codebook in version 2, and between bounds in version 1."""
    with np.errstate(all="ignore"):
        if "codebook" in entry:
            table = np.array(entry["codebook"], np.float32)[:, None]
        else:
            low, high = (np.array(entry[end], float).ravel() for end in ("mins", "maxs"))
            table = lerp(low, high, np.arange(256)[:, None] / 255).astype(np.float32)
    table = np.broadcast_to(table, (len(table), channels))
    return lambda pixels: table[pixels[..., :channels], np.arange(channels)]


def _palette(entry: Any, centroids: Array) -> Array:
    """(labels, coefficients, 3)."""
    width = centroids.shape[1]
    higher = SH_COEFFICIENTS[int(entry["bands"])] - 1 if "bands" in entry else width // _PALETTE_ROW
    if width != _PALETTE_ROW * higher:
        raise ValueError(f"its palette is {width} pixels wide, not {_PALETTE_ROW * higher}")
    return _lookup(entry, 3)(centroids.reshape(-1, higher, 4)[: 1 << 16])
