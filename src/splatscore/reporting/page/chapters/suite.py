"""The chapter of a suite: the results table, and a section for each dataset."""

from splatscore.reporting.page.chapters.ablation import effect_charts
from splatscore.reporting.page.chapters.comparison import difference_charts
from splatscore.reporting.page.chapters.pareto import front_charts
from splatscore.reporting.page.chapters.verdicts import comparison_headline
from splatscore.reporting.page.parts import Chapter, Part, Section, chapter_of
from splatscore.reporting.suite import dataset_blocks, failure_blocks, table_of
from splatscore.reporting.table import paper_blocks
from splatscore.reporting.wording import counted
from splatscore.results.analysis import Ablation, Comparisons, Front
from splatscore.results.suite import DatasetSummary, SuiteResult


def suite_chapter(answer: SuiteResult) -> Chapter:
    methods, scenes = {cell.method for cell in answer.cells}, {(cell.dataset, cell.scene) for cell in answer.cells}
    headline = f"{counted(len(methods), 'method')} on {counted(len(scenes), 'scene')}."
    for dataset in answer.datasets[:1]:
        if isinstance(dataset.comparison, Comparisons):
            headline = f"{dataset.title}: {comparison_headline(dataset.comparison)}"
    if answer.failed:
        headline += f" {len(answer.failed)} of {counted(len(answer.cells), 'cell')} failed."
    table = table_of(answer)
    sections = [
        Section("Results", paper_blocks(table, [])),
        *(Section(dataset.title, [*dataset_blocks(dataset, table), *_charts(dataset)]) for dataset in answer.datasets),
        Section("Cells", failure_blocks(answer)),
    ]
    return chapter_of(answer, title="All scenes", headline=headline, sections=sections)


def _charts(dataset: DatasetSummary) -> list[Part]:
    return [
        *(difference_charts(dataset.comparison) if isinstance(dataset.comparison, Comparisons) else []),
        *(effect_charts(dataset.ablation) if isinstance(dataset.ablation, Ablation) else []),
        *([front_charts(dataset.pareto)] if isinstance(dataset.pareto, Front) else []),
    ]
