"""How far a device lies from the peers' recorded answers. Run as a module, it prints the CPU's table."""

import itertools
import json
import sys
from dataclasses import dataclass, replace

import numpy as np

import splatscore
from benchmarks.harness import DATA, SHARED
from benchmarks.inputs import LEGO
from splatscore.devices.base import Device
from splatscore.formats.images import read_image
from splatscore.metrics.scorer import Scorer
from splatscore.model.camera import Camera
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair
from splatscore.protocol.presets import PRESETS

GOLDEN = SHARED / "golden"
TOLERANCES = {"psnr": 1e-4, "ssim": 5e-5, "lpips": 2e-5, "ms_ssim": 1e-4}
GOLDEN_METRICS = {
    "psnr_joint": ("psnr", Protocol()),
    "psnr_per_channel": ("psnr", PRESETS["inria-log"].protocol),
    "ssim_inria": ("ssim", PRESETS["inria-2023"].protocol),
    "ssim_torchmetrics": ("ssim", PRESETS["gsplat"].protocol),
    "ssim_pytorch_msssim": ("ssim", PRESETS["splatfacto"].protocol),
    "ssim_skimage_default": ("ssim", Protocol(ssim_window="uniform-7", ssim_sample_covariance=True)),
    "ms_ssim": ("ms_ssim", Protocol()),
    "lpips_vgg_unit": ("lpips", PRESETS["inria-2023"].protocol),
    "lpips_vgg_signed": ("lpips", Protocol()),
}
MAPS = "alpha", "inverse_depth", "depth_sum", "median_depth", "normal_sum"


@dataclass
class Check:
    name: str
    measured: float
    bound: float
    is_least: bool = False

    @property
    def passed(self):
        return bool(self.measured >= self.bound if self.is_least else self.measured <= self.bound)

    def __str__(self):
        bound = f"{'at least' if self.is_least else 'at most'} {self.bound:g}"
        return f"| {self.name} | {self.measured:.3g} | {bound} | {'pass' if self.passed else 'FAIL'} |"


def largest_gap(ours, theirs):
    return float(np.abs(np.subtract(ours, theirs)).max())


def agreement(name, ours, theirs, least):
    # Depths are not bounded by 1, so their PSNR is taken from their own peak, as for the CPU's renderer.
    peak = theirs.max() if name.endswith(("depth_sum", "median_depth")) else 1
    with np.errstate(divide="ignore"):
        decibels = float(-10 * np.log10(np.mean(((ours - theirs) / peak) ** 2)))
    return Check(f"{name}, dB", decibels, least, is_least=True)


def golden_metrics(device, rehearsal):
    cases = json.loads((GOLDEN / "image-metrics.json").read_text())[: 1 if rehearsal else None]
    pairs = [Pair(read_image(DATA / case["render"]), read_image(DATA / case["truth"])) for case in cases]
    for key, (metric, protocol) in GOLDEN_METRICS.items():
        scorer = Scorer(protocol, [metric], operations=device.operations)
        ours = [scorer.score(pair).scores[metric] for pair in pairs]
        yield Check(f"{key}, error", largest_gap(ours, [case[key] for case in cases]), TOLERANCES[metric])


def golden_renders(device):
    for kind in "inria", "inria-antialiased", "2dgs":
        splats = splatscore.read_splats(GOLDEN / "renders/lego-surfels.ply" if kind == "2dgs" else LEGO / "lego.ply")
        protocol = replace(PRESETS["inria-2024"].protocol, antialiasing="on" if "antialiased" in kind else "off")
        for case in f"{kind}-orbit", f"{kind}-inside":
            theirs, least = np.load(GOLDEN / f"renders/{case}.npz"), 70 if kind == "2dgs" else 80
            (width, height), (fx, fy) = theirs["size"].tolist(), theirs["focal"].tolist()
            pose = theirs["world_to_camera"].astype(float)
            camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=width / 2, cy=height / 2, world_to_camera=pose)
            frame = device.rasterise(splats, camera, protocol)
            picture = frame.colour + (1 - frame.alpha[..., None]) * theirs["background"]
            yield agreement(f"{case} colour", picture, theirs["rgb"], least)
            frame = device.rasterise(splats, camera, protocol, geometry=True)
            yield from (agreement(f"{case} {n}", getattr(frame, n), theirs[n], least) for n in MAPS if n in theirs)


def golden_scores(device, rehearsal):
    for key, expected in json.loads((GOLDEN / "lego-scores.json").read_text()).items():
        metrics = [metric for metric in expected["mean"] if not (rehearsal and metric == "lpips")]
        options = {"protocol": key.removesuffix("-white"), "background": "white" if key.endswith("white") else None}
        result = splatscore.evaluate(LEGO / "lego.ply", LEGO, metrics=metrics, split="test", device=device, **options)
        for metric in metrics:
            ours = [view.scores[metric] for view in result.views]
            theirs = [expected["views"][view.name][metric] for view in result.views]
            tolerance = 1e-4 if metric != "psnr" else 0.001 if key.startswith("inria") else 0.03
            yield Check(f"lego {key} {metric}, error", largest_gap(ours, theirs), tolerance)


def recorded_runs():
    gaps = {"psnr": [], "ssim": [], "lpips": []}
    for listing in sorted(DATA.glob("runs/**/per_view.json")):
        recorded = json.loads(listing.read_text())["ours_30000"]
        result = splatscore.evaluate(listing.parent, protocol="inria-2024")
        saved = result.details.get("saved_names", {})
        for view in result.views:
            for metric, found in gaps.items():
                found.append(
                    abs(view.scores[metric] - recorded[metric.upper()][f"{saved.get(view.name, view.name)}.png"])
                )
    for metric, found in gaps.items():
        yield Check(f"{metric} that GPU runs recorded for {len(found)} views, error", max(found), TOLERANCES[metric])


if __name__ == "__main__":
    cpu, failed = Device(), 0
    print("| Check | Measured | Bound | |\n| --- | --- | --- | --- |")
    for check in itertools.chain(
        golden_metrics(cpu, False), golden_renders(cpu), golden_scores(cpu, False), recorded_runs()
    ):
        print(check, flush=True)
        failed += not check.passed
    sys.exit(int(failed > 0))
