"""YAML dumps of Python objects, read as plain data. No tag is ever imported or called."""

from pathlib import Path, PurePosixPath
from typing import Any

from splatscore.formats.files import read_text, reading

CLASS = "__class__"
"""The key under which an object's mapping holds the name of its class."""


def read_tagged_yaml(path: Path) -> dict[str, Any]:
    """Read a configuration. Objects become mappings, tuples become lists, and paths become text."""
    import yaml

    # PyYAML has its faster loader only where it was built with libyaml.
    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        pass

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", _as_data)
    with reading(path, "a trainer's configuration", "Correct it, or copy it again."):
        if not isinstance(settings := yaml.load(read_text(path), Loader), dict):
            raise ValueError("it holds no settings")
        return settings


def _as_data(loader: Any, tag: str, node: Any) -> Any:
    if node.id == "mapping":
        return {**loader.construct_mapping(node, deep=True), CLASS: tag.rpartition(".")[2]}
    if node.id == "sequence":
        items = loader.construct_sequence(node, deep=True)
        return str(PurePosixPath(*(part.replace("\\", "/") for part in items))) if tag.endswith("Path") else items
    return loader.construct_scalar(node)
