"""Average one dataset's runs into rows, add the quoted rows, and rank them. `suite` and `table` both do it here."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from splatscore.analysis.checks import antialiasing_warnings
from splatscore.analysis.selection import with_matching_view_names
from splatscore.analysis.versions import older_version_warnings
from splatscore.model.benchmarks import BENCHMARKS, Benchmark, scene_key
from splatscore.model.finding import Finding
from splatscore.model.wording import joined, some
from splatscore.results.table import TableDataset, TableRow
from splatscore.stats.columns import direction_of, is_cost
from splatscore.stats.intervals import half_width, of_independent
from splatscore.stats.run_scores import ByScene, RunScores, average, grouped, runs_of
from splatscore.suites.ranking.columns import shown_costs, shown_scores
from splatscore.suites.ranking.comparability import (
    Note,
    doubt,
    is_form_known,
    quote_notes,
    split_by_comparability,
    unranked,
)
from splatscore.suites.ranking.quoted import Quote

_CONFIDENCE = 0.95
_MISSING_VIEWS = {"missing-images", "missing-views"}
DATASET_MEAN = ""
"""The scene of a run that gives only its mean over the dataset."""


@dataclass(frozen=True, kw_only=True)
class DatasetRuns:
    name: str
    scenes: Sequence[str]
    runs: Mapping[str, ByScene]
    """By method. A scene with a failed seed is left out, since a mean over the other seeds would flatter the method."""
    benchmark: Benchmark | None = None
    baseline: str | None = None
    """The method to compare with, where equally many methods follow each of two protocols."""

    @property
    def all_runs(self) -> list[RunScores]:
        return runs_of(*self.runs.values())

    @property
    def is_mean_over_views(self) -> bool:
        """Whether the benchmark, or the preset of all runs, averages over all images and not over scenes."""
        if self.benchmark:
            return self.benchmark.mean_over_views
        presets = {run.preset for run in self.all_runs}
        return any(known.mean_over_views and presets == {known.protocol} for known in BENCHMARKS.values())


class DatasetRows:
    """The rows of one dataset."""

    def __init__(self, dataset: DatasetRuns, quotes: Iterable[Quote], asked: Sequence[str]) -> None:
        self.dataset = dataset = replace(dataset, runs=_with_same_view_names(dataset))
        name = dataset.benchmark.dataset if dataset.benchmark else dataset.name
        held = [name for run in dataset.all_runs for name in run.mean]
        quotes = [quote for quote in quotes if quote.is_of(name, dataset.scenes)]
        held = held or [name for quote in quotes for name in _scores_of(quote)]
        self.metrics, self.costs = shown_scores(held, asked, dataset.benchmark), shown_costs(held, asked)
        self.quotes = [quote for quote in quotes if not set(self.metrics).isdisjoint(_scores_of(quote))]
        repeated = Counter(quote.method for quote in self.quotes)
        self.quotes = [
            replace(quote, method=f"{quote.method} ({quote.source})") if repeated[quote.method] > 1 else quote
            for quote in self.quotes
        ]
        own = [self._own_row(method, runs) for method, runs in dataset.runs.items()]
        quoted = [name for quote in self.quotes for name in _scores_of(quote)]
        scores = filter(direction_of, dict.fromkeys([*held, *quoted]))
        self.apart: dict[str, dict[str, str]] = {}
        """For each method that is not comparable with the others, the reason on each scene."""
        notes: dict[tuple[int, str], list[Note]] = {}
        for score in scores:
            notes |= self._notes_on(score, own)
        rows = [*own, *map(self._quoted_row, self.quotes)]
        self.rows = ranked([_with_notes(row, index, notes) for index, row in enumerate(rows)])

    def describe(self, title: str, benchmark: str | None, notes: Sequence[str] = ()) -> TableDataset:
        return TableDataset(
            name=self.dataset.name,
            title=title,
            benchmark=benchmark,
            scenes=list(self.dataset.scenes),
            metrics=self.metrics,
            costs=[cost for cost in self.costs if any(cost in row.mean for row in self.rows)],
            notes=list(notes),
        )

    @property
    def testable(self) -> dict[str, ByScene]:
        """The methods that have every scene and are comparable on every score."""
        scored = [row for row in self.rows if not row.quoted and row.mean.keys() & self.metrics[:1]]
        whole = [row.method for row in scored if row.method not in self.apart]
        scenes = set(self.dataset.scenes) or {DATASET_MEAN}
        return {method: runs for method in whole if (runs := self.dataset.runs[method]).keys() == scenes}

    def findings(self) -> list[Finding]:
        found = _warnings_of(self.dataset.all_runs) + older_version_warnings(self.dataset.all_runs)
        found += antialiasing_warnings(self.dataset.runs)
        fix = "Give all methods one dataset (--truth), one image size and one protocol."
        for method, reasons in self.apart.items():
            message = f"{method} is not compared. On {some(reasons, 3)}, {next(iter(reasons.values()))}."
            found.append(Finding("not-comparable", "warning", message, fix=fix))
        if short := [f"{row.method} (lacks {some(row.missing, 3)})" for row in self.rows if row.missing]:
            found.append(Finding("incomplete", "warning", f"There is no mean for {some(short)}."))
        for method, runs in self.dataset.runs.items():
            if len(steps := _iterations(runs_of(runs))) > 1:
                message = f"The runs of {method} are of different iterations, from {steps[0]} to {steps[-1]}."
                fix = "Finish the short runs, or choose one iteration with --iteration."
                found.append(Finding("unequal-iterations", "warning", message, fix=fix))
            if len(counts := {len(seeds) for seeds in runs.values()}) > 1:
                message = (
                    f"{method} has from {min(counts)} to {max(counts)} seeds on a scene, so it is shown without ±."
                )
                found.append(Finding("unequal-seeds", "warning", message))
        return found

    def _own_row(self, method: str, runs: ByScene) -> TableRow:
        scenes = [DATASET_MEAN] if runs.keys() == {DATASET_MEAN} else self.dataset.scenes
        by_scene = {scene: _means([run.mean for run in runs[scene]]) for scene in scenes if scene in runs}
        counts = {len(runs[scene]) for scene in by_scene}
        row = TableRow(
            method=method,
            dataset=self.dataset.name,
            seeds=min(counts, default=0),
            scenes={scene: means for scene, means in by_scene.items() if scene != DATASET_MEAN},
            missing=[scene for scene in scenes if scene not in runs],
        )
        if row.missing or not scenes:
            return row
        views = [len(runs[scene][0].views) for scene in scenes]
        weights = views if self.dataset.is_mean_over_views and all(views) else None
        mean = _means(list(by_scene.values()), weights)
        finite = [name for name, value in mean.items() if math.isfinite(value)]
        intervals = {
            name: half_width([of_independent(np.array([means[name] for means in by_scene.values()]))], _CONFIDENCE)
            for name in finite
            if len(scenes) > 1 and not weights
        }
        seeds = zip(*(runs[scene] for scene in scenes), strict=True) if counts != {1} and len(counts) == 1 else ()
        by_seed = [_means([run.mean for run in seed], weights) for seed in seeds]
        seed_std = {name: float(np.std([means[name] for means in by_seed], ddof=1)) for name in finite if by_seed}
        return replace(row, mean=mean, seed_std=seed_std, scene_interval=intervals)

    def _quoted_row(self, quote: Quote) -> TableRow:
        row = TableRow(method=quote.method, dataset=self.dataset.name, quoted=True, source=quote.source)
        if not quote.by_scene:
            return replace(row, mean={name: value for name, value in quote.mean.items() if direction_of(name)})
        published = {scene_key(scene).removeprefix("scan"): dict(scores) for scene, scores in quote.by_scene.items()}
        scenes = {
            scene: published.get(scene_key(scene).removeprefix("scan"))
            for scene in self.dataset.scenes or quote.by_scene
        }
        known = {scene: scores for scene, scores in scenes.items() if scores}
        missing = [scene for scene in scenes if scene not in known]
        return replace(row, scenes=known, missing=missing, mean={} if missing else _means(list(known.values())))

    def _notes_on(self, score: str, own: Sequence[TableRow]) -> dict[tuple[int, str], list[Note]]:
        """Return the footnotes of one column, by the index of the row."""
        runs = {
            method: by_scene
            for method, by_scene in sorted(self.dataset.runs.items(), key=lambda item: item[0] != self.dataset.baseline)
            if any(score in run.mean for run in runs_of(by_scene))
        }
        comparable, apart = (list(runs), {}) if is_cost(score) else split_by_comparability(runs, score)
        reference = runs_of(*(runs[method] for method in comparable)) or self.dataset.all_runs
        protocols = [*(run.protocol for run in reference), *(quote.axes for quote in self.quotes)]
        axes = next((known for known in protocols if is_form_known(known, score)), next(filter(None, protocols), {}))
        notes: dict[tuple[int, str], list[Note]] = {}
        for index, row in enumerate(own):
            its = runs_of(runs.get(row.method, {}))
            found = notes.setdefault((index, score), [])
            if reasons := apart.get(row.method):
                self.apart[row.method] = reasons | self.apart.get(row.method, {})
                found.append(unranked(next(iter(reasons.values()))))
            if self.dataset.scenes and any(run.scene == DATASET_MEAN for run in its):
                found.append(doubt("It is not known whether this mean is over the same scenes."))
            if is_cost(score):
                continue
            is_unknown = not all(is_form_known(run.protocol, score) for run in its)
            if is_unknown and (self.quotes or is_form_known(axes, score)):
                found.append(doubt("Its file does not state its protocol, so it may not be comparable."))
            found += _notes_on_runs(runs.get(row.method, {}))
        for index, quote in enumerate(self.quotes, len(own)):
            notes[index, score] = list(
                quote_notes(quote, score, self.dataset.name, self.dataset.scenes, reference, axes)
            )
        return notes


def unused_quotes(quotes: Sequence[Quote], tables: Sequence[DatasetRows]) -> list[Finding]:
    shown = {quote.method.removesuffix(f" ({quote.source})") for table in tables for quote in table.quotes}
    return [
        Finding(
            "nothing-to-quote",
            "warning",
            f"{method} is left out. Its quoted scores are for {joined(dict.fromkeys(each.dataset for each in own))}, "
            "and your runs have other scenes or other metrics.",
        )
        for method, own in grouped(quotes, lambda quote: quote.method).items()
        if method not in shown
    ]


def ranked(rows: Sequence[TableRow]) -> list[TableRow]:
    """Give each comparable value its place. Equal values share one."""

    def values(row: TableRow) -> dict[str, float]:
        signs = {name: direction_of(name) for name in row.mean if name not in row.unranked}
        return {name: sign * row.mean[name] for name, sign in signs.items() if sign and not math.isnan(row.mean[name])}

    signed = list(map(values, rows))
    return [
        replace(
            row, rank={name: 1 + sum(other.get(name, value) > value for other in signed) for name, value in own.items()}
        )
        for row, own in zip(rows, signed, strict=True)
    ]


def _notes_on_runs(by_scene: ByScene) -> Iterator[Note]:
    """Yield the footnotes that one method's runs need, whatever the other methods are."""
    runs = runs_of(by_scene)
    if len(steps := _iterations(runs)) > 1:
        yield Note(f"Its runs are of different iterations, from {steps[0]} to {steps[-1]}.")
    if len(counts := set(map(len, by_scene.values()))) > 1:
        yield Note(f"It has from {min(counts)} to {max(counts)} seeds on a scene.")
    if partial := dict.fromkeys(run.scene for run in runs if _lacks_views(run)):
        yield Note(f"Some test views are missing on {some(partial, 3)}.")
    if any(run.held_out is False for run in runs):
        yield Note("Scored on views that were trained on.")


