"""Scores that are copied from papers: those that ship with splatscore, and those in a user's file."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from splatscore.analysis.sources import ScoreReader
from splatscore.formats.files import PathLike, read_toml
from splatscore.model.benchmarks import BENCHMARKS, Benchmark, dataset_named, scene_key
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.protocol.presets import PRESETS
from splatscore.results.answer import plain
from splatscore.stats.run_scores import RunScores, average, grouped
from splatscore.suites.ranking.columns import names_in_row, with_usual_columns

_SOURCE_COLUMNS = ("source", "paper", "citation", "reference", "data_source")
_COUNT_COLUMNS = ("num_scenes", "n_scenes", "scene_count", "number_of_scenes")


@dataclass(frozen=True, kw_only=True)
class Quote:
    """One method's published scores on one dataset."""

    method: str
    dataset: str
    source: str
    by_scene: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    mean: Mapping[str, float] = field(default_factory=dict)
    """The dataset means, where the scenes' own scores are not known."""
    scenes: Sequence[str] = ()
    scene_count: int | None = None
    """What the means are over, as far as that is known."""
    sizes: Benchmark | None = None
    """The benchmark whose image sizes and views the paper used."""
    downscale: float | None = None
    protocol: str | None = None
    axes: Mapping[str, Any] = field(default_factory=dict)
    """The axes of its protocol that are known."""

    def is_of(self, dataset: str, scenes: Sequence[str]) -> bool:
        """Whether it belongs in the columns of a dataset. A name that is not known is matched by its scenes."""
        own, other = (dataset_named(name) or name.casefold() for name in (self.dataset, dataset))
        if own == other or not (self.dataset or (self.by_scene and scenes)):
            return True
        are_both_known = dataset_named(self.dataset) and dataset_named(dataset)
        keys = set(map(scene_key, self.scenes))
        return not are_both_known and bool(scenes) and all(scene_key(scene) in keys for scene in scenes)


class _PublishedScores(msgspec.Struct):
    scores: dict[str, float | list[float]]
    source: str = ""
    protocol: str | None = None


class _PublishedMethod(msgspec.Struct):
    title: str
    benchmarks: dict[str, _PublishedScores]
    source: str = ""


@functools.cache
def catalogue() -> dict[str, _PublishedMethod]:
    return msgspec.convert(read_toml(Path(__file__).with_name("published.toml")), dict[str, _PublishedMethod])


def read_quotes(published: Iterable[str], files: Iterable[PathLike], findings: list[Finding]) -> list[Quote]:
    keys = dict.fromkeys(key for name in published for key in _keys_named(name))
    quotes = [_published(catalogue()[key], name) for key in keys for name in catalogue()[key].benchmarks]
    return quotes + [quote for file in files for quote in _read_file(Path(file), findings)]


def shared_protocol(quotes: Iterable[Quote]) -> str | None:
    """Return the preset that most of the quoted rows were scored under."""
    counts = Counter(quote.protocol for quote in quotes if quote.protocol in PRESETS)
    return counts.most_common(1)[0][0] if counts else None


def _keys_named(name: str) -> list[str]:
    def spelling(text: str) -> str:
        return re.sub(r"[^a-z\d+]", "", text.casefold())

    known, wanted = catalogue(), spelling(name)
    exact = [key for key, method in known.items() if wanted in {spelling(key), spelling(method.title)}]
    if keys := exact or [key for key in known if spelling(key.partition("/")[0]) == wanted]:
        return keys
    raise unknown_name("published method", name, known)


def _published(method: _PublishedMethod, benchmark_name: str) -> Quote:
    benchmark, published = BENCHMARKS[benchmark_name], method.benchmarks[benchmark_name]
    lists = {name: values for name, values in published.scores.items() if isinstance(values, list)}
    scenes = list(benchmark.scenes)
    return Quote(
        method=method.title,
        dataset=benchmark.dataset,
        source=published.source or method.source,
        by_scene={scene: {name: lists[name][at] for name in lists} for at, scene in enumerate(scenes) if lists},
        mean={name: value for name, value in published.scores.items() if not isinstance(value, list)},
        scenes=scenes,
        scene_count=len(scenes),
        sizes=benchmark if lists else None,
        protocol=published.protocol,
        axes=plain(PRESETS[published.protocol].protocol) if published.protocol in PRESETS else {},
    )


def _read_file(file: Path, findings: list[Finding]) -> list[Quote]:
    if not file.is_file():
        raise InputError(f"--quoted {file}: no such file. Give a table with the columns method, dataset and psnr.")
    reader = ScoreReader(uses_costs=True)
    rows = [(names_in_row(scores), with_usual_columns(scores)) for scores in reader.read(file)]
    findings += [finding for finding in reader.findings if finding.severity == "warning"]
    if any("method" not in names for names, _ in rows):
        raise InputError(f"{file}: a quoted row needs a name. Add a column `method`.")
    groups = grouped(rows, lambda row: (row[0]["method"], row[0].get("dataset")))
    return [_quote_of_rows(file, group) for group in groups.values()]


def _quote_of_rows(file: Path, rows: Sequence[tuple[Mapping[str, str], RunScores]]) -> Quote:
    names, first = rows[0]
    facts, scene = first.facts, names.get("scene", "")
    count = next((facts[column] for column in _COUNT_COLUMNS if column in facts), "")
    # A column `scenes` beside a dataset's mean holds their number or their list.
    listed = [name for name in re.split(r"[,;+\s]+", scene) if name] if len(rows) == 1 else []
    if match := len(rows) == 1 and re.fullmatch(r"(\d+)(?: scenes| scans)?", scene):
        count, listed = match[1], []
    is_mean = bool(match) or len(listed) > 1 or not scene
    if match := re.search(r"(\d+) (?:scenes|scans)", names.get("dataset", "")):
        count = count or match[1]
    by_scene = {
        name: {score: average(scores.mean[score] for _, scores in seeds) for score in seeds[0][1].mean}
        for name, seeds in grouped(rows, lambda row: row[0].get("scene", "")).items()
        if all(scores.mean.keys() == seeds[0][1].mean.keys() for _, scores in seeds)
    }
    resolution = re.fullmatch(r"(?:images_|1/|-r ?)?(\d\d?)x?", facts.get("resolution", ""))
    scene_count = int(float(count)) if re.fullmatch(r"\d+(\.0)?", count) else len(listed) or None
    return Quote(
        method=names["method"],
        dataset=names.get("dataset") or (file.stem if dataset_named(file.stem) else ""),
        source=next((facts[column] for column in _SOURCE_COLUMNS if column in facts), file.name),
        by_scene={} if is_mean else by_scene,
        mean=by_scene.get(scene, {}) if is_mean else {},
        scenes=listed if is_mean else list(by_scene),
        scene_count=scene_count if is_mean else len(by_scene),
        downscale=float(resolution[1]) if resolution else None,
        protocol=first.preset or None,
        axes=first.protocol,
    )
