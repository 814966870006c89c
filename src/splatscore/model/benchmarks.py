"""The published benchmarks: their scenes, image sizes, test views and protocols."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Size:
    images: str = "images"
    """The folder of images, as Inria's `-i` takes it."""
    resolution: int = 1
    """The further factor by which the images are made smaller, as Inria's `-r` takes it."""


@dataclass(frozen=True)
class Benchmark:
    title: str
    scenes: Mapping[str, Size]
    """By the name of the scene's folder, in the order in which papers list them. Empty if the list is not fixed."""
    dataset: str = ""
    """The key in `DATASETS`. Several benchmarks may use one dataset."""
    split: str = "test"
    """The views that are scored. It is "all" where the benchmark trains on every view."""
    expects: Mapping[str, object] = field(default_factory=lambda: {"holdout": "every-8"})
    """Axes that a run's own record decides, and that must have these values for a mean to be the benchmark's."""
    views: int | None = None
    """The number of scored views, where every scene has the same."""
    protocol: str | None = None
    """The preset that defines the benchmark, where one does."""
    axes: Mapping[str, object] = field(default_factory=dict)
    """Axes that the benchmark sets on top of its preset."""
    surface: str | None = None
    """The protocol of `geometry` that gives its published score."""
    mean_over_views: bool = False
    """Whether its mean is over all images. Otherwise every scene has the same weight."""

    def size_of(self, scene: str) -> Size:
        return self.scenes.get(self.scene_named(scene) or "", Size())

    def scene_named(self, name: str) -> str | None:
        """Return the benchmark's spelling of a scene, so that `dtu_scan24` and `24` both give `scan24`."""
        key = scene_key(name)
        return next((scene for scene in self.scenes if scene_key(scene) in {key, f"scan{key}"}), None)


DATASETS = {
    "mipnerf360": ("Mip-NeRF 360", "mipnerf360 mip360 m360 360 360v2 mipnerf360v2 nerf360 mipnerf3609 mipnerf3607"),
    "tanksandtemples": ("Tanks and Temples", "tanksandtemples tankstemples tanksandtemple tandt tnt tt tat tanks"),
    "deepblending": ("Deep Blending", "deepblending db"),
    "blender": ("Blender", "blender nerfsynthetic syntheticnerf"),
    "llff": ("LLFF", "llff nerfllffdata nerfllff"),
    "dtu": ("DTU", "dtu"),
    "dnerf": ("D-NeRF", "dnerf"),
    "neu3d": ("Neu3D", "neu3d n3dv n3v dynerf neural3dvideo"),
    "dycheck": ("DyCheck iPhone", "dycheck iphone"),
    "phototourism": ("Phototourism", "phototourism"),
    "replica": ("Replica", "replica"),
    "tum": ("TUM RGB-D", "tum tumrgbd"),
    "scannetpp": ("ScanNet++", "scannetpp"),
    "re10k": ("RealEstate10K", "re10k realestate10k"),
    "acid": ("ACID", "acid"),
    "dl3dv": ("DL3DV", "dl3dv dl3dv10k dl3dv140 dl3dvbenchmark"),
}
"""Each dataset's title, and the names that people give its folder, in lower case and without punctuation."""


_SHORT_SCENE_NAMES = {"freiburg3office": "freiburg3longofficehousehold", "flamesalmon": "flamesalmon1"}


@functools.lru_cache(1 << 16)
def dataset_named(name: str) -> str | None:
    """Return the key in `DATASETS` that a folder's or a table's name stands for."""
    key = re.sub(r"[\W_]", "", re.sub(r"\(.*", "", name).casefold().replace("++", "pp"))
    return next((dataset for dataset, (_, spellings) in DATASETS.items() if key in spellings.split()), None)


@functools.lru_cache(1 << 16)
def scene_key(name: str) -> str:
    """Return one spelling for all the usual ones of a scene."""
    key = re.sub(r"[ _-]", "", name.casefold()).removeprefix("dtu").removeprefix("rgbddataset")
    key = re.sub(r"^fr(?=[123])", "freiburg", key)
    return _SHORT_SCENE_NAMES.get(key, key)


def _scenes(names: str, images: str = "images", resolution: int = 1) -> dict[str, Size]:
    return dict.fromkeys(names.split(), Size(images, resolution))


def _scans(numbers: str, resolution: int) -> dict[str, Size]:
    return {f"scan{number}": Size(resolution=resolution) for number in numbers.split()}


def _defined_by(preset: str, title: str, dataset: str, scenes: Mapping[str, Size], **fields: object) -> Benchmark:
    """The preset chooses the views of these benchmarks, so no further axis is checked."""
    return Benchmark(title, scenes, dataset, protocol=preset, expects={}, **fields)  # type: ignore[arg-type]


_OUTDOORS, _INDOORS = "bicycle flowers garden stump treehill", "room counter kitchen bonsai"
_BLENDER = "chair drums ficus hotdog lego materials mic ship"
_LLFF = "fern flower fortress horns leaves orchids room trex"
_REPLICA = _scenes("room0 room1 room2 office0 office1 office2 office3 office4")
_TUM = "freiburg1_desk freiburg2_xyz freiburg3_long_office_household"

