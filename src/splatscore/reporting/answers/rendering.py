"""What `render` prints."""

from typing import Any

from splatscore.reporting.blocks import Block
from splatscore.results.files import Rendering


def rendering_blocks(rendering: Rendering) -> list[Block]:
    return [f"Wrote {len(rendering.files)} files to {rendering.folder}"]


def rendering_rows(rendering: Rendering) -> list[list[Any]]:
    return [["file"], *([str(file)] for file in rendering.files)]
