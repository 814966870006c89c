"""A feed-forward benchmark of any size, in pixelSplat's layout. PyTorch itself writes the chunks."""

import io
import json

import numpy as np
import PIL.Image

from splatscore.formats.images import write_png
from tests.support.scenes import noisy, textured


def pillow_crop(encoded, side):
    """Decode and crop as pixelSplat's loader does."""
    image = PIL.Image.open(io.BytesIO(encoded))
    width = round(image.width * side / image.height)
    left = (width - side) // 2
    return np.asarray(image.resize((width, side), PIL.Image.Resampling.LANCZOS))[:, left : left + side]


def write_benchmark(root, index, *, size=(64, 36), side=24, frames=6, scenes_per_chunk=2):
    """Write root/test, root/index.json and root/renders. The scenes share their images, to keep this quick."""
    import torch

    encoded = []
    for frame in range(frames):
        PIL.Image.fromarray(textured(frame, size[1], size[0])).save(buffer := io.BytesIO(), "JPEG", quality=90)
        encoded.append(buffer.getvalue())
        write_png(root / f"frames/{frame}.png", noisy(pillow_crop(encoded[-1], side), frame, 2 + 2 * frame))
    (root / "test").mkdir()
    cameras = torch.tensor([[0.5, 0.9, 0.5, 0.5, 0, 0, *np.eye(4)[:3].ravel()]] * frames, dtype=torch.float32)
    keys, places = list(index), {}
    for start in range(0, len(keys), scenes_per_chunk):
        chunk = [
            {"key": key, "cameras": cameras, "images": [torch.tensor(np.frombuffer(e, np.uint8)) for e in encoded]}
            for key in keys[start : start + scenes_per_chunk]
        ]
        torch.save(chunk, root / f"test/{start:06d}.torch")
        places |= {scene["key"]: f"{start:06d}.torch" for scene in chunk}
    (root / "test/index.json").write_text(json.dumps(places))
    (root / "index.json").write_text(json.dumps(index))
    for key, task in index.items():
        (root / f"renders/{key}/color").mkdir(parents=True)
        for frame in task["target"] if task else ():
            (root / f"renders/{key}/color/{frame:06d}.png").hardlink_to(root / f"frames/{frame}.png")
    return root
