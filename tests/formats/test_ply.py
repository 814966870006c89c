import io

import numpy as np
import plyfile
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.formats.ply import read_ply
from splatscore.model.errors import InputError

TYPES = st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"])
HEADER = b"ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty uchar red\nend_header\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def run(data, path=tmp_path_factory.mktemp("ply") / "cloud.ply"):  # noqa: B008
        path.write_bytes(data)
        return read_ply(path)

    return run


def ply_by_hand(elements, encoding):
    """`elements` maps a name to its types and rows. A pair of types is a list's length and item."""
    order = ">" if "big" in encoding else "<"
    spelled = {code: np.dtype(code).name for code in ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")}
    header, body = ["ply", f"format {encoding} 1.0"], b""
    for name, (types, rows) in elements.items():
        header.append(f"element {name} {len(rows)}")
        for k, kind in enumerate(types):
            text = f"list {spelled[kind[0]]} {spelled[kind[1]]}" if isinstance(kind, tuple) else spelled[kind]
            header.append(f"property {text} p{k}")
        for row in rows:
            cells = []
            for kind, value in zip(types, row, strict=True):
                is_list = isinstance(kind, tuple)
                cells += [(kind[0], value % 4), *[(kind[1], value)] * (value % 4)] if is_list else [(kind, value)]
            if encoding == "ascii":
                body += " ".join(str(value) for _, value in cells).encode() + b"\n"
            else:
                body += b"".join(np.array(value, order + kind).tobytes() for kind, value in cells)
    return "\n".join([*header, "end_header\n"]).encode() + body


@st.composite
def element(draw):
    types = draw(st.lists(TYPES | st.tuples(st.sampled_from(["u1", "u2", "i4"]), TYPES), min_size=1, max_size=5))
    return types, draw(st.lists(st.tuples(*[st.integers(0, 127)] * len(types)), max_size=5))


@pytest.mark.filterwarnings("ignore::UserWarning:plyfile")
@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@given(before=element(), vertex=element(), after=element())
def test_any_layout_reads_as_plyfile_reads_it(read, encoding, before, vertex, after):
    data = ply_by_hand({"before": before, "vertex": vertex, "after": after}, encoding)
    ours, theirs = read(data).elements, plyfile.PlyData.read(io.BytesIO(data))
    for name, (types, rows) in ("before", before), ("vertex", vertex):
        singles = [f"p{k}" for k, kind in enumerate(types) if isinstance(kind, str)]
        assert (list(ours[name].dtype.names), len(ours[name])) == (singles, len(rows))
        for single in singles:
            np.testing.assert_array_equal(ours[name][single], theirs[name][single])


@pytest.mark.parametrize(
    "data",
    [
        HEADER + b"0.5 7\n-1e3 255",
        b"\xef\xbb\xbf" + (HEADER + b"0.5 7\n-1e3 255\n").replace(b"\n", b"\r\n"),
        HEADER.replace(b"end_", b"comment caf\xe9\n\nobj_info x\nend_") + b"\n  0.5\t7.000 \n\n-1000 255.0\n\n",
    ],
)
def test_text_as_people_save_it(read, data):
    assert read(data).elements["vertex"].tolist() == [(0.5, 7), (-1000, 255)]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_first_byte_of_data_may_be_a_line_feed(read, ending):
    lines = b"ply", b"format binary_big_endian 1.0", b"element vertex 2", b"property uchar a", b"end_header", b"\n\r"
    assert read(ending.join(lines)).elements["vertex"]["a"].tolist() == [10, 13]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a PLY file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (HEADER[:-11], "no end_header"),
        (HEADER.replace(b"float", b"quad"), "property quad x"),
        (HEADER.replace(b" 2", b" -2"), "element vertex -2"),
        (HEADER + b"0.500000 7\n", "promises 2 of vertex"),
        (HEADER + b"0,5 7\n1 1\n", "'0,5'"),
        (HEADER.replace(b" 2", b" 9000000000000"), "promises 9,000,000,000,000"),
        (HEADER.replace(b"ascii", b"binary_little_endian") + bytes(9), "promises 2 of vertex"),
    ],
    ids=range(9),
)
def test_refusals_name_the_file_and_cause(read, data, cause):
    with pytest.raises(InputError, match=rf"cloud\.ply: .*{cause}"):
        read(data)


@pytest.mark.parametrize(
    "name", ["runs/chair-3dgs/input.ply", "geometry/stanford-bunny/reconstruction/bun_zipper_res3.ply"]
)
def test_real_files_read_as_plyfile_reads_them(data, name):
    np.testing.assert_array_equal(
        read_ply(data / name).elements["vertex"], plyfile.PlyData.read(data / name)["vertex"].data
    )
