"""A user's own `Metric` works wherever the built-in ones do."""

import os
import subprocess
import sys

import numpy as np
import pytest

import splatscore
from splatscore import InputError, Metric
from tests.support.scenes import noisy, textured, write_folder

TRUTH = {f"v{seed}": textured(seed) for seed in range(6)}
GOOD, BAD = ({name: noisy(image, 0, level) for name, image in TRUTH.items()} for level in (3, 9))
MASK = np.zeros(TRUTH["v0"].shape[:2], bool)
MASK[5:25, 8:30] = True


def errors(render, truth):
    return np.abs(render - truth).max(axis=2)


def expected_errors(renders):
    return np.array([errors(renders[name] / 255, TRUTH[name] / 255) for name in TRUTH])


WORST_CHANNEL = Metric("worst_channel", lambda *images: errors(*images).mean(), higher_is_better=False, map=errors)
CLOSENESS = Metric("closeness", lambda *images: 1 - errors(*images).mean(), higher_is_better=True, label="Closeness")


def test_it_scores_images_and_regions():
    masks = {"box": dict.fromkeys(TRUTH, MASK)}
    result = splatscore.evaluate(GOOD, TRUTH, metrics=["psnr", WORST_CHANNEL, CLOSENESS], masks=masks)
    expected = expected_errors(GOOD)
    assert result["worst_channel"] == pytest.approx(expected.mean())
    assert result["box/worst_channel"] == pytest.approx(expected[:, MASK].mean())
    assert result["box/closeness"] == pytest.approx(1 - expected[:, MASK].mean())
    assert "Closeness" in str(result)


@pytest.mark.slow
def test_another_process_knows_its_direction_from_the_saved_result(tmp_path):
    for name, renders in ("bad", BAD), ("good", GOOD):
        splatscore.evaluate(renders, TRUTH, metrics=[WORST_CHANNEL], name=name, output=tmp_path / f"{name}.json")
    program = (
        "import splatscore as s; files = 'bad.json', 'good.json'\n"
        "print(s.compare(*files, report='page.html').comparisons[0].verdict); s.table(*files, output='table.md')"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["better"], done.stderr
    assert "worst_channel" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"**{expected_errors(GOOD).mean():.3f}**" in (tmp_path / "table.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_an_installed_package_adds_one_to_the_command_line(tmp_path):
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info/entry_points.txt").write_text("[splatscore.metrics]\npeak = plugin:PEAK\n")
    (tmp_path / "plugin.py").write_text(
        "import splatscore\n"
        "PEAK = splatscore.Metric('peak', lambda a, b: abs(a - b).max(), higher_is_better=False, digits=6)"
    )
    folders = write_folder(tmp_path / "renders", GOOD), write_folder(tmp_path / "truth", TRUTH)
    search = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "splatscore", "eval", *folders, "--metrics", "psnr,peak"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": search}, capture_output=True, text=True)
    assert f"{expected_errors(GOOD).max(axis=(1, 2)).mean():.6f}" in done.stdout, done.stderr


def test_a_function_that_changes_its_images_moves_no_other_score():
    def scribble(render, truth):
        render[:] = truth[:] = 0
        return 1.0

    renders = {name: np.float32(image / 255) for name, image in GOOD.items()}
    metrics = [Metric("scribble", scribble, higher_is_better=True), WORST_CHANNEL]
    result = splatscore.evaluate(renders, TRUTH, metrics=metrics, set="quantiser=none")
    assert result["worst_channel"] == pytest.approx(expected_errors(GOOD).mean())


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Metric("psnr", errors, higher_is_better=True), "built-in"),
        (Metric("nothing", higher_is_better=True), "has no function"),
        (Metric("array", errors, higher_is_better=True), "one number"),
        (Metric("missing", lambda *_: np.nan, higher_is_better=True), "returned nan"),
        (Metric("small", map=lambda *_: np.zeros((2, 2)), higher_is_better=True), "each pixel"),
        (errors, "is not a metric"),
    ],
)
def test_a_wrong_metric_is_refused(metric, message):
    with pytest.raises(InputError, match=message):
        splatscore.evaluate(GOOD, TRUTH, metrics=[metric])
