"""Make the results table of the runs in a tree: find them, score those that need it, and average them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.analysis.checks import distinct
from splatscore.analysis.sources import ScoreReader
from splatscore.formats.files import PathLike
from splatscore.model.benchmarks import BENCHMARKS, DATASETS, Benchmark, dataset_named
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.wording import counted, joined, some
from splatscore.protocol.splits import natural_key
from splatscore.results.table import TableDataset, TableResult, TableRun, TableStyle
from splatscore.stats.columns import asked_names, family_of, is_quality, listed
from splatscore.stats.run_scores import RunScores, grouped
from splatscore.suites.cell import Cell
from splatscore.suites.departures import published_image_departures
from splatscore.suites.discovery.ground_truth import GroundTruth
from splatscore.suites.discovery.layout import name_runs
from splatscore.suites.discovery.named_run import NamedRun
from splatscore.suites.discovery.search import Search
from splatscore.suites.discovery.selection import chosen_methods, one_source_each
from splatscore.suites.plan import benchmark_named
from splatscore.suites.ranking.columns import merged, with_usual_columns
from splatscore.suites.ranking.quoted import Quote, read_quotes, shared_protocol
from splatscore.suites.ranking.rows import DATASET_MEAN, DatasetRows, DatasetRuns, unused_quotes
from splatscore.suites.ranking.sentences import protocol_sentences, significance
from splatscore.suites.table.cells import ScoringPlan, cache_folder
from splatscore.suites.table.options import Paths, TableOptions
from splatscore.version import __version__

_NOT_FOR_TABLES = {"several-datasets", "summary-row"}
_FAMILY_TITLES = {"surface": "surfaces", "trajectory": "poses"}


class TableJob:
    """Finds and names the runs when it is made, and scores them in `run`. In between, the caller checks its outputs."""

    def __init__(self, sources: Sequence[Any], weights: PathLike | None, options: TableOptions) -> None:
        self.options, self.findings = options, list[Finding]()
        self.asked = asked_names(options.get("metrics"))  # type: ignore[arg-type]
        self.quotes = read_quotes(listed(options.get("published") or ()), _paths(options.get("quoted")), self.findings)
        if not (sources or self.quotes):
            raise InputError("There is nothing to put in a table. Give the folder of your runs, or --published 3dgs.")
        stated = map(benchmark_named, listed(options.get("benchmark") or ()))
        self.benchmarks = {benchmark.dataset: benchmark for benchmark in stated}

        reading = {key: options.get(key) for key in ("iteration", "where", "imported_protocol")}
        reader = ScoreReader(reading, uses_costs=True)
        search = Search(
            reader, cache_folder(options), meshes=bool(options.get("surface")), feed_forward=bool(options.get("index"))
        )
        search.add(sources)
        self.findings += [finding for finding in reader.findings if finding.code not in _NOT_FOR_TABLES]
        truth = GroundTruth(_paths(options.get("truth")), search.ground_truth)
        runs, strays = name_runs(search.found, truth) if sources else ([], [])
        self._name_datasets(runs)
        self.plan = ScoringPlan(runs, truth, weights, options)
        runs = self.plan.without_strays(runs, [*strays, *search.left_out], self.findings)
        self.runs = one_source_each(
            chosen_methods(runs, options.get("methods")), self.plan.can_be_scored, self.findings
        )
        methods = dict.fromkeys(run["method"] for run in self.runs)
        if (baseline := options.get("baseline")) and baseline not in methods:
            raise unknown_name("method", baseline, methods)
        self.layout = list(dict.fromkeys(run.layout for run in self.runs))
        files = [*_paths(options.get("quoted")), options.get("protocol"), options.get("index"), weights]
        self.inputs = [*search.roots, *(run.found.path for run in self.runs), *self.plan.truths.values(), *files]

    def run(self) -> TableResult:
        by_dataset = grouped(self.runs, lambda run: run["dataset"])
        scenes = {name: list(dict.fromkeys(run["scene"] for run in runs)) for name, runs in by_dataset.items()}
        used = [quote for quote in self.quotes if any(quote.is_of(name, own) for name, own in scenes.items())]
        if len(scenes) > 1 and (vague := [quote for quote in used if not (quote.dataset or quote.scenes)]):
            raise InputError(
                f"{vague[0].source}: the quoted row {vague[0].method} names no dataset, and your runs are on "
                f"{joined(scenes)}. Add a column `dataset`."
            )
        quoted_protocol = shared_protocol(used)
        cells: dict[NamedRun, Cell] = {}
        for name, runs in by_dataset.items():
            stated = self._stated_benchmark(name)
            chosen = self.options.get("protocol") or (stated and stated.protocol)
            protocol, is_quoted = chosen or quoted_protocol or "standard", bool(quoted_protocol and not chosen)
            has_surface = bool(self.options.get("surface"))
            benchmark = stated or _benchmark_like(name, scenes[name], str(protocol), has_surface=has_surface)
            cells |= self.plan.cells(runs, str(protocol), benchmark, is_stated=stated is not None, is_quoted=is_quoted)
        if cells:
            methods, count = {run["method"] for run in self.runs}, sum(map(len, scenes.values()))
            found = f"{counted(len(methods), 'method')} on {counted(count, 'scene')}"
            logging.getLogger("splatscore").info("Found %s, as %s", found, joined(self.layout))
        if quoted_protocol and any(cell.protocol == quoted_protocol and cell.metrics for cell in cells.values()):
            message = f"Your runs are scored under {quoted_protocol}, the protocol of the quoted rows."
            self.findings.append(Finding("quoted-protocol", "info", message))
        scored = self.plan.score(cells)
        outcomes = [scored.get(run) or _read(run) for run in self.runs]
        failures = [f"{run.method} on {run.scene} failed: {run.error}" for run, _ in outcomes if run.error]
        if failures and len(failures) == len(outcomes):
            raise InputError(f"No run could be scored. {failures[0]}")
        self.findings += [Finding("failed-cell", "warning", failure) for failure in failures]
        return self._table(outcomes)

    def _name_datasets(self, runs: Sequence[NamedRun]) -> None:
        """Name the scenes that no folder and no known scene list puts in a dataset."""
        only = next(iter(self.benchmarks)) if len(self.benchmarks) == 1 else None
        others = "other scenes" if any(run["dataset"] for run in runs) else "scenes"
        for run in runs:
            own = [key for key, benchmark in self.benchmarks.items() if benchmark.scene_named(run["scene"])]
            if own and dataset_named(run["dataset"]) not in self.benchmarks and "{dataset}" not in run.layout:
                run.names["dataset"] = own[0]
            elif not run["dataset"]:
                is_whole_set = only and not self.benchmarks[only].scenes
                run.names["dataset"] = (only if is_whole_set else dataset_named(run["scene"])) or others

    def _stated_benchmark(self, dataset: str) -> Benchmark | None:
        return self.benchmarks.get(dataset_named(dataset) or "")

    def _table(self, outcomes: Sequence[tuple[TableRun, RunScores | None]]) -> TableResult:
        options, findings = self.options, self.findings
        datasets = [
            self._dataset(name, title, own)
            for name, runs in _in_usual_order(grouped(outcomes, lambda pair: pair[0].dataset))
            for title, own in _by_kind_of_score(runs).items()
        ]
        tables = [DatasetRows(dataset, self.quotes, self.asked) for dataset in datasets]
        tables = tables or _quotes_alone(self.quotes, self.asked)
        held = dict.fromkeys(
            name for table in tables for row in table.rows for own in [row.mean, *row.scenes.values()] for name in own
        )
        if lacking := [name for name in self.asked if name not in held and not any(r.error for r, _ in outcomes)]:
            raise unknown_name("metric", lacking[0], held)
        if not any(table.metrics or table.costs for table in tables):
            raise InputError(f"The inputs hold no known score, only {some(held) or 'names'}. Name one with --metrics.")
        for table in tables:
            where = f"{table.dataset.name}: " if len(tables) > 1 else ""
            findings += [replace(each, message=where + each.message) for each in table.findings()]
        findings += unused_quotes(self.quotes, tables)
        sentence, comparisons = significance(tables, options.get("baseline"), findings)
        style: dict[str, Any] = {key: options.get(key) for key in ("marks", "spread", "only", "label")}
        style["marks"] = "colour" if style["marks"] == "color" else style["marks"]
        described = [self._describe(table) for table in tables]
        return TableResult(
            rows=[row for table in tables for row in table.rows],
            datasets=[replace(each, costs=[]) for each in described] if options.get("no_costs") else described,
            protocol=protocol_sentences(tables),
            significance=sentence,
            comparisons=list(comparisons),
            layout=self.layout,
            runs=[run for run, _ in outcomes],
            style=TableStyle(**{key: value for key, value in style.items() if value}),
            findings=distinct(findings),
            provenance={"versions": {"splatscore": __version__}},
        )

    def _dataset(self, name: str, kind: str, outcomes: Sequence[tuple[TableRun, RunScores | None]]) -> DatasetRuns:
        runs: dict[str, dict[str, list[RunScores]]] = {}
        for method, of_method in grouped(outcomes, lambda pair: pair[0].method).items():
            runs[method] = {
                scene: _by_seed([scores for _, scores in seeds if scores])
                for scene, seeds in grouped(of_method, lambda pair: pair[0].scene).items()
                if all(scores for _, scores in seeds)
            }
        scenes = [scene for scene in dict.fromkeys(run.scene for run, _ in outcomes) if scene != DATASET_MEAN]
        every = [scores for _, scores in outcomes if scores]
        has_surface = any(family_of(score) == "surface" for scores in every for score in scores.mean)
        preset = next((scores.preset for scores in every if scores.preset), "")
        stated = self._stated_benchmark(name)
        benchmark = stated or _benchmark_like(name, scenes, preset, has_surface=has_surface)
        if benchmark and benchmark.scenes:
            spelled = {benchmark.scene_named(scene): scene for scene in scenes}
            usual = [spelled.get(scene, scene) for scene in benchmark.scenes if stated or scene in spelled]
            scenes = list(dict.fromkeys([*usual, *scenes]))
        return DatasetRuns(
            name=f"{name} ({kind})" if kind else name,
            scenes=scenes,
            runs=runs,
            benchmark=benchmark,
            baseline=self.options.get("baseline"),
        )

    def _describe(self, table: DatasetRows) -> TableDataset:
        """Describe a dataset. Use the benchmark's title only for all its scenes, and footnote other sizes or views."""
        dataset, benchmark = table.dataset, table.dataset.benchmark
        scenes = dataset.scenes
        is_whole = bool(
            benchmark and (not benchmark.scenes or set(map(benchmark.scene_named, scenes)) == {*benchmark.scenes})
        )
        title = DATASETS[key][0] if (key := dataset_named(dataset.name)) else dataset.name
        if benchmark and is_whole:
            title = benchmark.title
        elif title in {"scenes", "other scenes"}:
            title = scenes[0] if len(scenes) == 1 else f"{len(scenes)} {title}" if scenes else ""
        elif scenes and not any(run.holds_many_scenes for run in dataset.all_runs):
            title += f" ({scenes[0] if len(scenes) == 1 else counted(len(scenes), 'scene')})"
        differences = published_image_departures(benchmark, dataset.all_runs) if benchmark else []
        notes = [f"Not the benchmark's images or views: {'; '.join(differences)}."] if differences else []
        name = next(key for key, known in BENCHMARKS.items() if known is benchmark) if is_whole and not notes else None
        return table.describe(title, name, notes)


