"""The time that `suite` and `table` save by sharing ground truth and by reusing results, and their serial share."""

import itertools
import json
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import DATA, Row, race, run_splatscore
from splatscore import evaluate, suite, table
from splatscore.formats.folders import list_pictures
from splatscore.model.benchmarks import BENCHMARKS
from splatscore.model.suite import Method, SceneSet, Suite
from tests.support.runs import write_cfg_args
from tests.support.scenes import noisy, textured, write_folder

METHODS = [f"method-{number}" for number in range(5)]


def real_images(count):
    """Return real images if they are at hand. Neither kind has flat areas that LPIPS could skip."""
    if folder := next(DATA.glob("runs/kitchen-corgs/kitchen_7/test/*/gt"), None):
        return [picture.read() for picture in list(list_pictures(folder).values())[:count]]
    return [textured(seed, 520, 779) for seed in range(count)]


def write_scene(folder, scene, images):
    write_folder(folder / "truth" / scene, dict(enumerate(images)))
    for seed, method in enumerate(METHODS):
        write_folder(folder / method / scene, {view: noisy(image, seed, 4 + seed) for view, image in enumerate(images)})


def shared_truth(folder):
    write_scene(folder, "kitchen", real_images(4))
    methods = {method: Method(prediction="{method}/{scene}") for method in METHODS}
    stated = Suite(folder=folder, methods=methods, datasets={"one": SceneSet(truth="truth/{scene}")})
    fresh = (folder / f"out-{number}" for number in itertools.count())

    def together():
        assert not suite(stated, output=next(fresh)).failed

    def apart():
        for method in METHODS:
            evaluate(folder / method / "kitchen", folder / "truth/kitchen")

    evaluate(*real_images(2))
    ours, theirs = race(together, apart, rounds=2, warm=False)
    return Row(
        "Five methods on one scene, 4 views of 779×520", ours, "five evaluations", theirs, "1.43x (0.7 of the time)"
    )


def rerun(folder):
    whole = real_images(4)
    for scene in range(20):
        write_scene(folder, f"scene-{scene}", [image[10 * scene :, 20 * scene :][:260, :390] for image in whole])
    text = '[datasets.all]\ntruth = "truth/{scene}"\n'
    text += "".join(f'[methods.{method}]\nprediction = "{{method}}/{{scene}}"\n' for method in METHODS)
    (folder / "all.toml").write_text(text)
    # Files this fresh could still change unseen, and would be hashed again.
    time.sleep(2)
    first, again = (run_splatscore("suite", folder / "all.toml")[0] for _ in range(2))
    cells = json.loads((folder / "all-results/suite.json").read_text())["cells"]
    assert [cell["stages"] for cell in cells] == [{"score": "reused"}] * 100
    return Row("Unchanged rerun of 100 cells, 4 views of 390×260, whole process", again, "first run", first, "20x")


def serial_share(folder):
    """The main thread's share of all CPU time. It also does a part of each parallel loop, so this is an upper bound."""
    images = real_images(4)
    write_folder(folder / "truth/kitchen", {view: np.roll(images[view % 4], view, 1) for view in range(24)})
    for seed, method in enumerate(METHODS[:3]):
        renders = {view: noisy(np.roll(images[view % 4], view, 1), seed, 4 + seed) for view in range(24)}
        write_folder(folder / "runs" / method / "kitchen", renders)
    evaluate(*real_images(2))
    table(published="3dgs")
    with mock.patch.dict(os.environ, SPLATSCORE_THREADS="8"):
        main, total = time.thread_time(), time.process_time()
        assert not table(folder / "runs", truth=folder / "truth", cache=folder / "cache").failed
        main, total = time.thread_time() - main, time.process_time() - total
    return Row("Serial share of table, three methods on 24 views of 779×520", 100 * main / total, target="3%", unit="%")


def table_rerun(folder):
    """Only the number of files matters to a rerun, so the images are tiny."""
    scenes = [*BENCHMARKS["mipnerf360-9"].scenes, "truck", "train", "drjohnson", "playroom"]
    for place, scene in enumerate(scenes):
        images = {f"{view:05}": textured(30 * place + view, 16, 16) for view in range(30)}
        for seed, method in enumerate(METHODS):
            run = folder / "runs" / method / scene
            write_cfg_args(run, folder / "data" / scene)
            write_folder(run / "test/ours_30000/gt", images)
            renders = {name: noisy(image, seed, 4 + seed) for name, image in images.items()}
            write_folder(run / "test/ours_30000/renders", renders)
    time.sleep(2)
    arguments = "table", folder / "runs", "--metrics", "psnr,ssim", "--cache", folder / "cache", "-o", folder / "t.tex"
    first, again = (run_splatscore(*arguments)[0] for _ in range(2))
    return Row("Rerun of table, 65 runs of 30 views, whole process", again, "first run", first, "about 1 s")


def rows():
    for row in shared_truth, rerun, serial_share, table_rerun:
        with tempfile.TemporaryDirectory() as folder:
            yield row(Path(folder))
