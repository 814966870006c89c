"""Read a suite from a TOML file, whose keys are the fields of `Suite`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from splatscore.formats.files import PathLike, read_toml
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.suite import Method, SceneSet, Suite

Section = TypeVar("Section", Suite, Method, SceneSet)

_HINTS = {
    "train": ' Write the command as a list of quoted arguments: ["python", "train.py", "-s", "{truth}"].',
    "render": ' Write the command as a list of quoted arguments: ["python", "render.py", "-m", "{model}"].',
    "seeds": " Write a list of whole numbers: [0, 1, 2].",
    "scenes": ' Write a list of quoted names: ["garden", "room"].',
    "factors": " Write a table of switches: { propagation = true }.",
}


def read_suite(path: PathLike) -> Suite:
    path = Path(path)
    document = read_toml(path)
    try:
        methods, datasets = _sections(document, "methods", Method), _sections(document, "datasets", SceneSet)
        folder = path.parent / _convert(document.pop("folder", ""), str, "folder")
        if not folder.is_dir():
            raise InputError(f"folder: {folder} is not a folder. Correct it, or leave it out.")
        suite = _section({"name": path.stem, **document, "methods": {}, "datasets": {}}, Suite, "")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return replace(suite, methods=methods, datasets=datasets, folder=folder)


def _sections(document: dict[str, Any], key: str, kind: type[Section]) -> dict[str, Section]:
    tables = document.get(key, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{key}: each needs a table of its own. Head it [{key}.NAME], with single brackets.")
    return {name: _section(table, kind, f"{key}.{name}.") for name, table in tables.items()}


def _section(table: dict[str, Any], kind: type[Section], prefix: str) -> Section:
    types = {item.name: item.type for item in fields(kind)}
    for key, value in table.items():
        if key in types:
            continue
        if prefix and key in {item.name for item in fields(Suite)}:
            raise InputError(f"{prefix}{key}: this key is for the whole suite. Move it above the first [table].")
        dotted = (
            ' A name with a dot in it needs quotes: [methods."v1.5"].' if isinstance(value, dict) and prefix else ""
        )
        raise InputError(f"{prefix}{key}: {unknown_name('key', key, types)}{dotted}")
    if kind is Method and "prediction" not in table:
        raise InputError(f'{prefix}prediction: missing. Say what to score, such as "runs/{{method}}/{{scene}}".')
    values = {key: _convert(value, types[key], prefix + key) for key, value in table.items()}
    return kind(**values)


def _convert(value: Any, kind: Any, key: str) -> Any:
    name = key.rpartition(".")[2]
    if name in {"train", "render", "scenes"} and isinstance(value, list):
        # People leave the quotes off a scan's number or a count of iterations.
        value = [str(item) if type(item) in (int, float) else item for item in value]
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace(" | null", "").replace("`$", "`" + name)
        raise InputError(f"{key}: {cause}.{_HINTS.get(name, '')}") from error
