import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import OpenEXR
import PIL.Image
import PIL.ImageFile
import pytest
import tifffile

from splatscore.formats.images import decode, image_size, read_image, write_png
from splatscore.model.errors import InputError
from tests.support.pictures import PICTURES, exr_bytes, pillow_bytes, tiff_bytes
from tests.support.scenes import textured

RGBA = textured(0, 21, 34, 4)
RGB = np.ascontiguousarray(RGBA[..., :3])
DEEP = np.random.default_rng(0).integers(0, 65536, (21, 34, 4), dtype=np.uint16)
FLOATS = np.random.default_rng(1).uniform(0.05, 1, (21, 34, 4)).astype(np.float32)


@pytest.fixture
def read(tmp_path):
    """Reads bytes as a file with a misleading suffix, and checks the header's size against the pixels."""

    def run(data):
        path = tmp_path / "picture é.png"
        path.write_bytes(data)
        image = read_image(path)
        assert image_size(path) == image.shape[1::-1]
        assert image.flags.c_contiguous
        assert image.dtype in (np.uint8, np.float32)
        return image

    return run


def by_opencv(suffix, samples):
    order = [2, 1, 0, 3][: samples.shape[2]] if samples.shape[2] > 1 else [0]
    # By default, OpenCV 4 stores colour floats in a TIFF as lossy LogLuv.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix == ".tif" and samples.dtype.kind == "f" else []
    return cv2.imencode(suffix, samples[..., order], options)[1].tobytes()


def spread_grey(samples):
    return np.repeat(samples, 3, axis=2) if samples.shape[2] == 1 else samples


@pytest.mark.parametrize(
    ("suffix", "channels"), [(".png", 1), (".png", 3), (".png", 4), (".tif", 1), (".tif", 3), (".ppm", 3), (".pgm", 1)]
)
def test_sixteen_bits_are_all_kept(read, suffix, channels):
    samples = DEEP[..., :channels]
    np.testing.assert_array_equal(np.rint(read(by_opencv(suffix, samples)) * 65535.0), spread_grey(samples))


@pytest.mark.parametrize("suffix", [".tif", ".pfm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_floats_are_kept_exactly(read, suffix, channels):
    samples = FLOATS[..., :channels]
    np.testing.assert_array_equal(read(by_opencv(suffix, samples)), spread_grey(samples))


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"bigtiff": True},
        {"tile": (16, 16)},
        {"compression": "zlib", "predictor": True},
        {"compression": "lzw"},
        {"planarconfig": "separate"},
        {"extratags": [(274, "H", 1, 6)]},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("height", [3, 21])
def test_tiff_layouts(read, options, dtype, height):
    samples = FLOATS[:height, :, :3].astype(dtype)
    stored = np.moveaxis(samples, 2, 0) if "planarconfig" in options else samples
    np.testing.assert_array_equal(read(tiff_bytes(stored, photometric="rgb", **options)), samples)


def test_tiff_meanings(read):
    inverted = read(tiff_bytes(RGB[..., 0], photometric="miniswhite"))
    np.testing.assert_allclose(inverted[..., 1], 1 - RGB[..., 0] / 255, atol=1e-7)
    premultiplied = np.dstack([FLOATS[..., :3] * FLOATS[..., 3:], FLOATS[..., 3]])
    straight = read(tiff_bytes(premultiplied, photometric="rgb", extrasamples=["assocalpha"]))
    np.testing.assert_allclose(straight, FLOATS, rtol=1e-6)
    lossy = tiff_bytes(RGB, photometric="rgb", compression="jpeg")
    np.testing.assert_array_equal(read(lossy), tifffile.imread(io.BytesIO(lossy)))
    with pytest.raises(InputError, match="not grey, RGB or palette"):
        read(pillow_bytes(PIL.Image.fromarray(RGB).convert("CMYK"), "TIFF"))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        ("PNG", "P", {"transparency": 3}),
        ("PNG", "P", {"transparency": bytes(range(0, 256, 16))}),
        ("PNG", "P", {"bits": 4}),
        ("PNG", "L", {"transparency": 128}),
        ("PNG", "RGB", {"transparency": tuple(map(int, RGB[0, 0]))}),
        *(("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        *(("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")),
        ("JPEG", "RGB", {"progressive": True}),
        *(("WEBP", mode, {"lossless": exact}) for mode in ("RGB", "RGBA") for exact in (True, False)),
        *(("BMP", mode, {}) for mode in ("1", "L", "P", "RGB")),
        *(("PPM", mode, {}) for mode in ("L", "RGB")),
    ],
    ids=str,
)
def test_every_mode_reads_as_its_rgb_or_rgba(read, kind, mode, options):
    if (kind, mode) == ("TIFF", "1"):
        pytest.importorskip("imagecodecs", minversion="2026.3.6")
    image = PIL.Image.fromarray(RGB).quantize(16) if mode == "P" else PIL.Image.fromarray(RGBA).convert(mode)
    data = pillow_bytes(image, kind, **options)
    expected = PIL.Image.open(io.BytesIO(data)).convert("RGBA" if "A" in mode or "transparency" in options else "RGB")
    pixels = read(data)
    np.testing.assert_array_equal(pixels if pixels.dtype == np.uint8 else pixels * 255, expected)


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_by_hand(width, height, depth, kind, rows, *, interlace=0, extra=b""):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlace))
    return b"\x89PNG\r\n\x1a\n" + header + extra + png_chunk(b"IDAT", zlib.compress(rows)) + png_chunk(b"IEND", b"")


