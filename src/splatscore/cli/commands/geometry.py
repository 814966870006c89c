"""Measure a point cloud, a mesh or a checkpoint's depth against the true surface."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("prediction", metavar="PREDICTION", help="a point cloud, a mesh, a checkpoint or a run folder")
    parser.add_argument("truth", metavar="TRUTH", help="a point cloud or a mesh, or a benchmark's folder")
    parser.add_argument("--protocol", "-p", metavar="P", help="standard, dtu or tanks-and-temples; default: standard")
    parser.add_argument(
        "--threshold",
        action="append",
        metavar="LIST",
        help="distances for the F-score; default: the benchmark's, or 1%% of the truth's diagonal",
    )
    parser.add_argument(
        "--chamfer", metavar="FORM", help="sum or mean of the two distances; default: sum, or dtu's mean"
    )
    parser.add_argument(
        "--transform", metavar="FILE", help="a 4×4 similarity from the prediction's frame to the truth's"
    )
    parser.add_argument("--output", "-o", metavar="FILE", help="save the result as .json, or its regions as .csv")
    parser.add_argument("--clouds", metavar="DIR", help="write both clouds here, coloured by error")
    parser.add_argument("--name", help="what to call the prediction in tables")

    group = parser.add_argument_group("regions")
    group.add_argument("--box", action="append", metavar="NAME=X0,Y0,Z0,X1,Y1,Z1", help="two corners; repeatable")
    group.add_argument("--labels", metavar="L", help="a property of the truth's PLY vertices, or a file of numbers")
    group.add_argument("--label-names", metavar="LIST", help="such as 1=wheel,2=door")

    group = parser.add_argument_group("sampling")
    group.add_argument("--mesh-points", metavar="RULE", help="area, vertices or vertices+centroids")
    group.add_argument(
        "--samples", type=int, metavar="N", help="from a mesh by area, or a checkpoint; default: 1000000"
    )
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")

    group = parser.add_argument_group("benchmarks")
    group.add_argument("--scan", type=int, metavar="N", help="dtu: the scan's number")
    group.add_argument("--cull", metavar="DIR", help="dtu: cull by this folder's masks and scale by its cameras.npz")
    group.add_argument("--trajectory", metavar="LOG", help="tanks-and-temples: the prediction's cameras")

    group = parser.add_argument_group("checkpoints")
    group.add_argument("--dataset", metavar="DIR", help="whose cameras back-project the depth; a run may name its own")
    group.add_argument("--depth", metavar="KIND", help="median or expected; default: median")
    group.add_argument("--centres", action="store_true", help="score the splats' centres instead")
    group.add_argument("--split", metavar="S", help="the views to draw; default: all")
    group.add_argument("--resolution", "-r", type=float, metavar="FACTOR", help="draw this many times smaller")
    group.add_argument("--iteration", type=int, metavar="N", help="of a run; default: the last")
    group.add_argument("--set", action="append", metavar="AXIS=VALUE", help="change how it is drawn; repeatable")
    options.add_device(parser)


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.reporting.surfaces import geometry_blocks
    from splatscore.surfaces.geometry import geometry

    result = geometry(**options.keywords(args))
    show(args, result, geometry_blocks(result))
    return 0
