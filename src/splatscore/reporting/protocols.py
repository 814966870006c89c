"""Presets and axes as tables."""

from splatscore.protocol.axes import AXES
from splatscore.protocol.values import choices_of, format_value
from splatscore.reporting.blocks import Block, Table
from splatscore.results.catalogue import Catalogue


def preset_table(catalogue: Catalogue) -> Table:
    rows = [[item.name, item.summary, item.source] for item in catalogue.protocols]
    return Table(["Preset", "What it is", "Follows"], rows, text_columns=range(3))


def axis_table() -> Table:
    """Every axis, with its default first among its values."""
    rows = []
    for name, axis in AXES.items():
        values = ", ".join(dict.fromkeys(map(format_value, [axis.default, *choices_of(name)])))
        rows.append([name, values, axis.metadata["meaning"]])
    return Table(["Axis", "Values (standard's first)", "Meaning"], rows, text_columns=range(3))


def comparison_blocks(catalogue: Catalogue) -> list[Block]:
    """One protocol in full, or the axes in which several differ."""
    items = catalogue.protocols
    axes = catalogue.differing if len(items) > 1 else list(AXES)
    rows = [[axis, *(item.axes[axis] for item in items), AXES[axis].metadata["meaning"]] for axis in axes]
    table = Table(["Axis", *(item.name for item in items), "Meaning"], rows, text_columns=range(len(items) + 2))
    notes = [
        f"{item.name}: {item.summary}. It follows {item.source}, and reports {', '.join(item.reports)}."
        for item in items
    ]
    return [*notes, table if rows else "They agree in every axis."]
