"""The published benchmarks: which scenes, at what size, on which views."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Size:
    images: str = "images"
    """The folder of photos, as Inria's `-i` takes it."""
    resolution: int = 1
    """The further factor by which they are made smaller, as Inria's `-r` takes it."""


@dataclass(frozen=True)
class Benchmark:
    title: str
    scenes: Mapping[str, Size]
    """By the name of the scene's folder, in the order in which papers list them."""
    split: str = "test"
    """"all" where the benchmark trains on every view and holds none out."""
    expects: Mapping[str, object] = field(default_factory=lambda: {"holdout": "every-8"})
    """Axes that a run's own record decides, but which must come out so for a mean to be the benchmark's."""
    views: int | None = None
    """How many views each scene has to score, where all have the same."""


def _scenes(names: str, images: str = "images", resolution: int = 1) -> dict[str, Size]:
    return dict.fromkeys(names.split(), Size(images, resolution))


_INDOORS = _scenes("room counter kitchen bonsai", "images_2")
_DTU_SCANS = 24, 37, 40, 55, 63, 65, 69, 83, 97, 105, 106, 110, 114, 118, 122

BENCHMARKS = {
    "mipnerf360-9": Benchmark(
        "Mip-NeRF 360 (9 scenes)", _scenes("bicycle flowers garden stump treehill", "images_4") | _INDOORS
    ),
    "mipnerf360-7": Benchmark("Mip-NeRF 360 (7 scenes)", _scenes("bicycle garden stump", "images_4") | _INDOORS),
    "tanks-and-temples": Benchmark("Tanks and Temples (2 scenes)", _scenes("truck train")),
    "deep-blending": Benchmark("Deep Blending (2 scenes)", _scenes("drjohnson playroom")),
    "blender": Benchmark(
        "Blender (8 scenes)",
        _scenes("chair drums ficus hotdog lego materials mic ship"),
        expects={"truth_background": "white"},
        views=200,
    ),
    "llff": Benchmark("LLFF (8 scenes)", _scenes("fern flower fortress horns leaves orchids room trex", "images_4")),
    "dtu": Benchmark(
        "DTU (15 scans)", {f"scan{scan}": Size(resolution=2) for scan in _DTU_SCANS}, split="all", expects={}
    ),
}
