"""`mesh`: what surface does a model hold?"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.protocol.meshing import mesh_recipe
from splatscore.results.mesh import MeshResult
from splatscore.surfaces.options import FusionOptions


@command
def mesh(
    model: Annotated[
        Any,
        Option(
            "A checkpoint, a run folder, or saved depth maps as a folder or a pattern such as 'depth/{name}.npy'. In "
            "Python also `Splats`, a dict of depth arrays by view name, or a render function that returns depth."
        ),
    ],
    dataset: Annotated[Any, Option("The dataset that supplies the cameras. A run may name its own.")] = None,
    *,
    output: Annotated[PathLike, Option("The file for the coloured mesh.", "FILE.ply", flags=("--output", "-o"))],
    protocol: Annotated[
        str, Option("The recipe: standard, 2dgs or pgsr.", "RECIPE", flags=("--protocol", "-p"))
    ] = "standard",
    **options: Unpack[FusionOptions],
) -> MeshResult:
    """Render a model's depth from the training cameras, fuse it into a TSDF volume, and save the mesh."""
    from splatscore.formats.protection import Protection
    from splatscore.formats.surfaces.shapes import mesh_ply
    from splatscore.surfaces.fusion import fuse

    protection = Protection([model, dataset, *options.values()])
    check_mesh_name(output)
    protection.check(output)
    fused = fuse(model, dataset, mesh_recipe(protocol), options)
    protection.write(output, mesh_ply(fused.mesh))
    return replace(fused.result, file=str(output))


def check_mesh_name(output: PathLike) -> None:
    if Path(output).suffix.lower() != ".ply":
        raise InputError(f"{output}: a mesh is saved as PLY. End its name in .ply.")
