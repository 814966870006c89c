"""The command-line side of `ExtraOptions`."""

from argparse import ArgumentParser, _ArgumentGroup


def add_extra_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "regions", "PATH is a folder of files named after the views, or a pattern with {name}, {number} or {split}."
    )
    group.add_argument(
        "--regions", metavar="LIST", help="derived from the truth: foreground, weak_texture, edges, highlights"
    )
    group.add_argument(
        "--mask", dest="masks", action="append", metavar="NAME=PATH", help="binary masks or soft weights; repeatable"
    )
    group.add_argument("--labels", metavar="PATH", help="label maps or colour maps")
    group.add_argument("--label-names", metavar="FILE", help="JSON, TOML or CSV that names their ids or colours")
    group.add_argument(
        "--components", action="store_true", help="score masks and labels on their bounding boxes, as CarPatch does"
    )
    group.add_argument(
        "--training-views", type=int, metavar="N", help="how many the model was trained on; default: the dataset's"
    )

    group = parser.add_argument_group("depth and normals")
    group.add_argument("--depth", action="store_true", help="score them, from the dataset's own depth if none is given")
    for side, whose in ("truth", "true"), ("predicted", "predicted"):
        group.add_argument(f"--{side}-depth", metavar="PATH", help=f"{whose} depth: PNG, EXR, TIFF, NPY or PFM")
        group.add_argument(
            f"--{side}-depth-scale", type=float, metavar="STEP", help="one stored step in the dataset's units"
        )
        group.add_argument(f"--{side}-depth-kind", metavar="K", help="z, or ray for the length of the ray; default: z")
        group.add_argument(f"--{side}-normals", metavar="PATH", help=f"{whose} normal maps; default: from the depth")
        group.add_argument(f"--{side}-normal-axes", metavar="A", help="theirs: opencv, opengl or world")
    group.add_argument(
        "--align-depth", metavar="FIT", help="fit each view to the truth: median, scale or scale-shift; default: none"
    )
    add_rendered_depth_options(group)


def add_rendered_depth_options(group: _ArgumentGroup) -> None:
    group.add_argument("--rendered-depth", metavar="D", help="of a splat model: expected or median; default: expected")
    group.add_argument(
        "--opacity-threshold", type=float, metavar="T", help="below which a drawn pixel has no depth; default: 0.5"
    )
    group.add_argument(
        "--rendered-normals", metavar="N", help="from the drawn depth, or the blend of surfels; default: depth"
    )
