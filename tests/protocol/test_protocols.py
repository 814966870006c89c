from dataclasses import replace
from pathlib import Path

import pytest

import splatscore
from splatscore.formats.protocol_file import find_protocol
from splatscore.model.errors import InputError
from splatscore.protocol.axes import AXES, Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.signature import incomparable
from splatscore.protocol.values import format_value, parse_settings
from tests.support.scenes import noisy, textured

TRUTH = textured(0)
RENDER = noisy(TRUTH, 0)


def scored(truth=TRUTH, **options):
    return splatscore.evaluate(RENDER, truth, **{"metrics": "psnr,ssim", **options})


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_every_value_reads_back_as_it_prints(preset):
    texts = [f"{axis}={format_value(value)}" for axis, value in vars(preset.protocol).items()]
    assert Protocol(**parse_settings(texts)) == preset.protocol


def test_values_as_people_type_them():
    assert parse_settings(["Background = #FF0000", "color-space=Linear", "clamp=no", "antialiasing=true"]) == {
        "truth_background": (1, 0, 0),
        "render_background": (1, 0, 0),
        "colour_space": "linear",
        "clamp": False,
        "antialiasing": "on",
    }


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--set", "quantizr=none"], "Did you mean quantiser"),
        (["--set", "quantiser=flor"], "Did you mean floor"),
        (["--set", "quantiser"], "AXIS=VALUE"),
        (["--set", "dilation=nan"], "from 0 to 100"),
        (["--set", "background=255,255,255"], "R,G,B from 0 to 1"),
        (["--protocol", "inria-2025"], "Did you mean inria-202"),
        (["--metrics", "psnr,sim"], "Did you mean ssim"),
    ],
)
def test_a_mistake_gets_the_nearest_valid_names(cli, tmp_path, arguments, hint):
    outcome = cli("eval", tmp_path, tmp_path, *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert hint in outcome.err


def test_a_toml_file_sets_axes_on_a_preset(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(
        b'\xef\xbb\xbfpreset = "brush"\r\nclamp = true\r\ntruth_background = [1, 0.5, 0]\r\n[ssim]\r\nk1 = 0.02\r\n'
    )
    preset, settings = find_protocol(file)
    assert (preset.name, settings) == ("brush", {"clamp": True, "truth_background": (1, 0.5, 0), "ssim_k1": 0.02})
    file.write_text("clmp = true")
    with pytest.raises(InputError, match=r"mine.toml: Unknown axis 'clmp'. Did you mean clamp"):
        find_protocol(file)


def test_a_signature_reproduces_its_result():
    first = scored(protocol="inria-2023", set={"ssim_border": "mirror", "crop_border": 3}, background="white")
    assert first.signature.startswith("inria-2023|background=white|crop_border=3|ssim_border=mirror|split:all|views:1|")
    again = scored(protocol=first.signature)
    assert (again.signature, again.mean) == (first.signature, first.mean)


def test_comparability_follows_what_can_move_the_scores():
    plain = scored()
    assert not incomparable(plain, scored(set="near=0.5"))
    assert not incomparable(plain, scored(set="lpips_input=unit"))
    assert not incomparable(plain, scored(set="ssim_border=zero"), ["psnr"])
    assert incomparable(plain, scored(set="ssim_border=zero")) == ["ssim_border (valid against zero)"]
    assert incomparable(plain, scored(noisy(TRUTH, 1, 1))) == ["the prepared ground truth"]
    assert "the views" in incomparable(plain, replace(plain, views=[replace(plain.views[0], name="other")]))[0]


def test_the_command_lists_shows_and_diffs(cli):
    assert [item["name"] for item in cli("protocols", "--json").json["protocols"]] == list(PRESETS)
    assert all(axis in cli("protocols", "brush").out for axis in AXES)
    assert cli("protocols", "inria-2023", "inria-log", "--json").json["differing"] == ["quantiser", "psnr_pooling"]


def test_the_manuals_tables_are_the_generated_ones():
    from scripts.write_protocol_tables import with_current_tables

    page = (Path(__file__).parents[2] / "docs/reference/protocols.md").read_text(encoding="utf-8")
    assert "| splat-rs |" in page
    assert with_current_tables(page) == page, "run python scripts/write_protocol_tables.py"
