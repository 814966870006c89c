"""A suite's outcome as the tables of a paper's results section."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.comparisons import ablation_blocks
from splatscore.reporting.figures import best_cells, interval_heading, interval_text, p_text, signed
from splatscore.reporting.wording import counted, heading, joined, label
from splatscore.results.analysis import Ablation, Comparisons, Front
from splatscore.results.suite import COSTS, DatasetSummary, MethodSummary, SuiteResult
from splatscore.stats.columns import direction_of, format_value

_COST_COLUMNS = {
    "train_seconds": ("Training (min) ↓", 60, 1),
    "fps": ("FPS ↑", 1, 1),
    "bytes": ("Size (MB) ↓", 1e6, 2),
    "splats": ("Splats ↓", 1, 0),
}
"""Heading, unit and digits."""
_APART = "*"


def suite_blocks(answer: SuiteResult) -> list[Block]:
    """For the terminal: the results section, what this run did, and where it all is."""
    states: dict[str, Counter[str]] = {}
    for cell in answer.cells:
        for stage, state in cell.stages.items():
            states.setdefault(stage, Counter())[state] += 1
    stages = [f"{stage}: {joined(f'{n} {state}' for state, n in counts.items())}" for stage, counts in states.items()]
    tally = f"{counted(len(answer.cells), 'cell')}, {len(answer.failed) or 'none'} failed"
    tally += f" ({'; '.join(stages) or 'nothing to do'})."
    names = [path.name for path in answer.files.values() if path.exists()]
    return [*results_section(answer), tally, f"In {answer.output}: {joined(names) or 'the cells'}."]


def results_section(answer: SuiteResult) -> list[Block]:
    blocks = [block for dataset in answer.datasets for block in dataset_blocks(dataset, answer.metrics)]
    if answer.datasets:
        blocks.append(
            f"Protocol: {answer.protocol}. A scene's figure is the mean over its seeds. Signatures: cells.csv."
        )
    if answer.failed:
        rows = [
            [cell.method, f"{cell.dataset}/{cell.scene}", str(cell.seed), next(reversed(cell.stages))]
            for cell in answer.failed
        ]
        blocks.append(Table(["Method", "Scene", "Seed", "Stage"], rows, title="Failed cells", text_columns=(0, 1, 3)))
    return blocks


def dataset_blocks(dataset: DatasetSummary, metrics: Sequence[str]) -> list[Block]:
    blocks: list[Block] = [_means_table(dataset, metrics, _COST_COLUMNS)]
    blocks += [_scenes_table(dataset, metric) for metric in metrics if len(dataset.scenes) > 1]
    further = [name for method in dataset.methods for name in method.mean if name not in metrics]
    for prefix in dict.fromkeys(name.rpartition("/")[0] for name in further):
        names = [name for name in dict.fromkeys(further) if name.rpartition("/")[0] == prefix]
        blocks.append(_means_table(replace(dataset, title=f"{dataset.title}, {prefix or 'further scores'}"), names, {}))
    if any(method.apart for method in dataset.methods):
        blocks.append(f"{_APART} Not comparable with the other methods.")
    if isinstance(dataset.comparison, Comparisons):
        blocks.append(_verdicts_table(dataset.title, dataset.comparison))
    if isinstance(dataset.ablation, Ablation):
        tables = [block for block in ablation_blocks(dataset.ablation) if isinstance(block, Table)]
        blocks += [replace(table, title=f"{dataset.title}, ablation. {table.title}") for table in tables]
    if isinstance(dataset.pareto, Front):
        blocks.append(_front_table(dataset.title, dataset.pareto))
    return blocks


def cell_rows(answer: SuiteResult) -> list[list[object]]:
    """A tidy table with every digit, which the statistics' commands read."""
    numbers = [*dict.fromkeys(name for cell in answer.cells for name in cell.mean)]
    numbers += [cost for cost in COSTS if any(cost in cell.costs for cell in answer.cells)]
    rows: list[list[object]] = [["method", "dataset", "scene", "seed", "status", *numbers, "signature", "result"]]
    for cell in answer.cells:
        file = cell.result and cell.result.relative_to(answer.output).as_posix()
        values = map((cell.mean | cell.costs).get, numbers)
        rows.append([cell.method, cell.dataset, cell.scene, cell.seed, cell.status, *values, cell.signature, file])
    return rows


def _means_table(dataset: DatasetSummary, scores: Sequence[str], costs: Mapping[str, tuple[str, float, int]]) -> Table:
    costs = {cost: form for cost, form in costs.items() if any(cost in method.costs for method in dataset.methods)}
    rows = [
        [
            method.method + _APART * bool(method.apart),
            *(_mean_text(method, score) for score in scores),
            *(
                f"{method.costs[cost] / unit:,.{digits}f}" if cost in method.costs else "n/a"
                for cost, (_, unit, digits) in costs.items()
            ),
        ]
        for method in dataset.methods
    ]
    ranked = [
        {} if m.apart else {name: value.mean for name, value in m.mean.items()} | m.costs for m in dataset.methods
    ]
    return Table(
        ["Method", *map(heading, scores), *(title for title, _, _ in costs.values())],
        rows,
        title=dataset.title + ": mean ± half the 95% interval over scenes" * (len(dataset.scenes) > 1),
        strong=_best(ranked, [*scores, *costs]),
    )


def _mean_text(method: MethodSummary, score: str) -> str:
    if (value := method.mean.get(score)) is None:
        return "incomplete" if method.missing else "n/a"
    spread = "" if value.high is None else f" ± {format_value(score, value.high - value.mean)}"
    return format_value(score, value.mean) + spread


def _best(rows: Sequence[Mapping[str, float]], columns: Iterable[str]) -> frozenset[tuple[int, int]]:
    """Column by column, since a score such as a region's share of the pixels has no better or worse."""
    signs = {x: (name, sign) for x, name in enumerate(columns, 1) if (sign := direction_of(name))}
    return frozenset(cell for x, (name, sign) in signs.items() for cell in best_cells(rows, {name: sign}, x))


def _scenes_table(dataset: DatasetSummary, metric: str) -> Table:
    """Scenes run down, as fifteen of them would not fit across a page."""
    methods = dataset.methods
    rows, strong = [], set()
    for y, scene in enumerate(dataset.scenes):
        scores = [method.scenes.get(scene, {}) for method in methods]
        texts = [
            format_value(metric, own[metric]) + _APART * (scene in method.apart) if metric in own else "failed"
            for method, own in zip(methods, scores, strict=True)
        ]
        rows.append([scene, *texts])
        ranked = [{} if scene in method.apart else own for method, own in zip(methods, scores, strict=True)]
        strong |= {(y, place + 1) for place, _ in _best(ranked, [metric])}
    columns = ["Scene", *(method.method for method in methods)]
    return Table(columns, rows, title=f"{dataset.title}: {heading(metric)} by scene", strong=frozenset(strong))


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
    places = {True: "yes", False: "no", None: "unknown"}
    rows = [[point.name, places[point.on_front], ", ".join(point.dominated_by)] for point in front.points]
    objectives = joined(map(label, front.directions))
    return Table(["Method", "On the front", "Dominated by"], rows, f"{title}: Pareto front of {objectives}", (0, 1, 2))
