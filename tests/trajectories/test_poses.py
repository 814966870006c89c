import json

import numpy as np
import pytest

import splatscore
from splatscore.alignment.pairing import pair_poses
from splatscore.formats.trajectories import read_trajectory
from splatscore.model.errors import InputError
from tests.support.poses import OPENGL, moved_poses, random_path, similarity, tum_rows, with_noise
from tests.support.scenes import orbit_camera

REAL = ["fr1_xyz_rgbdslam", "fr1_xyz_orb_mono", "kitti_00_orb_first1000"]
TRUTH = random_path()
ESTIMATE = moved_poses(similarity((20, -50, 10), (1, 2, 3), 0.4), with_noise(TRUTH))
ONE_PAIR = [(0, 1)]


@pytest.fixture(params=REAL)
def real(request, data, golden):
    """Two trajectory files, and what the peers' own code computed from them."""
    expected = json.loads((golden / "trajectories.json").read_text())["pairs"][request.param]
    return [data / "trajectories" / expected[role] for role in ("estimate", "truth")], expected


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(("align", "key"), [("none", "unaligned"), ("rigid", "rigid"), ("similarity", "similarity")])
def test_standard_equals_evo(real, align, key):
    files, expected = real
    result, evo = splatscore.poses(*files, align=align, auc_pairs=ONE_PAIR), expected["evo"]
    assert result.pairs == expected["paired"]
    sources = {
        "ate": evo["ape"][key]["translation_m"],
        "ate_rotation": evo["ape"][key]["rotation_deg"],
        "rpe_translation": evo["rpe_1_frame"][key]["translation_m"],
        "rpe_rotation": evo["rpe_1_frame"][key]["rotation_deg"],
    }
    for name, theirs in sources.items():
        assert {statistic: getattr(result.statistics[name], statistic) for statistic in theirs} == pytest.approx(
            theirs, rel=1e-6
        )
        assert name == "ate_rotation" or result.mean[name] == pytest.approx(theirs["rmse"], rel=1e-6)


def test_each_preset_equals_its_papers_code(real):
    files, expected = real
    table = splatscore.poses(*files, auc_pairs=ONE_PAIR).by_preset
    assert table["monogs"]["ate"] == pytest.approx(expected["monogs"]["ate_rmse_m"], rel=1e-6)
    assert table["splatam"]["ate"] == pytest.approx(expected["splatam"]["ate_m"], rel=1e-5)
    for preset, theirs in ("cf-3dgs", expected["cf3dgs"]), ("instantsplat", expected["instantsplat"]):
        ours = splatscore.poses(*files, protocol=preset, auc_pairs=ONE_PAIR).mean
        assert table[preset].items() <= ours.items()
        assert (ours["ate"], ours["rpe_translation"]) == pytest.approx((theirs["ate"], theirs["rpe_t"]), rel=1e-4)
        # The papers' code takes an arccos of float32 values.
        assert ours["rpe_rotation"] == pytest.approx(theirs["rpe_r_deg"], abs=0.002)
    monocular = splatscore.poses(*files, protocol="monogs", align="similarity", auc_pairs=ONE_PAIR)
    assert monocular.mean["ate"] == pytest.approx(expected["monogs"]["ate_rmse_monocular_m"], rel=1e-6)


def test_both_forms_of_auc_equal_their_papers_code(real):
    files, expected = real

    def by_degrees(scores, like):
        return {degrees: scores[f"auc_{degrees}"] for degrees in like}

    theirs = expected["noposplat"]
    ours = splatscore.poses(*files, auc_pairs=theirs["paired_positions"]).mean
    assert by_degrees(ours, theirs["auc"]) == pytest.approx(theirs["auc"], abs=2e-4)

    pairs, theirs = pair_poses(*(read_trajectory(file, "") for file in files)), expected["anysplat"]
    ours = splatscore.poses(*(each.poses[theirs["paired_positions"]] for each in (pairs.estimate, pairs.truth))).auc
    for form, key in ("anysplat", "as_released_w2c"), ("steps", "given_c2w"):
        assert by_degrees(ours[form], theirs[key]["auc"]) == pytest.approx(theirs[key]["auc"], abs=1e-9)


def test_instantsplat_gives_a_perfect_estimate_an_error(real):
    files, expected = real
    truth = pair_poses(*(read_trajectory(file, "") for file in files)).truth.poses
    ours = splatscore.poses(truth, truth, protocol="instantsplat", auc_pairs=ONE_PAIR).mean
    theirs = expected["instantsplat"]["truth_against_itself"]
    assert ours["ate"] == pytest.approx(theirs["ate"], abs=1e-7)
    assert ours["rpe_translation"] == pytest.approx(theirs["rpe_t"], rel=1e-4)
    assert ours["rpe_rotation"] == pytest.approx(theirs["rpe_r_deg"], abs=0.002)


def test_the_default_scores_do_not_depend_on_the_estimates_frame():
    here, there = splatscore.poses(with_noise(TRUTH), TRUTH), splatscore.poses(ESTIMATE, TRUTH)
    assert here.mean["ate"] > 0.01 and there.mean == pytest.approx(here.mean)
    assert not there.findings
    assert "unaligned-trajectory" in codes(splatscore.poses(ESTIMATE, TRUTH, align="rigid"))


