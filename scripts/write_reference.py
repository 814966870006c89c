"""Write the manual's pages on the command line and the Python API from the code."""

import dataclasses
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

import splatscore
from splatscore.cli.parsers import COMMANDS
from splatscore.metrics.registry import built_in_metrics
from splatscore.model.option import REQUIRED, parameters_of

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by scripts/write_reference.py. Change the code, and run that script. -->"
GENERAL = """Every command also takes these options. `splatscore --completion bash` (or `zsh`, `tcsh`) prints a script
for shell completion.

| Option | Meaning |
| --- | --- |
| `--json` | Print the answer as JSON, and nothing else. |
| `--quiet`, `-q` | Print no progress and no notes. Warnings remain. |
| `--threads N` | The number of threads. Default: every core that this process may use. |"""


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(lines_of(cell) for cell in line)} |" for line in lines)


def lines_of(text):
    return " ".join(str(text).replace("|", "\\|").split())


def usage(parameter):
    """How the parameter is typed on the command line."""
    option = parameter.option
    if option.python_only:
        return "Python only"
    if parameter.kind is not inspect.Parameter.KEYWORD_ONLY and not option.flags:
        name = option.metavar or parameter.name.upper()
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            return f"`{name} ...`"
        return f"`{name}`" if parameter.default is REQUIRED else f"`[{name}]`"
    value = "" if parameter.types == (bool,) else option.metavar or ",".join(map(str, parameter.choices))
    value = " ".join(value) if isinstance(value, tuple) else value
    flags = [f"{parameter.flags[0]} {value}".strip(), *parameter.flags[1:]]
    return ", ".join(f"`{flag}`" for flag in flags) + (" (repeatable)" if option.repeat else "")


def description(function):
    return inspect.getdoc(function).partition("\n\nArgs:")[0]


def command_line_page():
    parts = [NOTICE, "# The command line", "The column Python gives the keyword of the [function](api.md).", GENERAL]
    for name, (target, _) in COMMANDS.items():
        found = pkgutil.resolve_name(f"splatscore.{target}")
        functions = {f"{name} {key}": f for key, f in found.items()} if isinstance(found, Mapping) else {name: found}
        for title, function in functions.items():
            rows = [[usage(item), f"`{key}`", item.help] for key, item in parameters_of(function).items()]
            parts += [f"## {title}", description(function), table(["Option", "Python", "Meaning"], rows)]
    return "\n\n".join(parts) + "\n"


def signature(name, function):
    """The call with its defaults. The annotations are left out, since they repeat the text."""
    parameters = [item.replace(annotation=item.empty) for item in inspect.signature(function).parameters.values()]
    text = f"{name}{inspect.Signature([item for item in parameters if item.name != 'self'])}"
    return f"```text\n{textwrap.fill(text, 100, subsequent_indent='    ', break_on_hyphens=False)}\n```"


def docstring(value):
    """The docstring as Markdown, in which the entries under Args become a list."""
    text, _, arguments = (inspect.getdoc(value) or "").partition("\n\nArgs:\n")
    entries = re.sub(r"^    ([*\w]+): ", r"- `\1`: ", arguments, flags=re.MULTILINE)
    return "\n\n".join(filter(None, [text, entries]))


def field_rows(kind):
    """A row for each field of a dataclass, with the text that stands under it in the source."""
    source = "\n".join(inspect.getsource(base) for base in kind.__mro__ if dataclasses.is_dataclass(base))
    for field in dataclasses.fields(kind):
        found = re.search(rf'^    {field.name}: (.*?)(?: = .*)?\n(?:    """((?s:.*?))""")?', source, re.MULTILINE)
        yield [f"`{field.name}`", f"`{found[1]}`".replace(" | ", " or "), found[2] or ""]


def class_parts(name, kind):
    parts = [docstring(kind)] if not (kind.__doc__ or "").startswith(f"{name}(") else []
    if kind is splatscore.Protocol:
        return [*parts, "Its fields are the [axes](protocols.md)."]
    if dataclasses.is_dataclass(kind):
        parts.append(table(["Field", "Type", "Meaning"], list(field_rows(kind))))
    elif "__init__" in vars(kind):
        parts.insert(0, signature(name, kind.__init__))
    if kind in {splatscore.Evaluator, splatscore.Answer, splatscore.Result}:
        for method, function in vars(kind).items():
            if inspect.isfunction(function) and not method.startswith("_"):
                parts += [signature(f"{name}.{method}", function), docstring(function)]
    return parts


def api_page():
    parts = [
        NOTICE,
        "# The Python API",
        "All these names are in `splatscore`. See also the [guide](../guides/python.md).",
    ]
    exported = {name: getattr(splatscore, name) for name in sorted(splatscore.__all__) if not name.startswith("_")}
    parts.append("## Functions")
    for name, function in exported.items():
        if inspect.isfunction(function):
            command = {"evaluate": "eval"}.get(name, name)
            anchor = "inria-render" if name == "inria" else command
            options = f"Its options are those of [`{command}`](command-line.md#{anchor})."
            text = [description(function), options] if command in COMMANDS else [docstring(function)]
            parts += [f"### {name}", signature(name, function), *text]
    parts.append("## Types")
    for name, kind in exported.items():
        if inspect.isclass(kind):
            parts += [f"### {name}", *class_parts(name, kind)]
    return "\n\n".join(parts) + "\n"


def metrics_page():
    rows = [
        [
            f"`{name}`",
            f"{metric.label} ({metric.unit})" if metric.unit else metric.label,
            metric.family,
            "higher" if metric.higher_is_better else "lower",
            " to ".join(f"{end:g}" for end in metric.range),
            ", ".join(metric.spellings),
        ]
        for name, metric in built_in_metrics().items()
    ]
    headings = ["Name", "Label", "Scores", "Better", "Range", "Other spellings"]
    introduction = "Imported tables are checked against these ranges. [Protocols](protocols.md) has the definitions."
    return "\n\n".join([NOTICE, "# The list of metrics", introduction, table(headings, rows)]) + "\n"


PAGES = {"command-line.md": command_line_page, "api.md": api_page, "metric-list.md": metrics_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (FOLDER / name).write_text(page(), encoding="utf-8")
