"""Feeds damaged checkpoints and pictures to their readers, in a process whose memory and time are capped.

`python -m tests.support.fuzzing FOLDER ROUNDS SEED`. A file that breaks a reader is left in the folder.
"""

import copy
import json
import random
import re
import resource
import signal
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from splatscore import InputError, read_splats
from splatscore.formats.images import image_size, read_image
from tests.support import checkpoints
from tests.support.pictures import PICTURES
from tests.support.scenes import random_splats

SPARE_MEMORY = 2 << 30
CPU_SECONDS_A_FILE = 5
NUMBERS = 0, 1, -1, 255, 256, 16000, 65535, 10**8, 2**31 - 1, 2**32 - 1, 10**30
JSON_VALUES = *NUMBERS, 0.5, 1e300, float("nan"), None, True, "", "x", [], [0], [[]], {}


def damaged_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        # Most of a format's decisions are made in its first or last bytes.
        at = chance.choice(
            [chance.randrange(40), chance.randrange(400), -chance.randrange(200), chance.getrandbits(20)]
        )
        at %= len(data) or 1
        match chance.randrange(6):
            case 0:
                del data[at : chance.choice([len(data), at + 1, at + 16])]
            case 1:
                data[at:at] = chance.randbytes(chance.choice([1, 4]))
            case 2:
                data[at : at + 4] = (chance.choice(NUMBERS) % 2**32).to_bytes(4, chance.choice(["little", "big"]))
            case 3 if digits := list(re.finditer(rb"\b\d+\b", bytes(data[:2000]))):
                data[slice(*chance.choice(digits).span())] = str(chance.choice(NUMBERS)).encode()
            case _:
                data[at : at + 1] = chance.randbytes(1)
    return bytes(data)


def damaged_json(document, chance):
    """With one value replaced or removed. Damage to bytes seldom gets past the JSON parser or a ZIP's checksum."""
    parent = document = copy.deepcopy(document)
    while True:
        key = chance.choice([*parent] if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key]) or chance.random() < 0.2:
            break
        parent = parent[key]
    if chance.random() < 0.2:
        del parent[key]
    else:
        parent[key] = chance.choice(JSON_VALUES)
    return document


def makers():
    """By file name, a function from a random generator to a damaged file."""
    splats = random_splats(5)
    whole = {name: encode(splats) for name, encode in checkpoints.ENCODERS.items()}
    whole |= {f"{kind}.picture": encode() for kind, encode in PICTURES.items()}
    found = {name: lambda chance, data=data: damaged_bytes(data, chance) for name, data in whole.items()}
    for version in 1, 2:
        found[f"meta{version}.sog"] = lambda chance, parts=checkpoints.sog_files(splats, version): (  # noqa: B008
            checkpoints.sog_bytes(damaged_json(parts[0], chance), parts[1])
        )
    document, buffer = checkpoints.gltf_parts(splats)
    document["nodes"] = [{"children": [1], "scale": [1, 2, 3]}, {"mesh": 0, "rotation": [0, 0.6, 0, 0.8]}]
    found["document.glb"] = lambda chance: checkpoints.glb_bytes(damaged_json(document, chance), buffer)
    return found


def outcome(path):
    """Either a sound result, or a refusal that names the file and did not come from running out of memory."""
    try:
        if path.suffix == ".picture":
            image = read_image(path)
            assert image.shape in [(*image_size(path)[::-1], channels) for channels in (3, 4)]
            assert np.isfinite(image).all()
        else:
            splats = read_splats(path)
            for name in checkpoints.FIELDS:
                part = getattr(splats, name)
                assert (part.dtype, len(part)) == (np.float32, len(splats))
                assert np.isfinite(part).all()
            assert np.allclose(np.linalg.norm(splats.quats, axis=1), 1)
            assert 0 <= splats.opacities.min() <= splats.opacities.max() <= 1
    except InputError as error:
        if isinstance(error.__cause__, MemoryError) or str(path.parent) not in str(error):
            raise
        return "refused"
    return "read"


def main(folder, rounds, seed):
    cases, counts = makers(), {}
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + SPARE_MEMORY,) * 2)
    for name, make in cases.items():
        path, chance, counts[name] = folder / name, random.Random(f"{seed}{name}"), Counter()
        for _ in range(rounds):
            path.write_bytes(make(chance))
            # Left to its default, the signal ends the process even inside a codec.
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_FILE)
            counts[name][outcome(path)] += 1
        path.unlink()
    (folder / "counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
