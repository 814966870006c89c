"""A small project for suites to run on: scenes, methods' renders and a stand-in for a trainer."""

import sys
import time
from dataclasses import replace

import numpy as np

from splatscore.formats.images import write_png
from splatscore.model.arrays import as_bytes
from splatscore.model.suite import Method, SceneSet, Suite
from splatscore.protocol.axes import Protocol
from splatscore.protocol.resolution import resize
from splatscore.rendering.rasteriser import rasterise
from tests.support.scenes import noisy, orbit_camera, random_splats, textured, write_folder, write_inria_ply

NOISE = {"base": 12, "better": 5, "worse": 20}
"""The standard deviation of each method's error, in levels."""

TRAINER = '''
"""Copies SOURCE to MODEL. It notes each call, fails while a file says so, and waits while another does."""
import os, pathlib, shutil, sys, time

source, model, *rest = sys.argv[1:]
name = pathlib.Path(model).name
with open("calls.txt", "a") as calls:
    print(name, *rest, file=calls)
print("training", name)
os.makedirs(model, exist_ok=True)
pathlib.Path(model, "started").write_text(f"{os.getppid()} {os.getpid()}")
if os.path.exists(f"fail-{name}"):
    sys.exit("out of luck")
deadline = time.time() + 60
while os.path.exists(f"hold-{name}") and time.time() < deadline:
    time.sleep(0.02)
shutil.copytree(source, model, dirs_exist_ok=True)
'''


def write_project(folder, scenes=("s0", "s1", "s2"), methods=NOISE, seeds=(0,), views=3):
    """`truth/SCENE` and `renders/METHOD/SCENE-SEED`, and `train.py`."""
    for place, scene in enumerate(scenes):
        truth = {f"v{view}": textured(10 * place + view, 32, 40) for view in range(views)}
        write_folder(folder / "truth" / scene, truth)
        for method, levels in methods.items():
            for seed in seeds:
                renders = {
                    name: noisy(image, [place, seed, levels], levels + place / 4) for name, image in truth.items()
                }
                write_folder(folder / "renders" / method / f"{scene}-{seed}", renders)
    (folder / "train.py").write_text(TRAINER)
    return folder


def write_captures(root, scenes):
    """Write tiny COLMAP datasets with nine photos at three sizes as `data/SCENE`, and a model as `runs/SCENE.ply`."""
    camera, splats, photos = orbit_camera(width=128, height=96), random_splats(), []
    for k in range(9):
        pose = np.eye(4)
        pose[:3, 3] = k / 50, 0, 4
        photos.append(noisy(as_bytes(rasterise(splats, replace(camera, world_to_camera=pose), Protocol()).colour), k))
    for scene in scenes:
        model = root / "data" / scene / "sparse/0"
        model.mkdir(parents=True)
        (model / "cameras.txt").write_text(f"1 PINHOLE 128 96 {camera.fx} {camera.fy} 64 48\n")
        (model / "images.txt").write_text("".join(f"{k + 1} 1 0 0 0 {k / 50} 0 4 1 {k:02}.png\n\n" for k in range(9)))
        (model / "points3D.txt").write_text("")
        for folder, size in {"images": (128, 96), "images_2": (64, 48), "images_4": (32, 24)}.items():
            for k in range(9):
                write_png(model.parents[1] / folder / f"{k:02}.png", resize(photos[k], size, "bilinear"))
        write_inria_ply(root / "runs" / f"{scene}.ply", splats)
    return root


def saved(**fields):
    return Method(prediction="renders/{method}/{scene}-{seed}", **fields)


def trained(*arguments, **fields):
    command = [sys.executable, "-S", "train.py", "renders/base/{scene}-{seed}", "{model}", *arguments]
    return Method(prediction="runs/{scene}-{seed}", train=command, **fields)


def suite_of(folder, methods=None, **fields):
    fields = {"datasets": {"toy": SceneSet(truth="truth/{scene}")}, "metrics": "psnr,ssim", **fields}
    return Suite(folder=folder, methods=methods or {name: saved() for name in NOISE}, **fields)


def calls(folder):
    return (folder / "calls.txt").read_text().splitlines()


def did(answer, stage, state="ran"):
    return [f"{cell.method}/{cell.scene}" for cell in answer.cells if cell.stages.get(stage) == state]


def wait_for(file):
    """Its text, once another process has written some."""
    deadline = time.monotonic() + 120
    while not (file.exists() and file.read_text()):
        assert time.monotonic() < deadline, f"{file} never appeared"
        time.sleep(0.02)
    return file.read_text()
