"""What paths say about runs that record no names of their own: the method, the scene and the seed."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from splatscore.stats.run_scores import grouped

# A lone digit is taken for a seed, but 24 could be one of DTU's scans.
_SEED = re.compile(r"(?:^|[_\-. ])(?:(?:seed|run|rep)[_\-= ]?|s)\d+(?=$|[_\-. ])|^\d$", re.IGNORECASE)
_CLOSING_NUMBER = re.compile(r"(?:^|[/_\-. ])\d[\d_\-.:]*$")
_WILDCARD = re.compile(r"(?:(?<![a-z])(?:seed|run|rep|s|scan|scene))?[_\-. ]*(?:[*?]+|\[.*\])[_\-. ]*")
_GENERIC_NAMES = {"per_view", "results", "result", "scores", "metrics"}


def scenes_of(labels: Sequence[str], datasets: Sequence[str]) -> list[str]:
    """The scene of each of one method's runs, from its `distinct_parts` and its dataset's path, or "" for none."""
    scenes = [without_seed(label) for label in labels]
    folders = {tuple(scene.rsplit("/", 1)) for scene in scenes if re.search(r"/\d+$", scene)}
    # Scenes of two datasets do not share a number, whereas the seeds of two scenes do.
    seeds_are_folders = len({number for _, number in folders}) < len(folders)
    for stem, runs in grouped(range(len(scenes)), lambda run: _CLOSING_NUMBER.sub("", scenes[run])).items():
        recorded = {datasets[run] for run in runs}
        names = {dataset_name(dataset) for dataset in recorded} if all(recorded) else set()
        too_few = len({scenes[run] for run in runs}) < len(names)
        on_one_dataset = len(runs) > 1 and len(recorded) == len(names) == 1
        for run in runs:
            if too_few:
                scenes[run] = dataset_name(datasets[run])
            elif on_one_dataset or (len(names) < 2 and seeds_are_folders and scenes[run].startswith(f"{stem}/")):
                scenes[run] = stem
    return scenes


def dataset_name(path: str) -> str:
    """The last part of a dataset's path. The rest differs between machines."""
    return PureWindowsPath(path).name


def may_be_seeds(scenes: Sequence[str]) -> bool:
    """Whether every name ends in a number and each stem has the same ones, as garden_0, garden_1, room_0, room_1."""
    endings = {
        tuple(sorted(scene.removeprefix(stem) for scene in own))
        for stem, own in grouped(scenes, lambda scene: _CLOSING_NUMBER.sub("", scene)).items()
    }
    return len(endings) == 1 and 1 < len(min(endings)) < len(scenes)


def without_shared_words(names: Sequence[str]) -> list[str]:
    """Remove the words that all names start or end with, so that garden_ours and room_ours become garden and room."""
    return ["".join(words).strip("/_-. ") for words in _trimmed([re.split(r"([/_\-. ])", name) for name in names])]


def without_seed(label: str) -> str:
    return "/".join(filter(None, (_SEED.sub("", part).strip("_-. ") for part in label.split("/"))))


def _trimmed(parts: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    for end in 0, -1:
        while all(parts) and len({part[end] for part in parts}) == 1:
            parts = [part[1:] if end == 0 else part[:-1] for part in parts]
    return parts


def distinct_parts(sources: Sequence[str]) -> list[str]:
    """Give each path without the folders and the file name that all share."""
    parts = [
        Path(re.sub(r"\.(json|csv|tsv|txt)(, line \d+)?$", "", source, flags=re.IGNORECASE)).parts for source in sources
    ]
    return ["/".join(name for name in part if name not in _GENERIC_NAMES) for part in _trimmed(parts)]


def distinct_names(proposed: Sequence[str], sources: Sequence[Any]) -> list[str]:
    """Keep each proposed name that is unique. Name any other source by what sets its path apart."""
    texts = [os.fspath(source) if isinstance(source, str | os.PathLike) else "" for source in sources]
    names = list(proposed)
    for fallbacks in [_own_name(text) for text in texts], distinct_parts(texts):
        counts = Counter(names)
        names = [
            name if name and counts[name] == 1 else other or name for name, other in zip(names, fallbacks, strict=True)
        ]
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name or 'method'} {k}" for k, name in enumerate(names, 1)]


def _own_name(text: str) -> str:
    """The last part of a path that is not a generic name such as results.json, without its wildcards."""
    parts = Path(re.sub(r"\.(json|csv|tsv|txt)$", "", text.partition(",")[0], flags=re.IGNORECASE)).parts
    fixed = (_WILDCARD.sub(" ", part).strip() for part in reversed(parts))
    words = (without_seed(part) if "," in text else part for part in fixed)
    return next((word for word in words if word and word not in _GENERIC_NAMES), "")
