"""splatscore on a GPU beside the usual way: gsplat, PNG files, then PyTorch metrics pair by pair.

scripts/check_gpu.py runs this. Each whole job is a process of its own, so that imports and compiling count:

python -m benchmarks.gpu_race {ours,usual} DEVICE FOLDER
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import torch

import splatscore
from benchmarks.harness import Row, race, run_process
from benchmarks.inputs import camera_at, lego_grid
from splatscore.devices.base import Device
from splatscore.devices.choose import choose_device
from splatscore.devices.gpus import CudaDevice
from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.model.arrays import as_bytes
from splatscore.model.errors import UnavailableError
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol

REHEARSAL = "rehearsal"
"""Stands for a GPU: torch on the CPU, Numba's simulator, and the CPU's renderer in place of gsplat."""
METRICS = "psnr", "ssim", "lpips"
_PARAMETERS = "means", "quats", "scales", "opacities", "sh"


def open_device(name):
    return CudaDevice(torch.device("cpu"), REHEARSAL) if name == REHEARSAL else choose_device(name)


def orbit(views, side):
    angles = np.arange(views) * 2 * np.pi / views
    return [camera_at([3.5 * np.cos(angle), 3.5 * np.sin(angle), 2], side, side) for angle in angles]


def write_scene(folder, device, views, count, side):
    """A checkpoint of lego's splats, and a Blender dataset that shows them with their colours dulled."""
    grid = lego_grid(5 if count > 10_000 else 1, degree=3)
    kept = np.random.default_rng(0).permutation(len(grid))[:count]
    parts = {name: getattr(grid, name)[kept] for name in _PARAMETERS}
    write_inria_ply(folder / "model.ply", Splats(**parts))
    dulled, frames = Splats(**parts | {"sh": parts["sh"] * np.float32(0.8)}), []
    for index, camera in enumerate(cameras := orbit(views, side)):
        write_png(folder / f"test/r_{index}.png", as_bytes(device.rasterise(dulled, camera, Protocol()).colour))
        matrix = camera.camera_to_world @ np.diag([1, -1, -1, 1])
        frames.append({"file_path": f"test/r_{index}", "transform_matrix": matrix.tolist()})
    document = {"camera_angle_x": 2 * np.arctan(side / 2 / cameras[0].fx), "frames": frames}
    (folder / "transforms_test.json").write_text(json.dumps(document))
    (folder / "orbit.json").write_text(json.dumps([views, side]))


def peer_renderer(device, splats):
    """From a camera to a function that draws its (H, W, 3) picture on black, and leaves it on the device."""
    if device.name == REHEARSAL:
        return lambda camera: lambda: torch.from_numpy(Device().rasterise(splats, camera, Protocol()).colour)
    try:
        from gsplat import rasterization
    except ImportError as error:
        raise UnavailableError(f"The race needs gsplat ({error}). Install it, or pass --parts golden cpu.") from error
    tensor = partial(torch.tensor, dtype=torch.float32, device=device.accelerator.device)
    model = [tensor(getattr(splats, name)) for name in _PARAMETERS]

    def prepare(camera):
        pose = tensor(camera.world_to_camera[None])
        lens = tensor([[[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]])
        options = {"sh_degree": splats.sh_degree, "packed": False}
        return lambda: rasterization(*model, pose, lens, camera.width, camera.height, **options)[0][0]

    return prepare


def our_job(device, folder):
    axes = {"ssim_border": "zero", "lpips_input": "unit", "antialiasing": "off"}
    return splatscore.evaluate(folder / "model.ply", folder, background="black", set=axes, device=device).mean


def usual_job(device, folder):
    """Flattered: the truth is not saved again, the network is built once, and cuDNN keeps its default of TF32."""
    from benchmarks.pytorch_metrics import ssim, vgg_lpips
    from tests.support.reference_lpips import as_batch

    torch.set_grad_enabled(False)
    prepare = peer_renderer(device, splatscore.read_splats(folder / "model.ply"))
    cameras = orbit(*json.loads((folder / "orbit.json").read_text()))
    for index, camera in enumerate(cameras):
        picture = (prepare(camera)() * 255 + 0.5).clamp(0, 255).byte()
        PIL.Image.fromarray(picture.cpu().numpy()).save(folder / f"render_{index}.png")
    with device.accelerator.device:
        lpips, scores = vgg_lpips(signed=False), []
        for index in range(len(cameras)):
            files = folder / f"render_{index}.png", folder / f"test/r_{index}.png"
            x, y = (as_batch(np.asarray(PIL.Image.open(file))) for file in files)
            scores.append([float(score) for score in (-10 * ((x - y) ** 2).mean().log10(), ssim(x, y), lpips(x, y))])
    return dict(zip(METRICS, np.mean(scores, axis=0).tolist(), strict=True))


def frame_seconds(device, splats, cameras):
    """Ours and the peer's. Both wait for each frame, and neither copies it to main memory."""
    finish = (lambda: None) if device.name == REHEARSAL else torch.cuda.synchronize
    peers = list(map(peer_renderer(device, splats), cameras))

    def ours():
        for camera in cameras:
            list(device.renderer.draw(splats, camera, Protocol()))
            finish()

    def theirs():
        for draw in peers:
            draw()
            finish()

    with device.accelerator.working("racing"):
        return [seconds / len(cameras) for seconds in race(ours, theirs, rounds=1 if device.name == REHEARSAL else 5)]


def measure(name, views, count, side):
    """Rows for the whole job and for one frame, and how far apart the two jobs' scores are."""
    device, root = open_device(name), str(Path(__file__).resolve().parents[1])
    peer = "the CPU's renderer" if name == REHEARSAL else "gsplat"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_scene(folder, device, views, count, side)
        # Frames go first, so that gsplat's one-off build is not charged to its job.
        frame = frame_seconds(device, splatscore.read_splats(folder / "model.ply"), orbit(views, side))
        seconds, scores = [], []
        for way in "ours", "usual":
            seconds.append(run_process(sys.executable, "-m", __name__, way, name, folder, PYTHONPATH=root)[0])
            scores.append(json.loads((folder / f"{way}.json").read_text()))
    size = f"{count:,} splats at {side}×{side}"
    return (
        Row(
            f"Checkpoint to three metrics, {views} views, {size}", seconds[0], f"{peer}, PNG, PyTorch", seconds[1], "3x"
        ),
        Row(f"One frame, {size}", frame[0], peer, frame[1], "1x, aiming at 2x"),
        {metric: abs(scores[0][metric] - scores[1][metric]) for metric in METRICS},
    )


if __name__ == "__main__":
    way, name, folder = sys.argv[1:]
    job = our_job if way == "ours" else usual_job
    Path(folder, f"{way}.json").write_text(json.dumps(job(open_device(name), Path(folder))))
