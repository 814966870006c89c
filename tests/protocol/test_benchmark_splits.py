import json
from dataclasses import replace

import pytest

import splatscore
from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.splits import view_sets
from tests.support.datasets import numbered, write_colmap_text, write_nerfstudio
from tests.support.scenes import noisy, textured, write_folder


def positions(preset, views, kind="colmap", **axes):
    sets = view_sets(Dataset(kind=kind, views=views), replace(PRESETS[preset].protocol, **axes))
    return {split: [view.number for view in sets[split]] for split in ("train", "test")}


def frames(count, split=None):
    return [View(name=f"{k:03d}", picture=Picture(print), number=k, split=split) for k in range(count)]


def test_the_sparse_splits_are_those_of_fsgs_and_dngaussian(golden):
    recorded = json.loads((golden / "benchmarks/benchmark-metrics.json").read_text())["sparse_splits"]
    cases = [(name, case[name], case) for case in recorded["llff"] for name in ("fsgs", "dngaussian") if case[name]]
    cases += [("dngaussian-dtu", case["dngaussian"], case) for case in recorded["dtu"]]
    assert len(cases) > 30
    for preset, expected, case in cases:
        assert positions(preset, frames(case["photos"])[::-1], train_views=case["n"]) == expected


def test_the_sparse_splits_of_blender():
    views, test = frames(100, "train") + frames(200, "test"), list(range(0, 200, 8))
    assert positions("dngaussian", views, "blender") == {"train": [2, 16, 26, 55, 73, 76, 86, 93], "test": test}
    assert positions("fsgs", views, "blender") == {"train": list(range(8)), "test": test}


def test_the_dtu_split_refuses_another_number_of_views():
    with pytest.raises(InputError, match="49 views of a DTU scan, and this dataset has 48"):
        positions("dngaussian-dtu", frames(48))


def test_the_frames_of_slam_systems():
    assert positions("splatam", frames(21))["test"] == [0, 4, 9, 14, 19]
    assert positions("monogs", frames(21))["test"] == [0, 5, 10, 15]
    assert positions("monogs", frames(22))["test"] == [0, 5, 10, 15, 20]


@pytest.fixture
def sequence(tmp_path):
    renders = write_folder(tmp_path / "renders", {f"{k:03d}": noisy(textured(k), k) for k in range(17)})
    return renders, write_colmap_text(tmp_path / "data", numbered(17))


def test_monogs_leaves_out_its_keyframes(sequence, tmp_path):
    unknown = splatscore.evaluate(*sequence, protocol="monogs", metrics="psnr")
    assert (unknown.held_out, "keyframes-unknown" in [finding.code for finding in unknown.findings]) == (None, True)
    (tmp_path / "trj_final.json").write_text(json.dumps({"trj_id": [0, 3, 10], "trj_est": []}))
    known = splatscore.evaluate(
        *sequence, protocol="monogs", metrics="psnr", set={"keyframes": tmp_path / "trj_final.json"}
    )
    assert [view.name for view in known.views] == ["005", "015"]
    assert "trj_final" not in known.signature


def test_splatams_frames_are_not_held_out(sequence):
    result = splatscore.evaluate(*sequence, protocol="splatam", metrics="psnr", set="mask=none")
    assert ([view.name for view in result.views], result.held_out) == (["000", "004", "009", "014"], False)


def test_brush_splits_a_transforms_file_in_file_order_and_prefers_any_colmap_model(tmp_path):
    brush, names = PRESETS["brush"].protocol, numbered(9)[::-1]
    write_nerfstudio(tmp_path, names[1:] + names[:1])
    assert [view.name for view in view_sets(read_dataset(tmp_path, brush), brush)["test"]] == ["007", "008"]
    write_colmap_text(tmp_path, names[:2], photos=None, place="colmap/sparse/0")
    write_colmap_text(tmp_path, names, photos=None, place="colmap/sparse/1")
    assert [view.name for view in view_sets(read_dataset(tmp_path, brush), brush)["test"]] == ["000", "008"]
    assert read_dataset(tmp_path).kind == "nerfstudio"
