"""The demo as tables."""

from splatscore.metrics.registry import label_of
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.kinds import blocks_of
from splatscore.reporting.table_text import score_cells
from splatscore.results.demo import Demo


def demo_blocks(tour: Demo) -> list[Block]:
    full, pruned = tour.results["full"], tour.results["pruned"]
    scores = [score for score in ("psnr", "ssim", "lpips", "depth_rmse", "wire/psnr") if score in full.mean]
    rows = [[name, *score_cells(result.mean, scores)] for name, result in tour.results.items()]
    whole, part = (pruned.mean[score] - full.mean[score] for score in ("psnr", "wire/psnr"))
    return [
        "1. eval: five splat models of a ray-traced still life",
        Table(["Model", *map(label_of, scores)], rows),
        f"Pruning the thin wire moves PSNR by {whole:+.2f} dB for the whole image, and by {part:+.1f} dB on the wire.",
        f"Signature: {full.signature}",
        "\n2. compare: is full really better than baseline?",
        *blocks_of(tour.comparison),
        "\n3. ablate: was it the denser splats, or the view-dependent colour?",
        *blocks_of(tour.ablation),
        "\n4. audit: why do two trainers score one model so differently?",
        *blocks_of(tour.audit),
        f"\n5. report: open {tour.report} in a browser. The dataset, models and results are in the same folder.",
    ]


def demo_rows(tour: Demo) -> list[list[object]]:
    scores = list(tour.results["full"].mean)
    rows: list[list[object]] = [[name, *map(result.mean.get, scores)] for name, result in tour.results.items()]
    return [["model", *scores], *rows]
