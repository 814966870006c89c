"""A model that compression has made weak is scored in the dataset's frame, and is not called misplaced."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from splatscore import InputError, Protocol
from splatscore.formats.splats.detect import read_splats
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.formats.splats.motion import moved
from splatscore.scene.opening import open_scene
from tests.support import runs
from tests.support.runs import codes


def subset(splats, kept):
    return replace(
        splats, **{name: getattr(splats, name)[kept] for name in ("means", "scales", "quats", "opacities", "sh")}
    )


def compressed(splats, how, amount):
    if how == "bits":
        low, step = splats.means.min(axis=0), np.ptp(splats.means, axis=0) / (2**amount - 1)
        return replace(splats, means=low + np.round((splats.means - low) / step) * step)
    area = np.sort(splats.scales)[:, 1:].prod(axis=1) if how == "importance" else 1
    return subset(splats, np.argsort(-splats.opacities * area)[: int(len(splats) * amount)])


CAN = "trainer-runs/inria-2024-can/run/point_cloud/iteration_200/point_cloud.ply", "trainer-runs/inria-2024-can/dataset"
LEGO = "checkpoints/lego-gsplat/lego.ply", "checkpoints/lego-gsplat"
ROOM = "checkpoints/re10k-globalsplat/322261824c4a3003/model.ply", "checkpoints/re10k-globalsplat/322261824c4a3003"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paths", "how", "amount"),
    [
        (LEGO, "importance", 0.01),
        (ROOM, "opacity", 0.1),
        (CAN, "importance", 0.01),
        (CAN, "opacity", 0.01),
        (CAN, "bits", 5),
    ],
)
def test_a_compressed_model_stays_in_the_datasets_frame(data, score, paths, how, amount):
    model, dataset = (data / path for path in paths)
    result = score(compressed(read_splats(model), how, amount), dataset, set="antialiasing=off")
    assert (result.decisions["world_frame"].value, "frame-mismatch" in codes(result)) == ("dataset", False)


@pytest.mark.slow
def test_a_coarse_model_that_lies_nearer_to_another_frame_is_not_assumed_to_be_in_the_datasets(capture):
    model = compressed(moved(capture.splats, runs.gsplat_transform(capture)), "bits", 1)
    with pytest.raises(InputError, match="world frame"):
        open_scene(model, capture.path)


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 5])
def test_a_few_splats_are_scored_where_they_stand(capture, score, count):
    model = subset(capture.splats, slice(count))
    options = {"set": "antialiasing=off", "background": "black"}
    assert (
        score(model, capture.path, **options)["psnr"] == score(model, capture.path, transform="none", **options)["psnr"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("part", ["means", "scales"])
def test_a_noisy_or_swollen_plain_model_gets_no_antialiasing(data, part):
    splats = read_splats(data / LEGO[0])
    noise = np.random.default_rng(0).normal(0, 0.01, splats.means.shape).astype(np.float32)
    damaged = {"means": splats.means + noise, "scales": splats.scales * 1.2}
    assert open_scene(replace(splats, **{part: damaged[part]}), data / LEGO[1]).protocol.antialiasing == "off"


@pytest.mark.slow
def test_a_noisy_model_that_was_trained_with_antialiasing_keeps_it(tmp_path):
    splats = runs.write_capture(tmp_path, protocol=Protocol(antialiasing="on"), size=0.05).splats
    noise = np.random.default_rng(0).normal(0, 0.02, splats.means.shape).astype(np.float32)
    assert open_scene(replace(splats, means=splats.means + noise), tmp_path).protocol.antialiasing == "on"


@pytest.mark.slow
def test_a_runs_checkpoint_is_called_misplaced_only_if_it_is(data, tmp_path, score):
    folder = data / "trainer-runs/inria-2023-lego"
    splats, run = read_splats(folder / "run/point_cloud/iteration_200/point_cloud.ply"), tmp_path / "run"
    run.mkdir()
    for name in "cfg_args", "cameras.json":
        shutil.copyfile(folder / "run" / name, run / name)
    checkpoint = run / "point_cloud/iteration_200/point_cloud.ply"
    write_inria_ply(checkpoint, subset(splats, np.arange(0, len(splats), 10)))
    for transform in None, "none":
        assert "frame-mismatch" not in codes(score(run, folder / "dataset", transform=transform))
    write_inria_ply(checkpoint, moved(splats, runs.similarity(np.eye(3)[[1, 2, 0]], [1, 0, 1])))
    findings = {finding.code: finding for finding in score(run, folder / "dataset").findings}
    assert findings["frame-mismatch"].fix.startswith("Give the dataset as it was")
