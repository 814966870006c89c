"""What is scored: a prediction, the views of the ground truth, and a protocol with nothing left to decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from splatscore.devices.base import HOST, Device
from splatscore.formats.alpha import check_render_alpha, check_truth_alpha
from splatscore.formats.masks import truth_mask
from splatscore.model.arrays import Floats, Image
from splatscore.model.dataset import Dataset, View
from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.model.run import Run
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair, make_pair, resized_render
from splatscore.protocol.presets import Preset
from splatscore.protocol.truth import Truth, alpha_rule, prepare_truth
from splatscore.results.details import Details
from splatscore.scene.mismatches import check_orientation, check_sizes
from splatscore.scene.predictions import Prediction


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """The methods accept another protocol, so that an audit can vary the scene's own.

    They give NumPy arrays. Only images that are on the device `on` stay there, as tensors.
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
    """The protocol of the run's trainer, if these are the run's own test views and it can be applied to them."""
    missing: Sequence[str] = ()
    """The views that are left out because they have no render or no image, as the user allowed."""
    if_recorded_differs: str | None = None
    """The cause and the fix, where only the run's recorded PSNR can show that some of its files were deleted."""
    training_views: Sequence[View] = ()
    """The views that the model was trained on, as far as the run or the protocol says."""
    held_out: bool | None = None
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    details: Details = field(default_factory=Details)
    """These are copied into the result."""

    def truth(
        self, view: View, protocol: Protocol | None = None, stored: Image | None = None, *, on: Device = HOST
    ) -> Truth:
        """Prepare the view's ground truth. `stored` is its image, if the caller has already read it."""
        stored = on.read(view.picture) if stored is None else stored
        with self.device.handling(stored):
            return prepare_truth(stored, view.camera, self.dataset, protocol or self.protocol)

    def mask(self, view: View, truth: Truth, protocol: Protocol | None = None) -> Floats | None:
        """Read the view's own mask, if it has one and the protocol uses it."""
        return truth_mask(view, truth, protocol or self.protocol)

    def frame(
        self,
        view: View,
        truth: Truth,
        protocol: Protocol | None = None,
        *,
        geometry: bool = False,
        on: Device = HOST,
    ) -> Frame:
        """Render or read the prediction of the view, and check that it fits the ground truth."""
        protocol = protocol or self.protocol
        frame = self.prediction.frame(view, truth.camera, protocol, geometry=geometry, on=on)
        frame = resized_render(frame, truth, protocol)
        if saved := self.prediction.saved.get(view.name):
            check_orientation(saved, frame.colour, view.picture, truth.image)
        check_sizes(saved or f"View {view.name}", frame.colour, view, truth, self.dataset, protocol)
        if not (view.picture.path or view.camera):
            check_truth_alpha(truth.stored, frame, view.name)
        # Ground truth whose alpha is dropped shows colours where a true RGBA render is transparent.
        drops_alpha = truth.stored.shape[2] == 4 and alpha_rule(protocol, self.dataset) == "drop"
        if not (self.prediction.model or (saved and saved.path) or drops_alpha):
            check_render_alpha(frame, truth.image, protocol.render_background, view.name)
        return frame

    def pair(self, view: View, truth: Truth | None = None, frame: Frame | None = None) -> Pair:
        """Make the two images that are scored. Pass the view's `truth` and `frame` if they are at hand."""
        truth = truth or self.truth(view)
        return make_pair(frame or self.frame(view, truth), truth, self.protocol, self.mask(view, truth))
