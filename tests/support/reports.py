"""Small evaluations to report on, and a look inside the page."""

import base64
import io
import json
import re

import numpy as np
import PIL.Image

from splatscore import evaluate
from tests.support.scenes import noisy, textured, write_folder


def scored_methods(folder, levels, *, views=8, names=None, size=(48, 64)):
    """A result for each method, which is noisy by its level, and noisier in later views. Each is saved as N.json."""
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


def viewed(page):
    """The views of the page's viewers, as its script reads them."""
    found = re.findall(r'<script type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))
    return [view for views in found for view in json.loads(views)]


def layer_of(view, label):
    return next(layer for layer in view["layers"] if layer["label"] == label)


def pixels(panel):
    return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(panel["src"].partition(",")[2]))).convert("RGB"))
