"""`geometry`: is the surface right?"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from splatscore.api.page_option import page_writer
from splatscore.devices.base import Device
from splatscore.formats.files import PathLike, check_is_no_input, check_writable, json_text, write_atomically
from splatscore.formats.results import csv_text
from splatscore.formats.runs.frames import as_transform, read_transform
from splatscore.formats.splats.detect import read_splats
from splatscore.formats.surfaces.dtu import read_scale
from splatscore.formats.surfaces.shapes import holds_splats, write_error_cloud
from splatscore.metrics.depth import RenderedDepth
from splatscore.metrics.surface.scores import Errors, at_thresholds, describe, measure, surface_scores
from splatscore.metrics.surface.tanks import load_open3d
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.splats import Splats
from splatscore.model.surface import GeometryResult, Surface
from splatscore.protocol.signature import hash_array, hash_named
from splatscore.protocol.surfaces import DTU, TANKS, SurfaceProtocol, surface_protocol, surface_signature
from splatscore.reporting.surfaces import geometry_rows
from splatscore.results.answer import plain
from splatscore.scoring.provenance import provenance
from splatscore.surfaces.benchmarks import Clouds, culled, dtu_clouds, standard_clouds, tanks_clouds
from splatscore.surfaces.checkpoint import DrawingOptions, back_projected
from splatscore.surfaces.checks import check_units, surface_findings
from splatscore.surfaces.regions import Regions, parse_regions, score_regions
from splatscore.surfaces.sources import Record, Source, is_path, open_surface, usable

_CURVE = np.arange(1, 101) / 20
"""In multiples of the first threshold."""


def geometry(
    prediction: Any,
    truth: Any,
    *,
    protocol: str = "standard",
    threshold: float | str | Iterable[float | str] | None = None,
    chamfer: str | None = None,
    mesh_points: str | None = None,
    samples: int | None = None,
    seed: int | None = None,
    transform: Any = None,
    box: Mapping[str, Any] | Iterable[str] | None = None,
    labels: Any = None,
    label_names: Mapping[int, str] | str | None = None,
    scan: int | None = None,
    cull: PathLike | None = None,
    trajectory: PathLike | None = None,
    dataset: Any = None,
    depth: RenderedDepth | None = None,
    centres: bool = False,
    output: PathLike | None = None,
    clouds: PathLike | None = None,
    name: str | None = None,
    report: PathLike | None = None,
    **options: Unpack[DrawingOptions],
) -> GeometryResult:
    """Measure a predicted surface against the true one.

    Args:
        prediction: A point cloud or mesh, as a file, (N, 3) points, a (vertices, faces) pair or a trimesh; or a
            checkpoint, a run or `Splats`.
        truth: A point cloud or mesh, or a benchmark's folder under its protocol.
        protocol: standard, dtu or tanks-and-temples.
        threshold: Distances for precision, recall and F-score. The first gives the headline figures.
        chamfer: The "sum" or the "mean" of accuracy and completeness.
        mesh_points: area, vertices or vertices+centroids.
        samples: How many points a mesh sampled by area, or a checkpoint, gives.
        seed: Of all sampling.
        transform: A (4, 4) similarity, or its file, that takes the prediction to the truth's frame.
        box: Regions, as two corners by name.
        labels: A number for each point of the truth: an array, a file, or the name of a PLY property.
        label_names: The region that each label stands for.
        scan: DTU's number for the scan.
        cull: A DTU scan's folder of cameras and masks, for a prediction in the unit sphere's frame.
        trajectory: A Tanks and Temples log of the prediction's cameras.
        dataset: The cameras through which a checkpoint's depth is back-projected.
        depth: A checkpoint's "median" (the default) or "expected" depth.
        centres: Score a checkpoint's splat centres instead.
        output: Where to save the result, as JSON or CSV.
        clouds: A folder for both clouds, coloured by error.
        name: What to call the prediction in tables.
        report: Where to write the answer as an HTML page.
        **options: How a checkpoint is drawn. See `DrawingOptions`.

    Raises:
        InputError: With the file, the cause and the fix.
    """
    write_page = page_writer(report)
    rules = surface_protocol(protocol, threshold, chamfer=chamfer, mesh_points=mesh_points, samples=samples, seed=seed)
    regions, record = parse_regions(box, label_names), Record()
    _check_options(protocol, truth, transform, {"scan": scan, "cull": cull, "trajectory": trajectory})
    if regions.label_names and labels is None:
        raise InputError("There are label names, and no labels to name. Give --labels too.")
    cloud_files = [Path(clouds, f"{score}.ply") for score in ("accuracy", "completeness")] if clouds else []
    targets = [*cloud_files, *([Path(output)] if output else [])]
    for target in targets:
        check_writable(target)
    if is_path(transform):
        transform = (read_scale if Path(transform).suffix == ".npz" else read_transform)(record.read(transform))
    elif transform is not None:
        transform = as_transform(transform, "The transform")

    source = _open_prediction(prediction, dataset, depth, centres, rules, options, record)
    if cull:
        source = culled(source, Path(cull), record)
    if transform is not None:
        source = usable(replace(source, surface=source.surface.moved(transform)), record)
        record.details["transform"] = transform.tolist()
    if protocol == DTU:
        pair = dtu_clouds(source, Path(truth), labels, rules, record, scan)
    elif protocol == TANKS:
        pair = tanks_clouds(source, Path(truth), labels, rules, record, trajectory, is_placed=transform is not None)
    else:
        pair = standard_clouds(source, truth, labels, rules, record)
        if transform is None:
            check_units(source.label, pair.prediction, pair.truth)
    for target in targets:
        check_is_no_input(target, record.files)

    errors = measure(pair.prediction, pair.truth, pair.counted)
    name = name or (Path(prediction).resolve().name if is_path(prediction) else "prediction")
    inputs = {role: str(value) for role, value in (("prediction", prediction), ("truth", truth)) if is_path(value)}
    result = replace(_result(name, source, pair, errors, regions, record), inputs=inputs)
    for file, side in zip(cloud_files, errors, strict=False):
        write_error_cloud(file, side.points, side.distances, pair.protocol.thresholds[0])
    if output:
        is_table = Path(output).suffix.lower() == ".csv"
        write_atomically(output, csv_text(geometry_rows(result)) if is_table else json_text(result.to_dict()))
    write_page(result)
    return result


def _check_options(protocol: str, truth: Any, transform: Any, given: Mapping[str, object]) -> None:
    for option, owner in ("scan", DTU), ("cull", DTU), ("trajectory", TANKS):
        if given[option] is not None and protocol != owner:
            raise InputError(f"--{option} belongs to the {owner} protocol. Pass --protocol {owner}.")
        if given[option] is not None and transform is not None and option != "scan":
            raise InputError(f"--{option} and --transform each bring the prediction to the truth's frame. Give one.")
    if protocol in (DTU, TANKS) and not (is_path(truth) and Path(truth).is_dir()):
        named = truth if is_path(truth) else "The truth"
        raise InputError(
            f"{named}: it is no folder. The {protocol} protocol takes the benchmark's folder as the truth."
        )
    if protocol == TANKS:
        load_open3d()


def _open_prediction(
    prediction: Any,
    dataset: Any,
    depth: RenderedDepth | None,
    centres: bool,
    rules: SurfaceProtocol,
    options: DrawingOptions,
    record: Record,
) -> Source:
    if unknown := options.keys() - DrawingOptions.__annotations__.keys():
        raise unknown_name("option", min(unknown), DrawingOptions.__annotations__)
    is_model = holds_splats(Path(prediction)) if is_path(prediction) else isinstance(prediction, Splats)
    if is_model and not centres:
        return back_projected(prediction, dataset, depth or "median", rules, options, record)
    drawing = {"dataset": dataset, "depth": depth, **options, "device": None}
    if unused := [option for option, value in drawing.items() if value is not None]:
        raise InputError(f"--{unused[0]} is for drawing a checkpoint's depth, and none is drawn here. Leave it out.")
    if not is_model:
        return open_surface(prediction, "prediction", record)
    splats = read_splats(record.read(prediction)) if is_path(prediction) else prediction
    record.facts["splats"] = "centres"
    return open_surface(Surface(splats.means.astype(np.float64)), "prediction", record)


def _result(
    name: str, source: Source, pair: Clouds, errors: tuple[Errors, Errors], regions: Regions, record: Record
) -> GeometryResult:
    rules, (forward, backward) = pair.protocol, errors
    mean = surface_scores(forward, backward, rules)
    if "chamfer" not in mean:
        raise InputError(
            f"{source.label}: every measured point is {rules.cut_off:g} or more from the other surface, so the "
            "protocol drops them all. Check that it is in the truth's frame and units."
        )
    if regions.boxes or backward.labels is not None:
        parts = {**regions.boxes, "": backward.labels, **{f"{n}={k}": k for k, n in regions.label_names.items()}}
        digests = ((part, hash_array(np.asarray(value))) for part, value in parts.items() if value is not None)
        record.facts["regions"] = hash_named(digests)[:8]
    result = GeometryResult(
        name=name,
        signature=surface_signature(rules, record.facts, pair.truth_hash),
        protocol=plain(rules) | record.facts,
        truth_hash=pair.truth_hash,
        mean=mean,
        thresholds=at_thresholds(forward, backward, rules.thresholds),
        curve=at_thresholds(forward, backward, (_CURVE * rules.thresholds[0]).tolist()),
        prediction=describe(forward, rules),
        truth=describe(backward, rules),
        regions=score_regions(forward, backward, regions, rules),
        details=record.details,
        provenance=provenance(Device()),
    )
    return replace(result, findings=[*record.findings, *surface_findings(result, pair.sampling_floor)])
