"""Runs that the trainers' own code wrote must give the scores that it computed."""

import json
import re
import shutil

import pytest

from splatscore import InputError, compare, evaluate
from splatscore.formats import images
from splatscore.formats.runs.detect import find_run
from splatscore.scene.opening import open_scene
from tests.support.runs import codes, copy_without, expected_of

RUNS = [
    *("2dgs-lego-colmap", "gsplat-1.4-can", "gsplat-1.5-can-antialiased", "gsplat-can", "inria-2023-lego"),
    *("inria-2024-can", "inria-2024-can-antialiased", "inria-2024-can-exposure", "mip-splatting-can", "nerfacto-can"),
    *("nerfbaselines-can", "nerfbaselines-lego", "splatfacto-can-colmap", "splatfacto-can-processed"),
    *("splatfacto-fox-auto", "splatfacto-lego", "splatfacto-lego-colmap-sh0"),
]
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", RUNS)
def test_the_checkpoint_and_the_raw_dataset_give_the_trainers_scores(data, name):
    folder = data / "trainer-runs" / name
    if any(folder.glob("run/*/*.ckpt")) or (any(folder.glob("run/ckpts/*")) and not (folder / "run/ply").exists()):
        pytest.importorskip("torch")
    preset, expected = expected_of(folder)
    is_nerf = preset == "nerfacto"
    result = evaluate(
        folder / "run",
        folder / "dataset",
        protocol=preset,
        metrics="psnr,ssim",
        use="renders" if is_nerf else "checkpoint",
        no_diagnosis=True,
    )
    assert result.mean["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)
    # ns-eval scores a NeRF's floats, and saves them in 8 bits.
    assert result.mean["ssim"] == pytest.approx(expected["mean"]["ssim"], abs=1e-3 if is_nerf else 1e-4)
    assert len(result.views) == len(expected["views"])
    assert (result.held_out, result.findings) == (True, [])
    assert (result.decisions["trainer"].value, result.decisions["trainer"].source) == (preset, "measured")


def test_every_run_is_listed(data):
    assert sorted(path.parent.name for path in data.glob("trainer-runs/*/expected.json")) == sorted(RUNS)


@pytest.mark.parametrize(
    "name", ["inria-2024-can", "inria-2023-lego", "2dgs-lego-colmap", "nerfbaselines-lego", "gsplat-can"]
)
def test_the_renders_and_the_checkpoint_of_one_run_can_be_compared(data, score, name):
    folder = data / "trainer-runs" / name
    preset, _ = expected_of(folder)
    saved = score(folder / "run", protocol=preset, use="renders", name="saved", no_diagnosis=True)
    rendered = score(folder / "run", folder / "dataset", protocol=preset, use="checkpoint", no_diagnosis=True)
    assert (saved.inputs["prediction"]["kind"], saved.truth_hash) == ("renders", rendered.truth_hash)
    assert compare(saved, rendered).to_dict()


@pytest.mark.parametrize("name", ["inria-2023-lego", "inria-2024-can-exposure", "nerfbaselines-can"])
def test_they_can_be_compared_under_the_standard_protocol_too(data, score, name):
    folder = data / "trainer-runs" / name
    saved = score(folder / "run", name="saved", no_diagnosis=True)
    rendered = score(folder / "run", folder / "dataset", use="checkpoint", no_diagnosis=True)
    assert saved.truth_hash != rendered.truth_hash, "the run's copy is rounded or cropped"
    assert rendered["psnr"] == pytest.approx(saved["psnr"], abs=0.02)
    assert compare(saved, rendered).to_dict() and compare(rendered, saved).to_dict()


def test_a_saved_copy_that_differs_by_more_than_rounding_is_not_compared(tmp_path, data, score):
    folder = data / "trainer-runs/2dgs-lego-colmap"
    rendered = score(folder / "run", folder / "dataset", use="checkpoint", no_diagnosis=True)
    with pytest.raises(InputError, match="not comparable"):
        compare(score(folder / "run", name="saved", no_diagnosis=True), rendered)
    run = copy_without(folder / "run", tmp_path / "run")
    options = (run / "cfg_args").read_text()
    (run / "cfg_args").write_text(
        re.sub("source_path='.*?'", f"source_path='{(folder / 'dataset').as_posix()}'", options)
    )
    assert compare(score(run, name="saved", no_diagnosis=True), rendered).to_dict()


@pytest.mark.parametrize(
    "name", ["gsplat-1.5-can-antialiased", "splatfacto-can-processed", "gsplat-can", "splatfacto-can-colmap"]
)
def test_a_blurry_bare_export_gets_the_antialiasing_of_its_run(tmp_path, data, score, name):
    folder = data / "trainer-runs" / name
    preset, expected = expected_of(folder)
    bare = shutil.copyfile(max(folder.glob("*/ply/*.ply"), default=folder / "export/splat.ply"), tmp_path / "model.ply")
    result = score(bare, folder / "dataset", protocol=preset, resolution=4 if preset == "gsplat-1.5" else 2)
    assert result["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)
    decision, other = result.decisions["antialiasing"], "on" if result.protocol["antialiasing"] == "off" else "off"
    otherwise = score(bare, folder / "dataset", protocol=result.signature, set={"antialiasing": other})
    assert (decision.source, f"({other}: {otherwise['psnr']:.2f} dB" in decision.text) == ("assumed", True)


@pytest.mark.parametrize("resolution", [4, 8])
@pytest.mark.parametrize("name", ["gsplat-can", "splatfacto-can-colmap"])
def test_a_blurry_plain_export_gets_no_antialiasing_below_its_training_size(tmp_path, data, name, resolution):
    folder = data / "trainer-runs" / name
    bare = shutil.copyfile(max(folder.glob("*/ply/*.ply"), default=folder / "export/splat.ply"), tmp_path / "model.ply")
    assert open_scene(bare, folder / "dataset", resolution=resolution).protocol.antialiasing == "off"


@pytest.mark.parametrize("name", ["gsplat-can", "inria-2024-can", "nerfacto-can"])
def test_each_image_is_decoded_once(data, score, monkeypatch, name):
    sources, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda data, source: sources.append(source) or decode(data, source))
    score(data / "trainer-runs" / name / "run")
    assert len(sources) == len({*sources}) >= 3


@pytest.mark.parametrize("given", ["output.zip", "."])
def test_nerfbaselines_published_archive(tmp_path, data, score, given):
    folder = data / "trainer-runs/nerfbaselines-can"
    shutil.copyfile(folder / "run/output.zip", tmp_path / "output.zip")
    preset, expected = expected_of(folder)
    for arguments, use in ([], None), ([folder / "dataset"], None), ([folder / "dataset"], "checkpoint"):
        result = score(tmp_path / given, *arguments, protocol=preset, use=use, no_diagnosis=True)
        assert result.mean["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)
        assert result.details["recorded"]["iteration"] == 100


def test_a_nerfstudio_run_finds_its_dataset_from_where_it_was_written(tmp_path, data, score):
    folder = data / "trainer-runs/nerfacto-can"
    written_at = json.loads((folder / "expected.json").read_text())["written_at"]
    run, dataset = shutil.copytree(folder / "run", tmp_path / written_at), tmp_path / "dataset"
    shutil.copytree(folder / "dataset", dataset)
    assert find_run(run).dataset == dataset.resolve()
    assert [view.name for view in score(run, no_diagnosis=True).views] == ["0000", "0024", "0048"]


def test_a_weak_bare_export_gets_the_frame_of_its_run(tmp_path, data, score):
    pytest.importorskip("torch")
    folder = data / "trainer-runs/gsplat-1.4-can"
    bare = shutil.copyfile(folder / "run/ckpts/ckpt_199_rank0.pt", tmp_path / "model.pt")
    result = score(bare, folder / "dataset", protocol="gsplat-1.4", resolution=4, no_diagnosis=True)
    assert result.mean["psnr"] == pytest.approx(expected_of(folder)[1]["mean"]["psnr"], abs=0.002)
    assert (result.decisions["world_frame"].source, codes(result), result.held_out) == ("measured", set(), None)


def test_saved_renders_show_the_frame_where_there_is_no_training_photo(tmp_path, data, score):
    pytest.importorskip("torch")
    folder = data / "trainer-runs/gsplat-1.4-can"

    def training_photos(parent, names):
        return [name for name in names if name.endswith(".jpg") and name[:4] not in {"0000", "0024", "0048"}]

    dataset = shutil.copytree(folder / "dataset", tmp_path / "dataset", ignore=training_photos)
    result = score(folder / "run", dataset, protocol="gsplat-1.4", no_diagnosis=True)
    assert result.mean["psnr"] == pytest.approx(expected_of(folder)[1]["mean"]["psnr"], abs=0.002)
    assert "saved render" in result.decisions["world_frame"].text


def test_recorded_lpips_stands_beside_ours_with_the_reason(data, cli, vgg_file):
    printed = " ".join(cli("eval", data / "trainer-runs/mip-splatting-can/run").out.split())
    assert "Ours, under standard" in printed
    assert "and 0.420" in printed and "mip-splatting feeds the network [0, 1]" in printed
