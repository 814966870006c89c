"""The chapter of a results table: the means, the differences between methods, and each dataset's scenes."""

from splatscore.reporting.page.chapters.comparison import difference_charts
from splatscore.reporting.page.parts import Chapter, Section, chapter_of
from splatscore.reporting.table import main_tables, scene_tables
from splatscore.reporting.wording import counted
from splatscore.results.analysis import Comparisons
from splatscore.results.table import TableResult


def table_chapter(answer: TableResult) -> Chapter:
    methods = dict.fromkeys(row.method for row in answer.rows)
    charts = [
        chart for each in answer.comparisons if isinstance(each, Comparisons) for chart in difference_charts(each)
    ]
    sections = [
        Section("Results", main_tables(answer)),
        Section("Differences", charts),
        *(Section(dataset.title or dataset.name, list(scene_tables(answer, dataset))) for dataset in answer.datasets),
    ]
    headline = (
        answer.significance or f"{counted(len(methods), 'method')} on {counted(len(answer.datasets), 'dataset')}."
    )
    return chapter_of(answer, title="Results table", headline=headline, sections=sections)
