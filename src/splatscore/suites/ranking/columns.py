"""Choose the table's columns, and bring the costs in people's tables to one name and unit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from splatscore.metrics.registry import DEFAULT_METRICS, region_of
from splatscore.model.benchmarks import Benchmark
from splatscore.results.table import TABLE_COSTS
from splatscore.stats.columns import direction_of, family_of, is_cost, is_quality, main_scores
from splatscore.stats.run_scores import RunScores

_SECONDS = {"s|sec|seconds": 1, "min|mins|minutes": 60, "h|hr|hours": 3600}
_BYTES = {"bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "mib": 2**20, "gib": 2**30}
_COUNTS = {"": 1, "_k": 1e3, "_m|_millions?": 1e6}
_OTHER_SPELLINGS = [
    *((rf"(?:train(?:ing)?(?:_time)?|time)_(?:{unit})", "train_seconds", size) for unit, size in _SECONDS.items()),
    *((rf"(?:(?:model_|file_|disk_)?size_|storage_)?{unit}", "bytes", size) for unit, size in _BYTES.items()),
    *(
        (rf"(?:num_?|n_)?(?:gaussians|splats|gs)(?:_count)?(?:{unit})", "splats", size)
        for unit, size in _COUNTS.items()
    ),
    ("render(?:ing)?_fps", "fps", 1),
    ("chamfer_mm", "chamfer", 1),
]
_DETAILS = re.compile(r"accuracy|completeness|precision|recall|normal_consistency|auc_\d+")
_SURFACE_SCORE = {"dtu": "chamfer", "tanks-and-temples": "fscore"}


def with_usual_columns(scores: RunScores) -> RunScores:
    """Rename the costs, and drop any score that is blank for some views, as its mean would be over the others."""
    mean: dict[str, float] = {}
    for name, value in scores.mean.items():
        usual, size = next(((to, size) for form, to, size in _OTHER_SPELLINGS if re.fullmatch(form, name)), (name, 1))
        if name not in scores.blank and (usual == name or usual not in scores.mean):
            mean[usual] = value * size
    return replace(scores, mean=mean)


def shown_scores(held: Iterable[str], asked: Sequence[str], benchmark: Benchmark | None) -> list[str]:
    """Return the scores that were asked for, with their variants such as `cc/psnr`. By default, the main ones."""
    names = list(dict.fromkeys(held))
    if asked:
        variants = [name for name in names if not region_of(name) and name.rpartition("/")[2] in asked]
        return [name for name in dict.fromkeys([*asked, *variants]) if name in names and not is_cost(name)]
    scores = [name for name in names if is_quality(name)]
    scores = main_scores(scores, regions=False) if scores else []
    scores = [name for name in scores if not _DETAILS.fullmatch(name)] or scores
    if benchmark and (own := _SURFACE_SCORE.get(benchmark.surface or "")) in scores:
        scores = [name for name in scores if name == own or family_of(name) != "surface"]
    return sorted(
        scores, key=lambda name: DEFAULT_METRICS.index(name) if name in DEFAULT_METRICS else len(DEFAULT_METRICS)
    )


def shown_costs(held: Iterable[str], asked: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(held))
    # A cost in an unknown unit keeps its own heading.
    others = [name for name in names if is_cost(name) and direction_of(name) and name != "render_seconds"]
    costs = list(dict.fromkeys([*(name for name in TABLE_COSTS if name in names), *others]))
    return [name for name in costs if name in asked] or costs


def merged(sources: Sequence[RunScores]) -> RunScores:
    """Join one run's image scores, geometry, poses and profile."""
    main, *others = sorted(sources, key=lambda scores: (scores.result is None, not scores.preset))
    for other in others:
        main = replace(main, mean={**main.mean, **other.mean}, facts={**other.facts, **main.facts})
    return main


def names_in_row(scores: RunScores) -> dict[str, str]:
    """Return the method, dataset, scene and seed of a table's row. The scene may be written as DATASET/SCENE."""
    folder, _, scene = scores.scene.rpartition("/")
    dataset = scores.facts.get("dataset") or folder
    named = {"method": scores.method, "dataset": dataset, "scene": scene, "seed": scores.seed}
    stated = {role: text for role, text in named.items() if text}
    return stated | {"scene": ""} if dataset and scene in {"", dataset} and scores.method else stated
