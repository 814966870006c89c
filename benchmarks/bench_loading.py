"""Loading a large PLY, against Inria's way: plyfile, then a copy for each property."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, race, run_process

COUNT = 3_000_000
GROUPS = {"f_dc": 3, "f_rest": 45, "scale": 3, "rot": 4}


def write_model(path):
    """In Inria's own layout, normals included."""
    numbered = {group: [f"{group}_{k}" for k in range(count)] for group, count in GROUPS.items()}
    names = [*"xyz", "nx", "ny", "nz", *numbered["f_dc"], *numbered["f_rest"], "opacity"]
    names += numbered["scale"] + numbered["rot"]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {COUNT}"]
    header += [*(f"property float {name}" for name in names), "end_header\n"]
    block = np.random.default_rng(0).standard_normal((COUNT // 30, len(names)), np.float32)
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        for _ in range(30):
            block.tofile(file)


def load_ours(path):
    from splatscore import read_splats

    return read_splats(path)


def load_as_inria(path):
    """It stops at float64 arrays, short of the tensors, activations and checks that a model still needs."""
    import plyfile

    vertices = plyfile.PlyData.read(path)["vertex"]
    tables = [np.stack([vertices[axis] for axis in "xyz"], axis=1), np.asarray(vertices["opacity"])]
    for group, count in GROUPS.items():
        tables.append(np.zeros((COUNT, count)))
        for k in range(count):
            tables[-1][:, k] = vertices[f"{group}_{k}"]
    return tables


def peak(load, path):
    """Of a whole process, in MB. Mapped pages count."""
    program = f"import sys; from benchmarks.bench_loading import {load.__name__} as load; load(sys.argv[1])"
    return run_process(sys.executable, "-c", program, path, PYTHONPATH=str(Path(__file__).parents[1]))[1]


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.ply"
        write_model(path)
        size = path.stat().st_size / (1 << 20)
        ours, theirs = race(lambda: load_ours(path), lambda: load_as_inria(path), rounds=3)
        peer = "plyfile and a copy per property"
        yield Row("Load a PLY of 3M splats, SH 3", ours, peer, theirs, "3x")
        limit = f"under {1.5 * size:.0f} MB"
        yield Row(
            f"Peak memory for that {size:.0f} MB file",
            peak(load_ours, path),
            peer,
            peak(load_as_inria, path),
            limit,
            "MB",
        )
