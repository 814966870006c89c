"""Lay a results table out as papers do: methods as rows, and datasets side by side."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from splatscore.metrics.registry import format_score, metric_of
from splatscore.model.wording import counted, joined
from splatscore.reporting.answers.comparison import difference_charts
from splatscore.reporting.answers.verdicts import comparison_headline
from splatscore.reporting.blocks import NOTE_MARKS, Block, Table
from splatscore.reporting.documents import warning_blocks
from splatscore.reporting.page.parts import Chapter, Passage, Section, make_chapter
from splatscore.reporting.wording import heading
from splatscore.results.analysis import Comparisons
from splatscore.results.table import TableDataset, TableResult, TableRow, TableStyle
from splatscore.stats.columns import direction_of, family_of, is_cost

_COST_COLUMNS = {
    "train_seconds": ("Train (min)", 60, 1),
    "fps": ("FPS", 1, 0),
    "bytes": ("Size (MB)", 1e6, 1),
    "splats": ("#G (k)", 1e3, 0),
}
"""Each cost's heading, unit and decimals."""
_MOST_COLUMNS = 21
"""With more columns of numbers, a table across a page is too small to read."""
_MOST_SCENES = 16
_QUOTED, _MISSING = "†", "–"
_MARKS = {
    "bold": "Bold, underlined and italic mark the best, second and third.",
    "colour": "Red, orange and yellow mark the best, second and third.",
}
_SPREADS = {
    "seeds": "± is the standard deviation over seeds.",
    "scenes": "± is half the 95% interval over scenes.",
}


def table_blocks(answer: TableResult) -> list[Block]:
    """For the terminal. It shows per-scene scores only where they are asked for or usual, as for surfaces."""
    usual = [each for each in answer.datasets if each.metrics and family_of(each.metrics[0]) == "surface"]
    tables = paper_blocks(answer, answer.datasets if answer.style.only else usual)
    counts = {
        status: sum(run.status == status for run in answer.runs) for status in ("scored", "reused", "read", "failed")
    }
    tally = joined(f"{count} {status}" for status, count in counts.items() if count)
    layout = [f"Layout: {joined(answer.layout)}. {counted(len(answer.runs), 'run')}: {tally}."] if answer.runs else []
    return [*layout, *tables, *(f"Wrote {path}." for path in answer.figures)]


def table_document(answer: TableResult) -> list[Block]:
    warnings = [] if answer.style.only else warning_blocks(answer.findings)
    return [*paper_blocks(answer, answer.datasets), *warnings]


def paper_blocks(answer: TableResult, by_scene: Sequence[TableDataset]) -> list[Block]:
    """Return the main table, the sentence on significance, and the per-scene tables of the datasets in `by_scene`."""
    main = [] if answer.style.only == "scenes" else _main_tables(answer)
    sentence = [answer.significance] if answer.significance and not answer.style.only else []
    scenes = [] if answer.style.only == "main" else [table for each in by_scene for table in scene_tables(answer, each)]
    return [*main, *sentence, *scenes]


def table_rows(answer: TableResult) -> list[list[object]]:
    """Return a row for each method on each dataset, with every digit."""
    scores = list(dict.fromkeys(name for dataset in answer.datasets for name in [*dataset.metrics, *dataset.costs]))
    spreads = [name for name in scores if any(name in row.seed_std for row in answer.rows)]
    if answer.style.only == "scenes":
        by_scene: list[list[object]] = [
            [row.method, row.dataset, scene, row.quoted, *map(means.get, scores)]
            for row in answer.rows
            for scene, means in row.scenes.items()
        ]
        return [["method", "dataset", "scene", "quoted", *scores], *by_scene]
    rows: list[list[object]] = [
        ["method", "dataset", "quoted", *scores, *(f"{name}_std" for name in spreads), "source", "notes"]
    ]
    for row in answer.rows:
        notes = [f"{name}: {text}" for name in scores for text in row.notes.get(name, ())]
        notes += [f"It lacks {joined(row.missing)}."] if row.missing else []
        values = [*map(row.mean.get, scores), *map(row.seed_std.get, spreads)]
        rows.append([row.method, row.dataset, row.quoted, *values, row.source, " ".join(notes)])
    return rows


def table_chapter(answer: TableResult) -> Chapter:
    methods = dict.fromkeys(row.method for row in answer.rows)
    comparisons = [each for each in answer.comparisons if isinstance(each, Comparisons)]
    charts = [chart for each in comparisons for chart in difference_charts(each)]
    sections = [
        Section("Results", [*_main_tables(answer), *([Passage(answer.significance)] if answer.significance else [])]),
        Section("Differences", charts),
        *(Section(dataset.title or dataset.name, list(scene_tables(answer, dataset))) for dataset in answer.datasets),
    ]
    headline = f"{counted(len(methods), 'method')} on {counted(len(answer.datasets), 'dataset')}."
    # A method that was not tested, such as a quoted one, may be the best in the table.
    if len(comparisons) == 1 and len(comparisons[0].methods) == len(methods):
        headline = comparison_headline(comparisons[0])
    return make_chapter(answer, title="Results table", headline=headline, sections=sections)


