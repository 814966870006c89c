import numpy as np
import pytest
import trimesh

from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.formats.surfaces.shapes import holds_splats, read_surface, surface_from
from splatscore.model.errors import InputError
from tests.support.scenes import random_splats
from tests.support.surfaces import plane, square, write_ply


def triangles(surface):
    return sorted(sorted(face) for face in surface.points[surface.faces].round(6).tolist())


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "stl", "off"])
def test_every_kind_of_mesh_file_gives_the_same_triangles(suffix, tmp_path):
    box = trimesh.creation.box((1, 2, 3))
    box.export(path := tmp_path / f"box.{suffix}")
    assert not holds_splats(path)
    assert triangles(read_surface(path)) == triangles(surface_from(box, "box"))


@pytest.mark.parametrize("form", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
@pytest.mark.parametrize("faces", [[[0, 1, 2], [0, 2, 3]], [[0, 1, 2, 3]]], ids=["triangles", "quad"])
def test_ply_meshes_in_every_encoding(form, faces, tmp_path):
    surface = read_surface(write_ply(tmp_path / "a.ply", square()[0], faces, **form))
    assert triangles(surface) == triangles(surface_from(square(), "square"))


@pytest.mark.parametrize("form", [{"text": True}, {}])
def test_a_ply_of_mixed_polygons(form, tmp_path):
    house = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0.5, 2, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1]]
    mesh = read_surface(write_ply(tmp_path / "a.ply", house, [[0, 4, 5], [0, 1, 2, 3, 4], [0, 1, 6, 5]], **form))
    assert trimesh.Trimesh(mesh.points, mesh.faces).area == pytest.approx(0.5 + 1.5 + 1)


def test_an_obj_that_counts_its_vertices_backwards(tmp_path):
    parts = (f"o {z}\r\nv 0 0 {z}\r\nv\t1 0 {z}\r\nv  0 1 {z}\r\nf -3//1 -2//1 -1//1 # one\r\n" for z in (4, 7))
    (tmp_path / "a.obj").write_bytes("".join(parts).encode("utf-8-sig"))
    assert triangles(read_surface(tmp_path / "a.obj")) == [[[0, 0, z], [0, 1, z], [1, 0, z]] for z in (4, 7)]


def test_a_glb_places_each_instance_by_its_node(tmp_path):
    scene, tile = trimesh.Scene(), trimesh.Trimesh(*square())
    for height in 2, 5:
        scene.add_geometry(tile, transform=trimesh.transformations.translation_matrix([0, 0, height]))
    scene.export(tmp_path / "a.glb")
    expected = [face for height in (2, 5) for face in triangles(surface_from(square(height), "square"))]
    assert triangles(read_surface(tmp_path / "a.glb")) == sorted(expected)


def test_an_obj_with_materials_textures_and_a_quad(tmp_path):
    text = "mtllib gone.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nvt 1 1\n"
    (tmp_path / "a.obj").write_text(text + "usemtl a\nf 1/1 2/2 3/1 4/2\nusemtl b\nf 1/2 2/1 5/1\n")
    side = [[0, 0, 0], [0, 0, 1], [1, 0, 0]]
    mesh = read_surface(tmp_path / "a.obj")
    assert len(mesh) == 5 and triangles(mesh) == sorted([side, *triangles(surface_from(square(), ""))])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xyz", "1 2 3\n4 5 6\n"),
        ("a.txt", "# points\n1\t2\t3\t255\t0\t0\r\n\r\n4\t5\t6\t0\t255\t0"),
        ("a.csv", '\ufeff"X","Y","Z"\n1, 2, 3\n4, 5, 6\n,,\n'),
        ("a.csv", "id;z;y;x;\nfirst;3,0;2;1;\nsecond;6,0;5;4;\n"),
        ("a.obj", "v 1 2 3\nv 4 5 6\n"),
    ],
)
def test_clouds_as_text(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    surface = read_surface(tmp_path / name)
    assert (surface.points.tolist(), surface.faces, surface.normals) == ([[1, 2, 3], [4, 5, 6]], None, None)


def test_splats_are_told_from_a_cloud_in_the_same_container(tmp_path):
    write_inria_ply(tmp_path / "splats.ply", random_splats(5))
    assert holds_splats(tmp_path / "splats.ply") and not holds_splats(write_ply(tmp_path / "cloud.ply", plane()))


@pytest.mark.parametrize("form", [{"text": True}, {}])
def test_a_mesh_cut_short_is_refused(form, tmp_path):
    path = write_ply(tmp_path / "a.ply", *square(), **form)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match=r"a\.ply"):
        read_surface(path)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.zeros((5, 2)), r"shape \(5, 2\)"),
        ((np.zeros((3, 3)), [[0, 1, 3]]), "outside 0 to 2"),
        ((np.zeros((3, 3)), [[0, 1, -1]]), "outside 0 to 2"),
        ((np.zeros((3, 3)), [[0.5, 1, 2]]), "faces are float64"),
        ({"a": 1}, "cannot be read as a surface"),
    ],
)
def test_arrays_that_are_not_a_surface(value, cause):
    with pytest.raises(InputError, match=cause):
        surface_from(value, "The prediction")


@pytest.mark.parametrize("text", ["x,y,z\n#N/A,2,3\n4,5,6\n", "1,5 2,5 3,5\n", "7 1 2 3\n"])
def test_doubtful_text_is_refused(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=r"a\.csv"):
        read_surface(tmp_path / "a.csv")


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="allow_pickle"):
        read_surface(tmp_path / "a.npy")


def test_a_thousands_comma_cannot_shift_named_columns(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z\n1,2,3\n1,000.5,2,3\n")
    with pytest.raises(InputError, match="more values than the heading"):
        read_surface(tmp_path / "a.csv")
