from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splatscore import InputError, Protocol
from splatscore.rendering.rasteriser import rasterise
from tests.support.checkpoints import C0, assert_same_splats, glb_bytes, gltf_parts
from tests.support.scenes import orbit_camera, random_splats

SPLATS = random_splats(40, degree=4)
TURN = Rotation.from_rotvec([0.3, -1.1, 0.7])


def glb_of(splats=SPLATS, extension=None, **changes):
    document, buffer = gltf_parts(splats)
    document["meshes"][0]["primitives"][0]["extensions"]["KHR_gaussian_splatting"] |= extension or {}
    return glb_bytes(document | changes, buffer)


def covariances(splats):
    axes = Rotation.from_quat(splats.quats[:, [1, 2, 3, 0]]).as_matrix() * splats.scales[:, None]
    return axes @ axes.swapaxes(1, 2)


def test_round_trip(read):
    assert_same_splats(read("a.glb", glb_of()), SPLATS)


def test_logarithmic_scales_of_the_draft(read):
    assert_same_splats(read("a.glb", glb_of(replace(SPLATS, scales=np.log(SPLATS.scales)))), SPLATS)


def test_model_moved_by_its_nodes_looks_the_same_from_a_camera_moved_alike(read):
    nodes = [{"translation": [1, 2, 3], "children": [1]}, {"rotation": TURN.as_quat().tolist(), "mesh": 0}]
    matrix = np.eye(4)
    matrix[:3] = np.c_[TURN.as_matrix(), [1, 2, 3]]
    camera = orbit_camera()
    followed = replace(camera, world_to_camera=camera.world_to_camera @ np.linalg.inv(matrix))
    expected = rasterise(SPLATS, camera, Protocol()).colour
    actual = rasterise(read("a.glb", glb_of(nodes=nodes)), followed, Protocol()).colour
    assert expected.std() > 0.05
    assert np.quantile(np.abs(actual - expected), 0.999) < 1e-4


@pytest.mark.parametrize("stretch", [(2, 2, 2), (-1, 1, 1), (1, 2, -3)])
def test_covariances_follow_any_matrix(read, stretch):
    matrix = np.eye(4)
    matrix[:3, :3] = linear = TURN.as_matrix() * stretch
    model = read("a.glb", glb_of(nodes=[{"matrix": matrix.T.ravel().tolist(), "mesh": 0}]))
    np.testing.assert_allclose(covariances(model), linear @ covariances(SPLATS) @ linear.T, atol=1e-6)
    np.testing.assert_allclose(model.means, SPLATS.means @ linear.T, atol=1e-6)


def test_each_instance_in_the_scene_is_read(read):
    nodes = [{"mesh": 0}, {"mesh": 0, "scale": [2, 2, 2]}, {"mesh": 0}]
    model = read("a.glb", glb_of(nodes=nodes, scenes=[{"nodes": [0, 1]}]))
    np.testing.assert_array_equal(model.means, np.vstack([SPLATS.means, 2 * SPLATS.means]))


def test_linear_colours_are_encoded_with_a_finding(read):
    grey = replace(SPLATS, sh=np.full((40, 1, 3), (0.214041 - 0.5) / C0))
    model = read("a.glb", glb_of(grey, {"colorSpace": "lin_rec709_display"}))
    np.testing.assert_allclose(0.5 + C0 * model.sh, 0.5, atol=1e-5)
    assert [finding.code for finding in model.findings] == ["linear-splats"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (glb_of(extension={"extensions": {"KHR_gaussian_splatting_compression_spz_2": {}}}), "SPZ-compressed glb"),
        (glb_of(extensionsRequired=["EXT_meshopt_compression"]), "EXT_meshopt_compression"),
        (glb_of(extension={"kernel": "beta"}), "kernel is 'beta'"),
        (glb_of(meshes=[{"primitives": [{"attributes": {"POSITION": 0}}]}]), "geometry command"),
        (glb_of(nodes=[{"children": [0]}]), "twice"),
        (glb_of(bufferViews=[{"buffer": 0, "byteLength": 100}]), "promises 40 splats"),
        (glb_of(buffers=[{"uri": "other.bin"}]), "other files"),
        (glb_of()[:-4], "promises"),
    ],
    ids=range(8),
)
def test_refusals_name_the_cause(read, data, cause):
    with pytest.raises(InputError, match=rf"a\.glb: .*{cause}"):
        read("a.glb", data)