PUBLISHED_IMAGES = {
    "mipnerf360": {
        "bicycle": (25, 1237), "flowers": (22, 1256), "garden": (24, 1297), "stump": (16, 1245), "treehill": (18, 1267),
        "room": (39, 1557), "counter": (30, 1558), "kitchen": (35, 1558), "bonsai": (37, 1559),
    },
    "tanksandtemples": {"truck": (32, 979), "train": (38, 980)},
    "deepblending": {"drjohnson": (33, 1332), "playroom": (29, 1264)},
    "blender": dict.fromkeys(_BLENDER.split(), (200, 800)),
}  # fmt: skip
"""The number of test views and the image width behind the published scores. Other copies of these scenes exist."""

BENCHMARKS = {
    "mipnerf360-9": Benchmark(
        "Mip-NeRF 360 (9 scenes)", _scenes(_OUTDOORS, "images_4") | _scenes(_INDOORS, "images_2"), "mipnerf360"
    ),
    "mipnerf360-7": Benchmark(
        "Mip-NeRF 360 (7 scenes)",
        _scenes("bicycle garden stump", "images_4") | _scenes(_INDOORS, "images_2"),
        "mipnerf360",
    ),
    "tanks-and-temples": Benchmark("Tanks and Temples (2 scenes)", _scenes("truck train"), "tanksandtemples"),
    "deep-blending": Benchmark("Deep Blending (2 scenes)", _scenes("drjohnson playroom"), "deepblending"),
    "blender": Benchmark(
        "Blender (8 scenes)", _scenes(_BLENDER), "blender", expects={"truth_background": "white"}, views=200
    ),
    "llff": Benchmark("LLFF (8 scenes)", _scenes(_LLFF, "images_4"), "llff"),
    "dtu": Benchmark(
        "DTU (15 scans)",
        _scans("24 37 40 55 63 65 69 83 97 105 106 110 114 118 122", 2),
        "dtu",
        split="all",
        expects={},
        surface="dtu",
    ),
    "tanks-and-temples-surfaces": Benchmark(
        "Tanks and Temples (6 scenes)",
        _scenes("Barn Caterpillar Courthouse Ignatius Meetingroom Truck", resolution=2),
        "tanksandtemples",
        split="all",
        expects={},
        surface="tanks-and-temples",
    ),
    "llff-3-views": _defined_by("fsgs", "LLFF, 3 views (8 scenes)", "llff", _scenes(_LLFF, "images_8")),
    "llff-3-views-dngaussian": _defined_by(
        "dngaussian", "LLFF, 3 views (8 scenes)", "llff", _scenes(_LLFF, resolution=8)
    ),
    "mipnerf360-24-views": _defined_by(
        "fsgs",
        "Mip-NeRF 360, 24 views (7 scenes)",
        "mipnerf360",
        _scenes(f"bicycle garden stump {_INDOORS}", "images_8"),
        axes={"train_views": 24},
    ),
    "blender-8-views": _defined_by(
        "dngaussian",
        "Blender, 8 views (8 scenes)",
        "blender",
        _scenes(_BLENDER, resolution=2),
        views=25,
        axes={"background": "white"},
    ),
    "dtu-3-views": _defined_by(
        "dngaussian-dtu",
        "DTU, 3 views (15 scans)",
        "dtu",
        _scans("8 21 30 31 34 38 40 41 45 55 63 82 103 110 114", 4),
        views=25,
    ),
    "d-nerf": _defined_by(
        "4dgaussians",
        "D-NeRF (8 scenes)",
        "dnerf",
        _scenes("bouncingballs hellwarrior hook jumpingjacks lego mutant standup trex"),
        views=20,
    ),
    "neu3d": _defined_by(
        "4dgaussians",
        "Neu3D (6 scenes)",
        "neu3d",
        _scenes("coffee_martini cook_spinach cut_roasted_beef flame_salmon_1 flame_steak sear_steak"),
        views=300,
    ),
    "dycheck": _defined_by(
        "dycheck",
        "DyCheck iPhone (7 scenes)",
        "dycheck",
        _scenes("apple block paper-windmill space-out spin teddy wheel", resolution=2),
        split="val",
    ),
    "phototourism": _defined_by(
        "nerfw", "Phototourism (3 scenes)", "phototourism", _scenes("brandenburg_gate sacre_coeur trevi_fountain")
    ),
    "replica-splatam": _defined_by("splatam", "Replica (8 scenes)", "replica", _REPLICA),
    "replica-monogs": _defined_by("monogs", "Replica (8 scenes)", "replica", _REPLICA),
    "tum-splatam": _defined_by(
        "splatam",
        "TUM RGB-D (5 scenes)",
        "tum",
        _scenes(f"{_TUM} freiburg1_desk2 freiburg1_room"),
        axes={"holdout": "splatam-500"},
    ),
    "tum-monogs": _defined_by("monogs", "TUM RGB-D (3 scenes)", "tum", _scenes(_TUM)),
    "scannetpp": _defined_by("scannetpp", "ScanNet++", "scannetpp", {}, mean_over_views=True),
    "re10k": _defined_by("pixelsplat", "RealEstate10K", "re10k", {}, views=19_422),
    "re10k-noposplat": _defined_by("noposplat", "RealEstate10K", "re10k", {}, views=16_803),
    "acid": _defined_by("pixelsplat", "ACID", "acid", {}, views=4_785),
    "acid-noposplat": _defined_by("noposplat", "ACID", "acid", {}, views=4_023),
    "dl3dv": _defined_by("pixelsplat", "DL3DV", "dl3dv", {}, views=7_000),
    "dl3dv-2-views": _defined_by("pixelsplat", "DL3DV, 2 views", "dl3dv", {}, views=560),
}
