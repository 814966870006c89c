"""Check whether some results are those of a published benchmark."""

import re
from collections.abc import Iterable, Iterator, Sequence

from splatscore.model.benchmarks import PUBLISHED_IMAGES, Benchmark
from splatscore.model.wording import counted, some
from splatscore.protocol.values import format_value
from splatscore.results.result import Result
from splatscore.stats.run_scores import RunScores
from splatscore.suites.plan import benchmark_axes


def departures(benchmark: Benchmark, scenes: Sequence[str], runs: Sequence[RunScores]) -> list[str]:
    """List each way in which the runs are not the benchmark's, with the scenes that it is true of."""
    present = set(map(benchmark.scene_named, scenes))
    missing = [("scenes are left out", scene) for scene in benchmark.scenes if scene not in present]
    unknown = "the ground truth is a folder of images, whose size and views cannot be checked against a dataset"
    unchecked = [(unknown, run.scene) for run in runs if run.result and downscale_of(run.result) is None]
    return [*_with_scenes(missing), *size_departures(benchmark, runs), *_with_scenes(unchecked)]


def size_departures(benchmark: Benchmark, runs: Sequence[RunScores]) -> list[str]:
    """List the known differences in images and views."""
    checked = [(run.scene, run.result) for run in runs if run.result and downscale_of(run.result) is not None]
    return _with_scenes((text, scene) for scene, result in checked for text in _differences(benchmark, scene, result))


def published_image_departures(benchmark: Benchmark, runs: Sequence[RunScores]) -> list[str]:
    """Like `size_departures`, but also notice a half-written run, or a smaller or larger copy of the dataset."""
    if found := size_departures(benchmark, runs):
        return found
    published = {} if benchmark.protocol or benchmark.surface else PUBLISHED_IMAGES.get(benchmark.dataset, {})
    for run in runs:
        if known := published.get(benchmark.scene_named(run.scene) or ""):
            views, width = known
            own_width = run.result.inputs.get("truth", {}).get("width") if run.result else None
            # Trainers round sizes in different ways, and undistortion crops a few pixels.
            if isinstance(own_width, int) and abs(own_width - width) > 4:
                return [f"{run.scene} is {own_width} pixels wide, not {width}"]
            if run.views and len(run.views) != views:
                return [f"{run.scene} has {counted(len(run.views), 'test view')}, not {views}"]
    return []


def downscale_of(result: Result) -> float | None:
    """Return how many times smaller than the dataset's images the ground truth is, or None if nothing records it."""
    truth, prediction = result.inputs.get("truth"), result.inputs.get("prediction")
    is_bare_folder = not truth or truth["prepared"] or truth["kind"] == "images"
    # A run's configuration says how its own copy of the ground truth was made.
    if is_bare_folder and not (
        prediction and prediction.get("run") and "images" in result.protocol and _is_recorded(result)
    ):
        return None
    folder = re.fullmatch(r"images_(\d+)(?:_png)?", result.protocol["images"])
    return float(result.protocol["downscale"]) * (int(folder[1]) if folder else 1)


def _is_recorded(result: Result) -> bool:
    decision = result.decisions.get("resolution")
    return bool(
        result.protocol["images"] or result.protocol["downscale"] != 1 or (decision and decision.source == "run")
    )


def _with_scenes(pairs: Iterable[tuple[str, str]]) -> list[str]:
    scenes_with: dict[str, dict[str, None]] = {}
    for text, scene in pairs:
        scenes_with.setdefault(text, {})[scene] = None
    return [f"{text} ({some(scenes, 3)})" for text, scenes in scenes_with.items()]


def _differences(benchmark: Benchmark, scene: str, result: Result) -> Iterator[str]:
    axes = dict(result.protocol)
    if axes["images"] == "images":
        axes["images"] = ""
    is_shipped = axes["downscale_from"] == "shipped" and axes["downscale"] != 1 and not axes["images"]
    if is_shipped and benchmark.size_of(scene).resolution == 1:
        axes |= {"images": f"images_{axes['downscale']:g}", "downscale": 1.0}
    expected = {**benchmark_axes(benchmark, scene), **benchmark.expects}
    expected.pop("downscale_from", None)
    for axis, value in expected.items():
        if (found := format_value(axes.get(axis, ""))) == format_value(value):
            continue
        if axis == "images":
            yield f"the image folder is {found or 'images'}, not {value or 'images'}"
        else:
            yield f"{axis} is {found or 'the default'}, not {format_value(value) or 'the default'}"
    if benchmark.protocol and result.preset != benchmark.protocol:
        yield f"the protocol is {result.preset}, not {benchmark.protocol}"
    if result.split != benchmark.split or axes["split"] not in {benchmark.split, "test", "every-8", "val-else-test"}:
        yield f"the views are not its {benchmark.split} views"
    if benchmark.views and len(result.views) != benchmark.views:
        yield f"there are {len(result.views)} views, not {benchmark.views}"
    if any(finding.code == "other-photos" for finding in result.findings):
        yield "the images are from another folder"
