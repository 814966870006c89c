"""Draw the qualitative figure of a results table: scenes as rows, and methods as columns."""

from splatscore.formats.results import load_result
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.splits import natural_key
from splatscore.reporting.documents import latex_text
from splatscore.results.result import Result
from splatscore.results.table import TableResult

FIGURE_FILES = ("qualitative.pdf", "qualitative-caption.tex")


def draw_figure(answer: TableResult, device: str) -> tuple[list[bytes | str], list[Finding]]:
    """Return the contents of `FIGURE_FILES`. Each method is shown with its first seed, which favours none."""
    by_seed = sorted(answer.runs, key=lambda run: natural_key(run.seed))
    first_seeds = {(run.dataset, run.scene, run.method): run.result for run in reversed(by_seed) if run.result}
    methods = list(dict.fromkeys(row.method for row in answer.rows if not row.quoted))
    results: dict[str, dict[str, Result]] = {}
    for dataset in answer.datasets:
        for scene in dataset.scenes:
            label = f"{dataset.name}/{scene}" if scene in results else scene
            for method in methods:
                if file := first_seeds.get((dataset.name, scene, method)):
                    results.setdefault(label, {})[method] = load_result(file)
    if not results:
        raise InputError("--figures needs images, and these inputs hold only scores. Give the runs or their renders.")
    from splatscore.reporting.assembly.qualitative import qualitative_figure

    figure = qualitative_figure(results, device=device)
    return [figure.pdf, latex_text(figure.caption) + "\n"], list(figure.findings)
