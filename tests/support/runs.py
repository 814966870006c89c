"""A small capture, and what each trainer would leave on disk after training on it."""

import base64
import io
import json
import shutil
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.spatial.transform import Rotation

from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.formats.splats.motion import moved
from splatscore.model.arrays import as_bytes
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.rendering.rasteriser import rasterise
from tests.support.scenes import noisy, orbit_camera, random_splats

TO_NERFSTUDIO = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
GOOD_DB = 35
"""Photos carry noise of 3 levels, so the true model scores about 39 dB, and a misplaced one under 25."""


def similarity(rotation, shift, scale=1.0):
    """x ↦ scale · (rotation · x + shift)."""
    return np.vstack([scale * np.column_stack([rotation, shift]), [0, 0, 0, 1]])


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((a.astype(float) - b) ** 2))


@dataclass
class Capture:
    path: Path
    splats: Splats
    cameras: dict
    """By file name, in order of name."""

    @property
    def held_out(self):
        return list(self.cameras)[::8]

    @property
    def trained(self):
        return [name for name in self.cameras if name not in self.held_out]

    def photo(self, name):
        return np.asarray(PIL.Image.open(self.path / "images" / name))

    def render(self, name, protocol=None):
        return as_bytes(rasterise(self.splats, self.cameras[name], protocol or Protocol()).colour)

    def poses(self):
        return np.array([camera.camera_to_world for camera in self.cameras.values()])


def write_capture(root, count=17, *, protocol=None, size=0.12, lens="PINHOLE 64 48 76.8 76.8 32 24"):
    """A COLMAP dataset of noisy pictures of a model, in a tilted world. Image ids run against the names."""
    world = similarity(Rotation.from_rotvec([0.9, -0.4, 0.3]).as_matrix(), [2, -1, 3])
    cloud = random_splats(300, size=size)
    splats = moved(replace(cloud, means=cloud.means * np.float32([1.5, 1, 0.6])), world)
    cameras = {}
    for index in range(count):
        camera = orbit_camera(2 * np.pi * index / count, distance=3.6 + index % 3 * 0.3)
        pose = camera.world_to_camera @ np.linalg.inv(world)
        cameras[f"IMG_{index:03d}.png"] = replace(camera, world_to_camera=pose)
    capture, model = Capture(root, splats, cameras), root / "sparse/0"
    model.mkdir(parents=True)
    lines = []
    for index, (name, camera) in enumerate(cameras.items()):
        write_png(root / "images" / name, noisy(capture.render(name, protocol), index, 3))
        pose = camera.world_to_camera
        numbers = [*Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True), *pose[:3, 3]]
        lines.insert(0, f"{count - index} {' '.join(map(str, numbers))} 1 {name}\n\n")
    (model / "images.txt").write_text("".join(lines))
    (model / "cameras.txt").write_text(f"1 {lens}\n")
    points = (f"{k + 1} {x} {y} {z} 9 9 9 0.1\n" for k, (x, y, z) in enumerate(splats.means.tolist()))
    (model / "points3D.txt").write_text("".join(points))
    return capture


def write_transforms(capture, root, applied_scale=1.0):
    """The same capture as ns-process-data leaves it."""
    frames = []
    for name, camera in capture.cameras.items():
        write_png(root / "images" / name, capture.photo(name))
        matrix = TO_NERFSTUDIO @ camera.camera_to_world @ np.diag([1, -1, -1, 1])
        matrix[:3, 3] *= applied_scale
        frames.append({"file_path": f"images/{name}", "transform_matrix": matrix.tolist()})
    optics = {"w": 64, "h": 48, "fl_x": 76.8, "fl_y": 76.8, "cx": 32, "cy": 24, "camera_model": "OPENCV"}
    applied = {"applied_transform": TO_NERFSTUDIO[:3].tolist(), "applied_scale": applied_scale}
    (root / "transforms.json").write_text(json.dumps({**optics, **applied, "frames": frames}))
    return root