def test_interlaced_png_with_a_gamma_chunk_gives_stored_values(read):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, dy, dx in passes for row in RGB[y::dy, x::dx])
    data = png_by_hand(34, 21, 8, 2, rows, interlace=1, extra=png_chunk(b"gAMA", struct.pack(">I", 100000)))
    np.testing.assert_array_equal(read(data), RGB)


def test_exif_orientation_is_not_applied(read):
    exif = PIL.Image.Exif()
    exif[274] = 6
    image = PIL.Image.fromarray(RGB)
    np.testing.assert_array_equal(read(pillow_bytes(image, "JPEG", exif=exif)), read(pillow_bytes(image, "JPEG")))


def planes(names, samples, prefix=""):
    return {prefix + name: samples[..., index] for index, name in enumerate(names)}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_exr_keeps_values_past_white(read, dtype):
    samples = (4 * FLOATS[..., :3]).astype(dtype)
    np.testing.assert_array_equal(read(exr_bytes(planes("RGB", samples))), samples)


def test_exr_alpha_is_premultiplied(read):
    stored = np.dstack([FLOATS[..., :3] * FLOATS[..., 3:], FLOATS[..., 3]])
    stored[0, 0] = 0
    image = read(exr_bytes(planes("RGBA", stored)))
    np.testing.assert_allclose(image[1:], FLOATS[1:], rtol=1e-6)
    assert not image[0, 0].any()


@pytest.mark.parametrize("name", ["Z", "Y", "R", "V", "ViewLayer.Depth.Z"])
def test_exr_depth_channel_keeps_infinity(name):
    depth = 100 * FLOATS[..., 0]
    depth[0, :2] = np.inf, np.nan
    np.testing.assert_array_equal(decode(exr_bytes({name: depth}), "depth"), depth)


def test_exr_layers(read):
    others = planes("RGB", 1 - FLOATS, "Layer.Albedo.") | planes("XYZ", FLOATS, "Layer.Normal.")
    data = exr_bytes(planes("RGB", FLOATS, "Layer.Combined.") | others | {"Layer.Depth.Z": FLOATS[..., 3]})
    np.testing.assert_array_equal(read(data), FLOATS[..., :3])
    np.testing.assert_array_equal(decode(data, "layers", depth=True), FLOATS[..., 3])
    with pytest.raises(InputError, match=r"which of its channels.*left\.R"):
        read(exr_bytes(planes("RGB", FLOATS, "left.") | planes("RGB", FLOATS, "right.")))


def test_exr_data_window_is_placed_in_the_frame(read):
    def window(*corners):
        return tuple(np.array(corner, np.int32) for corner in corners)

    data = exr_bytes(
        planes("RGB", FLOATS), dataWindow=window((3, -2), (36, 18)), displayWindow=window((0, 0), (29, 24))
    )
    expected = np.zeros((25, 30, 3), np.float32)
    expected[:19, 3:] = FLOATS[2:, :27, :3]
    np.testing.assert_array_equal(read(data), expected)


def test_exr_with_colour_and_depth_in_separate_parts(read, tmp_path):
    colour, depth = np.ascontiguousarray(FLOATS[..., :3]), FLOATS[..., 3].copy()
    parts = [OpenEXR.Part({}, {"Z": depth}, "depth"), OpenEXR.Part({}, {"RGB": colour}, "colour")]
    OpenEXR.File(parts).write(str(tmp_path / "parts.exr"))
    data = (tmp_path / "parts.exr").read_bytes()
    np.testing.assert_array_equal(read(data), colour)
    np.testing.assert_array_equal(decode(data, "parts", depth=True), depth)


