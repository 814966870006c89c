"""Stand in for Inria's render.py, metrics.py and full_eval.py: the same flags, folders and files."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from splatscore.cli import options

_IGNORED = "accepted and ignored"


def configure(parser: ArgumentParser) -> None:
    scripts = parser.add_subparsers(dest="script", required=True, metavar="SCRIPT")
    for name, summary, add_flags in (
        ("render", "write a run's train/ and test/ pictures", _add_render_flags),
        ("metrics", "write results.json and per_view.json", _add_metrics_flags),
        ("full_eval", "train with your train.py, render and score the paper's 13 scenes", _add_full_eval_flags),
    ):
        script = scripts.add_parser(name, help=summary, description=summary.capitalize())
        add_flags(script)
        options.add_device(script)
        # Inria's users put these after the script's name, where the general ones do not reach.
        script.add_argument("--quiet", "-q", action="store_true", default=SUPPRESS, help="no progress and no notes")
        script.add_argument("--json", action="store_true", default=SUPPRESS, help="print the answer as JSON")
        script.add_argument("--threads", metavar="N", default=SUPPRESS, help="default: every core")


def _add_switches(parser: ArgumentParser, **switches: str) -> None:
    for name, meaning in switches.items():
        parser.add_argument(f"--{name}", action="store_true", help=meaning)


def _add_render_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--model_path", "-m", required=True, metavar="RUN", help="the folder that train.py wrote")
    parser.add_argument("--source_path", "-s", metavar="DATASET", help="default: from cfg_args, as for the next five")
    parser.add_argument("--images", "-i", metavar="FOLDER", help="the dataset's folder of photos")
    parser.add_argument("--resolution", "-r", type=int, metavar="R", help="1, 2, 4 or 8, a width, or -1 for up to 1600")
    parser.add_argument("--white_background", "-w", action="store_true", help="draw on white")
    _add_switches(
        parser,
        eval="render held-out views; refused for a run that trained on them",
        train_test_exp="apply learned exposures, and keep the right half",
        antialiasing="default: on only if the training views fit better with it",
        skip_train="leave out the training views",
        skip_test="leave out the test views",
    )
    parser.add_argument("--iteration", type=int, metavar="N", help="default: the last")
    parser.add_argument("--set", action="append", metavar="AXIS=VALUE", help="change one axis of the trainer's preset")
    parser.add_argument("--sh_degree", type=int, metavar="D", help=_IGNORED)
    parser.add_argument("--data_device", metavar="D", help=_IGNORED)
    parser.add_argument("--depths", "-d", metavar="FOLDER", help=_IGNORED)
    _add_switches(parser, convert_SHs_python=_IGNORED, compute_cov3D_python=_IGNORED, debug=_IGNORED)


def _add_metrics_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--model_paths", "-m", required=True, nargs="+", metavar="RUN", help="runs with test renders")
    parser.add_argument("--resolution", "-r", type=int, metavar="R", help="which of Mip-Splatting's test_preds_R")
    options.add_weights(parser)


def _add_full_eval_flags(parser: ArgumentParser) -> None:
    for flags in ("--mipnerf360", "-m360"), ("--tanksandtemples", "-tat"), ("--deepblending", "-db"):
        parser.add_argument(*flags, metavar="DIR", help="the folder of this dataset's scenes")
    parser.add_argument("--output_path", metavar="DIR", help="holds a run for each scene; default: ./eval")
    _add_switches(
        parser,
        skip_training="use the runs that are there",
        skip_rendering="use the renders that are there",
        skip_metrics="stop after rendering",
        aa="train and render with --antialiasing",
        use_expcomp="train and render with --train_test_exp",
        use_depth="train with -d depths2/",
        fast="train with --optimizer_type sparse_adam",
    )
    options.add_weights(parser)


def run(args: Namespace) -> int:
    from splatscore.api.inria import inria
    from splatscore.cli.output import show
    from splatscore.model.errors import InputError

    answer = inria(**options.keywords(args))
    lines = [] if args.quiet else [f"Wrote {count} views to {folder}" for folder, count in answer.rendered.items()]
    for folder, methods in answer.results.items():
        lines.append(f"Scene: {folder}")
        for method, means in methods.items():
            lines += [f"Method: {method}", *(f"  {metric:<5}: {mean:>12.7f}" for metric, mean in means.items()), ""]
    show(args, answer, lines)
    if answer.failed:
        raise InputError("\n".join(answer.failed.values()))
    return 0
