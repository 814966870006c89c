"""`demo`: write the scene as an ordinary dataset with a few models, and put them through the ordinary commands."""

from pathlib import Path
from typing import Annotated

from splatscore.api.command import command
from splatscore.api.options import WeightsOption
from splatscore.formats.files import PathLike, write_atomically
from splatscore.model.errors import InputError, UnavailableError
from splatscore.model.finding import Finding
from splatscore.model.option import Option
from splatscore.results.demo import Demo

_MARKER = ".splatscore-demo"
_VARIANTS = {"baseline": (0, 0), "dense": (1, 0), "harmonic": (0, 1), "full": (1, 1)}
"""Whether each model has more splats, and whether it has view-dependent colour."""


@command
def demo(
    output: Annotated[
        PathLike, Option("The folder to write into.", "DIR", flags=("--output", "-o"))
    ] = "splatscore-demo",
    *,
    weights: WeightsOption = None,
    no_lpips: Annotated[bool, Option("Leave LPIPS out, and download nothing.")] = False,
) -> Demo:
    """Generate a small scene with five splat models. Then score, compare, ablate and audit them, and write a report."""
    from splatscore import ablate, audit, compare, evaluate, report
    from splatscore.formats.splats.inria_ply import write_inria_ply
    from splatscore.showcase.dataset import write_dataset
    from splatscore.showcase.models import make_model

    folder = Path(output)
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            f"{folder}: this holds other files, which the demo might overwrite. Choose a new folder with -o."
        )
    metrics, findings = (["psnr", "ssim"], []) if no_lpips else _available_metrics(weights)
    write_atomically(folder / _MARKER, "")
    dataset = folder / "scene"
    write_dataset(dataset)
    models = {
        name: make_model(dense=bool(dense), harmonic=bool(harmonic)) for name, (dense, harmonic) in _VARIANTS.items()
    }
    models["pruned"] = make_model(dense=True, harmonic=True, without=["wire"])
    results = {}
    for name, splats in models.items():
        write_inria_ply(folder / f"{name}.ply", splats)
        results[name] = evaluate(
            folder / f"{name}.ply",
            dataset,
            name=name,
            metrics=metrics,
            weights=weights,
            labels=dataset / "parts",
            label_names=dataset / "parts.json",
            depth=True,
            output=folder / f"{name}.json",
        )
    shown = [results[name] for name in ("baseline", "full", "pruned")]
    ablation = ablate(
        {factors: results[name] for name, factors in _VARIANTS.items()}, factors="dense,harmonic", metrics=metrics
    )
    gap = audit(folder / "full.ply", dataset, from_="splat-rs", to="brush", name="full")
    page = report(*shown, ablation, gap, output=folder / "report.html", title="splatscore demo", weights=weights)
    return Demo(
        folder=folder,
        results=results,
        comparison=compare(*shown[:2], metrics=metrics),
        ablation=ablation,
        audit=gap,
        report=page.path,
        findings=findings,
    )


def _available_metrics(weights: PathLike | None) -> tuple[list[str], list[Finding]]:
    from splatscore.metrics.operations import Operations

    try:
        Operations().lpips_network("vgg", weights)
    except UnavailableError:
        message = "The demo leaves LPIPS out, as its weights could not be downloaded."
        return ["psnr", "ssim"], [Finding("no-lpips", "warning", message, fix="--weights FILE")]
    return ["psnr", "ssim", "lpips"], []
