"""Choose the reader for a checkpoint. To add a format, add its suffix here."""

from collections.abc import Callable
from pathlib import Path

from splatscore.formats.files import PathLike, reading
from splatscore.formats.splats.gltf import read_glb
from splatscore.formats.splats.ply import read_splat_ply
from splatscore.formats.splats.pytorch import rank_files, read_pytorch
from splatscore.formats.splats.sog import META, is_sog_folder, loose_sog_files, read_bundled_sog, read_loose_sog
from splatscore.formats.splats.splat import read_dot_splat
from splatscore.formats.splats.spz import read_spz
from splatscore.model.errors import InputError
from splatscore.model.splats import Splats

_READERS: dict[str, tuple[str, Callable[[Path], Splats]]] = {
    ".ply": ("a PLY of splats", read_splat_ply),
    ".sog": ("SOG", read_bundled_sog),
    META: ("SOG", read_loose_sog),
    ".spz": ("SPZ", read_spz),
    ".splat": ("a .splat file", read_dot_splat),
    ".glb": ("binary glTF", read_glb),
    **dict.fromkeys([".pt", ".pth", ".ckpt"], ("a PyTorch checkpoint", read_pytorch)),
}
_KINDS = ", ".join(_READERS)
_CONVERT = "Convert it to PLY, as with PlayCanvas's splat-transform."
_REFUSALS = {
    ".ksplat": f"the KSplat format (.ksplat) cannot be read. {_CONVERT}",
    **dict.fromkeys([".lcc", ".lcc2"], f"XGRIDS's LCC format cannot be read. {_CONVERT}"),
    ".gltf": "glTF can be read only in its binary form. Export it as .glb.",
    "lod-meta.json": "it lists the levels of detail of a streamed SOG. Give one level's folder.",
    **dict.fromkeys([".ingp", ".msgpack"], "it is an instant-ngp snapshot, not splats. Score a folder of its renders."),
}


def _kind(path: Path) -> str:
    if path.is_dir():
        return META if is_sog_folder(path) else ""
    name = path.name.lower()
    return name if name in (META, "lod-meta.json") else path.suffix.lower()


def is_checkpoint(path: Path) -> bool:
    """Return whether the path is meant as a splat model, even one in a format that cannot be read."""
    return _kind(path) in _READERS.keys() | _REFUSALS.keys()


def read_splats(path: PathLike) -> Splats:
    """Read a splat model: PLY, compressed PLY, SOG, SPZ, .splat, glb, or a PyTorch checkpoint."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    kind = _kind(path)
    if kind not in _READERS:
        raise InputError(f"{path}: {_REFUSALS.get(kind, f'it is not a splat model. Give one of {_KINDS}.')}")
    name, read = _READERS[kind]
    with reading(path, name):
        return read(path / META if path.is_dir() else path)


def checkpoint_files(path: Path) -> list[Path]:
    """List every file that the model is read from, so that its size or hash can be computed."""
    with reading(path, "a splat model"):
        return loose_sog_files(path / META if path.is_dir() else path) if _kind(path) == META else rank_files(path)
