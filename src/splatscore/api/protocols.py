"""`protocols`: list the presets, show one, or show where several differ."""

from typing import Annotated

from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.protocol.axes import Protocol
from splatscore.results.catalogue import Catalogue


@command
def protocols(
    *names: Annotated[
        PathLike | Protocol, Option("Presets, signatures or TOML files. Default: every preset.", "P", count="*")
    ],
    axes: Annotated[bool, Option("List the axes and their values.")] = False,
    output: OutputOption = None,
    format: FormatOption = None,
) -> Catalogue:
    """List the presets, show one in full with the sources to cite, or show where several differ."""
    from splatscore.formats.protocol_file import find_protocol
    from splatscore.protocol.catalogue import catalogue_of
    from splatscore.protocol.presets import all_presets

    outputs = Outputs(output, format)
    outputs.protect(*names)
    chosen = [("standard" if isinstance(name, Protocol) else str(name), *find_protocol(name)) for name in names]
    catalogue = catalogue_of(
        chosen or [(name, preset, {}) for name, preset in all_presets().items()],
        shows="axes" if axes else "details" if names else "list",
    )
    outputs.save(catalogue)
    return catalogue
