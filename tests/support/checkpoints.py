"""Small checkpoints in each format, encoded from the formats' descriptions and sharing no code with the readers."""

import gzip
import io
import json
import struct
import zipfile

import imagecodecs
import numpy as np
import PIL.Image
import plyfile

from tests.support.pictures import pillow_bytes

C0 = 0.5 / np.sqrt(np.pi)
FIELDS = "means", "scales", "quats", "opacities", "sh"


def assert_same_splats(actual, expected, **tolerances):
    """Equal to rounding, except where a tolerance is given by field. That of scales is relative."""
    for name in FIELDS:
        ours, theirs = getattr(actual, name), getattr(expected, name)
        assert (ours.dtype, ours.shape, ours.flags.c_contiguous) == (np.float32, theirs.shape, True), name
        if name == "quats":
            ours = ours * np.sign((ours * theirs).sum(axis=1, keepdims=True))
        allowed = tolerances.get(name, 2e-6)
        bounds = {"rtol": allowed} if name == "scales" else {"rtol": 2e-6, "atol": allowed}
        np.testing.assert_allclose(ours, theirs, **bounds, err_msg=name)


def raw_parameters(splats):
    """As a trainer holds them, with quaternions that are not of unit length."""
    opacities = splats.opacities.astype(float)
    with np.errstate(divide="ignore"):
        logits = np.log(opacities / (1 - opacities)).astype(np.float32)
    return splats.means, np.log(splats.scales), splats.quats * np.float32(3), logits, splats.sh[:, :1], splats.sh[:, 1:]


def inria_columns(splats):
    means, log_scales, quats, logits, base, rest = raw_parameters(splats)
    groups = {
        "f_dc": base[:, 0],
        "f_rest": np.hstack([rest[..., c] for c in range(3)]),
        "scale": log_scales,
        "rot": quats,
    }
    columns = dict(zip("xyz", means.T, strict=True)) | {"opacity": logits}
    columns |= {f"{name}_{k}": column for name, table in groups.items() for k, column in enumerate(table.T)}
    return {name: column.copy() for name, column in columns.items()}


def ply_bytes(elements, **options):
    """`elements` maps names to their columns, and `options` are plyfile's."""
    described = [
        plyfile.PlyElement.describe(np.rec.fromarrays([*columns.values()], names=[*columns]), name)
        for name, columns in elements.items()
    ]
    file = io.BytesIO()
    plyfile.PlyData(described, **options).write(file)
    return file.getvalue()


def levels(values, low, high, top=255):
    return np.rint(np.clip((values - low) / (high - low), 0, 1) * top).astype(np.uint32)


def smallest_three(quats):
    """The index of each largest component, and the others with the sign that makes it positive."""
    largest = np.abs(quats).argmax(axis=1)
    return largest.astype(np.uint32), np.array(
        [np.delete(q * np.sign(q[k]), k) for q, k in zip(quats, largest, strict=True)]
    )


def compressed_ply_bytes(splats, *, colour_bounds=True, comments=()):
    chunk, chunks = np.arange(len(splats)) // 256, {}

    def packed(values, axes, tops):
        low, high = (np.array([end(values[chunk == k], axis=0) for k in np.unique(chunk)]) for end in (np.min, np.max))
        for end, table in ("min", low), ("max", high):
            chunks.update({f"{end}_{axis}": column for axis, column in zip(axes, table.T, strict=True)})
        return levels(values, low[chunk], high[chunk], np.array(tops))

    def word(fields, shifts):
        return (fields << np.array(shifts)).sum(axis=1).astype(np.uint32)

    largest, three = smallest_three(splats.quats)
    colours = (0.5 + C0 * splats.sh[:, 0]).astype(np.float32)
    rgb = packed(colours, "rgb", 255) if colour_bounds else levels(colours, 0, 1)
    tops, scale_axes = (2047, 1023, 2047), [f"scale_{axis}" for axis in "xyz"]
    vertex = {
        "packed_position": word(packed(splats.means, "xyz", tops), (21, 11, 0)),
        "packed_rotation": word(np.c_[largest, levels(three, -(0.5**0.5), 0.5**0.5, 1023)], (30, 20, 10, 0)),
        "packed_scale": word(packed(np.log(splats.scales), scale_axes, tops), (21, 11, 0)),
        "packed_color": word(np.c_[rgb, levels(splats.opacities, 0, 1)], (24, 16, 8, 0)),
    }
    higher = {name: (32 * v + 128).astype(np.uint8) for name, v in inria_columns(splats).items() if "rest" in name}
    return ply_bytes({"chunk": chunks, "vertex": vertex} | ({"sh": higher} if higher else {}), comments=comments)


def dot_splat_bytes(splats):
    colours = levels(np.c_[0.5 + C0 * splats.sh[:, 0], splats.opacities], 0, 1)
    rows = zip(splats.means, splats.scales, colours, levels(splats.quats, -1, 127 / 128), strict=True)
    return b"".join(struct.pack("<6f8B", *mean, *scale, *rgba, *quat) for mean, scale, rgba, quat in rows)


