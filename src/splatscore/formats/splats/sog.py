"""Read PlayCanvas's SOG: a `meta.json` and lossless WebP images with one pixel per splat, loose or in a ZIP."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from splatscore.compute.threads import spread
from splatscore.formats.files import read_json
from splatscore.formats.images import decode
from splatscore.formats.splats.assembly import (
    Chunk,
    assemble,
    in_mode,
    lerp,
    rebuild_quats,
    sigmoid,
    with_opacities_clamped,
)
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.limits import DEFLATE_RATIO, check_held, check_splat_count, check_unpacked
from splatscore.model.splats import SH_COEFFICIENTS, Splats

META = "meta.json"
_ENTRIES = "means", "scales", "quats", "sh0", "shN"
_PALETTE_ROW = 64
_FIRST_QUAT_TAG = 252
_OPAQUE_BYTE = 204
"""Version 3 stores the square root of the opacity, and this byte is an opacity of 1."""


def is_sog_folder(folder: Path) -> bool:
    """Check the content of meta.json, because a folder of renders may have such a file too."""
    try:
        meta = read_json(folder / META)
    except InputError:
        return (folder / "means_l.webp").is_file()
    return isinstance(meta, dict) and {"means", "quats"} <= meta.keys()


def loose_sog_files(path: Path) -> list[Path]:
    return [path, *(path.with_name(name) for name in _image_names(read_json(path), path))]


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


def _image_names(meta: Any, path: Path) -> list[str]:
    if "files" not in meta["means"]:
        raise InputError(f"{path}: it lists no images, as with gsplat's PNG compression. Export the model as PLY.")
    names = [name for entry in _ENTRIES if meta.get(entry) for name in meta[entry]["files"][:2]]
    if outside := [name for name in names if PureWindowsPath(name).name != name]:
        raise InputError(f"{path}: it names {outside[0]!r}, which is not beside it. Give plain file names.")
    return names


def _read(meta: Any, load: Callable[[str], bytes], path: Path) -> Splats:
    version = meta.get("version", 1)
    if version not in (1, 2, 3):
        raise InputError(
            f"{path}: it is SOG version {version!r}, and only versions 1 to 3 can be read. Convert it to PLY."
        )
    names = _image_names(meta, path)
    count = int(meta["count"] if version > 1 else meta["means"]["shape"][0])
    check_splat_count(count, 1, path)
    decoded = spread(lambda pair: _rgba(pair[1], f"{path}: {pair[0]}"), [(name, load(name)) for name in names])
    images = dict(zip(names, decoded, strict=True))

    def per_splat(entry: str, index: int = 0) -> Array:
        pixels = images[meta[entry]["files"][index]].reshape(-1, 4)
        check_held(count, len(pixels), f"{count:,} splats", f"{path}: {meta[entry]['files'][index]}")
        return pixels

    low, high = per_splat("means"), per_splat("means", 1)
    scales, quats, base = per_splat("scales"), per_splat("quats"), per_splat("sh0")
    bounds = [np.array(meta["means"][end], float).reshape(3) for end in ("mins", "maxs")]
    log_scale_of, base_of = _lookup(meta["scales"], 3), _lookup(meta["sh0"], 3 if version > 1 else 4)
    palette = _palette(meta["shN"], images[meta["shN"]["files"][0]]) if meta.get("shN") else None
    labels = None if palette is None else per_splat("shN", 1)
    label_weights = 256 ** np.arange(3 if version == 3 else 2)

    def decode_rows(rows: slice) -> Chunk:
        log_means = lerp(bounds[0], bounds[1], (low[rows, :3] + 256.0 * high[rows, :3]) / 65535)
        colours = base_of(base[rows])
        sh = colours[:, None, :3]
        if palette is not None and labels is not None:
            sh = np.hstack([sh, palette[labels[rows, : len(label_weights)] @ label_weights]])
        if version == 1:
            opacities = sigmoid(colours[:, 3])
        else:
            opacities = base[rows, 3] / 255 if version == 2 else (base[rows, 3] / _OPAQUE_BYTE) ** 2
        return Chunk(
            means=np.sign(log_means) * np.expm1(np.abs(log_means)),
            scales=np.exp(log_scale_of(scales[rows])),
            quats=_from_exponential_map(quats[rows]) if version == 3 else _from_smallest_three(quats[rows]),
            opacities=opacities,
            sh=sh,
        )

    return in_mode(with_opacities_clamped(assemble(count, decode_rows, path)), meta.get("model"))


def _from_smallest_three(pixels: Array) -> Array:
    """Decode the rotations of versions 1 and 2. Alpha says which of the four components was left out."""
    quats = rebuild_quats((pixels[:, :3] / 255 - 0.5) * np.sqrt(2), pixels[:, 3] & 3)
    quats[pixels[:, 3] < _FIRST_QUAT_TAG] = 0
    return quats


def _from_exponential_map(pixels: Array) -> Array:
    """Decode the rotations of version 3. RGB is the rotation's axis times its angle, in half turns."""
    vectors = (pixels[:, :3] - 128.0) / 127
    half_turns = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.hstack([np.cos(np.pi / 2 * half_turns), np.pi / 2 * np.sinc(half_turns / 2) * vectors])


def _rgba(data: bytes, source: str) -> Array:
    pixels = decode(data, source)
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)):
        raise InputError(f"{source}: it is not an 8-bit colour image. Export the model again.")
    return np.pad(pixels, [(0, 0), (0, 0), (0, 4 - pixels.shape[2])], constant_values=255)


def _lookup(entry: Any, channels: int) -> Callable[[Array], Array]:
    """Return the function from pixels to values. Version 1 interpolates bounds, and later ones use a codebook."""
    with np.errstate(all="ignore"):
        if "codebook" in entry:
            table = np.array(entry["codebook"], np.float32)[:, None]
        else:
            low, high = (np.array(entry[end], float).ravel() for end in ("mins", "maxs"))
            table = lerp(low, high, np.arange(256)[:, None] / 255).astype(np.float32)
    table = np.broadcast_to(table, (len(table), channels))
    return lambda pixels: table[pixels[..., :channels], np.arange(channels)]


def _palette(entry: Any, centroids: Array) -> Array:
    """Decode the (labels, coefficients, 3) palette of higher spherical harmonics."""
    width = centroids.shape[1]
    higher = SH_COEFFICIENTS[int(entry["bands"])] - 1 if "bands" in entry else width // _PALETTE_ROW
    if width != _PALETTE_ROW * higher:
        raise ValueError(f"its palette is {width} pixels wide, not {_PALETTE_ROW * higher}")
    return _lookup(entry, 3)(centroids.reshape(-1, higher, 4)[: 1 << 24])
