"""Small inputs that are easy to score wrongly. Their right values come from another renderer and another PSNR."""

import shutil

import pytest

from splatscore import InputError
from tests.support.runs import codes


@pytest.mark.parametrize(
    ("case", "paths", "options", "psnr"),
    [
        ("numbered-from-zero", "renders data", {}, 34.151),
        ("numbered-from-zero", "renders data", {"split": "all"}, 34.151),
        ("skipped-test-views", "testset_200000 data", {"split": "every-8"}, 40.189),
        ("prefixed-pairs", "rendered_rgb rgb", {}, 30.458),
        ("stale-renders", "run", {}, 22.119),
        ("own-test-list", "model.ply data", {}, 30.638),
        ("side-by-side-eval-pictures", "output", {}, 39.359),
        ("side-by-side-eval-pictures", "output data", {"use": "renders"}, 39.359),
        ("side-by-side-eval-pictures", "output data", {}, 39.359),
    ],
)
def test_the_right_score(cases, score, case, paths, options, psnr):
    result = score(*(cases / case / path for path in paths.split()), no_diagnosis=True, **options)
    # Two renderers round a few pixels differently, which shows in the third decimal at 39 dB.
    assert result.mean["psnr"] == pytest.approx(
        psnr, abs=3e-3 if result.inputs["prediction"]["kind"] == "splats" else 1e-3
    )


@pytest.mark.parametrize(
    ("case", "paths", "cause"),
    [
        ("deforming-run", "run", r"move with time \(.*deformation\.pth\)\. Save its renders"),
        ("deforming-run", "run/point_cloud/iteration_20000/point_cloud.ply data", "move with time"),
        ("trained-on-every-photo", "out/splat.ply data", "trained on every view"),
        ("skipped-test-views", "testset_200000 data", "every-8 would give 3"),
    ],
)
def test_a_refusal_names_the_cause(cases, score, case, paths, cause):
    with pytest.raises(InputError, match=cause):
        score(*(cases / case / path for path in paths.split()))


def test_stale_renders_are_named(cases, score):
    (finding,) = score(cases / "stale-renders/run", no_diagnosis=True).findings
    assert (finding.severity, finding.evidence) == ("warning", {"views": ["view_08", "view_16"]})


def test_a_trainers_default_alone_gives_a_warning(tmp_path, cases, score):
    case = cases / "trained-on-every-photo"
    (listing := tmp_path / "views.txt").write_text("img_003\n")
    bare = score(shutil.copy(case / "out/splat.ply", tmp_path), case / "data", no_diagnosis=True)
    one_view = score(case / "out/splat.ply", case / "data", split=str(listing), no_diagnosis=True)
    assert [(result.held_out, codes(result)) for result in (bare, one_view)] == [(None, {"holdout-unknown"})] * 2


def test_a_model_that_is_stored_in_another_way_gets_no_claim(cases, score):
    trainer = score(cases / "plain-opacity/run", no_diagnosis=True).decisions["trainer"]
    assert (trainer.source, "reproduces" in trainer.text, "--protocol" in trainer.text) == ("assumed", False, False)


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["322261824c4a3003", "5aca87f95a9412c6"])
def test_a_real_model_with_a_small_dilation(data, score, scene):
    folder = data / "checkpoints/re10k-globalsplat" / scene
    result = score(folder / "model.ply", folder, split="all", no_diagnosis=True)
    assert (result.protocol["dilation"], result.protocol["antialiasing"]) == (0.05, "off")
    assert result.decisions["dilation"].source == "measured"
    again = score(folder / "model.ply", folder, protocol=result.signature, no_diagnosis=True)
    assert (again.signature, again.mean) == (result.signature, result.mean)
