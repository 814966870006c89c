import json
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

import splatscore
from splatscore.formats.images import read_image
from tests.support.faults import FAULTS, shifted
from tests.support.scenes import noisy, textured, write_blender_scene

KITCHENS = [f"kitchen-corgs/kitchen_{count}" for count in (7, 10, 15)]


def findings(*arguments, **options):
    return {finding.code: finding for finding in splatscore.evaluate(*arguments, metrics="psnr", **options).findings}


def warnings(*arguments, **options):
    found = findings(*arguments, **options)
    found.pop("missing-images", None)  # True of the trimmed kitchens.
    return [finding.message for finding in found.values() if finding.severity == "warning"]


@pytest.fixture(scope="module")
def generated():
    tint = np.array([1.0, 0.8, 0.5])
    truths = [
        (textured(seed, 160, 200, 1) * tint * 0.7 + textured(9 + seed, 160, 200) * 0.1).astype(np.uint8)
        for seed in range(5)
    ]
    truths = [noisy(truth, 1, 3) for truth in truths]
    return [noisy(truth, 0, 2) for truth in truths], truths


@pytest.mark.parametrize("code", FAULTS)
def test_each_fault_is_found_in_generated_images(generated, code):
    renders, truths = generated
    assert not findings(renders, truths)
    assert code in findings(FAULTS[code][0](renders), truths)


def test_a_shift_is_measured_and_the_gain_is_real(generated):
    renders, truths = generated
    moved = shifted(-1, 2)(renders)
    shift = findings(moved, truths)["pixel-shift"]
    assert (shift.evidence["right"], shift.evidence["down"]) == pytest.approx((2, -1), abs=0.13)
    before, after = (splatscore.evaluate(images, truths, metrics="psnr").mean["psnr"] for images in (moved, renders))
    assert shift.recoverable_db == pytest.approx(after - before, abs=1)


def test_diagnosis_changes_no_score(generated):
    renders, truths = generated
    with_it, without = (
        splatscore.evaluate(renders[::-1], truths, metrics="ssim", no_diagnosis=off) for off in (False, True)
    )
    assert with_it.findings and replace(with_it, findings=[]) == without


def test_jpeg_files_are_named(generated, tmp_path):
    PIL.Image.fromarray(generated[0][0]).save(tmp_path / "a.JPG", quality=100)
    assert "lossy-renders" in findings(tmp_path, {"a": generated[1][0]})


def test_the_suggested_flag_fixes_a_background(tmp_path):
    model = write_blender_scene(tmp_path)
    options = {"protocol": "splat-rs", "split": "test", "metrics": "psnr"}
    bad = splatscore.evaluate(model, tmp_path, **options)
    (finding,) = [finding for finding in bad.findings if finding.code == "background-mismatch"]
    assert (
        splatscore.evaluate(model, tmp_path, set=finding.fix.split()[1::2], **options).mean["psnr"]
        > 30
        > 5
        > bad.mean["psnr"]
    )


@pytest.mark.parametrize("shared", ["pose", "image"])
def test_a_test_view_that_was_trained_on_is_leakage(tmp_path, shared):
    model = write_blender_scene(tmp_path)
    assert not warnings(model, tmp_path)
    if shared == "image":
        shutil.copy(tmp_path / "test/r_2.png", tmp_path / "train/r_1.png")
    else:
        test, train = (json.loads((tmp_path / f"transforms_{split}.json").read_text()) for split in ("test", "train"))
        train["frames"][1]["transform_matrix"] = test["frames"][2]["transform_matrix"]
        (tmp_path / "transforms_train.json").write_text(json.dumps(train))
    assert findings(model, tmp_path)["leakage"].evidence["training_twins"] == {"r_2": "r_1"}


