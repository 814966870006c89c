import json
from itertools import product

import numpy as np
import pytest
import scipy.stats

from splatscore import InputError, ablate, save
from tests.support.results import codes, result_of

CELLS = list(product((0, 1), repeat=2))


def rows_of(score, metric="psnr", words=(0, 1)):
    return [{"a": words[a], "b": words[b], metric: score(a, b)} for a, b in CELLS]


def by_factors(answer):
    return {"×".join(effect.factors): effect for effect in answer.effects}


def test_gaussianpro(data, cli):
    answer = cli("ablate", data / "papers/gaussianpro_ablation.csv", "--factors", "propagation,planar", "--json").json
    assert [effect["value"] for effect in answer["effects"]] == pytest.approx([0.805, 0.345, -0.29])
    assert [effect["value"] for effect in answer["conditional"]] == pytest.approx([0.95, 0.66, 0.49, 0.2])
    assert (answer["effects"][2]["reading"], answer["effects"][2]["low"]) == ("overlapping", None)


@pytest.mark.parametrize(
    ("metric", "joint", "reading"),
    [("psnr", 0.2, "synergistic"), ("lpips", 0.2, "overlapping"), ("psnr", 0, "additive")],
)
def test_interactions_are_signed_by_direction(metric, joint, reading):
    answer = ablate(rows_of(lambda a, b: 0.1 + 0.1 * a + 0.7 * b + joint * a * b, metric), factors="a,b")
    assert by_factors(answer)["a×b"].reading == reading
    assert "no-interval" in codes(answer)


def test_three_factors_agree_with_a_regression():
    cells = np.array(list(product((0, 1), repeat=3)))
    scores = np.random.default_rng(0).normal(size=8)
    rows = [dict(zip("abc", cell, strict=True), psnr=score) for cell, score in zip(cells, scores, strict=True)]
    effects = by_factors(ablate(rows, factors=["a", "b", "c"]))
    design = [(cells - 0.5)[:, ["abc".index(factor) for factor in name.split("×")]].prod(axis=1) for name in effects]
    fitted = np.linalg.solve(np.column_stack([np.ones(8), *design]), scores)[1:]
    assert [effect.value for effect in effects.values()] == pytest.approx(fitted)


def test_views_give_an_interval(tmp_path):
    scores = np.random.default_rng(1).normal(25, 0.2, (2, 2, 6)) + np.array([[0, 1], [1, 1.1]])[..., None]
    results = {cell: result_of(psnr=scores[cell]) for cell in CELLS}
    found = by_factors(ablate(results, factors="a,b"))["a×b"]
    peer = scipy.stats.ttest_1samp(scores[1, 1] - scores[1, 0] - scores[0, 1] + scores[0, 0], 0)
    assert (found.low, found.high, found.reading) == (*map(pytest.approx, peer.confidence_interval()), "overlapping")
    for (a, b), result in results.items():
        save(result, tmp_path / f"{a}{b}.json")
    (tmp_path / "cells.csv").write_text("a,b,result\n" + "".join(f"{a},{b},{a}{b}.json\n" for a, b in CELLS))
    assert by_factors(ablate(tmp_path / "cells.csv", factors="a,b"))["a×b"] == found


@pytest.mark.parametrize(
    "words", [("off", "ON"), ("", "✓"), ("✗", "✓"), ("", "x"), (False, True), (2, 16), ("none", "dense")]
)
def test_levels_as_people_write_them(words):
    answer = ablate(rows_of(lambda a, b: 2 * a + b, words=words)[::-1], factors="a,b")
    assert [effect.value for effect in answer.effects] == [2, 1, 0]


def test_a_missing_combination_and_a_third_level_are_named():
    rows = rows_of(lambda a, b: a + b)
    with pytest.raises(InputError, match=r"\(a=1, b=1\)"):
        ablate(rows[:3], factors="a,b")
    with pytest.raises(InputError, match=r"\(a=1, b=1\) has no psnr"):
        ablate([*rows[:3], {"a": 1, "b": 1, "psnr": None}], factors="a,b")
    with pytest.raises(InputError, match="a takes the values '0', '1', '2'"):
        ablate([*rows, {"a": 2, "b": 0, "psnr": 1}], factors="a,b")


def test_combinations_must_be_comparable():
    results = {cell: result_of(psnr=[1, 2], axes={"clamp": cell != (1, 1)}) for cell in CELLS}
    with pytest.raises(InputError, match="clamp"):
        ablate(results, factors="a,b")


def test_unequal_training_is_flagged(tmp_path):
    def cell(name, place=0.0, points=b"ply", iteration=30000):
        (tmp_path / name).mkdir()
        (tmp_path / name / "cameras.json").write_text(
            json.dumps([{"position": [place, 0, 0], "rotation": np.eye(3).tolist()}])
        )
        (tmp_path / name / "input.ply").write_bytes(points)
        return result_of(psnr=[1, 2], inputs={"prediction": {"run": str(tmp_path / name), "iteration": iteration}})

    base, flags = cell("base"), {"unequal-poses", "unequal-initial-points", "unequal-training-budget"}
    assert not flags & codes(ablate({0: base, 1: cell("same")}, factors="a"))
    assert flags <= codes(ablate({0: base, 1: cell("other", 0.1, b"more", 7000)}, factors="a"))


def test_repeats_are_seeds_but_other_methods_are_not():
    rows = [row | {"run": k, "psnr": row["psnr"] + k / 10} for row in rows_of(lambda a, b: a + b) for k in range(2)]
    assert ablate(rows, factors="a,b").unit == "seed"
    with pytest.raises(InputError, match="mix the methods m0, m1"):
        ablate([row | {"method": f"m{row['run']}"} for row in rows], factors="a,b")


def test_a_scene_that_is_left_out_as_infinite_is_named():
    scores = {"garden": lambda a, b: a + b, "room": lambda a, b: a + b, "blank": lambda a, b: np.inf if a else 30}
    answer = ablate([row | {"scene": scene} for scene in scores for row in rows_of(scores[scene])], factors="a,b")
    assert by_factors(answer)["a"].value == 1
    assert [f.evidence["views"] for f in answer.findings if f.code == "infinite-score"] == [["blank"]]
