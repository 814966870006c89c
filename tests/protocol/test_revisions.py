from dataclasses import replace

import pytest

import splatscore
from splatscore.formats.protocol_file import find_protocol
from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.protocol.signature import incomparable
from tests.support.scenes import noisy, textured

TRUTH = [textured(seed) for seed in range(3)]
RENDERS = [noisy(truth, 0, 20) for truth in TRUTH]


def scored(**options):
    return splatscore.evaluate(RENDERS, TRUTH, metrics="psnr", no_diagnosis=True, **options)


def as_released(result):
    """Describe the result as 0.1.0 did, when gsplat's fit was called affine."""
    signature = result.signature.replace("inverse-affine", "affine").rpartition("|")[0] + "|v0.1.0"
    protocol = {axis: "affine" if value == "inverse-affine" else value for axis, value in result.protocol.items()}
    return replace(result, signature=signature, protocol=protocol)


def other_model(result):
    return replace(result, mean={"psnr": result["psnr"] - 1}, inputs={"prediction": {"kind": "splats"}})


def test_a_stored_affine_result_is_read_as_inverse_affine(tmp_path):
    inverse, affine = (scored(set={"colour_correction": name}) for name in ("inverse-affine", "affine"))
    splatscore.save(as_released(inverse), tmp_path / "old.json")
    old = splatscore.load_result(tmp_path / "old.json")
    assert not incomparable(old, inverse)
    assert incomparable(old, affine) == ["colour_correction (inverse-affine against affine)"]
    assert not incomparable(old, affine, ["psnr"])
    assert scored(protocol=as_released(inverse).signature).mean == inverse.mean != affine.mean


def test_a_stored_affine_table_is_not_compared_with_the_new_affine(cli, tmp_path):
    inverse, affine = (scored(set={"colour_correction": name}) for name in ("inverse-affine", "affine"))
    for name, result in {"old": as_released(inverse), "inverse": inverse, "affine": affine}.items():
        splatscore.save(result, tmp_path / f"{name}.csv")
    assert cli("compare", tmp_path / "old.csv", tmp_path / "inverse.csv").status == 0
    refused = cli("compare", tmp_path / "old.csv", tmp_path / "affine.csv", "--metrics", "cc/psnr")
    assert (refused.status, "inverse-affine against affine" in refused.err) == (2, True)


def test_an_old_signature_keeps_the_values_that_its_preset_had():
    record = "split:test|views:3|truth:01234567"
    assert find_protocol(f"lichtfeld|{record}|v0.1.0")[1]["truth_alpha"] == "drop"
    assert find_protocol(f"lichtfeld|{record}|v0.2.0")[1]["truth_alpha"] == "premultiply"


def test_a_result_from_before_a_fix_that_may_affect_it_is_refused():
    new = scored()
    old, misread = as_released(other_model(new)), replace(new, findings=[Finding("plain-opacity", "info", "")])
    assert not incomparable(as_released(new), misread)
    assert not incomparable(old, new)
    assert not incomparable(new, misread)
    assert incomparable(old, misread) == incomparable(misread, old)
    assert "plain opacities" in incomparable(old, misread)[0]


@pytest.mark.parametrize(
    ("name", "decision", "is_refused"),
    [
        ("pairing", Decision("order", "measured"), True),
        ("pairing", Decision("name", "dataset"), False),
        ("dilation", Decision(0.05, "measured"), True),
        ("antialiasing", Decision("on", "measured", "on, measured on 2 scored views"), True),
        ("antialiasing", Decision("on", "measured", "on, measured on 2 training views"), False),
        ("antialiasing", Decision("on", "assumed", "on, assumed"), True),
    ],
)
def test_a_decision_that_0_1_could_not_make_bars_the_comparison(name, decision, is_refused):
    new = scored()
    old = as_released(other_model(new))
    assert bool(incomparable(old, replace(new, decisions={name: decision}))) == is_refused


def test_one_prediction_with_two_scores_is_refused_only_across_versions():
    new = scored()
    moved = replace(new, mean={"psnr": new.mean["psnr"] + 0.01})
    assert "the score of this prediction" in incomparable(as_released(moved), new)[0]
    assert not incomparable(moved, new)
