"""Splats in Inria's PLY layout, with properties found by name."""

from pathlib import Path

import numpy as np

from splatscore.formats.files import reading, write_atomically
from splatscore.formats.ply import read_ply
from splatscore.model.arrays import Floats
from splatscore.model.splats import Splats


def read_inria_ply(path: Path) -> Splats:
    vertices = read_ply(path).elements["vertex"]
    names = vertices.dtype.names or ()

    def columns(prefix: str) -> Floats:
        count = sum(name.startswith(prefix) for name in names)
        return (
            np.array([vertices[f"{prefix}{k}"] for k in range(count)], np.float32)
            .reshape(count, len(vertices))
            .T.copy()
        )

    with reading(path, "a splat model"):
        quats, rest = columns("rot_"), columns("f_rest_")
        return Splats(
            means=np.stack([vertices[axis] for axis in "xyz"], axis=1).astype(np.float32),
            scales=np.exp(columns("scale_")),
            quats=quats / np.linalg.norm(quats, axis=1, keepdims=True),
            opacities=(1 / (1 + np.exp(-vertices["opacity"]))).astype(np.float32),
            sh=np.hstack(
                [columns("f_dc_")[:, None], rest.reshape(len(rest), 3, rest.shape[1] // 3).swapaxes(1, 2)]
            ).copy(),
        )


def write_inria_ply(path: Path, splats: Splats) -> None:
    opacities = np.clip(splats.opacities, 1e-7, 1 - 1e-7)
    groups = {
        "f_dc_": splats.sh[:, 0],
        "f_rest_": splats.sh[:, 1:].swapaxes(1, 2).reshape(len(splats), 3 * (splats.sh.shape[1] - 1)),
        "scale_": np.log(splats.scales),
        "rot_": splats.quats,
    }
    names = [*"xyz", "opacity", *(f"{prefix}{k}" for prefix, values in groups.items() for k in range(values.shape[1]))]
    table = np.column_stack([splats.means, np.log(opacities / (1 - opacities)), *groups.values()]).astype("<f4")
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(splats)}"]
    header += [*(f"property float {name}" for name in names), "end_header", ""]
    write_atomically(path, "\n".join(header).encode() + table.tobytes())
