"""The files that `report` wrote, as text and as rows."""

from splatscore.reporting.blocks import Block
from splatscore.results.report import Report


def report_blocks(report: Report) -> list[Block]:
    # Figures share the sentences that state their rules, so each caption is printed only once.
    figures = [f"Wrote {' and '.join(map(str, figure.files))}." for figure in report.figures]
    captions = [f"Caption of the first figure: {figure.caption}" for figure in report.figures[:1]]
    charts = [f"Wrote {chart.file}: {chart.title}." for chart in report.charts]
    return [report.headline, *figures, *captions, *charts, f"Wrote {report.path} ({report.bytes / 1e6:.1f} MB)."]


def report_rows(report: Report) -> list[list[object]]:
    rows: list[list[object]] = [["file", "shows", "caption"], [str(report.path), "page", report.headline]]
    rows += [[str(file), figure.view, figure.caption] for figure in report.figures for file in figure.files]
    return rows + [[str(chart.file), chart.title, chart.caption] for chart in report.charts]
