"""Find the mistakes in a suite before any work starts. Each error names the key that is wrong."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from splatscore.formats.files import check_writable
from splatscore.formats.protocol_file import find_protocol
from splatscore.model.errors import InputError, naming, unknown_name
from splatscore.model.option import parameters_of
from splatscore.model.suite import Suite
from splatscore.scoring.extra_options import ExtraOptions
from splatscore.suites.cell import Cell, SharedSettings
from splatscore.suites.patterns import matches

_EXTRA_TYPES: dict[str, Any] = {"regions": list[str] | str, "masks": dict[str, str], "label_names": dict | str}


def check_methods(suite: Suite) -> None:
    with naming("methods"):
        check_names(list(suite.methods), "Add a table [methods.NAME] with a prediction.")
    with naming("seeds"):
        check_names([str(seed) for seed in suite.seeds], "List one or more.")
    if suite.baseline is not None and suite.baseline not in suite.methods:
        raise InputError(f"baseline: {unknown_name('method', suite.baseline, suite.methods)}")
    factors = {factor for method in suite.methods.values() for factor in method.factors}
    designed: dict[tuple[bool, ...], str] = {}
    for name, method in suite.methods.items():
        if method.seeds is not None:
            with naming(f"methods.{name}.seeds"):
                check_names([str(seed) for seed in method.seeds], "List one or more.")
        if not method.factors:
            continue
        if lacking := factors - method.factors.keys():
            raise InputError(f"methods.{name}.factors: {min(lacking)} is not set, as it is for others. Set it.")
        other = designed.setdefault(tuple(method.factors[factor] for factor in sorted(factors)), name)
        if other != name:
            raise InputError(f"methods.{name}.factors: {other} has the same. Give each combination to one method.")


def check_names(names: Sequence[str], fix_if_none: str) -> None:
    if not names:
        raise InputError(f"there are none. {fix_if_none}")
    if unusable := [name for name in names if not name.strip(". ") or not name.isprintable() or "*" in name]:
        raise InputError(f"{unusable[0]!r} cannot name a folder. Choose another name.")
    # Names become folders, and macOS and Windows do not tell cases apart.
    repeated, count = Counter(name.casefold() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{repeated} is there {count} times. Keep one, or name them apart by more than case.")


def check_extras(options: Mapping[str, Any]) -> None:
    """Check the names and types of the extras. A suite takes paths and no arrays, as it must notice changes."""
    known = parameters_of(ExtraOptions)
    for name, value in options.items():
        if name not in known:
            raise unknown_name("key", name, known)
        plain_type = {(Any,): str, (bool,): bool}.get(known[name].types, Any)
        try:
            msgspec.convert(value, _EXTRA_TYPES.get(name, plain_type))
        except msgspec.ValidationError as error:
            raise InputError(f"{name}: {error}. See `eval --help`.") from error


def check_distinct(cells: Sequence[Cell]) -> None:
    """Refuse one prediction for several seeds or scenes, and two trainings that write to one place."""
    predictions: dict[tuple[str, str, str], Cell] = {}
    models: dict[str, Cell] = {}
    for cell in cells:
        other = predictions.setdefault((cell.method, cell.dataset, os.path.normpath(cell.prediction)), cell)
        if other is not cell:
            fix = "Put {scene} in it." if other.seed == cell.seed else "Put {seed} in it, or give the method one seed."
            raise InputError(f"methods.{cell.method}.prediction: {cell.prediction} is both {other} and {cell}. {fix}")
        if "train" not in cell.commands:
            continue
        other = models.setdefault(os.path.normpath(cell.model), cell)
        # Two datasets may share a scene, as the two Mip-NeRF 360 lists do, and it is then trained once.
        if other.commands["train"] != cell.commands["train"] or (other.scene, other.seed) != (cell.scene, cell.seed):
            raise InputError(
                f"methods.{cell.method}.train: {other} and {cell} would both write {cell.model}. "
                "Tell them apart with {method}, {dataset}, {scene} or {seed}."
            )


def check_files(cells: Sequence[Cell], shared: SharedSettings, *, local: bool) -> None:
    """Refuse a pattern that finds no scene at all. One missing scene fails only its own cells, later."""
    with naming("output"):
        check_writable(shared.output / "suite.json")
    truths: dict[str, dict[Path, None]] = {}
    for cell in cells:
        if cell.truth:
            truths.setdefault(cell.dataset, {})[cell.truth] = None
    for dataset, paths in truths.items():
        if shared.stages and not any(path.exists() for path in paths):
            raise InputError(f"datasets.{dataset}.truth: no scene is there, such as {next(iter(paths))}. Correct it.")
    if shared.stages and not any(cell.commands or matches(cell.prediction) for cell in cells):
        first = cells[0]
        raise InputError(f"methods.{first.method}.prediction: none is there, such as {first.prediction}. Correct it.")
    # A worker has its own programs and weights.
    if not local:
        return
    programs = {(cell.method, stage, command[0]) for cell in cells for stage, command in cell.commands.items()}
    for method, stage, program in sorted(programs):
        found = shutil.which(program if Path(program).name == program else shared.folder / program)
        if stage in shared.stages and not found:
            raise InputError(
                f"methods.{method}.{stage}: {program!r} is not a program that can be run here. No shell is used, so "
                f"list the program and each argument apart, or pass --skip {stage}."
            )
    if "score" in shared.stages:
        check_weights(cells, shared)


def check_weights(cells: Sequence[Cell], shared: SharedSettings) -> None:
    """Fail before hours of training, and not after them, if LPIPS has no weights."""
    wanted = {(cell.protocol, cell.axes.get("lpips_net")) for cell in cells if "lpips" in cell.metrics}
    for protocol, net in wanted:
        from splatscore.metrics.lpips.weights import locate_weights

        preset, from_file = find_protocol(protocol)
        locate_weights(net or from_file.get("lpips_net", preset.protocol.lpips_net), shared.weights)
