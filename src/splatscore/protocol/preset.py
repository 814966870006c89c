"""A preset: a protocol with a name, a source and the metrics that go with it."""

from dataclasses import dataclass, field, replace
from typing import Any

from splatscore.protocol.axes import Protocol, axes_of

USUAL_METRICS = ("psnr", "ssim", "lpips")
BACKGROUNDS = frozenset({"truth_background", "render_background"})
RUN_OPTIONS = frozenset(
    {*axes_of("views"), "images", "downscale", "downscale_from", "size_cap", "cap_rule", "crop_half"}
    | {"antialiasing", "dilation", "compensation", "near"}
)
"""The axes that most trainers let the user choose for each run."""
WITH_BACKGROUNDS = RUN_OPTIONS | BACKGROUNDS


@dataclass(frozen=True)
class Preset:
    """The scoring rules of one trainer or benchmark. Packages add theirs with a `splatscore.presets` entry point."""

    name: str
    summary: str
    source: str
    """The repository and revision whose code the preset follows."""
    protocol: Protocol
    from_run: frozenset[str] = RUN_OPTIONS
    """The axes for which a run's configuration, or a model's file, overrides the preset."""
    draws_models: bool = True
    """False if the trainer's models need another kind of renderer, so that only saved renders can be scored."""
    reports: tuple[str, ...] = USUAL_METRICS
    """The metrics that the trainer or benchmark itself reports."""
    on_photos: dict[str, Any] = field(default_factory=dict, hash=False)
    """Axis values that apply to a dataset of photos, and not to the Blender format or a plain folder of images."""
    metrics: tuple[str, ...] = USUAL_METRICS
    """The metrics that are computed when the user names none."""
    cite: tuple[str, ...] = ()
    """References for the benchmark's own rules. Those for the metrics are added automatically."""

    def for_photos(self) -> "Preset":
        return replace(self, protocol=replace(self.protocol, **self.on_photos))
