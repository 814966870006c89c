"""Causes of a wrong score that the diagnosis must name, with the right figure."""

from dataclasses import replace

import numpy as np
import pytest

import splatscore
from splatscore.alignment.target import move_camera
from splatscore.model.arrays import as_floats
from splatscore.rendering.rasteriser import rasterise
from tests.support.poses import detailed_splats, displaced, photo_of, similarity, write_posed_scene
from tests.support.scenes import noisy, orbit_camera, textured

SPLATS = detailed_splats()


def evaluate(*arguments, **options):
    result = splatscore.evaluate(*arguments, metrics="psnr", **options)
    return result, {finding.code: finding for finding in reversed(result.findings)}


def test_a_zeroed_mask_is_measured(cases):
    finding = evaluate(cases / "zeroed-mask/renders", cases / "zeroed-mask/gt")[1]["zeroed-mask"]
    assert finding.evidence["masked_share"] == pytest.approx(0.315, abs=5e-4)
    assert finding.evidence["psnr_of_rest"] == pytest.approx(30.496, abs=1e-3)


@pytest.mark.parametrize("fill", [0, 255])
def test_a_mask_in_the_middle_gives_the_psnr_of_the_other_pixels(fill):
    truth = textured(0, 60, 80).clip(30, 220)
    render, keep = noisy(truth, 1), np.hypot(*np.ogrid[-30:30, -40:40]) > 20
    expected = -10 * np.log10(np.square(as_floats(render) - as_floats(truth))[keep].mean())
    masked = [np.where(keep[..., None], image, np.uint8(fill)) for image in (render, truth)]
    assert evaluate(*masked)[1]["zeroed-mask"].evidence["psnr_of_rest"] == pytest.approx(expected, abs=1e-3)


def test_a_rendered_black_background_is_no_mask():
    camera = orbit_camera(width=96, height=72)
    swollen = replace(SPLATS, scales=SPLATS.scales * np.float32(1.3))
    images = [rasterise(each, camera, splatscore.Protocol()) for each in (swollen, SPLATS)]
    assert "zeroed-mask" not in evaluate(*(frame.colour.clip(0, 1) for frame in images))[1]


@pytest.mark.parametrize("fill", [0, 255])
def test_an_object_that_fades_into_the_background_at_the_same_pixel_is_no_mask(fill):
    opacity = np.exp(-np.square(np.hypot(*np.ogrid[-30:30, -40:40]) / 12))[..., None]
    truth = textured(0, 60, 80).clip(30, 220)
    images = [np.rint(opacity * image + (1 - opacity) * fill).astype(np.uint8) for image in (noisy(truth, 1), truth)]
    assert "zeroed-mask" not in evaluate(*images)[1]


def test_a_mask_is_found_where_half_of_its_edge_crosses_a_deep_shadow():
    truth = textured(0, 60, 80).clip(30, 220)
    render, keep = noisy(truth, 1), np.hypot(*np.ogrid[-30:30, -40:40]) < 20
    render[:30], truth[:30] = 1, 2
    finding = evaluate(render * keep[..., None], truth * keep[..., None])[1]["zeroed-mask"]
    assert finding.evidence["masked_share"] == pytest.approx(1 - keep.mean())


def test_renders_that_fit_the_shipped_images_get_their_score_there(cases):
    given = cases / "shipped-downscale/renders", cases / "shipped-downscale/data"
    finding = evaluate(*given, resolution=4)[1]["shipped-downscale"]
    assert finding.evidence["psnr"] == pytest.approx(33.953, abs=1e-3)
    fixed, found = evaluate(*given, resolution=4, set=finding.fix.split()[1])
    assert fixed["psnr"] == finding.evidence["psnr"] and "shipped-downscale" not in found


