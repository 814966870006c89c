"""A suite: the results table, and then each dataset's scenes, verdicts, ablation and Pareto front."""

from collections import Counter
from dataclasses import replace

from splatscore.model.wording import counted, joined
from splatscore.reporting.answers.ablation import ablation_blocks, effect_charts
from splatscore.reporting.answers.comparison import difference_charts
from splatscore.reporting.answers.pareto import ON_FRONT, front_charts
from splatscore.reporting.answers.table import means_table, paper_blocks, scene_tables
from splatscore.reporting.answers.verdicts import comparison_headline
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.documents import warning_blocks
from splatscore.reporting.page.parts import Chapter, Part, Section, make_chapter
from splatscore.reporting.table_text import interval_heading, interval_text, p_text, signed
from splatscore.reporting.wording import label
from splatscore.results.analysis import Ablation, Comparisons, Front
from splatscore.results.suite import COSTS, DatasetSummary, SuiteResult
from splatscore.results.table import TABLE_COSTS, TableDataset, TableResult, TableRow


def suite_blocks(answer: SuiteResult) -> list[Block]:
    """For the terminal: the results, what this run did, and where its files are."""
    states: dict[str, Counter[str]] = {}
    for cell in answer.cells:
        for stage, state in cell.stages.items():
            states.setdefault(stage, Counter())[state] += 1
    stages = [f"{stage}: {joined(f'{n} {state}' for state, n in counts.items())}" for stage, counts in states.items()]
    tally = f"{counted(len(answer.cells), 'cell')}, {len(answer.failed) or 'none'} failed"
    tally += f" ({'; '.join(stages) or 'nothing to do'})."
    names = [path.name for path in answer.files.values() if path.exists()]
    return [*_results_section(answer), tally, f"In {answer.output}: {joined(names) or 'the cells'}."]


def suite_document(answer: SuiteResult) -> list[Block]:
    return [*_results_section(answer), *warning_blocks(answer.findings)]


def _results_section(answer: SuiteResult) -> list[Block]:
    table = _table_of(answer)
    details = [block for dataset in answer.datasets for block in _dataset_blocks(dataset, table)]
    return [*paper_blocks(table, []), *details, *_failure_blocks(answer)]


def _table_of(answer: SuiteResult) -> TableResult:
    """Return the suite's results table. A suite.json of version 0.1.0 has none, so it is made from the means."""
    if answer.table:
        return answer.table
    rows = [
        TableRow(
            method=method.method,
            dataset=dataset.name,
            mean={score: value.mean for score, value in method.mean.items()} | method.costs,
            scenes=method.scenes,
            missing=method.missing,
            unranked=list(method.mean) if method.apart else [],
            notes={score: ["Not comparable with the other methods."] for score in method.mean if method.apart},
        )
        for dataset in answer.datasets
        for method in dataset.methods
    ]
    costs = [cost for cost in TABLE_COSTS if any(cost in row.mean for row in rows)]
    datasets = [
        TableDataset(name=each.name, title=each.title, scenes=each.scenes, metrics=answer.metrics, costs=costs)
        for each in answer.datasets
    ]
    return TableResult(rows=rows, datasets=datasets, protocol=f"Protocol: {answer.protocol}.")


def _failure_blocks(answer: SuiteResult) -> list[Block]:
    rows = [
        [cell.method, f"{cell.dataset}/{cell.scene}", str(cell.seed), next(reversed(cell.stages))]
        for cell in answer.failed
    ]
    columns = ["Method", "Scene", "Seed", "Stage"]
    return [Table(columns, rows, title="Failed cells", text_columns=(0, 1, 3))] if rows else []


