"""The results.json and per_view.json that Inria's metrics.py writes."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splatscore.formats.files import read_json, reading, write_atomically
from splatscore.formats.folders import view_name
from splatscore.formats.runs.layout import numbers_in
from splatscore.protocol.splits import natural_key


def read_per_view(path: Path) -> dict[str, dict[str, dict[str, float]]]:
    """Read scores by method (such as `ours_30000`), then view, then metric in lower case.

    The file lists views in its file system's order. Here they are in natural order, and without extensions.
    """
    methods: dict[str, dict[str, dict[str, float]]] = {}
    with reading(path, "Inria's per_view.json", "It should hold {method: {metric: {view: score}}}."):
        for method, metrics in read_json(path).items():
            views: dict[str, dict[str, float]] = {}
            for metric, scores in metrics.items():
                for name, score in scores.items():
                    views.setdefault(view_name(name), {})[metric.lower()] = float(score)
            methods[method] = {name: views[name] for name in sorted(views, key=natural_key)}
    return methods


def read_means(path: Path) -> dict[str, dict[str, float]]:
    """Read the means in a results.json by method, then metric in lower case."""
    with reading(path, "Inria's results.json", "It should hold {method: {metric: score}}."):
        return {method: numbers_in(scores) for method, scores in read_json(path).items()}


def write_scores(path: Path, scores: Mapping[str, Any]) -> None:
    """Write either file. Inria's `Infinity` is not valid JSON, so this writes 1e999, which reads back the same."""
    write_atomically(path, re.sub(r": Infinity(,?)$", r": 1e999\1", json.dumps(scores, indent=1), flags=re.MULTILINE))
