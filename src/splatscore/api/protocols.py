"""`protocols`: list, show or diff the presets."""

from dataclasses import replace

from splatscore.formats.files import PathLike
from splatscore.formats.protocol_file import find_protocol
from splatscore.protocol.axes import AXES, Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.values import format_value
from splatscore.results.catalogue import Catalogue, Described


def protocols(*names: PathLike | Protocol) -> Catalogue:
    """Every preset, or the named protocols. `differing` lists the axes in which they do not all agree."""
    described = []
    for name in names or PRESETS:
        preset, settings = find_protocol(name)
        axes = {axis: format_value(value) for axis, value in vars(replace(preset.protocol, **settings)).items()}
        label = preset.name if isinstance(name, Protocol) else str(name)
        facts = {"summary": preset.summary, "source": preset.source}
        described.append(
            Described(name=label, **facts, draws_models=preset.draws_models, reports=preset.reports, axes=axes)
        )
    return Catalogue(described, [axis for axis in AXES if len({item.axes[axis] for item in described}) > 1])
