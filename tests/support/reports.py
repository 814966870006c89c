"""Small evaluations to report on, and a look inside the page."""

import base64
import html
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from splatscore import evaluate
from tests.support.results import result_of
from tests.support.scenes import noisy, textured, write_folder


def scored_methods(folder, levels, *, views=8, names=None, size=(48, 64)):
    """Score each method, whose noise has its level and grows with each view. The results are saved as N.json."""
    truth = {name: textured(seed, *size) for seed, name in enumerate(names or [f"v{k}" for k in range(views)])}
    write_folder(folder / "truth", truth)
    results = []
    for number, (method, level) in enumerate(levels.items()):
        renders = {name: noisy(image, k + number, level + k) for k, (name, image) in enumerate(truth.items())}
        results.append(
            evaluate(
                write_folder(folder / f"renders{number}", renders),
                folder / "truth",
                metrics="psnr,ssim",
                name=method,
                output=folder / f"{number}.json",
            )
        )
    return results


def many_scenes(name, psnrs):
    """Return a result like a feed-forward benchmark's, with three views of each scene."""
    result = result_of(name, psnr=psnrs, ssim=psnrs / 40, lpips=4 / psnrs, axes={"mean_over": "scenes"})
    views = [replace(view, name=f"{index // 3:016x}/{index % 3:06d}") for index, view in enumerate(result.views)]
    return replace(result, views=views)


def page_text(page):
    """Return the text of a page's main part, without markup."""
    main = re.search("<main>.*</main>", page.read_text(encoding="utf-8"), re.DOTALL)[0]
    return html.unescape(re.sub("<script.*?</script>|<[^>]*>", " ", main))


def run_tool(name, *arguments, folder=None):
    """Run a program such as pdftotext, and return its output. The test is skipped if the program is missing."""
    if not shutil.which(name):
        pytest.skip(f"needs {name} on PATH")
    return subprocess.run(
        [name, *arguments], cwd=folder, check=True, capture_output=True, encoding="utf-8", errors="replace"
    ).stdout


def viewed(page):
    """Return the views of the page's viewers, as its script reads them."""
    found = re.findall(r'<script type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))
    return [view for views in found for view in json.loads(views)]


def layer_of(view, label):
    return next(layer for layer in view["layers"] if layer["label"] == label)


def pixels(panel):
    return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(panel["src"].partition(",")[2]))).convert("RGB"))
