"""The command with which a page's reader gets the images or the figure of any view."""

import os
import re
import shlex
from pathlib import Path

from splatscore.reporting.assembly.grouping import Group
from splatscore.reporting.page.parts import ViewCommand


def view_command(group: Group, page: Path) -> ViewCommand:
    """The command writes a second page, so that it does not replace the one that is being read."""
    inputs = [result.inputs for result in group.results]
    if not all(each.get("prediction", {}).get("path") and each.get("truth", {}).get("path") for each in inputs):
        return ViewCommand("The images were not read from files. Save them, score the files, and use report --view.")
    if group.files:
        instruction = "Run this in the folder of this page:"
        words = [_path_from(page.resolve().parent, Path(file).resolve()) for file in group.files]
    else:
        instruction = "Save each result with eval -o, under the name that is used here, and then run:"
        words = [_word(re.sub(r"[^\w.-]+", "-", result.name) + ".json") for result in group.results]
    return ViewCommand(instruction, f"splatscore report {' '.join(words)} -o {_word(f'{page.stem}-view.html')}")


def _path_from(folder: Path, file: Path) -> str:
    """Write the path so that it shows neither the author's login nor the folders that both paths lie in."""
    if file.is_relative_to(Path.home()) and not folder.is_relative_to(Path.home()):
        return f"~/{shlex.quote(file.relative_to(Path.home()).as_posix())}"
    # On Windows, there is no relative path to another drive.
    return _word(Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix())


def _word(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)
