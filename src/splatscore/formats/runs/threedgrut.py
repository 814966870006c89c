"""Output folders of 3DGRUT, whose models need its own ray tracer or rasteriser."""

from pathlib import Path
from typing import Any

from splatscore.formats.files import read_json, reading
from splatscore.formats.runs.layout import (
    BLENDER_CAMERAS,
    find_cameras,
    holds_any,
    is_single_pool,
    locate_dataset,
    numbered,
    numbers_in,
    pick_iteration,
    read_image_folders,
    read_scores_file,
    start_of,
)
from splatscore.formats.runs.tagged_yaml import read_tagged_yaml
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.finding import Finding
from splatscore.model.run import LostConfiguration, RecordedScores, Run, RunImages, RunModel, RunSplit

_CONFIGURATION = "parsed.yaml"


def _recognises(folder: Path) -> bool:
    has_record = b'"mean_psnr"' in start_of(folder / "metrics.json") or holds_any(
        folder, _CONFIGURATION, "ckpt_last.pt"
    )
    return has_record and holds_any(folder, "ours_[0-9]*")


def _read(folder: Path, iteration: int | None, dataset: Path | None) -> Run:
    steps = numbered(folder.glob("ours_*"), r"ours_(\d+)")
    rendered = {at: step for at, step in steps.items() if holds_any(step, "renders/*.png")}
    iteration = pick_iteration(folder, iteration, rendered or steps)
    file = folder / _CONFIGURATION
    config = read_tagged_yaml(file) if file.is_file() else {}
    with reading(file, "3DGRUT's configuration"):
        data = config.get("dataset", {})
        settings = _settings(data, config.get("model", {}).get("background", {}).get("color")) if config else {}
        held_out = data.get("test_split_interval", 8) > 0
    recorded_dataset = locate_dataset(config.get("path"), folder)
    cameras = find_cameras(dataset or recorded_dataset, BLENDER_CAMERAS if data.get("type") == "nerf" else "sparse/0")
    step = rendered.get(-1 if iteration is None else iteration)
    findings: list[Finding] = []
    # Each evaluation overwrites the scores.
    is_last = iteration == max(rendered, default=iteration)
    return Run(
        path=folder,
        trainer="3dgrut",
        iteration=iteration,
        settings=settings,
        lost_configuration=None if config else LostConfiguration(_CONFIGURATION),
        dataset=recorded_dataset,
        camera_file=cameras,
        split=RunSplit(
            held_out=held_out, advice="a test_split_interval above 0", ignores_dataset_lists=is_single_pool(cameras)
        ),
        model=RunModel(unsupported="3DGRUT has a ray tracer and a rasteriser of its own"),
        images=RunImages(
            test=read_image_folders(step / "renders", step / "gt") if step else None, iterations=list(rendered)
        ),
        recorded=RecordedScores(
            mean=read_scores_file(_read_scores, folder / "metrics.json", findings) if is_last else {}
        ),
        findings=findings,
    )


def _settings(data: dict[str, Any], background: object) -> dict[str, object]:
    settings: dict[str, object] = {"downscale": data.get("downsample_factor", 1)}
    if (interval := data.get("test_split_interval", 8)) > 0:
        settings["holdout"] = f"every-{interval}"
    if background in {"black", "white"}:
        settings["background"] = background
    if data.get("gsplat_image_downscale"):
        settings |= {"downscale_from": "shipped-unless-jpg", "intrinsics": "gsplat"}
    return settings


def _read_scores(path: Path) -> dict[str, float]:
    with reading(path, "3DGRUT's scores"):
        return numbers_in({name.removeprefix("mean_"): value for name, value in read_json(path).items()})


TRAINER = Trainer(
    name="3dgrut",
    recognises=_recognises,
    read=_read,
    configurations=(_CONFIGURATION,),
    renders_pattern=r"ours_(\d+)(?:/renders)?",
    keeps_exports=True,
)