def paper_number(score: str, value: float) -> str:
    """Print two decimals for dB and degrees, three for other scores, and costs in their usual units."""
    if score in _COST_COLUMNS:
        _, unit, digits = _COST_COLUMNS[score]
        return format_score(score, value / unit, digits=digits + 1 if abs(value) < 10 * unit else digits)
    metric = metric_of(score)
    if not math.isfinite(value):
        return format_score(score, value).replace("inf", "∞")
    if is_cost(score) or (metric and 0 < abs(value) < 0.01 and (metric.family == "trajectory" or metric.digits > 4)):
        return format_score(score, value)
    # The mean of 0.244 and 0.241 is printed as 0.243 in papers, but its float lies just below 0.2425.
    return format_score(score, value * (1 + 1e-12), digits=2 if metric and metric.unit == "dB" else 3)


def _main_tables(answer: TableResult) -> list[Table]:
    """Put the datasets side by side. Those that do not fit across a page go into a further table."""
    parts: list[list[TableDataset]] = [[]]
    for dataset in answer.datasets:
        if parts[-1] and sum(len(each.metrics) + len(each.costs) for each in [*parts[-1], dataset]) > _MOST_COLUMNS:
            parts.append([])
        parts[-1].append(dataset)
    label = answer.style.label
    return [
        means_table(answer, part, label if number == 1 else f"{label}-{number}")
        for number, part in enumerate(parts, 1)
        if part
    ]


def means_table(answer: TableResult, datasets: Sequence[TableDataset], label: str) -> Table:
    style, names = answer.style, {dataset.name for dataset in datasets}
    rows = [row for row in answer.rows if row.dataset in names]
    grid = _Grid(rows)
    groups = [("", 1)]
    for dataset in datasets:
        own, scores = [row for row in rows if row.dataset == dataset.name], [*dataset.metrics, *dataset.costs]
        if scores and len(datasets) > 1:
            groups.append((dataset.title + grid.marks(dataset.notes), len(scores)))
        for score in scores:
            grid.add_means(_heading(score), score, own, style.spread)
    titles = joined(dataset.title for dataset in datasets)
    has_spread = any("±" in cell for cells in grid.columns for cell in cells.values())
    has_counts = any("splats" in dataset.costs for dataset in datasets)
    caption = [
        answer.protocol,
        *(datasets[0].notes if len(datasets) == 1 else []),
        _SPREADS[style.spread] if has_spread else "",
        "#G is the number of Gaussians." if has_counts else "",
    ]
    table = grid.table(f"Results on {titles}" if titles else "Results", caption, label, style)
    return replace(table, groups=groups) if len(datasets) > 1 else table


def scene_tables(answer: TableResult, dataset: TableDataset) -> Iterator[Table]:
    """Yield a table for each score, with a column for each scene and one for the mean."""
    rows = [row for row in answer.rows if row.dataset == dataset.name and row.scenes]
    scenes = list(dataset.scenes or dict.fromkeys(scene for row in rows for scene in row.scenes))
    for score in dataset.metrics if len(scenes) > 1 or answer.style.only else ():
        own = [row for row in rows if any(score in means for means in row.scenes.values())]
        for start in range(0, len(scenes) if own else 0, _MOST_SCENES):
            grid = _Grid(own)
            for scene in scenes[start : start + _MOST_SCENES]:
                grid.add_scene(scene, score, own)
            if start + _MOST_SCENES >= len(scenes):
                grid.add_means("Mean", score, own)
            name = re.sub(r"[^a-zA-Z\d]+", "-", f"{dataset.name}-{score}" + (f"-{start + 1}" if start else "")).lower()
            title = f"{dataset.title}: {heading(score)} by scene"
            yield grid.table(title, [answer.protocol, *dataset.notes], f"{answer.style.label}-{name}", answer.style)


def _heading(score: str) -> str:
    if score not in _COST_COLUMNS:
        return heading(score)
    return f"{_COST_COLUMNS[score][0]} {'↑' if direction_of(score) == 1 else '↓'}"


