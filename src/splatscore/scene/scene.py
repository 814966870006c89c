"""What is to be scored: a prediction, the truth's views, and a protocol with nothing left to decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from splatscore.devices.base import HOST, Device
from splatscore.formats.masks import read_mask
from splatscore.model.arrays import Floats, Image
from splatscore.model.dataset import Dataset, Run, View
from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.protocol.axes import Protocol
from splatscore.protocol.presets import Preset
from splatscore.protocol.truth import Truth, prepare_truth
from splatscore.scene.mismatches import check_orientation, check_sizes
from splatscore.scene.predictions import Prediction, SavedRenders


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """The methods take another protocol where a job, such as an audit, varies the scene's own.

    They give NumPy arrays. With `resident`, pixels that are on the scene's device stay there, as tensors.
    """

    name: str
    preset: Preset
    protocol: Protocol
    dataset: Dataset
    split: str
    views: Sequence[View]
    """In capture order."""
    prediction: Prediction
    device: Device
    run: Run | None = None
    own_protocol: Protocol | None = None
    """The protocol of the run's trainer, where it can be applied to these views to reproduce recorded scores."""
    missing: Sequence[str] = ()
    """Views of the truth that are left out for want of a render, as the user allowed."""
    held_out: bool | None = None
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """Goes into the result as it is."""

    def truth(
        self, view: View, protocol: Protocol | None = None, stored: Image | None = None, *, resident: bool = False
    ) -> Truth:
        """`stored` is the view's picture, if the caller has already read it."""
        stored = (self.device if resident else HOST).read(view.picture) if stored is None else stored
        with self.device.handling(stored):
            return prepare_truth(stored, view.camera, self.dataset, protocol or self.protocol)

    def mask(self, view: View, truth: Truth, protocol: Protocol | None = None) -> Floats | None:
        """The view's own mask on the truth's pixels, if it has one and the protocol uses it."""
        if view.mask is None or (protocol or self.protocol).mask == "none":
            return None
        return truth.conform(read_mask(view.mask)[..., None], "nearest")[..., 0]

    def frame(
        self,
        view: View,
        truth: Truth,
        protocol: Protocol | None = None,
        *,
        geometry: bool = False,
        resident: bool = False,
    ) -> Frame:
        """The prediction of the view, at the truth's size."""
        on = self.device if resident else HOST
        frame = self.prediction.frame(view, truth.camera, protocol or self.protocol, geometry=geometry, on=on)
        saved = self.prediction.pictures[view.name] if isinstance(self.prediction, SavedRenders) else None
        if saved:
            check_orientation(saved, frame.colour, view.picture, truth.image)
        check_sizes(saved or f"View {view.name}", frame.colour, view, truth, self.dataset, protocol or self.protocol)
        return frame