def test_netpbm_headers(read):
    body = DEEP[..., 0] >> 6
    image = read(b"P5\n# ten bits\n34 21\n1023\n" + body.astype(">u2").tobytes())
    np.testing.assert_allclose(image[..., 0], body / 1023, atol=1e-7)
    image = read(b"Pf\r\n34 21\r\n1.0\r\n" + FLOATS[::-1, :, 0].astype(">f4").tobytes())
    np.testing.assert_array_equal(image[..., 0], FLOATS[..., 0])


@pytest.mark.parametrize(("factor", "cause"), [(np.nan, "NaN"), (np.inf, "infinite"), (255, "Divide them by 255")])
def test_floats_that_are_not_an_image(read, factor, cause):
    with pytest.raises(InputError, match=cause):
        read(tiff_bytes(FLOATS[..., :3] * np.float32(factor), photometric="rgb"))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", PICTURES)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.9])
def test_truncated_file_is_refused_whatever_the_host_set(read, kind, kept, monkeypatch):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = PICTURES[kind]()
    with pytest.raises(InputError, match=r"picture é\.png: "):
        read(data[: int(kept * len(data))])


@pytest.mark.slow
def test_the_command_reads_a_jpeg_past_pillows_own_limit(tmp_path):
    (tmp_path / "a.jpg").write_bytes(PICTURES["JPEG"]())
    program = (
        "import PIL.Image, sys; PIL.Image.MAX_IMAGE_PIXELS = 10; "
        "from splatscore.cli.main import run_program; sys.exit(run_program())"
    )
    subprocess.run([sys.executable, "-c", program, "eval", tmp_path, tmp_path, "--metrics", "mae"], check=True)


def test_a_jpeg_past_the_hosts_limit_names_that_limit_and_leaves_it(read, monkeypatch):
    pytest.importorskip("PIL", minversion="13.1")
    data = PICTURES["JPEG"]()
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(InputError, match=r"PIL\.Image\.MAX_IMAGE_PIXELS"):
        read(data)
    assert PIL.Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("kind", [kind for kind in PICTURES if kind != "JPEG"])
def test_pillows_own_limit_is_neither_applied_nor_changed(read, kind, monkeypatch):
    data = PICTURES[kind]()
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    assert read(data).shape[:2] == (21, 34)
    assert PIL.Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (png_by_hand(60000, 60000, 8, 2, b""), "outside the limits"),
        (png_by_hand(70000, 1, 8, 2, b""), "outside the limits"),
        (png_by_hand(16000, 16000, 16, 6, b""), "header promises 16000×16000"),
        (b"PF\n16000 16000\n-1\n", "header promises"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "none of PNG"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=range(6),
)
def test_refusals_name_the_cause(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@pytest.mark.parametrize("samples", [RGBA, DEEP[..., 0]])
def test_written_png_is_read_by_another_decoder(tmp_path, samples):
    write_png(tmp_path / "a.png", samples)
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / "a.png"), samples)


def test_compressed_files_that_promise_too_much(read):
    small, large = struct.pack("<4i", 0, 0, 33, 20), struct.pack("<4i", 0, 0, 15999, 15999)
    tiff = PICTURES["float TIFF"]()
    for tag, size in (256, 34), (257, 21):
        tiff = tiff.replace(struct.pack("<HHII", tag, 4, 1, size), struct.pack("<HHII", tag, 4, 1, 16000))
    for data in PICTURES["EXR"]().replace(small, large), tiff:
        with pytest.raises(InputError, match="header promises"):
            read(data)


def test_blank_frames_at_their_densest_are_read(read):
    blank = np.zeros((512, 2048, 3), np.float16)
    assert read(exr_bytes(planes("RGB", blank), compression=OpenEXR.DWAB_COMPRESSION)).shape == blank.shape
    assert read(tiff_bytes(blank, photometric="rgb", compression="zstd", rowsperstrip=512)).shape == blank.shape


def test_png_with_any_byte_of_its_pixels_changed_is_refused():
    data = PICTURES["PNG"]()
    for at in range(data.index(b"IDAT") + 4, data.index(b"IEND") - 4, 7):
        with pytest.raises(InputError):
            decode(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :], "a.png")


def test_pgm_and_ppm_as_text(read):
    assert read(b"P2\n# GIMP\n3 1\n255\n0 10\n255\n")[0, :, 0].tolist() == [0, 10, 255]
    np.testing.assert_allclose(read(b"P3 1 1 1000 0 250 1000"), [[[0, 0.25, 1]]])
    for damaged in b"P2 3 1 255 0 10", b"P2 2 1 255 0 300":
        with pytest.raises(InputError):
            read(damaged)
