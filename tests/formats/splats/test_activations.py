"""Models that store plain scales or opacities where most trainers store logarithms and logits."""

from dataclasses import replace

import numpy as np
import pytest

import splatscore
from tests.support.checkpoints import assert_same_splats, inria_columns, ply_bytes, raw_parameters
from tests.support.scenes import random_splats

SPLATS = random_splats(200)


def ply_of(splats=SPLATS, comments=(), **changed):
    return ply_bytes({"vertex": inria_columns(splats) | changed}, comments=comments)


def codes(model):
    return [finding.code for finding in model.findings]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "inputs", "psnr"),
    [
        ("plain-opacity", ["run", "data"], 40.105),
        ("plain-scales", ["model.ply", "data"], 39.359),
        ("antialiasing-comment", ["model.ply", "data"], 42.622),
    ],
)
def test_the_cases_get_their_right_scores(cases, case, inputs, psnr):
    result = splatscore.evaluate(*(cases / case / name for name in inputs), metrics="psnr")
    assert result.mean["psnr"] == pytest.approx(psnr, abs=0.002)


@pytest.mark.parametrize("unit", [0.01, 1, 30, 1000])
def test_plain_values_are_recognised_in_any_unit(read, unit):
    splats = replace(SPLATS, means=SPLATS.means * unit, scales=SPLATS.scales * unit)
    plain = {f"scale_{axis}": splats.scales[:, axis] for axis in range(3)}
    model = read("a.ply", ply_of(splats, opacity=splats.opacities, **plain))
    assert_same_splats(model, splats)
    assert codes(model) == ["plain-scales", "plain-opacity"]


@pytest.mark.parametrize("unit", [100, 1000])
def test_log_scales_that_are_all_positive_stay_logarithms(read, unit):
    splats = replace(SPLATS, means=SPLATS.means * unit, scales=SPLATS.scales * unit)
    assert splats.scales.min() > 1
    model = read("a.ply", ply_of(splats))
    assert_same_splats(model, splats)
    assert not model.findings


@pytest.mark.parametrize(
    ("column", "value", "dropped"), [("opacity", np.inf, 1), ("opacity", 1.0000001, 0), ("scale_1", -np.inf, 1)]
)
def test_one_odd_value_does_not_change_how_plain_values_are_read(read, column, value, dropped):
    plain = {f"scale_{axis}": SPLATS.scales[:, axis].copy() for axis in range(3)} | {"opacity": SPLATS.opacities.copy()}
    plain[column][-1] = value
    model = read("a.ply", ply_of(**plain))
    assert model.dropped == dropped and model.opacities.max() <= 1
    np.testing.assert_allclose(model.scales[:199], SPLATS.scales[:199], rtol=1e-6)
    np.testing.assert_allclose(model.opacities[:199], SPLATS.opacities[:199], rtol=1e-6)


def test_one_constant_opacity_beside_plain_scales_is_plain(read):
    plain = {f"scale_{axis}": SPLATS.scales[:, axis] for axis in range(3)}
    assert (read("a.ply", ply_of(opacity=np.ones(200), **plain)).opacities == 1).all()


def test_one_constant_logit_stays_a_logit(read):
    assert (read("a.ply", ply_of(opacity=np.zeros(200))).opacities == 0.5).all()


def test_a_logit_late_in_a_large_file_is_noticed(read):
    logits = np.linspace(0, 1, 20_000)
    logits[-1] = -2
    assert not read("a.ply", ply_of(random_splats(20_000, degree=0), opacity=logits)).findings


def test_a_flat_axis_in_every_splat_is_kept(read):
    model = read("a.ply", ply_of(scale_2=np.full(200, -np.inf)))
    assert (model.dropped, model.scales[:, 2].max()) == (0, 0)


def test_declared_parameters_are_read_as_declared_with_a_warning():
    means, log_scales, quats, _, sh, _ = raw_parameters(SPLATS)
    log_scales[5, 1] = -np.inf
    model = splatscore.splats_from_parameters(
        means=means, log_scales=log_scales, quats=quats, opacity_logits=SPLATS.opacities, sh=sh
    )
    assert model.opacities.min() >= 0.5 and model.dropped == 1
    assert [(finding.code, finding.severity) for finding in model.findings] == [("plain-opacity", "warning")]


@pytest.mark.parametrize(
    ("comment", "setting"),
    [
        ("postshot.anti_aliasing=1", "on"),
        ("postshot.anti_aliasing=0", "off"),
        ("Antialiasing: true", "on"),
        ("antialiased 0", "off"),
        ("antialiased 12 views", None),
    ],
)
def test_comments_record_antialiasing(read, comment, setting):
    assert read("a.ply", ply_of(comments=[comment])).drawing.get("antialiasing") == setting


def test_a_linear_opacity_above_one_is_clamped_with_a_warning(read):
    model = read("a.ply", ply_of(opacity_linear=SPLATS.opacities * 1.5))
    np.testing.assert_allclose(model.opacities, np.minimum(SPLATS.opacities * 1.5, 1), rtol=1e-6)
    assert codes(model) == ["opacity-above-one"]


def test_plain_opacities_may_lie_slightly_outside_their_range(read):
    model = read("a.ply", ply_of(opacity=np.r_[-0.001, 1.01, SPLATS.opacities[2:]]))
    np.testing.assert_allclose(model.opacities, np.r_[0, 1, SPLATS.opacities[2:]], rtol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        *("t", "scale_t", "scale_t_0", "t_scale", "t_mu", "sigma_t_raw", "time_center", "trbf_center", "f_t_0"),
        *("motion_0", "velocity_x", "vel_x", "rot_r_0", "xyz_disp_0", "delta_x_t0", "pos_params_0", "coefs_0"),
    ],
)
def test_splats_with_a_parameter_of_time_are_refused(read, name):
    with pytest.raises(splatscore.InputError, match=rf"move with time \({name}\)"):
        read("a.ply", ply_of(**{name: np.ones(200)}))


def test_dynamic_splats_without_the_usual_properties_are_not_called_a_point_cloud(read):
    with pytest.raises(splatscore.InputError, match="move with time"):
        read("a.ply", ply_bytes({"vertex": dict.fromkeys(["motion_xyz_0_0", "motion_opacity"], np.ones(200))}))


def test_static_splats_may_have_other_properties(read):
    names = "semantic_0", "type", "timestamp", "t_dc_0", "t_rest_0", "tx", "f_thermal_0", "scale_thermal", "embedding_0"
    assert_same_splats(read("a.ply", ply_of(**dict.fromkeys(names, np.ones(200)))), SPLATS)


def test_plain_scales_that_training_pushed_below_zero_keep_their_size(read):
    small = replace(SPLATS, scales=SPLATS.scales / 10)
    signs = np.where(np.arange(200) % 20, 1, -1)
    model = read("a.ply", ply_of(small, **{f"scale_{axis}": small.scales[:, axis] * signs for axis in range(3)}))
    assert_same_splats(model, small)


@pytest.mark.parametrize("full", [100, 255])
def test_opacities_as_percentages_or_bytes_are_refused(read, full):
    with pytest.raises(splatscore.InputError, match="percentages or bytes"):
        read("a.ply", ply_of(opacity=np.rint(SPLATS.opacities * full)))


def test_a_model_that_was_pruned_to_its_opaque_splats_keeps_its_logits(read):
    opaque = replace(SPLATS, opacities=np.linspace(0.5, 0.9999, 200, dtype=np.float32))
    assert_same_splats(read("a.ply", ply_of(opaque)), opaque)