@pytest.mark.slow
def test_the_flag_for_a_trainers_own_background_gains_what_the_finding_says(data):
    pytest.importorskip("torch")
    given = [data / "trainer-runs/splatfacto-lego" / part for part in ("run", "dataset")]
    before, found = evaluate(*given, protocol="splatfacto", use="checkpoint")
    assert found["background-mismatch"].fix == "--set render_background=white"
    after, _ = evaluate(*given, protocol="splatfacto", use="checkpoint", set="render_background=white")
    assert found["background-mismatch"].recoverable_db == pytest.approx(after["psnr"] - before["psnr"], abs=0.3)
    assert (
        "render_background=white"
        in evaluate(*given, protocol="splatfacto", use="renders")[1]["background-mismatch"].fix
    )


WEAKENINGS = {
    "sparse": lambda s: replace(
        s, **{part: getattr(s, part)[::20].copy() for part in ("means", "scales", "quats", "opacities", "sh")}
    ),
    "faint": lambda s: replace(s, opacities=s.opacities * np.float32(0.03)),
    "grey": lambda s: replace(s, sh=s.sh * 0),
    "swollen": lambda s: replace(s, scales=s.scales * np.float32(5)),
}


@pytest.mark.slow
@pytest.mark.parametrize("weakening", WEAKENINGS)
@pytest.mark.parametrize("model", ["lego-gsplat/lego.ply", "re10k-globalsplat/322261824c4a3003/model.ply"])
def test_a_weak_model_in_the_right_frame_is_not_blamed_on_the_frame(data, model, weakening):
    file = data / "checkpoints" / model
    weak = WEAKENINGS[weakening](splatscore.read_splats(file))
    result, found = evaluate(
        weak, file.parent, split="all" if "re10k" in model else "test", resolution=4, transform="none"
    )
    assert result["psnr"] < 18 and not found.keys() & {"frame-mismatch", "pose-drift"}


@pytest.mark.slow
def test_drift_is_found_with_its_cost_for_a_model_and_for_its_saved_renders(cases, tmp_path):
    model, dataset = cases / "pose-drift/model.ply", cases / "pose-drift/data"
    splatscore.render(model, dataset, output=tmp_path)
    for prediction, tolerance in (model, 0.15), (tmp_path, 1):
        result, found = evaluate(prediction, dataset)
        assert result["psnr"] == pytest.approx(29.729, abs=1e-3)
        assert found["pose-drift"].recoverable_db == pytest.approx(39.123 - 29.729, abs=tolerance)
        assert "--fit-poses" in found["pose-drift"].fix and "blur" not in found


@pytest.mark.parametrize("degrees", [0.3, 5])
@pytest.mark.parametrize("shared", [False, True])
def test_transform_fit_is_named_only_if_one_similarity_explains_the_drift(tmp_path, degrees, shared):
    random, drift = np.random.default_rng(0), similarity((degrees, 0, 0), (degrees / 30, 0, 0))

    def wrong(camera):
        return move_camera(camera, drift) if shared else displaced(camera, random, degrees, degrees / 30)

    write_posed_scene(tmp_path, SPLATS, wrong=wrong, counts=(6, 1))
    found = evaluate(SPLATS, tmp_path, background="black", transform="none")[1]
    assert ("--transform fit" in found["pose-drift"].fix) == shared
    assert not found.keys() & {"frame-mismatch", "mispaired", "blur"}


def test_aligned_renders_show_no_drift():
    cameras = [orbit_camera(angle, width=96, height=72) for angle in range(3)]
    renders, truths = ([photo_of(SPLATS, camera, seed) for camera in cameras] for seed in (0, 1))
    assert "pose-drift" not in evaluate(renders, truths)[1]


@pytest.mark.slow
def test_no_trainers_own_run_is_blamed_on_its_cameras(data):
    pytest.importorskip("torch")
    runs = sorted((data / "trainer-runs").glob("*/run"))
    assert runs
    for run in runs:
        for use in ["renders"] if run.parent.name == "nerfacto-can" else [None, "checkpoint"]:
            found = evaluate(run, run.parent / "dataset", use=use)[1]
            assert not found.keys() & {"pose-drift", "frame-mismatch", "zeroed-mask"}, run
