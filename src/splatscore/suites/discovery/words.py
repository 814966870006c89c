"""The words that people and trainers use in the names of their folders."""

import re
from collections.abc import Iterator

from splatscore.model.benchmarks import BENCHMARKS, scene_key

ROLES = ("method", "dataset", "scene", "seed")
SEPARATORS = "_-. "
KNOWN_SCENES = frozenset(scene for benchmark in BENCHMARKS.values() for scene in benchmark.scenes)
KNOWN_SCENE_KEYS = frozenset(map(scene_key, KNOWN_SCENES))
USUAL_SEEDS = frozenset({42, 123, 1234, 1337, 3407})
WORD = re.compile(r"[^_\-. ]+")
DATASET_FILES = frozenset(
    {"sparse", "transforms.json", "transforms_train.json", "transforms_test.json", "poses_bounds.npy", "cameras.npz"}
    | {"cameras_sphere.npz", "scene.json", "dataset.json", "train_test_lists.json", "rgb.txt", "traj.txt"}
)


def _any_of(*expressions: str) -> re.Pattern[str]:
    return re.compile("|".join(expressions), re.IGNORECASE)


GROUND_TRUTH = _any_of(r"gts?(?:[_-](?:-?\d+|color|rgb|images?))?", r"(?:ground[_ -]?)?truth", "references?")
RENDERS = _any_of(r"(?:test_)?(?:renders?|rendered|renderings?|preds?|predictions?)(?:_-?\d+)?", "rgbs?", "colou?r")
NOT_RENDERS = _any_of(r"(?:depth|normal|mask|alpha|error|diff|vis)\w*")
GENERIC = _any_of(
    RENDERS.pattern,
    "runs?|outs?|outputs?|results?|logs?|exps?|experiments?|evals?|evaluation|test|images?|scores?|metrics|per_view",
    "models?|checkpoints?|ckpts?|point_cloud|ply|splats?|exports?|scene|data|datasets?|colmap|dense|undistorted",
    "dslr|geometry|mesh|poses?|profile",
)
"""Names that say nothing about the method or the scene."""
SCENE = _any_of(r"(?:scene|scan|seq|sequence)[_-]?(?:\d\w*|[a-z])", r"scene[_-]\w+")
_METHOD_WORD = _any_of(
    r"ours?|mine|proposed|base|baseline|vanilla|ablation|full|method\w*|inria|brush|ngp|\w*(?:gs|nerf|splat\w*|facto)"
)
SEED = _any_of(r"(?:^|(?<=[_\-. ]))(?:seed|run|rep|trial)[_\-= ]?(\d+)(?=$|[_\-. ])")
_DATE, _TIME = r"20\d\d[-_]?[01]\d[-_]?[0-3]\d", r"\d\d[-:_]?\d\d(?:[-:_]?\d\d)?"
TIMESTAMP = _any_of(
    rf"(?<![\d.])(?:{_DATE}(?:[_T -]?{_TIME})?|\d{{4}}_\d{{6}}|1[5-9]\d{{8}})(?!\d)", r"^\d\d-\d\d-\d\d$"
)
"""A date with or without a time, seconds since 1970, or the folder of a time that Hydra makes below a date."""
LINK_TO_LATEST = _any_of(r"(?:latest|last|best|current)(?:[_-]run)?")
RANDOM_NAME = _any_of(r"[\da-f]{8}-[\da-f]")
ITERATION = _any_of(r"(?:iteration|iter|step|ckpt|splat|export|point_cloud|eval|eval_step|ours)[_-]?0*(\d+)")


def is_method_name(name: str) -> bool:
    return any(_METHOD_WORD.fullmatch(word) for word in WORD.findall(name))


def is_generic(name: str) -> bool:
    """Return whether a name says nothing about the method or the scene."""
    return not name or bool(GENERIC.fullmatch(name) or GROUND_TRUTH.fullmatch(name))


def word_sequences(name: str) -> Iterator[str]:
    """Yield every sequence of neighbouring words. For `a_b_c` these are a, a_b, a_b_c, b, b_c and c."""
    words = list(WORD.finditer(name))
    for index, first in enumerate(words):
        yield from (name[first.start() : last.end()] for last in words[index:])