@pytest.fixture(scope="module")
def real_sets(data, tmp_path_factory):
    sets = {}
    for run in KITCHENS:
        saved = data / "runs" / run / "test/ours_30000"
        sets[run] = [
            [read_image(saved / side / f.name) for f in sorted(saved.glob("gt/*"))] for side in ("renders", "gt")
        ]
    canvases = [read_image(file)[300:900] for file in sorted(data.glob("runs/book-gsplat/renders/*"))[:5]]
    sets["book"] = [canvas[:, 716:] for canvas in canvases], [canvas[:, :716] for canvas in canvases]
    lego = data / "checkpoints/lego-gsplat"
    files = splatscore.render(lego / "lego.ply", lego, output=tmp_path_factory.mktemp("lego")).files[::2]
    sets["lego"] = [read_image(file) for file in files], [read_image(lego / "test" / file.name) for file in files]
    return sets


@pytest.mark.slow
def test_faults_planted_in_real_renders_are_found(real_sets):
    outcomes = {
        (name, code, strength): code in findings(add_fault(renders), truths)
        for name, (renders, truths) in real_sets.items()
        for code, strengths in FAULTS.items()
        for strength, add_fault in enumerate(strengths)
    }
    missed = [case for case, found in outcomes.items() if not found]
    print(f"{len(outcomes) - len(missed)} of {len(outcomes)} planted faults were found")
    assert len(missed) <= 0.05 * len(outcomes), missed


@pytest.mark.parametrize(
    ("scale", "turn", "offset"), [(1, 90, 0), (0.3, 0, 0), (3, 0, 0), (1, 0, 1), (1, 0, 50), (0.5, 180, 0.3)]
)
@pytest.mark.slow
def test_a_model_in_another_frame_is_reported(data, scale, turn, offset):
    lego = data / "checkpoints/lego-gsplat"
    splats = splatscore.read_splats(lego / "lego.ply")
    means = scale * Rotation.from_euler("x", turn, degrees=True).apply(splats.means) + offset
    moved = replace(splats, means=means.astype(np.float32), scales=splats.scales * np.float32(scale))
    assert "frame-mismatch" in findings(moved, lego, resolution=4, transform="none")


@pytest.mark.slow
@pytest.mark.parametrize("part", ["every 200th splat", "one half"])
def test_a_part_of_a_model_is_not_in_another_frame(data, part):
    lego = data / "checkpoints/lego-gsplat"
    splats = splatscore.read_splats(lego / "lego.ply")
    kept = splats.means[:, 0] > 0 if part == "one half" else slice(None, None, 200)
    arrays = {name: getattr(splats, name)[kept] for name in ("means", "scales", "quats", "opacities", "sh")}
    assert "frame-mismatch" not in findings(replace(splats, **arrays), lego, resolution=4)


@pytest.mark.slow
def test_clean_sets_raise_no_warning(data):
    lego = data / "checkpoints/lego-gsplat"
    for protocol in "standard", "inria-2023", "inria-2024", "brush":
        assert not warnings(lego / "lego.ply", lego, protocol=protocol)
    assert "mostly-background" in findings(lego / "lego.ply", lego)
    for run in KITCHENS:
        assert not warnings(data / "runs" / run)
    # One view of this run really did fail.
    assert warnings(data / "runs/book-gsplat") == ["Far below the median of 25.7 dB: 00005 (14.8 dB)."]


@pytest.mark.slow
def test_the_failed_chair_is_explained(data):
    finding = findings(data / "runs/chair-3dgs")["background-mismatch"]
    assert finding.evidence["truth"] == "black" and finding.evidence["error_share"] > 0.95
    assert "floaters" in finding.message
    assert "foreground with the RGBA dataset" in finding.fix


@pytest.mark.filterwarnings("error")
def test_only_the_render_of_a_full_view_has_alpha():
    renders, truths = [textured(0), textured(1, channels=4)], [np.zeros((48, 64, 3), np.uint8), textured(1)]
    assert "painted_opacity" not in findings(renders, truths)["background-mismatch"].evidence


@pytest.mark.parametrize("at_zero", ["inf", "100"])
def test_an_identical_render_is_called_infinite_only_if_it_scores_so(at_zero):
    message = findings(textured(0), textured(0), set={"psnr_at_zero": at_zero})["identical"].message
    assert ("infinite" in message) == (at_zero == "inf")