def _quotes_alone(quotes: Sequence[Quote], asked: Sequence[str]) -> list[DatasetRows]:
    """Make a table of only quoted rows. Each dataset has the scenes of its first row."""

    def name_of(quote: Quote) -> str:
        name = dataset_named(quote.dataset) or quote.dataset or "scenes"
        has_two_kinds = quote.sizes and quote.sizes.surface and name != quote.sizes.surface
        return f"{name} (surfaces)" if has_two_kinds else name

    return [
        DatasetRows(DatasetRuns(name=name, scenes=own[0].scenes, runs={}, benchmark=own[0].sizes), own, asked)
        for name, own in _in_usual_order(grouped(quotes, name_of))
    ]


def _paths(given: Paths) -> list[PathLike]:
    return [] if given is None else [given] if isinstance(given, str | Path) else list(given)  # type: ignore[arg-type]


def _read(run: NamedRun) -> tuple[TableRun, RunScores]:
    assert run.found.scores
    names = {role: run[role] for role in ("method", "scene", "seed")}
    result = run.found.path if run.found.kind == "result" and run.found.root else None
    found = TableRun(**names, dataset=run["dataset"], path=run.found.path, status="read", result=result)
    return found, replace(with_usual_columns(run.found.scores), **names)  # type: ignore[arg-type]


