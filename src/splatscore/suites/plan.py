"""From a suite to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.scorer import parse_metrics
from splatscore.model.benchmarks import BENCHMARKS, Benchmark, Size
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.suite import Method, SceneSet, Suite
from splatscore.protocol.splits import HOLDOUT_RULE, NAMED_SPLITS
from splatscore.protocol.values import parse_settings
from splatscore.scoring.extra_options import ExtraOptions, anchored
from splatscore.scoring.region_masks import DERIVED_REGIONS
from splatscore.suites.cell import Cell, Setting
from splatscore.suites.checks import at_key, check_distinct, check_extras, check_methods, check_names
from splatscore.suites.patterns import fill, fill_maps, fill_path, scenes_matching

MAX_CELLS = 100_000


def plan_setting(suite: Suite, stages: tuple[str, ...], device: str) -> Setting:
    folder = suite.folder.resolve()
    protocol = suite.protocol
    with at_key("protocol"):
        if protocol.lower().endswith(".toml"):
            protocol = str(fill_path(protocol, {}, folder))
        find_protocol(protocol)
    with at_key("metrics"):
        metrics = parse_metrics(suite.metrics)
    with at_key("output"):
        output = (
            fill_path(suite.output, {}, folder)
            if suite.output
            else folder / f"{_as_folder(suite.name or Suite.name)}-results"
        )
    with at_key("weights"):
        weights = fill_path(suite.weights, {}, folder) if suite.weights else None
    return Setting(
        folder=folder,
        output=output.resolve(),
        stages=stages,
        protocol=protocol,
        metrics=metrics,
        weights=weights,
        profile=suite.profile,
        pictures=suite.pictures,
        device=device,
    )


def plan_cells(suite: Suite, setting: Setting) -> list[Cell]:
    """Scene by scene, so that the cells that share a truth are neighbours."""
    check_methods(suite)
    with at_key("datasets"):
        check_names(list(suite.datasets), "Add a table [datasets.NAME] with a truth.")
    scenes = {name: _scenes_of(name, scene_set, setting.folder) for name, scene_set in suite.datasets.items()}
    seeds = {name: method.seeds or suite.seeds for name, method in suite.methods.items()}
    if (count := sum(map(len, scenes.values())) * sum(map(len, seeds.values()))) > MAX_CELLS:
        raise InputError(f"methods × scenes × seeds make {count:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    cells = [
        _cell(suite, setting, {"method": method, "dataset": dataset, "scene": scene, "seed": seed})
        for dataset in suite.datasets
        for scene in scenes[dataset]
        for method in suite.methods
        for seed in seeds[method]
    ]
    check_distinct(cells)
    return _acquainted(cells)


def benchmark_of(scene_set: SceneSet) -> Benchmark | None:
    if scene_set.benchmark is None:
        return None
    if scene_set.benchmark not in BENCHMARKS:
        raise unknown_name("benchmark", scene_set.benchmark, BENCHMARKS)
    return BENCHMARKS[scene_set.benchmark]


def benchmark_settings(benchmark: Benchmark, scene: str) -> dict[str, Any]:
    """The axes that make a scene's truth the benchmark's, whatever a run or a preset would choose."""
    size = benchmark.scenes[scene]
    images = "" if size.images == Size().images else size.images
    settings = {"images": images, "downscale": size.resolution, "downscale_from": "resize"}
    return parse_settings(settings | ({"split": "all"} if benchmark.split == "all" else {}))


def _scenes_of(name: str, scene_set: SceneSet, folder: Path) -> list[str]:
    with at_key(f"datasets.{name}.benchmark"):
        benchmark = benchmark_of(scene_set)
    scenes = scene_set.scenes
    if scenes is None and benchmark:
        scenes = list(benchmark.scenes)
    if scenes is None and scene_set.truth is not None:
        with at_key(f"datasets.{name}.truth"):
            scenes = scenes_matching(scene_set.truth, {"dataset": name, "images": Size().images}, folder)
            if not scenes:
                raise InputError(f"no folder matches {folder / scene_set.truth}. Check the pattern.")
    with at_key(f"datasets.{name}.scenes"):
        check_names(scenes or [], "List them, name a benchmark, or give a truth with {scene} in it.")
        for scene in scenes or ():
            if benchmark and scene not in benchmark.scenes:
                raise unknown_name(f"scene of {scene_set.benchmark}", scene, benchmark.scenes)
    if scenes and scenes[1:] and scene_set.truth is not None and "{scene}" not in scene_set.truth:
        raise InputError(f"datasets.{name}.truth: every scene would have this one truth. Put {{scene}} in it.")
    return scenes or []


def _cell(suite: Suite, setting: Setting, names: dict[str, Any]) -> Cell:
    method, scene_set = suite.methods[names["method"]], suite.datasets[names["dataset"]]
    method_key, dataset_key = f"methods.{names['method']}", f"datasets.{names['dataset']}"
    benchmark = benchmark_of(scene_set)
    settings = benchmark_settings(benchmark, names["scene"]) if benchmark else {}
    for key, axes in ("set", suite.set), (f"{dataset_key}.set", scene_set.set), (f"{method_key}.set", method.set):
        with at_key(key):
            settings |= _settings(axes, names["scene"], setting.folder)
    images = settings.get("images") or Size().images

    truth = None
    if scene_set.truth is not None:
        with at_key(f"{dataset_key}.truth"):
            known = {"dataset": names["dataset"], "scene": names["scene"], "images": images}
            truth = fill_path(scene_set.truth, known, setting.folder)
    values = {**names, "images": images}
    with at_key(f"{method_key}.prediction"):
        model = prediction = fill_path(method.prediction, values, setting.folder)
    with at_key(f"{method_key}.model"):
        model = fill_path(method.model, values, setting.folder) if method.model else model
        if (method.train or method.render) and "*" in str(model):
            raise InputError("a command needs a path without *. Give the folder that training writes into.")
    values |= {"model": model, "prediction": prediction, "resolution": f"{settings.get('downscale', 1):g}"}
    values |= {"truth": truth} if truth else {}
    parts = (str(names[part]) for part in ("dataset", "scene", "method"))
    folder = setting.output.joinpath("cells", *map(_as_folder, parts), f"seed-{names['seed']}")
    return Cell(
        **names,
        truth=truth,
        model=model,
        prediction=prediction,
        commands=_commands(method, method_key, values),
        settings=settings,
        extras=_extras(suite, names, setting.folder),
        options={"iteration": method.iteration, "use": method.use, "transform": method.transform},
        folder=folder,
        training_folder=folder,
    )


def _settings(axes: Mapping[str, Any], scene: str, folder: Path) -> dict[str, Any]:
    settings = parse_settings(axes)
    split = settings.get("split", "test")
    if split not in NAMED_SPLITS and not HOLDOUT_RULE.fullmatch(split):
        file = fill_path(split, {"scene": scene}, folder)
        if not file.is_file():
            raise unknown_name("split", split, [*NAMED_SPLITS, "every-8", "fraction-0.9", "a file of view names"])
        settings["split"] = str(file)
    return settings


def _extras(suite: Suite, names: Mapping[str, Any], folder: Path) -> ExtraOptions:
    method, scene_set = suite.methods[names["method"]], suite.datasets[names["dataset"]]
    stated: dict[str, dict[str, Any]] = {
        "regions": {"regions": suite.regions} if suite.regions else {},
        "extras": suite.extras,
        f"datasets.{names['dataset']}.masks": {"masks": scene_set.masks} if scene_set.masks else {},
        f"datasets.{names['dataset']}.extras": scene_set.extras,
        f"methods.{names['method']}.extras": method.extras,
    }
    extras: ExtraOptions = {}
    for key, options in stated.items():
        with at_key(key):
            check_extras(options)
            extras |= anchored(fill_maps(options, names), folder)
            for region in extras.get("regions") or ():
                if region not in DERIVED_REGIONS:
                    raise unknown_name("region", region, DERIVED_REGIONS)
    return extras


def _commands(method: Method, key: str, values: Mapping[str, object]) -> dict[str, list[str]]:
    values = {**{factor: str(on).lower() for factor, on in method.factors.items()}, **values}
    commands = {}
    for stage, command in ("train", method.train), ("render", method.render):
        if command is None:
            continue
        with at_key(f"{key}.{stage}"):
            if not command or any("\0" in argument for argument in command):
                raise InputError("this is no command. List the program and then each argument.")
            commands[stage] = [fill(argument, values) for argument in command]
    return commands


def _acquainted(cells: Sequence[Cell]) -> list[Cell]:
    trained_in = {cell.model: cell.folder for cell in reversed(cells) if "train" in cell.commands}
    products: dict[str, dict[Path, None]] = {}
    for cell in cells:
        products.setdefault(cell.scene, {}).update(dict.fromkeys((cell.model, cell.prediction)))
    neighbours = {scene: tuple(paths) for scene, paths in products.items()}
    return [
        replace(cell, training_folder=trained_in.get(cell.model, cell.folder), neighbours=neighbours[cell.scene])
        for cell in cells
    ]


def _as_folder(name: str) -> str:
    return "".join(letter if letter.isalnum() else quote(letter, safe=" +,=()") for letter in name)
