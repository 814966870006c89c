"""Expand a suite into its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.registry import metric_spelled, parse_metrics
from splatscore.model.benchmarks import BENCHMARKS, Benchmark, Size
from splatscore.model.errors import InputError, naming, unknown_name
from splatscore.model.suite import Method, ScenePaths, SceneSet, Suite
from splatscore.protocol.splits import HOLDOUT_RULE, NAMED_SPLITS
from splatscore.protocol.values import parse_settings
from splatscore.scoring.extra_options import ExtraOptions, anchored
from splatscore.stats.columns import listed
from splatscore.suites.cell import Cell, SharedSettings, SurfaceTask
from splatscore.suites.checks import check_distinct, check_extras, check_methods, check_names
from splatscore.suites.patterns import fill, fill_maps, fill_path, scenes_matching

MAX_CELLS = 100_000


def plan_shared_settings(suite: Suite, stages: tuple[str, ...], device: str) -> SharedSettings:
    folder = suite.folder.resolve()
    with naming("output"):
        default = folder / f"{_as_folder(suite.name or Suite.name)}-results"
        output = fill_path(suite.output, {}, folder) if suite.output else default
    with naming("weights"):
        weights = fill_path(suite.weights, {}, folder) if suite.weights else None
    return SharedSettings(
        folder=folder, output=output.resolve(), stages=stages, weights=weights, profile=suite.profile, device=device
    )


def plan_cells(suite: Suite, shared: SharedSettings, quoted_protocol: str | None = None) -> list[Cell]:
    """List the cells scene by scene, so that those with the same ground truth are next to each other."""
    check_methods(suite)
    with naming("datasets"):
        check_names(list(suite.datasets), "Add a table [datasets.NAME] with a truth.")
    scenes = {name: _scenes_of(name, suite, shared.folder) for name in suite.datasets}
    seeds = {name: method.seeds or suite.seeds for name, method in suite.methods.items()}
    if (count := sum(map(len, scenes.values())) * sum(map(len, seeds.values()))) > MAX_CELLS:
        raise InputError(f"methods × scenes × seeds make {count:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    cells = []
    for dataset, scene_set in suite.datasets.items():
        benchmark = benchmark_of(scene_set)
        chosen = suite.protocol or (benchmark and benchmark.protocol)
        with naming("protocol"):
            protocol = checked_protocol(chosen or quoted_protocol or "standard", shared.folder)
        with naming("metrics"):
            metrics = image_metrics(suite.metrics, protocol, has_surface=scene_set.surface is not None)
        own = [
            _cell(
                suite, shared, protocol, metrics, {"method": method, "dataset": dataset, "scene": scene, "seed": seed}
            )
            for scene in scenes[dataset]
            for method in suite.methods
            for seed in seeds[method]
        ]
        cells += [replace(cell, is_protocol_quoted=True) for cell in own] if quoted_protocol and not chosen else own
    check_distinct(cells)
    return with_neighbours(cells)


def checked_protocol(protocol: str, folder: Path) -> str:
    """Return the protocol, with an absolute path if it is a file."""
    if protocol.lower().endswith(".toml"):
        protocol = str(fill_path(protocol, {}, folder))
    find_protocol(protocol)
    return protocol


def image_metrics(asked: Sequence[str] | str | None, protocol: str, *, has_surface: bool) -> tuple[str, ...]:
    """Return the image metrics among those asked for. By default, a mesh is scored alone."""
    if asked is None:
        return () if has_surface else parse_metrics(find_protocol(protocol)[0].metrics)
    names = listed(asked)
    if has_surface:
        names = [name for name in names if not ((metric := metric_spelled(name)) and metric.family == "surface")]
    return parse_metrics(names) if names or not has_surface else ()


def benchmark_of(scene_set: SceneSet) -> Benchmark | None:
    return None if scene_set.benchmark is None else benchmark_named(scene_set.benchmark)


def benchmark_named(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise unknown_name("benchmark", name, BENCHMARKS)
    return BENCHMARKS[name]


def benchmark_axes(benchmark: Benchmark, scene: str) -> dict[str, Any]:
    """Return the axes that give a scene the benchmark's ground truth, whatever a run or a preset would choose."""
    size = benchmark.size_of(scene)
    images = "" if size.images == Size().images else size.images
    axes: dict[str, Any] = {"images": images, "downscale": size.resolution} if benchmark.scenes else {}
    # A preset has its own rule for where smaller images come from.
    if benchmark.scenes and not benchmark.protocol:
        axes["downscale_from"] = "resize"
    return parse_settings(axes | ({"split": "all"} if benchmark.split == "all" else {}) | dict(benchmark.axes))


def surface_task(truth: Path, benchmark: Benchmark | None, fuse: str) -> SurfaceTask:
    if not (benchmark and benchmark.surface):
        names = " or ".join(name for name, known in BENCHMARKS.items() if known.surface)
        raise InputError(f"a surface is scored by the rules of its benchmark. Choose the benchmark {names}.")
    if not truth.is_dir():
        raise InputError(f"{truth}: no such folder. Give the folder with the benchmark's ground-truth geometry.")
    return SurfaceTask(truth, benchmark.surface, fuse)


