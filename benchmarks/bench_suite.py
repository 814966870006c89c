"""What a suite saves: by sharing a scene's truth among methods, and by not repeating itself."""

import itertools
import json
import tempfile
import time
from pathlib import Path

from benchmarks.harness import DATA, Row, race, run_splatscore
from splatscore import evaluate, suite
from splatscore.formats.folders import list_pictures
from splatscore.model.suite import Method, SceneSet, Suite
from tests.support.scenes import noisy, textured, write_folder

METHODS = [f"method-{number}" for number in range(5)]


def photos(count):
    """Real ones where they are at hand. Both kinds are dense, which leaves LPIPS nothing to skip."""
    if folder := next(DATA.glob("runs/kitchen-corgs/kitchen_7/test/*/gt"), None):
        return [picture.read() for picture in list(list_pictures(folder).values())[:count]]
    return [textured(seed, 520, 779) for seed in range(count)]


def write_scene(folder, scene, images):
    write_folder(folder / "truth" / scene, dict(enumerate(images)))
    for seed, method in enumerate(METHODS):
        write_folder(folder / method / scene, {view: noisy(image, seed, 4 + seed) for view, image in enumerate(images)})


def shared_truth(folder):
    write_scene(folder, "kitchen", photos(4))
    methods = {method: Method(prediction="{method}/{scene}") for method in METHODS}
    stated = Suite(folder=folder, methods=methods, datasets={"one": SceneSet(truth="truth/{scene}")})
    fresh = (folder / f"out-{number}" for number in itertools.count())

    def together():
        assert not suite(stated, output=next(fresh)).failed

    def apart():
        for method in METHODS:
            evaluate(folder / method / "kitchen", folder / "truth/kitchen")

    evaluate(*photos(2))
    ours, theirs = race(together, apart, rounds=2, warm=False)
    return Row(
        "Five methods on one scene, 4 views of 779×520", ours, "five evaluations", theirs, "1.43x (0.7 of the time)"
    )


def rerun(folder):
    whole = photos(4)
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


def rows():
    for row in shared_truth, rerun:
        with tempfile.TemporaryDirectory() as folder:
            yield row(Path(folder))
