"""Each command as a whole process, at a usual size and at ten times that. Nothing should grow faster than its job."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np

import splatscore
from benchmarks.harness import Row, run_splatscore
from benchmarks.inputs import lego_grid, photo_pair
from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply

QUICK = "--metrics", "psnr,ssim"


def with_views(demo, folder, count):
    """The demo's scene with its test views repeated."""
    listing = json.loads((demo / "scene/transforms_test.json").read_text())
    for kind in "test", "depth", "parts":
        (folder / kind).mkdir(parents=True)
        for number in range(count):
            os.link(demo / f"scene/{kind}/r_{number % 10}.png", folder / f"{kind}/r_{number}.png")
    listing["frames"] = [
        listing["frames"][n % 10] | {"file_path": f"test/r_{n}", "depth_path": f"depth/r_{n}.png"} for n in range(count)
    ]
    (folder / "transforms_test.json").write_text(json.dumps(listing))
    for name in "train", "transforms_train.json":
        (folder / name).symlink_to(demo / "scene" / name)
    return folder


def by_views(demo, folder, scale):
    scene, model = with_views(demo, folder / "scene", 200 * scale), demo / "baseline.ply"
    results = [folder / "a.json", folder / "b.json"]
    parts = "--labels", scene / "parts", "--label-names", demo / "scene/parts.json", "--depth"
    return {
        "`render`": ["render", demo / "harmonic.ply", scene, "-o", folder / "renders"],
        "`eval` of a checkpoint": ["eval", model, scene, *QUICK, "-o", results[0]],
        "`eval` of renders": ["eval", folder / "renders", scene, *QUICK, "-o", results[1]],
        "`eval` with five parts and depth": ["eval", model, scene, *QUICK, *parts],
        "`audit`": ["audit", model, scene, "--from", "standard", "--to", "brush"],
        "`compare`": ["compare", *results],
        "`split`": ["split", scene, "--result", results[0]],
        "`report` of two results": ["report", *results, "-o", folder / "page.html"],
    }


def by_pixels(demo, folder, scale):
    size = {1: (1032, 1548), 10: (3264, 4896)}[scale]
    for side, image in zip(("renders", "truth"), photo_pair(*size), strict=True):
        for name in "ab":
            write_png(folder / side / f"{name}.png", image if name == "a" else image[::-1])
    pair = folder / "renders", folder / "truth"
    return {
        "`eval`": ["eval", *pair, *QUICK],
        "`eval` with derived regions": ["eval", *pair, *QUICK, "--regions", "edges,weak_texture,highlights"],
        "`eval` with MS-SSIM": ["eval", *pair, "--metrics", "ms_ssim"],
        "`eval` with colour correction": ["eval", *pair, *QUICK, "--protocol", "multinerf"],
        "`eval --report`": ["eval", *pair, *QUICK, "--report", folder / "page.html"],
        "`audit`": ["audit", *pair, "--from", "inria-log", "--to", "instant-ngp", "--resolution", "1"],
    }


def by_splats(demo, folder, scale):
    side = {1: 3, 10: 6}[scale]
    write_inria_ply(folder / "model.ply", lego_grid(side, degree=3))
    write_inria_ply(folder / "flat.ply", lego_grid(side))
    write_inria_ply(folder / "surfels.ply", lego_grid(side, axes=2))
    return {
        "`profile`": ["profile", folder / "model.ply", "--views", "4", "--repeats", "2"],
        "`profile` of surfels": ["profile", folder / "surfels.ply", "--views", "4", "--repeats", "2"],
        "`eval` against another model": ["eval", folder / "flat.ply", folder / "model.ply", *QUICK],
        "`geometry` of centres": ["geometry", folder / "model.ply", demo / "cloud.npy", "--centres"],
    }


def by_rows(demo, folder, scale):
    random = np.random.default_rng(0)
    runs = [(method, scene, seed) for method in range(8) for scene in range(20 * scale) for seed in range(3)]
    tables = {
        "runs": [
            "method,scene,seed,psnr,fps",
            *(f"m{m},s{s}x,{k},{25 + random.normal()},{90 + m}" for m, s, k in runs),
        ],
        "cells": [
            "a,b,c,scene,seed,psnr",
            *(f"{m & 1},{m >> 1 & 1},{m >> 2},s{s}x,{k},{25 + random.normal()}" for m, s, k in runs),
        ],
        "curves": [
            "method,scene,seed,step,psnr",
            *(f"m{m},s{s}x,{k},{step},{20 + step / 2 + random.normal()}" for m, s, k in runs for step in range(10)),
        ],
    }
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return {
        "`compare`": ["compare", folder / "runs.csv"],
        "`ablate`": ["ablate", folder / "cells.csv", "--factors", "a,b,c"],
        "`pareto`": ["pareto", folder / "runs.csv"],
        "`curves`": ["curves", folder / "curves.csv"],
    }


SIZES = {
    by_views: ("200 views", "2,000"),
    by_pixels: ("two pairs of 1.6 MP", "16 MP"),
    by_splats: ("346k splats", "2.8M"),
    by_rows: ("480 runs", "4,800"),
}


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        demo = splatscore.demo(Path(scratch, "demo"), no_lpips=True).folder
        np.save(demo / "cloud.npy", lego_grid(2).means)
        seconds, peak = run_splatscore("demo", "-o", Path(scratch, "again"))
        yield Row(f"`demo`, with LPIPS ({peak:.0f} MB)", seconds)
        for commands, (usual, large) in SIZES.items():
            folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2)]
            small_ones, large_ones = commands(demo, folders[0], 1), commands(demo, folders[1], 10)
            for work, arguments in small_ones.items():
                (seconds, peak), (longer, higher) = run_splatscore(*arguments), run_splatscore(*large_ones[work])
                yield Row(
                    f"{work}, {usual} ({peak:.0f} MB)", seconds, f"{large} ({higher:.0f} MB)", longer, "under 10x"
                )
