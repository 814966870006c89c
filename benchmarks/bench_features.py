"""Poses, meshes, tables and benchmarks at a usual size and at ten times that, as a process and as a Python call."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import splatscore
from benchmarks.bench_scaling import with_views
from benchmarks.harness import Row, race, run_splatscore
from tests.support.poses import random_path, tum_rows

QUICK = {"metrics": "psnr,ssim"}


def calls(demo, folder, scale):
    """Each piece of work with its size, its command, its paths and its options."""
    views, poses, settings, model = 20 * scale, 10_000 * scale, 50 * scale, demo / "baseline.ply"
    scene = with_views(demo, folder / "scene", views)
    splatscore.render(model, scene, output=folder / "renders")

    result = splatscore.evaluate(model, demo / "scene", **QUICK).to_dict()
    for method in range(5):
        for number in range(13 * scale):
            (folder / f"results/m{method}").mkdir(parents=True, exist_ok=True)
            (folder / f"results/m{method}/s{number}x.json").write_text(json.dumps(result))
        for number in range(2 * scale):
            shutil.copytree(demo / "scene/test", folder / f"runs/m{method}/s{number}x")
    for number in range(2 * scale):
        (folder / "data").mkdir(exist_ok=True)
        (folder / f"data/s{number}x").symlink_to(demo / "scene")

    path, random = random_path(poses), np.random.default_rng(0)
    np.savetxt(folder / "truth.txt", tum_rows(path, np.arange(poses) / 30))
    path[:, :3, 3] += random.normal(0, 0.01, (poses, 3))
    np.savetxt(folder / "estimate.txt", tum_rows(path, np.arange(poses) / 30))

    rates = [f"m{k // 5},q{k % 5},{2 ** (k % 5) + k / settings},{24 + k % 5}" for k in range(settings)]
    (folder / "rates.csv").write_text("\n".join(["method,setting,size_mb,psnr", *rates]))

    angles = random.uniform(0, 6, (2, 100_000 * scale))
    cloud = np.c_[angles.T, np.sin(angles[0]) * np.cos(angles[1])]
    np.save(folder / "a.npy", cloud[::2] + 0.02)
    np.save(folder / "b.npy", cloud[1::2])

    seen = f"{views} views"
    fused = {"split": "test", "output": folder / "mesh.ply"}
    return {
        "`eval --fit-poses`": (seen, "eval", [model, scene], QUICK | {"fit_poses": True}),
        "`eval --transform fit`": (seen, "eval", [model, scene], QUICK | {"transform": "fit"}),
        "`eval --protocol nerfw`": (seen, "eval", [folder / "renders", scene], QUICK | {"protocol": "nerfw"}),
        "`mesh`": (seen, "mesh", [model, scene], fused),
        "`geometry --icp`": (f"{50 * scale}k points", "geometry", [folder / "a.npy", folder / "b.npy"], {"icp": True}),
        "`poses`": (f"{poses:,} poses", "poses", [folder / "estimate.txt", folder / "truth.txt"], {}),
        "`pareto --baseline`": (f"{settings} rows", "pareto", [folder / "rates.csv"], {"baseline": "m0"}),
        "`table` of saved results": (f"{65 * scale} results", "table", [folder / "results/{method}/{scene}.json"], {}),
        "`table` rerun": (
            f"{10 * scale} runs",
            "table",
            [folder / "runs/{method}/{scene}"],
            QUICK | {"truth": folder / "data/{scene}"},
        ),
    }


def measure(command, paths, options):
    """Seconds as a warm Python call, and then seconds and peak MB as a whole process."""
    function = getattr(splatscore, {"eval": "evaluate"}.get(command, command))
    [in_python] = race(lambda: function(*paths, **options), rounds=1)
    flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()]
    return in_python, *run_splatscore(command, *paths, *flags)


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        demo = splatscore.demo(Path(scratch, "demo"), no_lpips=True).folder
        usual, large = (calls(demo, Path(tempfile.mkdtemp(dir=scratch)), scale) for scale in (1, 10))
        for work, (size, *call) in usual.items():
            larger, *large_call = large[work]
            (python, process, peak), (large_python, large_process, large_peak) = measure(*call), measure(*large_call)
            yield Row(f"{work}, {size} ({peak:.0f} MB)", process, f"{larger} ({large_peak:.0f} MB)", large_process)
            yield Row("The same in Python", python, larger, large_python, "about 10x or less")
