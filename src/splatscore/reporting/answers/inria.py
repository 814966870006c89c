"""What `inria` prints."""

from typing import Any

from splatscore.reporting.blocks import Block
from splatscore.results.files import InriaAnswer


def inria_blocks(answer: InriaAnswer) -> list[Block]:
    """Print the scores in the form of Inria's metrics.py, which users' scripts may parse."""
    lines = []
    for folder, methods in answer.results.items():
        lines.append(f"Scene: {folder}")
        for method, means in methods.items():
            lines += [f"Method: {method}", *(f"  {metric:<5}: {mean:>12.7f}" for metric, mean in means.items()), ""]
    return ["\n".join(lines)] if lines else []


def inria_rows(answer: InriaAnswer) -> list[list[Any]]:
    if not answer.results:
        return [["folder", "views"], *([str(folder), count] for folder, count in answer.rendered.items())]
    rows = [
        [str(folder), method, means["PSNR"], means["SSIM"], means["LPIPS"]]
        for folder, methods in answer.results.items()
        for method, means in methods.items()
    ]
    return [["run", "method", "psnr", "ssim", "lpips"], *rows]
