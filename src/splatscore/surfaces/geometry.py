"""The steps of `geometry`: open the prediction, bring it to the ground truth's frame, and measure it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.devices.base import Device
from splatscore.formats.runs.frames import as_transform, read_transform
from splatscore.formats.splats.detect import read_splats
from splatscore.formats.surfaces.dtu import read_scale
from splatscore.formats.surfaces.shapes import holds_splats
from splatscore.metrics.surface.icp import Icp, rotation_degrees
from splatscore.metrics.surface.scores import Errors, at_thresholds, describe, measure, surface_scores
from splatscore.metrics.surface.tree import PointTree
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.similarity import scale_of
from splatscore.model.splats import Splats
from splatscore.model.surface import Surface
from splatscore.protocol.meshing import RECIPES, MeshRecipe, mesh_recipe
from splatscore.protocol.signature import hash_array, hash_named
from splatscore.protocol.surfaces import surface_protocol, surface_signature
from splatscore.results.answer import plain
from splatscore.results.geometry import GeometryResult
from splatscore.scoring.provenance import provenance
from splatscore.surfaces.benchmarks import Clouds, StandardBenchmark, open_benchmark
from splatscore.surfaces.checks import surface_findings
from splatscore.surfaces.error_views import render_error_views
from splatscore.surfaces.options import DepthOptions, GeometryOptions, RecipeOptions, SavedDepthOptions, given_among
from splatscore.surfaces.regions import SurfaceRegions, parse_regions, score_regions
from splatscore.surfaces.sources import OpenSurface, StepReports, is_path, open_surface, without_invalid_points

_CURVE = np.arange(1, 101) / 20
"""In multiples of the first threshold."""
_ICP_KINDS = "rigid", "similarity"


@dataclass(frozen=True, eq=False)
class Measurement:
    result: GeometryResult
    errors: tuple[Errors, Errors]
    """Of the predicted points, and of the true points."""
    prediction: Surface
    """As it was read or fused, in its own frame."""


def measure_geometry(
    prediction: Any, truth: Any, protocol: str, options: GeometryOptions, *, coloured: bool = False
) -> Measurement:
    """Measure a prediction against the ground truth. `coloured` gives a fused mesh its colours."""
    if protocol in RECIPES.keys() - {"standard"}:
        raise InputError(f"{protocol} is a recipe for making a mesh, not a way to score one. Pass --fuse {protocol}.")
    choices = {name: options.get(name) for name in ("chamfer", "mesh_points", "samples", "seed")}
    rules = surface_protocol(protocol, options.get("threshold"), **choices)
    regions, record = parse_regions(options.get("box"), options.get("label_names")), StepReports()
    if regions.label_names and options.get("labels") is None:
        raise InputError("There are label names, but no labels to name. Give --labels too.")
    icp = "rigid" if options.get("icp") is True else options.get("icp")
    if icp and icp not in _ICP_KINDS:
        raise unknown_name("value of --icp", str(icp), _ICP_KINDS)
    transform = _read_transform(options.get("transform"))
    # The ground truth is read first, so that a mistake in it shows before a long fusion.
    benchmark = open_benchmark(truth, rules, options, record)
    recipe = mesh_recipe(name, protocol, benchmark.scene) if (name := options.get("fuse")) else None
    if recipe and recipe.mesh_points and not options.get("mesh_points"):
        benchmark.protocol = replace(benchmark.protocol, mesh_points=recipe.mesh_points)

    source = opened = _open_prediction(prediction, benchmark, recipe, options, record, coloured)
    if transform is not None:
        source = without_invalid_points(replace(source, surface=source.surface.moved(transform)), record)
        record.details["transform"] = transform.tolist()
    source = benchmark.place(source)
    clouds = benchmark.clouds(source)
    true_tree = PointTree(clouds.truth.points)
    if icp:
        source, clouds = _refine_alignment(source, clouds, true_tree, benchmark, str(icp), record)
    errors = measure(clouds.prediction, clouds.truth, clouds.counted, true_tree)

    result = _result(source, errors, regions, benchmark, record)
    result = replace(
        result,
        name=options.get("name") or (Path(prediction).resolve().name if is_path(prediction) else "prediction"),
        inputs={role: str(value) for role, value in (("prediction", prediction), ("truth", truth)) if is_path(value)},
        findings=[*record.findings, *surface_findings(result, errors, clouds.sampling_floor)],
    )
    if source.surface.faces is not None:
        views = render_error_views(source.surface, errors[0].points, true_tree, rules.cut_off)
        result = replace(result, error_views=views)
    return Measurement(result, errors, opened.surface)


def _read_transform(given: Any) -> Any:
    if is_path(given):
        return (read_scale if Path(given).suffix == ".npz" else read_transform)(Path(given))
    return None if given is None else as_transform(given, "The transform")


def _open_prediction(
    given: Any,
    benchmark: StandardBenchmark,
    recipe: MeshRecipe | None,
    options: GeometryOptions,
    record: StepReports,
    coloured: bool,
) -> OpenSurface:
    is_model = holds_splats(Path(given)) if is_path(given) and "{" not in str(given) else isinstance(given, Splats)
    if recipe:
        if options.get("centres") or (is_path(given) and Path(given).is_file() and not is_model):
            cause = "--centres scores no depth" if is_model else f"{given} is already a surface"
            raise InputError(f"--fuse makes a mesh from depth, and {cause}. Leave it out.")
        return _fused(given, benchmark, recipe, options, record, coloured)
    if unused := given_among(options, RecipeOptions, SavedDepthOptions):
        raise InputError(f"{unused[0]} is for fusing depth into a mesh. Pass --fuse too, such as --fuse standard.")
    if (is_model and not options.get("centres")) or callable(given):
        from splatscore.surfaces.back_projection import back_projected

        return back_projected(given, benchmark.protocol, options, record)
    if unused := ["--dataset"] if options.get("dataset") is not None else given_among(options, DepthOptions):
        raise InputError(f"{unused[0]} is for rendering a checkpoint's depth, and none is rendered here. Leave it out.")
    if not is_model:
        return open_surface(given, "prediction", record)
    splats = read_splats(given) if is_path(given) else given
    record.facts["splats"] = "centres"
    return open_surface(Surface(splats.means.astype(np.float64)), "prediction", record)


def _fused(
    given: Any,
    benchmark: StandardBenchmark,
    recipe: MeshRecipe,
    options: GeometryOptions,
    record: StepReports,
    coloured: bool,
) -> OpenSurface:
    from splatscore.surfaces.fusion import fuse

    dataset, split = options.get("dataset"), benchmark.training_split
    fusion = fuse(given, dataset, recipe, options, coloured=coloured, split_without_run=split)
    result = fusion.result
    record.facts |= {"fuse": recipe.name, "recipe": fusion.settings}
    record.findings += result.findings
    record.decisions |= result.decisions
    kept = "recipe", "views", "vertices", "faces", "area", "components", "before_filtering"
    record.details["fusion"] = {name: getattr(result, name) for name in kept}
    return OpenSurface(fusion.mesh, fusion.source.label, fusion.source.camera_centres, fusion.source.scene.dataset.path)


def _refine_alignment(
    source: OpenSurface,
    clouds: Clouds,
    true_tree: PointTree,
    benchmark: StandardBenchmark,
    kind: str,
    record: StepReports,
) -> tuple[OpenSurface, Clouds]:
    before = measure(clouds.prediction, clouds.truth, clouds.counted, true_tree)
    points = before[0].points
    matrix = Icp(points, clouds.truth.points, benchmark.protocol.seed).align(with_scale=kind == "similarity")
    centre = points.mean(axis=0)
    record.facts["icp"] = kind
    record.details["icp"] = {
        "kind": kind,
        "matrix": matrix.tolist(),
        "scale": scale_of(matrix),
        "rotation_degrees": rotation_degrees(matrix),
        "shift": float(np.linalg.norm(matrix[:3, :3] @ centre + matrix[:3, 3] - centre)),
        "mean_without": surface_scores(*before, benchmark.protocol),
    }
    source = replace(source, surface=source.surface.moved(matrix))
    return source, benchmark.clouds(source)


def _result(
    source: OpenSurface,
    errors: tuple[Errors, Errors],
    regions: SurfaceRegions,
    benchmark: StandardBenchmark,
    record: StepReports,
) -> GeometryResult:
    rules = benchmark.protocol
    forward, backward = errors
    mean = surface_scores(forward, backward, rules)
    if "chamfer" not in mean:
        raise InputError(
            f"{source.label}: every measured point is {rules.cut_off:g} or more from the other surface, so the "
            "protocol drops them all. Check that it is in the ground truth's frame and units."
        )
    if regions.boxes or backward.labels is not None:
        parts = {**regions.boxes, "": backward.labels, **{f"{n}={k}": k for k, n in regions.label_names.items()}}
        digests = ((part, hash_array(np.asarray(value))) for part, value in parts.items() if value is not None)
        record.facts["regions"] = hash_named(digests)[:8]
    return GeometryResult(
        name="",
        signature=surface_signature(rules, record.facts, benchmark.truth_hash),
        protocol=plain(rules) | record.facts,
        truth_hash=benchmark.truth_hash,
        mean=mean,
        thresholds=at_thresholds(forward, backward, rules.thresholds),
        curve=at_thresholds(forward, backward, (_CURVE * rules.thresholds[0]).tolist()),
        prediction=describe(forward, rules),
        truth=describe(backward, rules),
        regions=score_regions(forward, backward, regions, rules),
        decisions=record.decisions,
        details=record.details,
        provenance=provenance(Device()),
    )
