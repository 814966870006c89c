"""Read PlayCanvas's compressed PLY: four 32-bit words per splat, scaled by the bounds of its group of 256."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from splatscore.formats.ply import Ply
from splatscore.formats.splats.assembly import Chunk, assemble, bit_fields, lerp, rebuild_quats, sh_of_colour
from splatscore.formats.splats.inria_ply import rest_names
from splatscore.model.arrays import Array
from splatscore.model.limits import check_held
from splatscore.model.splats import Splats

_CHUNK = 256
_SH_OF_BYTE = np.array([-4, *(np.arange(1.5, 255) / 32 - 4), 4], np.float32)


def decode_compressed_ply(ply: Ply, path: Path) -> Splats:
    vertices, chunks, higher = ply.elements["vertex"], ply.elements["chunk"][:], ply.elements.get("sh")
    check_held(len(vertices), _CHUNK * len(chunks), f"chunks for {len(vertices):,} splats", path)
    names = [] if higher is None else rest_names(higher.dtype.names, path)

    def decode(rows: slice) -> Chunk:
        words, bounds = vertices[rows], chunks[np.arange(rows.start, rows.stop) // _CHUNK]

        def within(axes: Sequence[str], fractions: Array) -> Array:
            low, high = (np.column_stack([bounds[f"{end}_{axis}"] for axis in axes]) for end in ("min", "max"))
            return lerp(low, high, fractions)

        means = within("xyz", _fractions(words["packed_position"], (11, 10, 11)))
        log_scales = within(["scale_x", "scale_y", "scale_z"], _fractions(words["packed_scale"], (11, 10, 11)))
        three = (_fractions(words["packed_rotation"], (10, 10, 10)) - 0.5) * np.sqrt(2)
        rgba = _fractions(words["packed_color"], (8, 8, 8, 8))
        sh = sh_of_colour(within("rgb", rgba[:, :3]) if "min_r" in chunks.dtype.names else rgba[:, :3])
        if higher is not None and names:
            rest = _SH_OF_BYTE[structured_to_unstructured(higher[rows][names])]
            sh = np.hstack([sh, rest.reshape(len(words), -1, 3)], dtype=np.float32)
        return Chunk(means, np.exp(log_scales), rebuild_quats(three, words["packed_rotation"] >> 30), rgba[:, 3], sh)

    return assemble(len(vertices), decode, path)


def _fractions(words: Array, widths: Sequence[int]) -> Array:
    return np.asarray(bit_fields(words, widths) / (2 ** np.array(widths) - 1))