def _levelled(poses, up):
    return Rotation.align_vectors([up], [-poses[:, :3, 1].mean(axis=0)])[0].as_matrix()


def gsplat_transform(capture, signs=(1, 1, 1)):
    """By other means than the product's: SciPy's alignment, and a singular value decomposition."""
    poses = capture.poses()
    turn = _levelled(poses, [0, -1, 0])
    nearest = [turn @ (pose[:3, 3] - pose[:3, 2] * (pose[:3, 2] @ pose[:3, 3])) for pose in poses]
    shift = -np.median(nearest, axis=0)
    first = similarity(turn, shift, 1 / np.median([np.linalg.norm(turn @ pose[:3, 3] + shift) for pose in poses]))
    points = capture.splats.means @ first[:3, :3].T + first[:3, 3]
    axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2]
    axes = np.diag(signs) @ axes * np.linalg.det(axes)
    return similarity(axes, -axes @ np.median(points, axis=0)) @ first


def nerfstudio_transform(capture):
    """From COLMAP's world, as the rigid part and the scale that nerfstudio saves."""
    poses = TO_NERFSTUDIO @ capture.poses()
    turn = _levelled(poses, [0, 0, 1])
    rigid = similarity(turn, -turn @ poses[:, :3, 3].mean(axis=0))
    return rigid @ TO_NERFSTUDIO, 1 / np.abs((rigid @ poses)[:, :3, 3]).max()


def write_cfg_args(run, dataset, **options):
    usual = {"sh_degree": 1, "source_path": str(dataset), "images": "images", "resolution": -1}
    usual |= {"white_background": False, "eval": True}
    run.mkdir(parents=True, exist_ok=True)
    (run / "cfg_args").write_text(f"Namespace({', '.join(f'{k}={v!r}' for k, v in (usual | options).items())})")


def write_inria_run(run, capture, *, iterations=(30000,), rendered=(), held_out=None, **options):
    held_out = [] if options.get("eval") is False else held_out or capture.held_out
    write_cfg_args(run, capture.path, **options)
    entries = []
    for name in [*held_out, *(name for name in capture.cameras if name not in held_out)]:
        pose = capture.cameras[name].camera_to_world
        entry = {"img_name": Path(name).stem, "width": 64, "height": 48, "fx": 76.8, "fy": 76.8}
        entries.append(entry | {"position": pose[:3, 3].tolist(), "rotation": pose[:3, :3].tolist()})
    (run / "cameras.json").write_text(json.dumps(entries))
    for iteration in iterations:
        write_inria_ply(run / f"point_cloud/iteration_{iteration}/point_cloud.ply", capture.splats)
    scores = {}
    for iteration in rendered:
        views = scores[f"ours_{iteration}"] = {}
        for index, name in enumerate(held_out):
            render = capture.render(name)
            write_png(run / f"test/ours_{iteration}/renders/{index:05d}.png", render)
            write_png(run / f"test/ours_{iteration}/gt/{index:05d}.png", capture.photo(name))
            views[f"{index:05d}.png"] = psnr(render, capture.photo(name))
    if scores:
        (run / "per_view.json").write_text(json.dumps({method: {"PSNR": views} for method, views in scores.items()}))
        means = {method: {"PSNR": np.mean([*views.values()])} for method, views in scores.items()}
        (run / "results.json").write_text(json.dumps(means))
    return run


def write_gsplat_run(run, capture, *, signs=(1, 1, 1), canvases=True, **options):
    config = {"data_dir": str(capture.path), "data_factor": 1, "test_every": 8, "antialiased": False} | options
    lines = [f"{key}: {json.dumps(value)}" for key, value in config.items()]
    lines += ["save_ply: true", "strategy: !!python/object:gsplat.strategy.default.DefaultStrategy", "  absgrad: false"]
    write_inria_ply(run / "ply/point_cloud_6999.ply", moved(capture.splats, gsplat_transform(capture, signs)))
    (run / "cfg.yml").write_text("\n".join(lines))
    names = list(capture.cameras)[:: config["test_every"]]
    for index, name in enumerate(names if canvases else ()):
        write_png(run / f"renders/val_step6999_{index:04d}.png", np.hstack([capture.photo(name), capture.render(name)]))
    (run / "stats").mkdir()
    mean = np.mean([psnr(capture.photo(name), capture.render(name)) for name in names])
    (run / "stats/val_step6999.json").write_text(json.dumps({"psnr": mean, "num_GS": 300}))
    return run


