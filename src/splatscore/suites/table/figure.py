"""Draw the qualitative figure of a results table: scenes as rows, and methods as columns."""

from splatscore.formats.results import load_result
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.splits import natural_key
from splatscore.reporting.documents import latex
from splatscore.results.result import Result
from splatscore.results.table import TableResult
from splatscore.stats.run_scores import grouped

FIGURE_FILES = ("qualitative.pdf", "qualitative-caption.tex")


def draw_figure(answer: TableResult, device: str) -> tuple[list[bytes | str], list[Finding]]:
    """Return the contents of `FIGURE_FILES`. Each method is shown with its first seed, which favours none."""
    by_cell = grouped(
        [run for run in answer.runs if run.result], lambda run: repr((run.dataset, run.scene, run.method))
    )
    methods = list(dict.fromkeys(row.method for row in answer.rows if not row.quoted))
    results: dict[str, dict[str, Result]] = {}
    for dataset in answer.datasets:
        for scene in dataset.scenes:
            label = f"{dataset.name}/{scene}" if scene in results else scene
            for method in methods:
                seeds = sorted(
                    by_cell.get(repr((dataset.name, scene, method)), []), key=lambda run: natural_key(run.seed)
                )
                if seeds and seeds[0].result:
                    results.setdefault(label, {})[method] = load_result(seeds[0].result)
    if not results:
        raise InputError("--figures needs images, and these inputs hold only scores. Give the runs or their renders.")
    from splatscore.reporting.assembly.qualitative import qualitative_figure

    figure = qualitative_figure(results, device=device)
    return [figure.pdf, latex([figure.caption]).splitlines()[-1] + "\n"], list(figure.findings)
