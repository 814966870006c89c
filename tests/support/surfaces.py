"""Surfaces whose distances are known, and benchmarks' folders made of them."""

import json

import numpy as np
from scipy.io import savemat
from scipy.spatial.transform import Rotation


def plane(height=0.0, side=21):
    """A grid of points on the unit square."""
    x, y = np.meshgrid(*[np.linspace(0, 1, side)] * 2)
    return np.column_stack([x.ravel(), y.ravel(), np.full(x.size, height)])


def square(height=0.0, side=1.0):
    corners = np.array([[0, 0, height], [side, 0, height], [side, side, height], [0, side, height]], float)
    return corners, np.array([[0, 1, 2], [0, 2, 3]])


def sphere(radius=1.0, count=2000):
    """Evenly spread points, in the same directions for every radius."""
    z, turn = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return radius * np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])


def similarity(scale, rotation_vector, shift):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = scale * Rotation.from_rotvec(rotation_vector).as_matrix(), shift
    return matrix


def write_ply(path, points, faces=None, *, text=False, byte_order="<", **properties):
    """By plyfile, so that the readers meet another program's files."""
    from plyfile import PlyData, PlyElement

    columns = dict(zip("xyz", np.transpose(points), strict=True)) | properties
    elements = [PlyElement.describe(np.rec.fromarrays(list(columns.values()), names=list(columns)), "vertex")]
    if faces is not None:
        rows = np.empty(len(faces), [("vertex_indices", object)])
        for index, face in enumerate(faces):
            rows[index] = (np.array(face, np.int32),)
        elements.append(PlyElement.describe(rows, "face"))
    path.parent.mkdir(parents=True, exist_ok=True)
    PlyData(elements, text=text, byte_order=byte_order).write(path)
    return path


def write_dtu_scan(root, truth, observed, *, scan=24, corner=(0, 0, 0), cell=1.0, table=(0, 0, 1, 100)):
    write_ply(root / f"Points/stl/stl{scan:03}_total.ply", truth)
    (root / "ObsMask").mkdir(exist_ok=True)
    box = np.array([corner, np.add(corner, cell * (np.array(observed.shape) - 1))], float)
    savemat(root / f"ObsMask/ObsMask{scan}_10.mat", {"ObsMask": observed, "BB": box, "Res": cell})
    savemat(root / f"ObsMask/Plane{scan}.mat", {"P": np.array(table, float)[:, None]})
    return root


def write_trajectory(path, centres):
    lines = []
    for index, centre in enumerate(centres):
        matrix = np.eye(4)
        matrix[:3, 3] = centre
        lines += [f"{index} {index} 0", *(" ".join(map(str, row)) for row in matrix)]
    path.write_text("\n".join(lines) + "\n")
    return path


def write_tanks_scene(folder, name, truth, centres, to_truth, polygon, heights):
    """`centres` are in the reference trajectory's frame. The crop is the (x, y) polygon between two heights."""
    write_ply(folder / f"{name}.ply", truth)
    write_trajectory(folder / f"{name}_COLMAP_SfM.log", centres)
    np.savetxt(folder / f"{name}_trans.txt", to_truth)
    crop = {"class_name": "SelectionPolygonVolume", "orthogonal_axis": "Z", "version_major": 1, "version_minor": 0}
    crop |= {"axis_min": heights[0], "axis_max": heights[1], "bounding_polygon": [[x, y, 0] for x, y in polygon]}
    (folder / f"{name}.json").write_text(json.dumps(crop))
    return folder