def _by_seed(sources: Sequence[RunScores]) -> list[RunScores]:
    """Join the sources of each seed. Costs that are given without a seed apply to every seed."""
    common = [scores for scores in sources if not scores.seed and not any(map(is_quality, scores.mean))]
    by_seed = grouped([scores for scores in sources if scores not in common], lambda scores: scores.seed) or {"": []}
    return [merged([*by_seed[seed], *common]) for seed in sorted(by_seed, key=natural_key)]


def _benchmark_like(dataset: str, scenes: Sequence[str], preset: str, *, has_surface: bool) -> Benchmark | None:
    """Return the smallest benchmark on this dataset that has all the scenes and fits the protocol."""
    fitting = [
        benchmark
        for benchmark in BENCHMARKS.values()
        if benchmark.dataset == dataset_named(dataset)
        and benchmark.protocol in {None, preset}
        and bool(benchmark.surface) == has_surface
        and (not benchmark.scenes or all(map(benchmark.scene_named, scenes)))
    ]
    return min(fitting, key=lambda benchmark: (benchmark.protocol is None, len(benchmark.scenes)), default=None)


def _in_usual_order(by_dataset: Mapping[str, Any]) -> list[tuple[str, Any]]:
    order = [*DATASETS, None]
    return sorted(by_dataset.items(), key=lambda item: order.index(dataset_named(item[0])))


def _by_kind_of_score(
    outcomes: Sequence[tuple[TableRun, RunScores | None]],
) -> dict[str, Sequence[tuple[TableRun, RunScores | None]]]:
    """Separate surfaces and poses from images if they are on other scenes, as on Tanks and Temples."""

    def kind(pair: tuple[TableRun, RunScores | None]) -> str:
        families = [family_of(score) for score in pair[1].mean if is_quality(score)] if pair[1] else []
        return _FAMILY_TITLES.get(families[0], "") if families else ""

    scored = grouped([pair for pair in outcomes if pair[1] and any(map(is_quality, pair[1].mean))], kind)
    is_one_set = len({frozenset(run.scene for run, _ in own) for own in scored.values()}) < 2
    return {"": outcomes} if is_one_set else dict(grouped(outcomes, kind))
