"""`geometry`: is the surface right?"""

from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.mesh import check_mesh_name
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.results.geometry import GeometryResult
from splatscore.surfaces.options import GeometryOptions


@command
def geometry(
    prediction: Annotated[
        Any,
        Option(
            "A point cloud, a mesh, a checkpoint or a run folder. With --fuse, also saved depth maps. In Python also "
            "(N, 3) points, a (vertices, faces) pair, a trimesh or `Splats`."
        ),
    ],
    truth: Annotated[Any, Option("The ground truth: a point cloud or a mesh, or a benchmark's folder.")],
    *,
    protocol: Annotated[
        str, Option("How to score: standard, dtu or tanks-and-temples.", "P", flags=("--protocol", "-p"))
    ] = "standard",
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    clouds: Annotated[
        PathLike | None, Option("Write both point clouds here, coloured by error.", "DIR", group="output")
    ] = None,
    save_mesh: Annotated[
        PathLike | None, Option("Save the mesh that --fuse makes.", "FILE.ply", group="output")
    ] = None,
    **options: Unpack[GeometryOptions],
) -> GeometryResult:
    """Measure a point cloud, a mesh or a model's depth against the true surface."""
    from splatscore.formats.surfaces.shapes import error_cloud_ply, mesh_ply
    from splatscore.surfaces.geometry import measure_geometry

    outputs = Outputs(output, format, report)
    outputs.protect(prediction, truth, *options.values())
    if save_mesh:
        if not options.get("fuse"):
            raise InputError("--save-mesh saves the mesh that --fuse makes. Pass --fuse too.")
        check_mesh_name(save_mesh)
    cloud_files = [Path(clouds, f"{score}.ply") for score in ("accuracy", "completeness")] if clouds else []
    outputs.check(*cloud_files, save_mesh)

    measured = measure_geometry(prediction, truth, protocol, options, coloured=bool(save_mesh))
    for file, errors in zip(cloud_files, measured.errors, strict=False):
        threshold = measured.result.thresholds[0].threshold
        outputs.write({file: error_cloud_ply(errors.points, errors.distances, threshold)})
    if save_mesh:
        outputs.write({save_mesh: mesh_ply(measured.prediction)})
    outputs.save(measured.result)
    return measured.result