class _Grid:
    """A table with a row for each method, which is filled column by column. Quoted rows come first."""

    def __init__(self, rows: Iterable[TableRow]) -> None:
        rows = sorted(rows, key=lambda row: not row.quoted)
        self.methods = list(dict.fromkeys((row.method, row.quoted) for row in rows))
        self.sources = list(dict.fromkeys(row.source.rstrip(".") for row in rows if row.source))
        self.headings: list[str] = []
        self.scores: list[str] = []
        self.columns: list[dict[int, str]] = []
        self.cell_notes: dict[tuple[int, int], Sequence[str]] = {}
        self.ranks: dict[tuple[int, int], int] = {}
        self.note_marks: dict[str, str] = {}

    def add_scene(self, scene: str, score: str, rows: Sequence[TableRow]) -> None:
        values = [(row, row.scenes.get(scene, {}).get(score), None) for row in rows]
        self._add_column(re.sub(r"^scan(?=\d+$)", "", scene), score, values)

    def add_means(self, title: str, score: str, rows: Sequence[TableRow], spread: str = "none") -> None:
        def spread_of(row: TableRow) -> float | None:
            spreads = {"seeds": row.seed_std, "scenes": row.scene_interval}.get(spread, {})
            return None if is_cost(score) else spreads.get(score)

        self._add_column(title, score, [(row, row.mean.get(score), spread_of(row)) for row in rows])
        for row in rows:
            blank = [scene for scene, means in row.scenes.items() if score not in means]
            if lacking := row.missing or (blank if len(blank) < len(row.scenes) and not is_cost(score) else []):
                scenes = joined(lacking) if len(lacking) < 4 else counted(len(lacking), "scene")
                place = self.methods.index((row.method, row.quoted)), len(self.columns)
                self.cell_notes[place] = [f"No mean, as it lacks {scenes}."]

    def _add_column(
        self, title: str, score: str, values: Iterable[tuple[TableRow, float | None, float | None]]
    ) -> None:
        x, cells, signed = len(self.columns) + 1, {}, {}
        for row, value, spread in values:
            if value is None or math.isnan(value):
                continue
            y, text = self.methods.index((row.method, row.quoted)), paper_number(score, value)
            cells[y] = text if spread is None else f"{text} ± {paper_number(score, spread)}"
            self.cell_notes[y, x] = row.notes.get(score, ())
            if score not in row.unranked and (sign := direction_of(score)):
                signed[y] = sign * value, text
        self.headings.append(title)
        self.scores.append(score)
        self.columns.append(cells)
        self.ranks |= {(y, x): rank for y, rank in _printed_ranks(signed).items()}

    def marks(self, notes: Iterable[str]) -> str:
        """Return the letters of some footnotes, and give a letter to each new one."""
        return "".join(
            self.note_marks.setdefault(note, NOTE_MARKS[len(self.note_marks) % len(NOTE_MARKS)]) for note in notes
        )

    def table(self, title: str, caption: Sequence[str], label: str, style: TableStyle) -> Table:
        body = []
        for y, (method, is_quoted) in enumerate(self.methods):
            notes = [self.cell_notes.get((y, x)) for x in range(1, len(self.columns) + 1)]
            filled = [
                own for own, score in zip(notes, self.scores, strict=True) if own is not None and not is_cost(score)
            ]
            # A footnote on every score of a row is marked once, at the method's name.
            common = [note for note in next(iter(filled), ()) if all(note in own for own in filled)]
            name = method + (_QUOTED if is_quoted else "") + self.marks(common)
            cells = [
                column.get(y, _MISSING) + self.marks(note for note in own or () if note not in common)
                for column, own in zip(self.columns, notes, strict=True)
            ]
            body.append([name, *cells])
        quoted = [f"{_QUOTED} Quoted from: {'; '.join(self.sources)}."] if self.sources else []
        ranks = self.ranks if style.marks in _MARKS else {}
        first_own = sum(is_quoted for _, is_quoted in self.methods)
        return Table(
            ["Method", *self.headings],
            body,
            title=title,
            ranks=ranks,
            coloured=style.marks == "colour",
            rules=[first_own] if 0 < first_own < len(body) else [],
            caption=" ".join(filter(None, [*caption, _MARKS[style.marks] if ranks else ""])),
            notes=[*quoted, *(f"{mark} {note}" for note, mark in self.note_marks.items())],
            label=re.sub(r"[^\w:.-]", "-", label, flags=re.ASCII),
        )


def _printed_ranks(values: Mapping[int, tuple[float, str]]) -> dict[int, int]:
    """Rank the best three. Values that print the same share a place, since a reader cannot tell them apart."""
    texts = {text for _, text in values.values()}
    ranks = {
        y: 1 + sum(other > value and shown != text for other, shown in values.values())
        for y, (value, text) in values.items()
    }
    return {y: rank for y, rank in ranks.items() if rank <= 3 and len(texts) > 1}