def spz_bytes(splats, version, *, flags=0, extensions=b"", zipped=True):
    xyzw = splats.quats[:, [1, 2, 3, 0]]
    if version == 2:
        rotations = levels(xyzw[:, :3] * np.sign(xyzw[:, 3:]), -1, 1).astype(np.uint8)
    else:
        largest, three = smallest_three(xyzw)
        fields = levels(np.abs(three), 0, 0.5**0.5, 511) + 512 * (three < 0)
        rotations = ((largest << 30) + (fields << [20, 10, 0]).sum(axis=1)).astype("<u4")
    small = (
        levels(splats.opacities, 0, 1),
        levels(splats.sh[:, 0] * 0.15, -0.5, 0.5),
        levels(np.log(splats.scales), -10, 255 / 16 - 10),
    )
    arrays = [
        b"".join(round(float(x) * 1024).to_bytes(3, "little", signed=True) for x in splats.means.ravel()),
        *(array.astype(np.uint8).tobytes() for array in small),
        rotations.tobytes(),
        levels(splats.sh[:, 1:], -1, 127 / 128).astype(np.uint8).tobytes(),
    ]
    header = struct.pack("<4sII3B", b"NGSP", version, len(splats), splats.sh_degree, 10, flags | 2 * bool(extensions))
    if version < 4:
        plain = header + b"\0" + b"".join(arrays) + extensions
        return gzip.compress(plain, mtime=0) if zipped else plain
    frames = [(imagecodecs.zstd_encode(array), len(array)) for array in arrays if array]
    contents = b"".join(struct.pack("<QQ", len(frame), size) for frame, size in frames)
    header += struct.pack("<BI12x", len(frames), 32 + len(extensions))
    return header + extensions + contents + b"".join(frame for frame, _ in frames)


def sog_files(splats, version):
    """`meta.json` as a dict, and the pictures' bytes by name. Each splat has a palette entry of its own."""
    count, pictures = len(splats), {}

    def save(name, pixels, width=16):
        pixels = np.pad(pixels, [(0, -len(pixels) % width), (0, 0)]).astype(np.uint8)
        image = PIL.Image.fromarray(pixels.reshape(-1, width, pixels.shape[1]))
        pictures[f"{name}.webp"] = pillow_bytes(image, "WEBP", lossless=True, exact=True, method=0)
        return f"{name}.webp"

    def span(low, high, channels):
        if version == 2:
            return {"codebook": np.linspace(low, high, 256).tolist()}
        return {"mins": [low] * channels if channels else low, "maxs": [high] * channels if channels else high}

    _, log_scales, _, logits, base, rest = raw_parameters(splats)
    means = levels(np.sign(splats.means) * np.log1p(np.abs(splats.means)), -1, 1, 65535)
    largest, three = smallest_three(splats.quats)
    alpha = levels(splats.opacities, 0, 1) if version == 2 else levels(logits, -6, 6)
    halves = [save("means_l", means % 256), save("means_u", means // 256)]
    meta = {"version": 2, "count": count} if version == 2 else {}
    meta |= {
        "means": {"shape": [count, 3], "mins": [-1] * 3, "maxs": [1] * 3, "files": halves},
        "scales": span(-6, 0, 3) | {"files": [save("scales", levels(log_scales, -6, 0))]},
        "quats": {"files": [save("quats", np.c_[levels(three, -(0.5**0.5), 0.5**0.5), 252 + largest])]},
        "sh0": span(-6, 6, 4) | {"files": [save("sh0", np.c_[levels(base[:, 0], -6, 6), alpha])]},
    }
    if rest.size:
        labels = np.arange(count)[::-1]
        files = [
            save("centroids", levels(rest[::-1], -1, 1).reshape(-1, 3), 64 * rest.shape[1]),
            save("labels", np.c_[labels % 256, labels // 256, 0 * labels]),
        ]
        meta["shN"] = (
            span(-1, 1, 0) | {"files": files} | ({"bands": splats.sh_degree, "count": count} if version == 2 else {})
        )
    return meta, pictures


def sog_bytes(meta, pictures, folder=""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as bundle:
        for name, data in (pictures | {"meta.json": json.dumps(meta)}).items():
            bundle.writestr(zipfile.ZipInfo(folder + name), data)
    return file.getvalue()


def gltf_parts(splats):
    """The document and its buffer, in which the attributes are interleaved."""
    own = {"ROTATION": splats.quats[:, [1, 2, 3, 0]], "SCALE": splats.scales, "OPACITY": splats.opacities[:, None]}
    for band in range(splats.sh_degree + 1):
        own |= {f"SH_DEGREE_{band}_COEF_{n}": splats.sh[:, band * band + n] for n in range(2 * band + 1)}
    columns = {"POSITION": splats.means} | {f"KHR_gaussian_splatting:{name}": table for name, table in own.items()}
    table = np.hstack([*columns.values()]).astype("<f4")
    widths = [column.shape[1] for column in columns.values()]
    accessors = [
        {"bufferView": 0, "byteOffset": 4 * sum(widths[:k]), "componentType": 5126, "count": len(splats)}
        | {"type": "SCALAR" if width == 1 else f"VEC{width}"}
        for k, width in enumerate(widths)
    ]
    primitive = {
        "mode": 0,
        "attributes": {name: k for k, name in enumerate(columns)},
        "extensions": {"KHR_gaussian_splatting": {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}},
    }
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": [{"buffer": 0, "byteLength": table.nbytes, "byteStride": 4 * sum(widths)}],
        "buffers": [{"byteLength": table.nbytes}],
    }
    return document, table.tobytes()


def glb_bytes(document, buffer):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN") + buffer
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


ENCODERS = {
    "binary.ply": lambda splats: ply_bytes({"vertex": inria_columns(splats)}),
    "text.ply": lambda splats: ply_bytes({"vertex": inria_columns(splats)}, text=True),
    "model.compressed.ply": compressed_ply_bytes,
    "model.splat": dot_splat_bytes,
    "plain.spz": lambda splats: spz_bytes(splats, 2, zipped=False),
    **{f"v{version}.spz": lambda splats, version=version: spz_bytes(splats, version) for version in (2, 3, 4)},
    **{f"v{version}.sog": lambda splats, version=version: sog_bytes(*sog_files(splats, version)) for version in (1, 2)},
    "model.glb": lambda splats: glb_bytes(*gltf_parts(splats)),
}
