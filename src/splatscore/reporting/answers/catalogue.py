"""Show presets and axes as tables."""

from splatscore.protocol.axes import AXES
from splatscore.protocol.values import choices_of, format_value
from splatscore.reporting.blocks import Block, Table
from splatscore.results.catalogue import Catalogue, Described


def catalogue_blocks(catalogue: Catalogue) -> list[Block]:
    if catalogue.shows == "details":
        return _detail_blocks(catalogue)
    return [axis_table() if catalogue.shows == "axes" else preset_table(catalogue)]


def catalogue_rows(catalogue: Catalogue) -> list[list[str]]:
    return [["protocol", *AXES], *([item.name, *item.axes.values()] for item in catalogue.protocols)]


def preset_table(catalogue: Catalogue) -> Table:
    rows = [[item.name, item.summary, item.source] for item in catalogue.protocols]
    return Table(["Preset", "What it is", "Follows"], rows, text_columns=range(3))


def axis_table() -> Table:
    """List every axis with its values. The default comes first."""
    rows = []
    for name, axis in AXES.items():
        values = ", ".join(dict.fromkeys(map(format_value, [axis.default, *choices_of(name)])))
        rows.append([name, values, axis.metadata["meaning"]])
    return Table(["Axis", "Values (standard's first)", "Meaning"], rows, text_columns=range(3))


def _detail_blocks(catalogue: Catalogue) -> list[Block]:
    """Show one protocol in full, or the axes in which several differ."""
    items = catalogue.protocols
    axes = catalogue.differing if len(items) > 1 else list(AXES)
    rows = [[axis, *(item.axes[axis] for item in items), AXES[axis].metadata["meaning"]] for axis in axes]
    table = Table(["Axis", *(item.name for item in items), "Meaning"], rows, text_columns=range(len(items) + 2))
    blocks: list[Block] = [*map(_introduction, items), table if rows else "They agree in every axis."]
    if references := list(dict.fromkeys(reference for item in items for reference in item.cite)):
        blocks.append(Table(["Sources to cite"], [[reference] for reference in references]))
    return blocks


def _introduction(item: Described) -> str:
    text = f"{item.name}: {item.summary}. It follows {item.source}, and reports {', '.join(item.reports)}."
    changes = ", ".join(f"{axis}={value}" for axis, value in item.on_photos.items())
    return f"{text} On a dataset of photos it uses {changes}." if changes else text
