"""Read the faces of mesh files, mostly through trimesh."""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.ply import TRIANGLE
from splatscore.model.arrays import Array, Doubles
from splatscore.model.limits import check_held

_BARE_BINARY_FACES = re.compile(
    rb"binary_little_endian 1.0\n(?:(?:comment|obj_info) .*\n)*element vertex \d+\n(?:property (?!list).*\n)+"
    rb"element face \d+\nproperty list (?:uchar|uint8) u?int(?:32)? \w+\n\Z"
)


def ply_faces(path: Path, header: bytes, vertex_bytes: int) -> Array | None:
    """Return (F, 3) faces, or None for a point cloud. `header` is the file up to its end_header line."""
    if not (found := re.search(rb"element\s+face\s+0*([1-9]\d*)", header)):
        return None
    count = int(found[1])
    with reading(path, "a mesh", "Export it again, with triangles only."), path.open("rb") as file:
        # Most meshers write this layout, and reading it takes less time than importing trimesh.
        if _BARE_BINARY_FACES.search(header):
            file.seek(len(header) + len("end_header\n") + vertex_bytes)
            data = file.read()
            check_held(count * TRIANGLE.itemsize, len(data), f"{count:,} faces", path)
            rows = np.frombuffer(data, TRIANGLE, count)
            return rows["corners"].copy() if (rows["size"] == 3).all() else np.array(list(_fans(data, count)))

        from trimesh.exchange.ply import load_ply
        from trimesh.geometry import triangulate_quads

        faces = np.asarray(triangulate_quads(load_ply(file, fix_texture=False, skip_materials=True)["faces"]))
    check_held(count, len(faces), f"{count:,} faces", path)
    return faces


def _fans(data: bytes, count: int) -> Iterator[tuple[int, int, int]]:
    """Cut binary polygons of varying sizes into triangles. trimesh cannot read such files."""
    at = 0
    for _ in range(count):
        corners = struct.unpack_from(f"<{data[at]}i", data, at + 1)
        at += 1 + 4 * len(corners)
        yield from ((corners[0], corners[k], corners[k + 1]) for k in range(1, len(corners) - 1))


def placed_parts(path: Path) -> list[tuple[Any, Doubles]]:
    """List each mesh or cloud in a file's scene, with the matrix that places it."""
    import trimesh

    with reading(path, "a mesh"):
        kind = path.suffix.lower().removeprefix(".")
        if kind == "gltf":
            read_json(path)  # trimesh reports broken JSON as a missing file.
        source = io.BytesIO(_bare_obj(path.read_bytes())) if kind == "obj" else path
        scene = trimesh.load_scene(source, kind, process=False, maintain_order=True, skip_materials=True)
        placed = [(scene.geometry[name], matrix) for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    return [(part, matrix) for part, matrix in placed if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]


def _bare_obj(text: bytes) -> bytes:
    """Keep only vertices and faces. With materials or textures, trimesh would split the mesh and repeat vertices."""
    joined = re.sub(rb"\\\r?\n", b" ", text.removeprefix(b"\xef\xbb\xbf"))
    lines = re.findall(rb"(?m)^[ \t]*([vf][ \t][^#\r\n]*)", joined)
    vertices = 0
    for number, line in enumerate(lines):
        vertices += line.startswith(b"v")
        if line.startswith(b"f") and b"-" in line:
            # A negative index counts back from its own line, and trimesh would count from the end of the file.
            indices = (int(word.partition(b"/")[0]) for word in line.split()[1:])
            lines[number] = b"f " + b" ".join(b"%d" % (k + vertices + 1 if k < 0 else k) for k in indices)
    return re.sub(rb"/\S*", b"", b"\n".join(lines).replace(b"\t", b" ")) + b"\n"