def _dataset_blocks(dataset: DatasetSummary, table: TableResult) -> list[Block]:
    shown = next(each for each in table.datasets if each.name == dataset.name)
    blocks: list[Block] = list(scene_tables(table, shown))
    further = dict.fromkeys(name for method in dataset.methods for name in method.mean if name not in shown.metrics)
    own_rows = replace(table, rows=[row for row in table.rows if not row.quoted])
    for prefix in dict.fromkeys(name.rpartition("/")[0] for name in further):
        names = [name for name in further if name.rpartition("/")[0] == prefix]
        part = replace(shown, title=f"{dataset.title}, {prefix or 'further scores'}", metrics=names, costs=[])
        blocks.append(means_table(own_rows, [part], ""))
    if isinstance(dataset.comparison, Comparisons):
        blocks.append(_verdicts_table(dataset.title, dataset.comparison))
    if isinstance(dataset.ablation, Ablation):
        tables = [block for block in ablation_blocks(dataset.ablation) if isinstance(block, Table)]
        blocks += [replace(each, title=f"{dataset.title}, ablation. {each.title}") for each in tables]
    if isinstance(dataset.pareto, Front):
        blocks.append(_front_table(dataset.title, dataset.pareto))
    return blocks


def suite_rows(answer: SuiteResult) -> list[list[object]]:
    """Return a row for each cell, with every digit. `compare`, `ablate`, `pareto` and `table` read it."""
    numbers = [*dict.fromkeys(name for cell in answer.cells for name in cell.mean)]
    numbers += [cost for cost in COSTS if any(cost in cell.costs for cell in answer.cells)]
    trained = ["trained_by_suite"] if any(cell.trained_by_suite is not None for cell in answer.cells) else []
    rows: list[list[object]] = [
        ["method", "dataset", "scene", "seed", "status", *numbers, "signature", "result", *trained]
    ]
    for cell in answer.cells:
        file = (saved := cell.result or cell.geometry) and saved.relative_to(answer.output).as_posix()
        names, values = (cell.method, cell.dataset, cell.scene, cell.seed), map((cell.mean | cell.costs).get, numbers)
        signature = cell.signature if cell.result else None
        rows.append([*names, cell.status, *values, signature, file, *([cell.trained_by_suite] if trained else [])])
    return rows


def _verdicts_table(title: str, comparison: Comparisons) -> Table:
    rows = [
        [
            item.candidate,
            label(item.metric),
            signed(item.metric, item.mean),
            interval_text(item.metric, item.low, item.high),
            p_text(item.p_corrected),
            f"{item.wins}/{item.wins + item.losses + item.ties}",
            item.verdict,
        ]
        for item in comparison.comparisons
    ]
    return Table(
        ["Method", "Metric", "Δ", interval_heading(comparison.confidence), "p (Holm)", "Wins", "Verdict"],
        rows,
        title=f"{title}, against {comparison.baseline}: a positive Δ favours the method",
        text_columns=(0, 1, 6),
    )


def _front_table(title: str, front: Front) -> Table:
    rows = [[point.name, ON_FRONT[point.on_front], ", ".join(point.dominated_by)] for point in front.points]
    objectives = joined(map(label, front.directions))
    return Table(["Method", "On the front", "Dominated by"], rows, f"{title}: Pareto front of {objectives}", (0, 1, 2))


def suite_chapter(answer: SuiteResult) -> Chapter:
    methods, scenes = {cell.method for cell in answer.cells}, {(cell.dataset, cell.scene) for cell in answer.cells}
    headline = f"{counted(len(methods), 'method')} on {counted(len(scenes), 'scene')}."
    for dataset in answer.datasets[:1]:
        if isinstance(dataset.comparison, Comparisons):
            headline = f"{dataset.title}: {comparison_headline(dataset.comparison)}"
    if answer.failed:
        headline += f" {len(answer.failed)} of {counted(len(answer.cells), 'cell')} failed."
    table = _table_of(answer)
    sections = [
        Section("Results", paper_blocks(table, [])),
        *(Section(dataset.title, [*_dataset_blocks(dataset, table), *_charts(dataset)]) for dataset in answer.datasets),
        Section("Cells", _failure_blocks(answer)),
    ]
    return make_chapter(answer, title="All scenes", headline=headline, sections=sections)


def _charts(dataset: DatasetSummary) -> list[Part]:
    return [
        *(difference_charts(dataset.comparison) if isinstance(dataset.comparison, Comparisons) else []),
        *(effect_charts(dataset.ablation) if isinstance(dataset.ablation, Ablation) else []),
        *([front_charts(dataset.pareto)] if isinstance(dataset.pareto, Front) else []),
    ]