def _scenes_of(name: str, suite: Suite, folder: Path) -> list[str]:
    scene_set = suite.datasets[name]
    with naming(f"datasets.{name}.benchmark"):
        benchmark = benchmark_of(scene_set)
    scenes, truth = scene_set.scenes, scene_set.truth
    if scenes is None and benchmark and benchmark.scenes:
        scenes = list(benchmark.scenes)
    if scenes is None and isinstance(truth, str):
        with naming(f"datasets.{name}.truth"):
            if not (scenes := scenes_matching(truth, {"dataset": name, "images": Size().images}, folder)):
                raise InputError(f"no folder matches {folder / truth}. Check the pattern.")
    if scenes is None:
        tables = [truth] if truth else [method.prediction for method in suite.methods.values()]
        scenes = list({scene: None for table in tables if isinstance(table, dict) for scene in table if scene != "*"})
    with naming(f"datasets.{name}.scenes"):
        check_names(scenes, "List them, name a benchmark, or give a truth with {scene} in it.")
        for scene in scenes:
            if benchmark and benchmark.scenes and not benchmark.scene_named(scene):
                raise unknown_name(f"scene of {scene_set.benchmark}", scene, benchmark.scenes)
    if scenes[1:] and isinstance(truth, str) and "{scene}" not in truth:
        raise InputError(f"datasets.{name}.truth: every scene would have this one truth. Put {{scene}} in it.")
    return scenes


def _path(paths: ScenePaths, values: Mapping[str, Any], folder: Path) -> Path:
    pattern = paths if isinstance(paths, str) else paths.get(values["scene"], paths.get("*"))
    if pattern is None:
        raise InputError(f'there is no path for {values["scene"]}. Add one, or a pattern for the rest under "*".')
    return fill_path(pattern, values, folder)


def _cell(suite: Suite, shared: SharedSettings, protocol: str, metrics: tuple[str, ...], names: dict[str, Any]) -> Cell:
    method, scene_set = suite.methods[names["method"]], suite.datasets[names["dataset"]]
    method_key, dataset_key = f"methods.{names['method']}", f"datasets.{names['dataset']}"
    benchmark = benchmark_of(scene_set)
    axes = benchmark_axes(benchmark, names["scene"]) if benchmark else {}
    for key, stated in ("set", suite.set), (f"{dataset_key}.set", scene_set.set), (f"{method_key}.set", method.set):
        with naming(key):
            axes |= _axes(stated, names["scene"], shared.folder)
    values = {**names, "images": axes.get("images") or Size().images}

    of_scene, paths = {name: values[name] for name in ("dataset", "scene", "images")}, {}
    for key in "truth", "surface", "index", "truth_mask":
        if (pattern := getattr(scene_set, key)) is not None:
            with naming(f"{dataset_key}.{key}"):
                is_map = key == "truth_mask"
                paths[key] = (
                    shared.folder / fill_maps(pattern, of_scene) if is_map else _path(pattern, of_scene, shared.folder)
                )
    with naming(f"{dataset_key}.surface"):
        surface = surface_task(paths["surface"], benchmark, method.fuse) if "surface" in paths else None
    with naming(f"{method_key}.prediction"):
        model = prediction = _path(method.prediction, values, shared.folder)
    with naming(f"{method_key}.model"):
        model = _path(method.model, values, shared.folder) if method.model else model
        if (method.train or method.render) and "*" in str(model):
            raise InputError("a command needs a path without *. Give the folder that training writes into.")
    values |= {"model": model, "prediction": prediction, "resolution": f"{axes.get('downscale', 1):g}"}
    values |= {"truth": paths["truth"]} if "truth" in paths else {}
    parts = (str(names[part]) for part in ("dataset", "scene", "method"))
    folder = shared.output.joinpath("cells", *map(_as_folder, parts), f"seed-{names['seed']}")
    options = {"iteration": method.iteration, "use": method.use, "transform": method.transform}
    return Cell(
        **names,
        truth=paths.get("truth"),
        model=model,
        prediction=prediction,
        commands=_commands(method, method_key, values),
        protocol=protocol,
        axes=axes,
        metrics=metrics,
        surface=surface,
        extras=_extras(suite, names, shared.folder),
        options=options | {key: str(paths[key]) for key in ("index", "truth_mask") if key in paths},
        folder=folder,
        training_folder=folder,
    )


def _axes(stated: Mapping[str, Any], scene: str, folder: Path) -> dict[str, Any]:
    axes = parse_settings(stated)
    split = axes.get("split", "test")
    if split not in NAMED_SPLITS and not HOLDOUT_RULE.fullmatch(split):
        file = fill_path(split, {"scene": scene}, folder)
        if not file.is_file():
            raise unknown_name("split", split, [*NAMED_SPLITS, "every-8", "fraction-0.9", "a file of view names"])
        axes["split"] = str(file)
    return axes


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
        with naming(key):
            check_extras(options)
            extras |= anchored(fill_maps(options, names), folder)
            for region in extras.get("regions") or ():
                from splatscore.scoring.region_masks import DERIVED_REGIONS

                if region not in DERIVED_REGIONS:
                    raise unknown_name("region", region, DERIVED_REGIONS)
    return extras


def _commands(method: Method, key: str, values: Mapping[str, object]) -> dict[str, list[str]]:
    values = {**{factor: str(on).lower() for factor, on in method.factors.items()}, **values}
    commands = {}
    for stage, command in ("train", method.train), ("render", method.render):
        if command is None:
            continue
        with naming(f"{key}.{stage}"):
            if not command or any("\0" in argument for argument in command):
                raise InputError("this is not a command. List the program and then each argument.")
            commands[stage] = [fill(argument, values) for argument in command]
    return commands


def with_neighbours(cells: Sequence[Cell]) -> list[Cell]:
    """Tell each cell the paths of the other cells on its scene, and which cell trains its model."""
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
