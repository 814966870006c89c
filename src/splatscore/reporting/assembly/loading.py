"""Answers from the JSON that they were saved as."""

import functools
import keyword
import math
import os
import types
import typing
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import msgspec

from splatscore.formats.files import PathLike, read_json, reading
from splatscore.formats.results import result_from_dict
from splatscore.model.errors import InputError
from splatscore.reporting.kinds import all_kinds, chapter_of, function_for
from splatscore.results.answer import Answer
from splatscore.results.result import Result


def load_answer(item: Answer | PathLike) -> Answer:
    if isinstance(item, Answer) and function_for(type(item), "chapter"):
        return item
    if not isinstance(item, str | os.PathLike):
        raise InputError(f"A report cannot show a {type(item).__name__}. Give a command's answer, or its saved JSON.")
    if Path(item).is_dir() or Path(item).suffix.lower() in {".csv", ".ply"}:
        raise InputError(
            f"{item}: a report is made from saved answers. Run eval with -o result.json, and give that file."
        )
    answer = _converted(read_json(Path(item)), item)
    if isinstance(answer, Result) and not (answer.views and answer.mean):
        raise InputError(f"{item}: this result holds no scores. Run eval again.")
    # Free-form parts, such as `inputs`, have no type to be checked against, so they are tried.
    with reading(item, "a saved answer"):
        chapter_of(answer)
    return answer


def _converted(stored: Any, source: PathLike) -> Answer:
    found = stored.get("format") if isinstance(stored, dict) else None
    kinds = _types_by_format()
    if not isinstance(found, str) or found not in kinds:
        newer = str(found).partition("/")[0] in {name.partition("/")[0] for name in kinds}
        fix = "Upgrade splatscore." if newer else "Give the JSON that eval, compare or another command saved."
        cause = "it names no format" if found is None else f"its format is {found!r}"
        raise InputError(f"{source}: {cause}, so a report cannot show it. {fix}")

    if kinds[found] is Result:
        return result_from_dict(stored, source)

    def custom(kind: type, value: Any) -> Any:
        return _converted(value, source) if kind is Answer else kind(value)

    # A key that is a keyword in Python, such as an audit's "from", is a field with an underscore.
    stored = {f"{key}_" if keyword.iskeyword(key) else key: value for key, value in stored.items()}
    with reading(source, "a saved answer"):
        # Lenient conversion reads the strings that stand for infinities.
        return msgspec.convert(_with_nans(stored, kinds[found]), kinds[found], strict=False, dec_hook=custom)


@functools.cache
def _types_by_format() -> dict[str, type[Answer]]:
    return {vars(kind)["format"]: kind for kind in all_kinds() if function_for(kind, "chapter")}


_fields_of = functools.cache(typing.get_type_hints)


def _with_nans(value: Any, kind: Any) -> Any:
    """Strict JSON has null for NaN, and only a field's type tells that from None."""
    if value is None:
        return math.nan if kind is float else None
    arguments = typing.get_args(kind)
    if typing.get_origin(kind) in {types.UnionType, typing.Union}:
        return _with_nans(value, arguments[0])
    if isinstance(value, dict) and isinstance(kind, type) and is_dataclass(kind):
        return {key: _with_nans(item, _fields_of(kind).get(key)) for key, item in value.items()}
    if isinstance(value, dict) and arguments:
        return {key: _with_nans(item, arguments[-1]) for key, item in value.items()}
    if isinstance(value, list) and arguments:
        return [_with_nans(item, arguments[0]) for item in value]
    return value
