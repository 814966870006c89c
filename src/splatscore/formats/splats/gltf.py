"""Read binary glTF with the `KHR_gaussian_splatting` extension."""

import json
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.splats.assembly import Chunk, assemble, joined, sh_of_colour
from splatscore.formats.splats.motion import moved
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.limits import check_held, check_splat_count
from splatscore.model.splats import SH_C0, Splats
from splatscore.protocol.pixels import to_srgb

_EXTENSION = "KHR_gaussian_splatting"
_UNDERSTOOD = {_EXTENSION, "KHR_materials_unlit", "KHR_mesh_quantization"}
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5126: "<f4"}
_HARMONICS = [f"{_EXTENSION}:SH_DEGREE_{band}_COEF_{n}" for band in range(5) for n in range(2 * band + 1)]
_LINEAR_COLOURS = Finding(
    "linear-splats",
    "warning",
    "The model's colours are in linear light. They were converted to sRGB before blending instead of after it, "
    "so the scores are approximate. For exact scores, give renders from the model's own renderer.",
)


def read_glb(path: Path) -> Splats:
    document, buffer = _chunks(path)
    placed = list(_primitives(document))
    required = {*document.get("extensionsRequired", ())}
    required |= {name for primitive, _ in placed for name in primitive["extensions"][_EXTENSION].get("extensions", ())
                 if "compression" in name}  # fmt: skip
    if unknown := sorted(required - _UNDERSTOOD):
        kind = "an SPZ-compressed glb" if "spz" in unknown[0] else "a glb with an extension"
        raise InputError(
            f"{path}: it is {kind} ({unknown[0]}), which cannot be read. Give the PLY or SPZ that it was made from."
        )
    if not placed:
        raise InputError(f"{path}: it is a glb with no {_EXTENSION} splats. Score a mesh with the geometry command.")
    # Nodes can share one mesh, so the file's size does not limit the number of splats.
    counts = [document["accessors"][primitive["attributes"]["POSITION"]]["count"] for primitive, _ in placed]
    widest = max(len(primitive["attributes"].keys() & _HARMONICS) for primitive, _ in placed)
    check_splat_count(sum(map(abs, counts)), widest, path)
    # splat-transform rotates a PLY by 180° about z. Undoing that returns the model to its cameras' frame.
    was_turned = document.get("asset", {}).get("generator", "").startswith("splat-transform")
    back = np.diag([-1.0, -1, 1, 1]) if was_turned else np.eye(4)
    models = [moved(_decode(primitive, document, buffer, path), back @ matrix) for primitive, matrix in placed]
    return replace(joined(models), findings=(_LINEAR_COLOURS,) if any(_is_linear(each) for each, _ in placed) else ())


def _chunks(path: Path) -> tuple[Any, memoryview]:
    data = path.read_bytes()
    if not data.startswith(b"glTF\x02\0\0\0"):
        raise InputError(f"{path}: it does not start as binary glTF 2 does. Check that it is the right file.")
    total, length = struct.unpack_from("<II", data, 8)
    check_held(max(total, 20 + length), len(data), f"{max(total, 20 + length):,} bytes", path)
    return json.loads(data[20 : 20 + length]), memoryview(data)[28 + length : total]


def _primitives(document: Any) -> Iterator[tuple[Any, Doubles]]:
    """Yield each primitive that holds splats, with its node's global matrix."""
    nodes = document.get("nodes", [])
    if "scenes" in document:
        roots = document["scenes"][document.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted({*range(len(nodes))} - {child for node in nodes for child in node.get("children", ())})
    waiting, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise ValueError(f"node {index} is in the scene twice")
        seen.add(index)
        node = nodes[index]
        matrix = parent @ _local_matrix(node)
        if not (np.abs(matrix) < 1e30).all():
            raise ValueError(f"node {index} has no finite transform")
        for primitive in document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            if _EXTENSION in primitive.get("extensions", ()):
                yield primitive, matrix
        waiting += [(child, matrix) for child in reversed(node.get("children", ()))]


def _local_matrix(node: Any) -> Doubles:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.diag(np.array([*node.get("scale", (1, 1, 1)), 1], float))
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _is_linear(primitive: Any) -> bool:
    return bool(primitive["extensions"][_EXTENSION].get("colorSpace", "").startswith("lin_"))


def _decode(primitive: Any, document: Any, buffer: memoryview, path: Path) -> Splats:
    attributes = primitive["attributes"]
    if (kernel := primitive["extensions"][_EXTENSION].get("kernel", "ellipse")) != "ellipse":
        raise InputError(f"{path}: its kernel is {kernel!r}, not a Gaussian. Score renders from its own renderer.")

    def values(name: str, width: int) -> Array:
        return _accessor(document["accessors"][attributes[name]], width, document, buffer, path)

    means, scales = values("POSITION", 3), values(f"{_EXTENSION}:SCALE", 3)
    xyzw, opacities = values(f"{_EXTENSION}:ROTATION", 4), values(f"{_EXTENSION}:OPACITY", 1)
    harmonics = [values(name, 3) for name in _HARMONICS[: max(1, len(attributes.keys() & _HARMONICS))]]
    if any(len(part) != len(means) for part in (scales, xyzw, opacities, *harmonics)):
        raise ValueError("its attributes differ in length")
    # Writers that followed a draft of the extension stored logarithms, and a length is never negative.
    are_logarithms = (scales < 0).any()

    def decode(rows: slice) -> Chunk:
        sh = np.stack([coefficient[rows] for coefficient in harmonics], axis=1)
        return Chunk(
            means=means[rows],
            scales=np.exp(scales[rows]) if are_logarithms else scales[rows],
            quats=np.roll(xyzw[rows], 1, axis=1),
            opacities=np.clip(opacities[rows, 0], 0, 1),
            sh=_in_srgb(sh) if _is_linear(primitive) else sh,
        )

    return assemble(len(means), decode, path)


def _accessor(accessor: Any, width: int, document: Any, buffer: memoryview, path: Path) -> Array:
    view = document["bufferViews"][accessor["bufferView"]]
    if "sparse" in accessor or "uri" in document["buffers"][view["buffer"]]:
        raise InputError(f"{path}: it keeps splats in sparse accessors or other files. Export a plain, whole glb.")
    dtype, count = np.dtype(_COMPONENTS[accessor["componentType"]]), accessor["count"]
    row, offset = width * dtype.itemsize, accessor.get("byteOffset", 0)
    stride = view.get("byteStride", row)
    if accessor["type"] != ("SCALAR" if width == 1 else f"VEC{width}") or stride < row:
        raise ValueError(f"an accessor does not hold {width} numbers per splat")
    stored = buffer[view.get("byteOffset", 0) :][: view["byteLength"]]
    check_held(offset + (count - 1) * stride + row, len(stored), f"{count:,} splats", path)
    values: Array = np.ndarray((count, width), dtype, stored, offset, (stride, dtype.itemsize))
    if accessor.get("normalized"):
        return np.asarray(np.maximum(values / np.float32(np.iinfo(dtype).max), -1))
    return values.astype(np.float32, copy=False)


def _in_srgb(sh: Array) -> Array:
    """Convert the base colour to sRGB, and scale the higher bands by the slope of the sRGB curve at that colour."""
    step = np.float32(1e-3)
    linear = np.maximum(0.5 + SH_C0 * sh[:, 0], 0)
    encoded = to_srgb(linear)
    return np.hstack([sh_of_colour(encoded), sh[:, 1:] * ((to_srgb(linear + step) - encoded) / step)[:, None]])