def test_a_signature_can_be_given_as_the_protocol():
    first = splatscore.poses(ESTIMATE, TRUTH, protocol="splatam", align="similarity")
    assert first.signature.startswith("splatam|align=similarity|pairs:30-of-30|")
    assert splatscore.poses(ESTIMATE, TRUTH, protocol=first.signature).mean == first.mean


ORBIT = np.array([orbit_camera(angle).camera_to_world for angle in np.linspace(0, 4, 12)])
MIXED = {"w2c": np.linalg.inv, "c2w-opengl": lambda p: p @ OPENGL, "w2c-opengl": lambda p: np.linalg.inv(p @ OPENGL)}


@pytest.mark.parametrize("convention", MIXED)
@pytest.mark.parametrize("role", ["estimate", "truth"])
@pytest.mark.parametrize("truth", [TRUTH, TRUTH[::8], ORBIT], ids=["curve", "four poses", "orbit"])
def test_a_mixed_up_convention_is_refused_and_the_named_option_fixes_it(truth, role, convention):
    right = {"estimate": moved_poses(similarity((20, -50, 10), (1, 2, 3), 0.4), with_noise(truth)), "truth": truth}
    wrong = right | {role: MIXED[convention](right[role])}
    with pytest.raises(InputError, match=f"--{role}-convention {convention}[ .]"):
        splatscore.poses(**wrong)
    fixed = splatscore.poses(**wrong, **{f"{role}_convention": convention})
    assert fixed.mean == pytest.approx(splatscore.poses(**right).mean)


def test_an_inverted_real_trajectory_is_refused(real):
    pairs = pair_poses(*(read_trajectory(file, "") for file in real[0]))
    with pytest.raises(InputError, match="--estimate-convention w2c"):
        splatscore.poses(np.linalg.inv(pairs.estimate.poses), pairs.truth.poses)


@pytest.mark.parametrize("size", [0.1, 0.5, 2])
@pytest.mark.parametrize("count", [3, 5, 30])
def test_a_bad_estimate_is_not_taken_for_a_mix_up(size, count):
    for seed in range(5):
        truth = random_path(count, seed)
        assert splatscore.poses(with_noise(truth, seed, size), truth).mean["ate"] > 0


@pytest.mark.parametrize(("positions", "cause"), [([1, 1, 1], "all the same"), (None, "straight line")])
def test_a_degenerate_path_is_refused_unless_it_needs_no_alignment(positions, cause):
    poses = TRUTH.copy()
    poses[:, :3, 3] = positions or np.outer(np.arange(len(poses)), [1, 2, 3])
    with pytest.raises(InputError, match=cause):
        splatscore.poses(poses, poses)
    assert splatscore.poses(poses, poses, align="none").mean["ate"] == 0


def test_too_few_pairs_are_refused():
    with pytest.raises(InputError, match="too few pairs of poses: 2"):
        splatscore.poses(ESTIMATE[:2], TRUTH[:2])
    with pytest.raises(InputError, match=r"29 poses.*has 30"):
        splatscore.poses(ESTIMATE[1:], TRUTH)


def test_times_pair_within_the_tolerance_and_after_the_offset():
    times = 1.3e9 + np.arange(30) / 10
    estimate, truth = tum_rows(ESTIMATE, times + 50.004)[::2], tum_rows(TRUTH, times)
    with pytest.raises(InputError, match="--time-offset"):
        splatscore.poses(estimate, truth)
    with pytest.raises(InputError, match=r"within 0\.003 s"):
        splatscore.poses(estimate, truth, time_offset=-50, max_time_difference=0.003)
    result = splatscore.poses(estimate[::-1], truth, time_offset=-50)
    assert result.mean == pytest.approx(splatscore.poses(ESTIMATE[::2], TRUTH[::2]).mean) and not result.findings
    assert "partial-trajectory" in codes(splatscore.poses(estimate[:8], truth, time_offset=-50))


def test_missing_poses_are_left_out_and_reported():
    truth = TRUTH.copy()
    truth[4] = -np.inf
    result = splatscore.poses(ESTIMATE, truth)
    assert result.mean == splatscore.poses(np.delete(ESTIMATE, 4, 0), np.delete(TRUTH, 4, 0)).mean
    assert "missing-poses" in codes(result)


@pytest.mark.slow
def test_results_work_in_compare_table_and_report(cli, tmp_path):
    for scene in range(3):
        truth = random_path(seed=scene)
        for method, size in ("base", 0.05), ("ours", 0.01):
            output = tmp_path / "results" / method / f"scene{scene}.json"
            splatscore.poses(with_noise(truth, scene, size), truth, name=method, output=output)
    folders = tmp_path / "results/base", tmp_path / "results/ours"
    rows = {row["metric"]: row for row in cli("compare", *folders, "--json").json["comparisons"]}
    assert rows["ate"]["verdict"] == "better"
    assert {row["method"]: row["rank"]["ate"] for row in cli("table", tmp_path / "results", "--json").json["rows"]} == {
        "ours": 1,
        "base": 2,
    }
    assert cli("report", output, "-o", tmp_path / "page.html").status == 0
    assert "Both paths" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_results_with_another_alignment_are_not_compared():
    with pytest.raises(InputError, match="align"):
        splatscore.compare(*(splatscore.poses(ESTIMATE, TRUTH, align=a, name=a) for a in ("rigid", "similarity")))
