import json

import pytest

import splatscore
from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.errors import InputError
from splatscore.protocol.presets import PRESETS, preset_named
from splatscore.protocol.truth import prepare_truth
from tests.support.datasets import write_colmap_text
from tests.support.scenes import noisy, textured

PLUGIN = """
import splatscore
MINE = splatscore.Preset("my-lab", "Ours", "our code", splatscore.Protocol(ssim_border="zero"), cite=("A paper",))
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """An installed package with one sound preset, one that is misnamed, and one that claims a built-in name."""
    (tmp_path / "my_presets.py").write_text(PLUGIN)
    (info := tmp_path / "my_presets-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-presets\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[splatscore.presets]\nmy-lab = my_presets:MINE\ngsplat = my_presets:MINE\n")
    monkeypatch.syspath_prepend(tmp_path)
    return info / "entry_points.txt"


def test_a_package_adds_a_preset(plugin, cli):
    pair = noisy(textured(0), 0), textured(0)
    result = splatscore.evaluate(*pair, protocol="my-lab", metrics="ssim")
    assert result.signature.startswith("my-lab|")
    assert result.mean == splatscore.evaluate(*pair, set="ssim_border=zero", metrics="ssim").mean
    assert [item["name"] for item in cli("protocols", "--json").json["protocols"]] == [*PRESETS, "my-lab"]
    assert preset_named("gsplat") is PRESETS["gsplat"]


@pytest.mark.parametrize(("target", "cause"), [("my_presets:MINE", "with the name 'other'"), ("absent:X", "loaded")])
def test_a_broken_entry_point_is_named(plugin, target, cause):
    plugin.write_text(f"[splatscore.presets]\nother = {target}\n")
    with pytest.raises(InputError, match=f"other = {target}.*{cause}"):
        preset_named("other")


def test_the_sources_to_cite_follow_the_presets_metrics(cli):
    def cited(name):
        return " ".join(cli("protocols", name, "--json").json["protocols"][0]["cite"])

    assert all(word in cited("standard") for word in ("Structural Similarity", "Perceptual Metric", "Simonyan"))
    assert "Krizhevsky" in cited("standard|lpips_net=alex")
    assert "Perceptual" not in cited("brush")
    assert all(word in cited("fsgs") for word in ("scikit-image", "Mip-NeRF", "FSGS"))
    assert "Reality Check" in cli("protocols", "dycheck").out


@pytest.mark.slow
@pytest.mark.parametrize("name", ["2dgs-lego-colmap", "splatfacto-lego-colmap-sh0"])
def test_rgba_photos_are_resized_as_the_trainer_does(data, name):
    folder = data / "trainer-runs" / name
    expected = json.loads((folder / "expected.json").read_text())
    options = {"protocol": expected["preset"], "use": "checkpoint", "metrics": "psnr", "no_diagnosis": True}
    result = splatscore.evaluate(folder / "run", folder / "dataset", **options)
    assert result.mean["psnr"] == pytest.approx(expected["recorded"]["mean"]["psnr"], abs=0.002)


@pytest.mark.slow
def test_lichtfeld_premultiplies_as_openimageio_does(data):
    lego = data / "checkpoints/lego-gsplat"
    result = splatscore.evaluate(lego / "lego.ply", lego, protocol="lichtfeld", set="own_split=on", metrics="psnr")
    assert result.mean["psnr"] == pytest.approx(27.514, abs=0.001)


def test_brush_0_3_uses_a_pinhole_camera_and_the_photo_as_it_is(tmp_path):
    dataset = read_dataset(write_colmap_text(tmp_path, ["a.png"], camera="SIMPLE_RADIAL 64 48 70 31 25 0.2"))
    view = dataset.views[0]
    truth = prepare_truth(view.picture.read(), view.camera, dataset, PRESETS["brush-0.3"].protocol)
    assert (truth.image == view.picture.read()).all()
    assert (truth.camera.lens, truth.camera.fx, truth.camera.cx) == (None, 70, 31)
