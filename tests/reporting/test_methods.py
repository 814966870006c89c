from dataclasses import replace

import pytest

from splatscore import compare, evaluate
from splatscore.protocol.axes import AXES, axes_of
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.values import choices_of
from splatscore.reporting.answers.methods import methods_paragraph
from splatscore.reporting.page.parts import Passage
from splatscore.results.answer import plain
from tests.support.reports import scored_methods
from tests.support.scenes import write_blender_scene


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Its signature stays the same whatever the axes, so that only the prose can tell them apart."""
    model = write_blender_scene(tmp_path_factory.mktemp("scene"))
    result = evaluate(model, model.parent, metrics="psnr,ssim")
    return replace(result, mean=result.mean | {"lpips": 0.1})


def under(result, **axes):
    return methods_paragraph(replace(result, protocol=result.protocol | plain(axes)))


def test_the_standard_paragraph_states_what_papers_leave_out(drawn):
    text = methods_paragraph(drawn)
    for words in "4 test views", "on white", "rounded to 8 bits", "no padding", "VGG16 with inputs in [−1, 1]":
        assert words in text
    assert text.endswith(f"Signature: {drawn.signature}.")
    assert "Further settings" not in text


def test_a_trainers_settings_are_described(drawn):
    inria = methods_paragraph(replace(drawn, protocol=plain(PRESETS["inria-2023"].protocol)))
    for words in "zero padding", "inputs in [0, 1]", "width limited to 1600 pixels", "truth_alpha=floor64":
        assert words in inria


@pytest.mark.parametrize("axis", axes_of("truth", "rasteriser", "pair", "metric"))
def test_every_value_of_every_axis_reads_differently(drawn, axis):
    default = AXES[axis].default
    values = choices_of(axis) or [default, "other" if isinstance(default, str) else 7]
    assert len({under(drawn, **{axis: value}) for value in values}) == len(values)


def test_models_that_are_rendered_differently_are_named(drawn):
    other = replace(drawn, name="mip", protocol=drawn.protocol | {"antialiasing": "on"})
    assert "The splats of mip are rendered with antialiasing on" in methods_paragraph(drawn, other)


def test_a_comparison_adds_its_statistics_and_latex_gets_names_as_text(tmp_path):
    results = scored_methods(tmp_path, {r"a_1 \input{x} 5%": 9, "b": 4, "c": 3})
    text = methods_paragraph(*results, comparison=compare(*results))
    assert "Holm-corrected over 2 candidates" in text
    assert "leave out training noise" in text
    latex = Passage(text).latex
    assert r"a\_1 \textbackslash{}input\{x\} 5\%" in latex
    assert "We report PSNR and SSIM" in latex
    assert latex.isascii()
