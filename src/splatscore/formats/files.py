"""Reading and writing files, with errors that name the file."""

import contextlib
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli
import xxhash

from splatscore.model.errors import InputError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def reading(path: PathLike, kind: str, fix: str = "Check that it is whole, or export it again.") -> Iterator[None]:
    """Turn whatever a parser raises on a damaged or foreign file into one clear error."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path}: no such file. Check the path.") from error
    except PermissionError as error:
        raise InputError(f"{error.filename or path}: permission denied. Make it readable.") from error
    except KeyError as error:
        raise InputError(f"{path}: cannot be read as {kind}, as it lacks {error}. {fix}") from error
    except Exception as error:  # Codecs and parsers share no base class for their errors.
        raise InputError(
            f"{path}: cannot be read as {kind} ({str(error).strip() or type(error).__name__}). {fix}"
        ) from error


def read_text(path: Path) -> str:
    with reading(path, "text", "Save it as UTF-8."):
        return path.read_text(encoding="utf-8-sig")


def read_json(path: Path) -> Any:
    with reading(path, "JSON", "Correct it at that place."):
        return json.loads(path.read_bytes())


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path, "TOML", "Correct it at that place."):
        return tomli.loads(read_text(path))


def hash_file(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with reading(path, "a file"), path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). Choose another place, or make room."
        ) from error


def check_writable(path: PathLike) -> None:
    """Fail now, and not after the work, if a file cannot be put at `path`."""
    target = Path(path).absolute()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        cause = "it is a folder" if target.is_dir() else f"{folder} is not a writable folder"
        raise InputError(f"{path}: cannot be written, as {cause}. Choose another place.")


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Write a file so that it appears whole or not at all."""
    target = Path(os.path.realpath(path))
    data = content.encode(errors="replace") if isinstance(content, str) else content
    with writing(path):
        if Path(path).exists() and not Path(path).is_file():
            # A device or pipe, such as /dev/stdout, must be written to and not replaced.
            Path(path).write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        part = target.with_name(f".{secrets.token_hex(6)}.part")
        try:
            part.write_bytes(data)
            part.replace(target)
        finally:
            part.unlink(missing_ok=True)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"
