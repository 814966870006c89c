"""Fill and match the {placeholders} of path patterns and commands."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.splits import natural_key

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


def fill(pattern: str, values: Mapping[str, object]) -> str:
    """Replace the placeholders. Unlike `str.format`, this cannot read an attribute of a value."""

    def replacement(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        if match[1] not in values:
            known = [f"{{{name}}}" for name in values]
            raise InputError(f"{unknown_name('placeholder', match[0], known)} Write a literal brace twice.")
        return str(values[match[1]])

    return _FIELD.sub(replacement, pattern)


def fill_path(pattern: str, values: Mapping[str, object], folder: Path) -> Path:
    """Fill a path's placeholders. A backslash separates folders, so that a file written on Windows works."""
    if not pattern.strip():
        raise InputError("it is empty. Give a path.")
    if not pattern.isprintable():
        raise InputError(f"{pattern!r} holds a control character. Write paths with /, or in 'single quotes'.")
    # Unlike pathlib's, this leaves a name such as ~old as it is.
    return folder / os.path.expanduser(fill(pattern.replace("\\", "/"), values))  # noqa: PTH111


def fill_maps(source: Any, values: Mapping[str, object]) -> Any:
    """Fill the pattern of masks or other maps, but keep the placeholders that each view fills later."""
    if isinstance(source, Mapping):
        return {name: fill_maps(each, values) for name, each in source.items()}
    if not isinstance(source, str):
        return source
    kept = {field: f"{{{field}}}" for field in ("name", "split", "number", *re.findall(r"number:0\dd", source))}
    return fill(source.replace("\\", "/"), {**values, **kept})


def fixed_part(pattern: str) -> Path:
    """Return the file that a path names, or the folder that holds all the files of a pattern."""
    return Path(pattern.partition("{")[0] + "_").parent if "{" in pattern else Path(pattern)


def matches(pattern: Path) -> list[Path]:
    """List the existing paths. A `*` stands for any part of one name, and brackets and `?` stand for themselves."""
    found = glob.glob("*".join(map(glob.escape, str(pattern).split("*"))))  # noqa: PTH207
    return [Path(path) for path in sorted(found, key=natural_key)]


def only_match(pattern: Path) -> Path:
    found = [pattern] if pattern.exists() else matches(pattern)
    if not found:
        raise InputError(f"{pattern}: no such file or folder. Check the pattern, or make it first.")
    if len(found) > 1:
        raise InputError(f"{pattern}: both {found[0]} and {found[1]} match. Narrow the pattern, or move one away.")
    return found[0]


def scenes_matching(pattern: str, values: Mapping[str, object], folder: Path) -> list[str]:
    """List the values of {scene} for which the path exists. A stray file among the scenes' folders is ignored."""
    pieces = str(fill_path(pattern, {**values, "scene": "\0"}, folder)).split("\0")
    if len(pieces) == 1:
        return [Path(pieces[0]).name]
    first, *others = map(re.escape, pieces)
    shape = re.compile(first + "(?P<scene>.+)" + "(?P=scene)".join(others))
    found = (shape.fullmatch(str(path)) for path in matches(Path("*".join(pieces))) if path.is_dir() or pieces[-1])
    return [match["scene"] for match in found if match and match["scene"] != "__MACOSX"]