def write_nerfstudio_run(run, capture, dataset, *, parser="Nerfstudio", method="splatfacto", **options):
    rigid, scale = nerfstudio_transform(capture)
    write_inria_ply(run / "exports/splat.ply", moved(capture.splats, np.diag([scale] * 3 + [1]) @ rigid))
    (run / "dataparser_transforms.json").write_text(json.dumps({"transform": rigid[:3].tolist(), "scale": scale}))
    parts = "".join(f"\n- {json.dumps(part)}" for part in dataset.parts)
    settings = {"downscale_factor": None, "eval_mode": "fraction", "train_split_fraction": 0.9} | options
    (run / "config.yml").write_text(
        "!!python/object:nerfstudio.engine.trainer.TrainerConfig\n"
        "_target: !!python/name:nerfstudio.engine.trainer.Trainer ''\n"
        f"data: &id001 !!python/object/apply:pathlib.PosixPath{parts}\n"
        f"method_name: {method}\n"
        "pipeline: !!python/object:nerfstudio.pipelines.base_pipeline.VanillaPipelineConfig\n"
        "  datamanager:\n    data: *id001\n"
        f"    dataparser: !!python/object:nerfstudio.data.dataparsers.{parser}DataParserConfig\n"
        + "".join(f"      {key}: {json.dumps(value)}\n" for key, value in settings.items())
        + "  model:\n    background_color: black\n"
    )
    return run


def write_lichtfeld_run(run, splats, dataset, *, enable_eval):
    write_inria_ply(run / "splat_7000.ply", splats)
    data = {"data_path": str(dataset), "images": "images", "resize_factor": -1, "test_every": 6, "max_width": 3840}
    (run / "training_config.json").write_text(
        json.dumps({"dataset": data, "optimization": {"enable_eval": enable_eval}})
    )
    return run


def write_nerfbaselines_run(run, pairs, **metadata):
    """`pairs` maps names to (render, truth)."""
    files = {"info.json": json.dumps({"render_dataset_metadata": metadata}).encode()}
    for name, images in pairs.items():
        for side, image in zip(("color", "gt-color"), images, strict=True):
            PIL.Image.fromarray(image).save(file := io.BytesIO(), "PNG")
            files[f"{side}/{name}.png"] = file.getvalue()
    run.mkdir(parents=True)
    with tarfile.open(run / "predictions-30000.tar.gz", "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    values = np.array([psnr(render[..., :3], truth[..., :3]) for _, (render, truth) in sorted(pairs.items())], "<f4")
    results = {"metrics": {"psnr": round(float(values.mean()), 5), "lpips": 0.1, "lpips_vgg": 0.2}}
    results |= {"metrics_raw": {"psnr": base64.b64encode(values.tobytes()).decode()}, "evaluation_protocol": "nerf"}
    (run / "results-30000.json").write_text(json.dumps(results))
    return run


def expected_of(folder):
    """Give the preset of a run in trainer-runs, and the scores that its trainer gives its checkpoint."""
    expected = json.loads((folder / "expected.json").read_text())
    return expected["preset"], expected.get("of_checkpoint", expected["recorded"])


def copy_without(folder, target, *patterns):
    """Make a writable copy of a folder, without the files and folders whose names match."""
    for file in folder.rglob("*"):
        inside = file.relative_to(folder)
        if file.is_file() and not any(Path(part).match(pattern) for part in inside.parts for pattern in patterns):
            (target / inside).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / inside)
    return target


def codes(answer):
    return {finding.code for finding in answer.findings}


def names_of(result):
    return [f"{view.name}.png" for view in result.views]
