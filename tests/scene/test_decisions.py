"""Each decision names its source, and a claim needs evidence."""

import json

import pytest

from tests.support import runs
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder


def sources(result):
    return {name: decision.source for name, decision in result.decisions.items()}


def test_a_bare_model(tmp_path, score):
    model = write_blender_scene(tmp_path)
    result, on_black = score(model, tmp_path), score(model, tmp_path, background="black", resolution=2, split="train")
    assert sources(result) == {
        **dict.fromkeys(["cameras", "split", "resolution"], "dataset"),
        "background": "assumed",
        **dict.fromkeys(["world_frame", "antialiasing"], "measured"),
    }
    assert result.decisions["split"].text == "4 test views, from the dataset's own split"
    assert [sources(on_black)[name] for name in ("split", "resolution", "background")] == ["flag"] * 3
    assert (result.held_out, on_black.held_out) == (True, False)


def test_an_assumed_background_shows_the_score_of_the_other(tmp_path, score):
    model = write_blender_scene(tmp_path)
    other = score(model, tmp_path, background="black").mean["psnr"]
    expected = f"white, assumed (on black: {other:.2f} dB; use --background black)"
    assert score(model, tmp_path).decisions["background"].text == expected


def test_with_many_views_that_score_is_estimated(tmp_path, score):
    model = write_blender_scene(tmp_path, test_views=26)
    shown = float(score(model, tmp_path).decisions["background"].text.partition("about ")[2].split()[0])
    assert shown == pytest.approx(score(model, tmp_path, background="black").mean["psnr"], abs=0.15)


def test_a_run_is_the_source_of_what_it_records(tmp_path, capture, score):
    result = score(runs.write_gsplat_run(tmp_path, capture, test_every=5))
    assert {sources(result)[name] for name in ("cameras", "split", "resolution", "background", "antialiasing")} == {
        "run"
    }
    assert (result.decisions["world_frame"].value, result.held_out) == ("gsplat", True)
    assert not result.findings
    assert json.loads(json.dumps(result.to_dict()))["decisions"]["split"]["value"] == "test"


def test_a_convention_does_not_show_that_views_were_held_out(tmp_path, capture, score):
    folders = (write_folder(tmp_path / name, {"a": noisy(textured(0), k)}) for k, name in enumerate("ab"))
    assert score(capture.splats, capture.path).held_out is score(*folders).held_out is None


def test_only_recorded_scores_show_that_a_preset_reproduces_a_run(tmp_path, capture, score):
    def trainer(name, **options):
        return score(runs.write_inria_run(tmp_path / name, capture, **options)).decisions["trainer"]

    assert "applies its scoring rules" in trainer("stock").text
    assert trainer("fork", densify_with_edges=True).text == "unknown; its files resemble those of inria-2023"
    assert "--protocol inria-2023 reproduces" in trainer("scored", densify_with_edges=True, rendered=[30000]).text
    views = {f"{index:05d}.png": 12.0 for index in range(3)}
    (tmp_path / "scored/per_view.json").write_text(json.dumps({"ours_30000": {"PSNR": views}}))
    result = score(tmp_path / "scored")
    assert (result.decisions["trainer"].source, runs.codes(result)) == ("assumed", {"recorded-differs"})


@pytest.mark.parametrize(("cameras", "held_out"), [(True, True), (False, None)])
def test_a_run_without_its_options(tmp_path, capture, score, cameras, held_out):
    run = runs.write_inria_run(tmp_path, capture)
    for name in ["cfg_args"] if cameras else ["cfg_args", "cameras.json"]:
        (run / name).unlink()
    result = score(run, capture.path)
    assert (result.held_out, "holdout-unknown" in runs.codes(result)) == (held_out, not cameras)


def test_a_rule_that_takes_training_views_of_the_dataset_gets_a_warning(tmp_path, score):
    result = score(write_blender_scene(tmp_path), tmp_path, split="every-2")
    (warning,) = (finding for finding in result.findings if finding.code == "training-views")
    assert result.held_out is False
    assert warning.evidence["count"] == sum(view.name.startswith("train/") for view in result.views) > 0
