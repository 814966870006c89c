"""Read and write splats in Inria's PLY layout. Properties are found by name, in any order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from splatscore.formats.files import write_atomically
from splatscore.formats.ply import StoredRows, encode_ply
from splatscore.formats.splats.activations import StoredValues, infer_activations
from splatscore.formats.splats.assembly import Chunk, assemble, sh_of_colour, with_opacities_clamped
from splatscore.formats.splats.own_renderer import check_can_be_rendered
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.splats import SH_COEFFICIENTS, Splats

_COLOURS = ["red", "green", "blue"]


def rest_names(names: tuple[str, ...], path: Path) -> list[str]:
    """List the f_rest properties by coefficient, then channel. The file stores all the red ones first."""
    count = sum(name.startswith("f_rest_") for name in names)
    if count % 3 or count // 3 + 1 not in SH_COEFFICIENTS:
        raise InputError(
            f"{path}: it has {count} f_rest properties, where spherical harmonics of degree 0 to 4 have "
            "0, 9, 24, 45 or 72. Export the model as standard splats."
        )
    return [f"f_rest_{channel * (count // 3) + k}" for k in range(count // 3) for channel in range(3)]


def decode_inria_ply(vertices: Array | StoredRows, path: Path) -> Splats:
    names = vertices.dtype.names or ()
    has_sh = "f_dc_0" in names or "red" not in names
    # splat-transform writes this in place of the logit, or beside it, when opacities may exceed 1.
    is_linear = "opacity_linear" in names
    groups = [
        [*"xyz"],
        [f"scale_{axis}" for axis in range(3 if "scale_2" in names else 2)],
        [f"rot_{k}" for k in range(4)],
        ["opacity_linear" if is_linear else "opacity"],
        ["f_dc_0", "f_dc_1", "f_dc_2", *rest_names(names, path)] if has_sh else _COLOURS,
        ["filter_3D"] if "filter_3D" in names else [],
    ]
    _check_properties(names, [name for group in groups for name in group], path)
    columns = [np.array([names.index(name) for name in group], np.intp) for group in groups]
    white = 255 if not has_sh and vertices.dtype["red"].kind != "f" else 1

    def read(rows: slice) -> list[Array]:
        table = structured_to_unstructured(vertices[rows], np.dtype(np.float32))
        # No index is out of range, and clipping is quicker than checking.
        return [table.take(indices, axis=1, mode="clip") for indices in columns]

    def read_stored(rows: slice) -> StoredValues:
        means, scales, _, opacities, *_ = read(rows)
        return StoredValues(means, scales, opacities[:, 0])

    with np.errstate(all="ignore"):
        activations = infer_activations(len(vertices), read_stored)
    if activations.has_scaled_opacities:
        raise InputError(
            f"{path}: its opacities look like percentages or bytes, since none is negative and many are above 25. "
            "Store them as logits, or as values from 0 to 1."
        )
    if is_linear:
        activations = replace(activations, plain_opacities=False)

    def decode(rows: slice) -> Chunk:
        means, stored_scales, quats, stored_opacities, colours, filter_3d = read(rows)
        scales = activations.scales(stored_scales)
        opacities = stored_opacities[:, 0] if is_linear else activations.opacities(stored_opacities[:, 0])
        if filter_3d.size:
            widened = np.hypot(scales, filter_3d)
            opacities *= np.where(widened == 0, 1, scales / widened).prod(axis=1)
            scales = widened
        sh = colours.reshape(len(means), -1, 3) if has_sh else sh_of_colour(colours / white)
        return Chunk(means, scales, quats, opacities, sh)

    splats = replace(assemble(len(vertices), decode, path), findings=activations.findings)
    splats = with_opacities_clamped(splats) if is_linear else splats
    if "filter_3D" in names:
        # The file does not hold the width of the 2D filter, so it comes from the run or the preset, or is measured.
        drawing = {"antialiasing": "on", "compensation": "mip-splatting"}
        return replace(splats, trainer="mip-splatting", drawing=drawing)
    return splats


def _check_properties(names: tuple[str, ...], needed: list[str], path: Path) -> None:
    if not ({"scale_0", "rot_0", "f_dc_0"} & {*names} or any("opacity" in name for name in names)):
        raise InputError(
            f"{path}: it is a plain point cloud or mesh, with no scales, rotations or opacities. Give the trained "
            "splats (such as point_cloud/iteration_N/point_cloud.ply), or score its shape with the geometry command."
        )
    check_can_be_rendered(names, path)
    if missing := [name for name in needed if name not in names]:
        raise InputError(f"{path}: its splats lack {', '.join(missing)}. Export the model as standard splats.")


def write_inria_ply(path: Path, splats: Splats) -> None:
    opacities = np.clip(splats.opacities, 1e-7, 1 - 1e-7)
    groups = {
        "f_dc_": splats.sh[:, 0],
        "f_rest_": splats.sh[:, 1:].swapaxes(1, 2).reshape(len(splats), 3 * (splats.sh.shape[1] - 1)),
        "scale_": np.log(np.maximum(splats.scales, np.finfo(np.float32).tiny)),
        "rot_": splats.quats,
    }
    columns = dict(zip("xyz", splats.means.T, strict=True)) | {"opacity": np.log(opacities / (1 - opacities))}
    columns |= {f"{prefix}{k}": column for prefix, values in groups.items() for k, column in enumerate(values.T)}
    write_atomically(path, encode_ply({name: np.asarray(column, np.float32) for name, column in columns.items()}))
