import json
import shutil

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError, evaluate, read_dataset, split
from tests.support.results import codes, result_of
from tests.support.scenes import write_blender_scene


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    write_blender_scene(folder, test_views=6, train_views=23, width=32, height=24)
    return folder


@pytest.fixture
def scene(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "scene")


def test_one_name_in_every_split_is_no_overlap_and_gaps_are_exact(clean):
    answer = split(clean)
    assert (answer.counts, answer.overlaps) == ({"train": 23, "test": 6}, [])
    cameras = {f"{view.split}/{view.name}": view.camera for view in read_dataset(clean).views}
    for gap in answer.gaps:
        own = cameras[gap.name]
        distance, name = min((np.linalg.norm(c.position - own.position), n) for n, c in cameras.items() if "train" in n)
        angle = np.degrees(np.arccos(own.world_to_camera[2, :3] @ cameras[name].world_to_camera[2, :3]))
        assert (gap.nearest, gap.distance, gap.angle) == (name, pytest.approx(distance), pytest.approx(angle))


def test_each_kind_of_overlap_is_found_and_kept_out_of_the_harder_split(scene, tmp_path):
    train, test = (json.loads((scene / f"transforms_{name}.json").read_text()) for name in ("train", "test"))
    PIL.Image.open(scene / "train/r_3.png").save(scene / "test/r_1.png", compress_level=9)
    test["frames"][2]["transform_matrix"] = np.add(
        train["frames"][5]["transform_matrix"], np.eye(4, k=3) * 1e-4
    ).tolist()
    test["frames"][3]["file_path"] = "./train/r_20"
    (scene / "transforms_test.json").write_text(json.dumps(test))
    answer = split(scene, harder=tmp_path / "hard.txt", test_views=14)
    assert {(overlap.kind, overlap.views[0].removeprefix("train/")) for overlap in answer.overlaps} == {
        ("pixels", "r_3"),
        ("pose", "r_5"),
        ("path", "r_20"),
        ("pixels", "r_20"),
    }
    assert "leakage" in codes(answer)
    for overlap in answer.overlaps:
        assert not ({*overlap.views} & {*answer.harder.test} and {*overlap.views} & {*answer.harder.train})


def test_scores_are_set_against_the_gap(clean):
    distances = [gap.distance for gap in split(clean).gaps]
    answer = split(clean, result=result_of(psnr=30 - np.array(distances)))
    trend = answer.trend
    assert f"{trend.bands[0].score:.3f}" in str(answer) and "-1.00 with distance" in str(answer)
    assert trend.distance_correlation == pytest.approx(-1)
    assert trend.bands[0].score == pytest.approx(30 - np.mean(sorted(distances)[:2]))
    with pytest.raises(InputError, match="r_6"):
        split(clean, result=result_of(psnr=[30] * 7))


def test_a_harder_split_is_harder_and_eval_takes_it(clean, tmp_path, cli):
    file = tmp_path / "hard.txt"
    answer = cli("split", clean, "--harder", file, "--json").json
    test, train = (path.read_text().split() for path in (file, tmp_path / "hard.train.txt"))
    assert (len(test), len(train), set(test) & set(train)) == (6, 23, set())
    assert split(clean, split=str(file)).median_distance == pytest.approx(answer["harder"]["median_distance"])
    assert answer["harder"]["median_distance"] >= 2 * answer["median_distance"]
    result = evaluate(clean / "model.ply", clean, split=str(file), metrics="psnr")
    assert "split:list|views:6" in result.signature
    assert split(clean, split=str(file), result=result).trend.bands


def test_a_file_of_the_dataset_is_never_overwritten(scene, cli):
    file = scene / "transforms_test.json"
    before = file.read_bytes()
    assert cli("split", scene, "--harder", file).status == cli("split", scene, "-o", file).status == 2
    assert file.read_bytes() == before


def test_inrias_numbered_scores_find_their_views(data):
    run = data / "metrics/bicycle-mip-splatting"
    recorded = json.loads((run / "per_view.json").read_text())["ours_30000"]["PSNR"]
    gaps = split(run, result=run / "per_view.json").gaps
    assert [gap.score for gap in sorted(gaps, key=lambda gap: gap.name)] == [
        recorded[name] for name in sorted(recorded)
    ]


def test_a_run_that_trained_on_the_harder_views_is_refused(clean, tmp_path):
    (tmp_path / "run/point_cloud/iteration_1").mkdir(parents=True)
    shutil.copy(clean / "model.ply", tmp_path / "run/point_cloud/iteration_1/point_cloud.ply")
    (tmp_path / "run/cfg_args").write_text("Namespace(eval=True)")
    written = split(clean, harder=tmp_path / "hard.txt").harder
    with pytest.raises(InputError, match="it trained on"):
        evaluate(tmp_path / "run", clean, split=written.test_file, metrics="psnr")
