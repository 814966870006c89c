"""The types of `Result.details` and `Result.inputs`. They are dicts of JSON values, and most keys are optional."""

from typing import Any, Literal, TypeAlias, TypedDict

Scores: TypeAlias = dict[str, float]
"""Values by the score's name. As in the JSON, an infinite one is the text "Infinity"."""
Matrix: TypeAlias = list[list[float]]


class PredictionInput(TypedDict, total=False):
    path: str | None
    kind: Literal["renders", "splats"]
    hash: str
    run: str
    trainer: str
    iteration: int | None
    bytes: int
    splats: int
    sh_degree: int


class TruthInput(TypedDict, total=False):
    path: str | None
    kind: str
    prepared: bool
    """Whether a trainer had already split, resized and composited the images."""
    hash: str
    half: Literal["right"]
    """It is present where the trainer saved only this half of each image."""
    width: int
    """The width of the first view's prepared ground truth, in pixels."""
    saved_hash: str
    """The hash of the run's own copy of this ground truth, if that copy differs only by rounding or by a crop."""


class Inputs(TypedDict, total=False):
    prediction: PredictionInput
    truth: TruthInput


class ScoresByView(TypedDict):
    mean: Scores
    views: dict[str, Scores]


class RecordedDetails(TypedDict, total=False):
    """The scores that a run's trainer recorded."""

    preset: str
    iteration: int | None
    mean: Scores
    count: int | None
    views: dict[str, Scores]
    ours: ScoresByView
    """Our scores under the trainer's protocol."""
    lpips_axes: dict[str, Any]
    """The trainer's value for each LPIPS axis on which it differs from the result."""
    lpips_matches: bool
    """Whether our LPIPS under the trainer's protocol agrees with the run's. It is absent if that was not tried."""


class RegionDetails(TypedDict):
    source: str
    scored_on: Literal["box", "mask"]
    share: float
    scored: int
    hidden: int
    too_small: int
    view_shares: dict[str, float]


class DepthOrigin(TypedDict, total=False):
    kind: str
    scale: float | None
    normal_axes: str | None


class DepthAlignment(TypedDict, total=False):
    kind: str
    scope: str
    space: str
    fits: dict[str, dict[str, float]]
    """The `scale` and `shift` of each view."""


class DepthDetails(TypedDict, total=False):
    choices: list[str]
    """The options that move the scores. The signature shows them."""
    truth: DepthOrigin
    predicted: DepthOrigin
    rendered: dict[str, Any] | None
    alignment: DepthAlignment


class WorldFrameDetails(TypedDict, total=False):
    name: str
    matrix: Matrix
    """From the dataset's world to the model's."""
    scale: float


class SubsetMean(TypedDict):
    scenes: int
    views: int
    mean: Scores


class IndexDetails(TypedDict, total=False):
    """The evaluation index of a feed-forward benchmark."""

    path: str
    hash: str
    scenes: int
    input_views: list[str]
    """The targets that are also input frames."""
    overlap: dict[str, float]
    """The overlap of each scene's input frames. A finished result has `by_overlap` instead."""
    without_inputs: SubsetMean
    by_overlap: dict[str, SubsetMean]


class CameraMoveDetails(TypedDict):
    """The fit of one view's camera. Poses and lengths are in the dataset's world."""

    rotation_degrees: float
    translation: float
    pixels: float
    renders: int
    failure: str | None
    world_to_camera: Matrix


class PoseFitDetails(TypedDict):
    views: dict[str, CameraMoveDetails]


class ModelSize(TypedDict):
    name: str | None
    bytes: int | None
    splats: int
    sh_degree: int


CameraDetails = TypedDict("CameraDetails", {"from": str | None, "size": list[int]}, total=False)


class Details(TypedDict, total=False):
    recorded: RecordedDetails
    regions: dict[str, RegionDetails]
    depth: DepthDetails
    world_frame: WorldFrameDetails
    index: IndexDetails
    pose_fit: PoseFitDetails
    times: dict[str, float]
    """The time of each view, where the scene moves."""
    saved_names: dict[str, str]
    """The name under which a run saved each view, such as 00003, where that is not the view's name."""
    training_views: int
    truth_mask: str | None
    extra_options: dict[str, Any]
    """The region and depth options as they were given, so that a report can load the same maps."""
    sizes: dict[str, ModelSize]
    """The sizes of two models that were scored against each other."""
    cameras: CameraDetails
    """The cameras from which those two models were rendered."""
