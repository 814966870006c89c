"""The chapter of a results table: the means, the differences between methods, and each dataset's scenes."""

from splatscore.reporting.page.chapters.comparison import difference_charts
from splatscore.reporting.page.chapters.verdicts import comparison_headline
from splatscore.reporting.page.parts import Chapter, Passage, Section, chapter_of
from splatscore.reporting.table import main_tables, scene_tables
from splatscore.reporting.wording import counted
from splatscore.results.analysis import Comparisons
from splatscore.results.table import TableResult


def table_chapter(answer: TableResult) -> Chapter:
    methods = dict.fromkeys(row.method for row in answer.rows)
    comparisons = [each for each in answer.comparisons if isinstance(each, Comparisons)]
    charts = [chart for each in comparisons for chart in difference_charts(each)]
    sections = [
        Section("Results", [*main_tables(answer), *([Passage(answer.significance)] if answer.significance else [])]),
        Section("Differences", charts),
        *(Section(dataset.title or dataset.name, list(scene_tables(answer, dataset))) for dataset in answer.datasets),
    ]
    headline = f"{counted(len(methods), 'method')} on {counted(len(answer.datasets), 'dataset')}."
    # A method that was not tested, such as a quoted one, may be the best in the table.
    if len(comparisons) == 1 and len(comparisons[0].methods) == len(methods):
        headline = comparison_headline(comparisons[0])
    return chapter_of(answer, title="Results table", headline=headline, sections=sections)
