"""Whether some results are those of a published benchmark."""

from collections.abc import Iterator, Sequence

from splatscore.analysis.checks import some
from splatscore.model.benchmarks import Benchmark
from splatscore.protocol.values import format_value
from splatscore.results.result import Result
from splatscore.stats.trials import Trial
from splatscore.suites.plan import benchmark_settings


def departures(benchmark: Benchmark, scenes: Sequence[str], trials: Sequence[Trial]) -> list[str]:
    """Each way in which they are not, with the scenes that it holds for. Empty if they are."""
    scenes_with: dict[str, dict[str, None]] = {}
    for scene in benchmark.scenes:
        if scene not in scenes:
            scenes_with.setdefault("scenes are left out", {})[scene] = None
    for trial in trials:
        for difference in _differences(benchmark, trial.scene, trial.result) if trial.result else ():
            scenes_with.setdefault(difference, {})[trial.scene] = None
    return [f"{difference} ({some(where, 3)})" for difference, where in scenes_with.items()]


def _differences(benchmark: Benchmark, scene: str, result: Result) -> Iterator[str]:
    expected = {**benchmark_settings(benchmark, scene), **benchmark.expects}
    for axis, value in expected.items():
        if (found := format_value(result.protocol[axis])) != format_value(value):
            yield f"{axis} is {found or 'the default'}, not {format_value(value) or 'the default'}"
    if result.split != benchmark.split or result.protocol["split"] not in {benchmark.split, "every-8", "val-else-test"}:
        yield f"the views are not its {benchmark.split} views"
    if benchmark.views and len(result.views) != benchmark.views:
        yield f"there are {len(result.views)} views, not {benchmark.views}"
    truth = result.inputs["truth"]
    if truth["prepared"] or truth["kind"] == "images":
        yield "the truth is a folder of pictures, whose size and views cannot be checked against a dataset"
    if any(finding.code == "other-photos" for finding in result.findings):
        yield "the photos are from another folder"
