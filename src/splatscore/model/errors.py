"""The errors that users can act on. The command line prints them and exits with status 2."""

import contextlib
import difflib
import importlib
from collections.abc import Iterable, Iterator
from types import ModuleType


class InputError(ValueError):
    """Something given to splatscore cannot be used. The message names it, the cause and the fix."""


class UnavailableError(InputError):
    """The request is sound, but this machine lacks the weights, extra or device that it needs."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a mistyped name, which offers the nearest valid ones."""
    choices = list(known)
    similarity = {
        choice: difflib.SequenceMatcher(None, choice, name).ratio()
        for choice in difflib.get_close_matches(name, choices, n=3, cutoff=0.5)
    }
    # Beside a close match, a distant one only distracts.
    nearest = [choice for choice, ratio in similarity.items() if ratio >= max(similarity.values()) - 0.15]
    hint = f"Did you mean {' or '.join(nearest)}? " if nearest else ""
    return InputError(f"Unknown {kind} {name!r}. {hint}Choose from: {', '.join(choices)}.")


@contextlib.contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put the name of an input, or of a key in a file, in front of any `InputError` that is raised within."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from error


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnavailableError(
            f'{purpose} needs the {extra!r} extra ({error}). In your clone of splatscore, run: pip install ".[{extra}]"'
        ) from error