def _lacks_views(run: RunScores) -> bool:
    return bool(
        run.result and any(each.code in _MISSING_VIEWS and each.severity == "warning" for each in run.result.findings)
    )


def _with_notes(row: TableRow, index: int, notes: Mapping[tuple[int, str], Sequence[Note]]) -> TableRow:
    held = {name for means in [row.mean, *row.scenes.values()] for name in means}
    own = {score: found for (at, score), found in notes.items() if at == index and found and score in held}
    barred = [score for score, found in own.items() if any(note.bars_rank for note in found)]
    texts = {
        score: [note.text for note in found if not (note.is_doubt and score in barred)] for score, found in own.items()
    }
    return replace(row, notes=texts, unranked=barred)


def _with_same_view_names(dataset: DatasetRuns) -> Mapping[str, ByScene]:
    """Give numbered views, as imported scores have them, the names that results use."""
    padded = {
        method: {**dict.fromkeys(dataset.scenes, ()), DATASET_MEAN: (), **runs} for method, runs in dataset.runs.items()
    }
    renamed = with_matching_view_names(padded) if padded else {}
    return {method: {scene: renamed[method][scene] for scene in runs} for method, runs in dataset.runs.items()}


def _iterations(runs: Iterable[RunScores]) -> list[int]:
    """List the distinct iterations. They are rounded, since trainers that count from 0 end at 29999."""
    return sorted({round(int(step), -1) for run in runs if (step := run.facts.get("step", "")).isdecimal()})


def _scores_of(quote: Quote) -> list[str]:
    return [name for scores in [quote.mean, *quote.by_scene.values()] for name in scores]


def _means(rows: Sequence[Mapping[str, float]], weights: Sequence[int] | None = None) -> dict[str, float]:
    """Average each score that every row has. The weights do not apply to costs."""
    shared = [name for name in rows[0] if all(name in row for row in rows)]
    return {
        name: float(np.average([row[name] for row in rows], weights=weights))
        if weights and not is_cost(name)
        else average(row[name] for row in rows)
        for name in shared
    }


def _warnings_of(runs: Sequence[RunScores]) -> list[Finding]:
    """Return one warning for each kind that the results hold."""
    held = [(run.source, f) for run in runs if run.result for f in run.result.findings if f.severity == "warning"]
    findings = []
    for code, alike in grouped(held, lambda pair: pair[1].code).items():
        source, first = alike[0]
        more = f" (and {len(alike) - 1} more)" if len(alike) > 1 else ""
        evidence = {"cells": [source for source, _ in alike]}
        findings.append(Finding(code, "warning", f"{source}{more}: {first.message}", evidence, fix=first.fix))
    return findings
