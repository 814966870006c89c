"""Bring the tables of docs/reference/protocols.md up to date with the presets and axes."""

import re
from pathlib import Path

import splatscore
from splatscore.reporting.answers.catalogue import axis_table, preset_table


def with_current_tables(page: str) -> str:
    for table in preset_table(splatscore.protocols()), axis_table():
        rows = [table.columns, ["---"] * len(table.columns), *table.rows]
        text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        page = re.sub(rf"^\| {table.columns[0]} \|.*\n(?:\|.*\n)*", text, page, count=1, flags=re.MULTILINE)
    return page


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "docs/reference/protocols.md"
    path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
