"""The tables of a fused mesh."""

from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import decision_lines
from splatscore.results.mesh import MeshResult

_COUNTS = "vertices", "faces", "components"


def mesh_blocks(result: MeshResult) -> list[Block]:
    rows = [
        ["Fused", *(f"{result.before_filtering[name]:,}" for name in _COUNTS)],
        ["Kept", *(f"{getattr(result, name):,}" for name in _COUNTS)],
    ]
    table = Table(["Mesh", *(name.capitalize() for name in _COUNTS)], rows)
    saved = f"Saved as {result.file}. Its area is {result.area:.5g}."
    return [table, saved, *decision_lines(result.decisions), f"Signature: {result.signature}"]


def mesh_rows(result: MeshResult) -> list[list[object]]:
    columns = ["file", "views", *_COUNTS, "area", "signature"]
    return [[*columns], [getattr(result, name) for name in columns]]
