"""The words that people and trainers use in the names of their folders."""

import re

from splatscore.model.benchmarks import BENCHMARKS

ROLES = ("method", "dataset", "scene", "seed")
SEPARATORS = "_-. "
KNOWN_SCENES = frozenset(scene for benchmark in BENCHMARKS.values() for scene in benchmark.scenes)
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
METHOD = _any_of(
    r"ours?|mine|proposed|base|baseline|vanilla|ablation|full|method\w*|inria|brush|ngp|\w*(?:gs|nerf|splat\w*|facto)"
)
"""One word of a method's name."""
SEED = _any_of(r"(?:^|(?<=[_\-. ]))(?:seed|run|rep|trial)[_\-= ]?(\d+)(?=$|[_\-. ])")
TIMESTAMP = _any_of(r"(?<!\d)(?:20\d\d-?\d\d-?\d\d[_T-]\d\d[-:]?\d\d(?:[-:]?\d\d)?|\d{4}_\d{6})(?!\d)")
RANDOM_NAME = _any_of(r"[\da-f]{8}-[\da-f]")
ITERATION = _any_of(r"(?:iteration|iter|step|ckpt|splat|export|point_cloud|eval|eval_step|ours)[_-]?0*(\d+)")
