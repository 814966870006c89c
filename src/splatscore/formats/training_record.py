"""What a run folder records about how it was trained, as far as an ablation should hold it fixed."""

from pathlib import Path

import numpy as np
import xxhash

from splatscore.formats.files import hash_file, read_json, reading

_GSPLAT_OPTIONS = {
    "poses": ("pose_opt", "pose_noise"),
    "initial points": ("init_type", "init_num_pts"),
    "training budget": ("max_steps", "batch_size"),
}


def read_training_record(folder: Path) -> dict[str, str]:
    """Describe the run's "poses", "initial points" and "training budget", where it records them, as text to compare."""
    record = {}
    if (cameras := folder / "cameras.json").is_file():
        with reading(cameras, "Inria's cameras"):
            poses = sorted([*camera["position"], *np.ravel(camera["rotation"])] for camera in read_json(cameras))
            # Adding zero turns −0.0, whose bytes differ, into 0.0.
            digest = xxhash.xxh3_64_hexdigest((np.round(poses, 5) + 0.0).tobytes())
        record["poses"] = f"{len(poses)} cameras, hash {digest[:8]}"
    if (points := folder / "input.ply").is_file():
        record["initial points"] = f"input.ply, hash {hash_file(points)[:8]}"
    if (options := folder / "cfg.yml").is_file():
        from splatscore.formats.runs.tagged_yaml import read_tagged_yaml

        settings = read_tagged_yaml(options)
        for fact, keys in _GSPLAT_OPTIONS.items():
            if found := [f"{key}={settings[key]}" for key in keys if key in settings]:
                record[fact] = ", ".join(found)
    return record
