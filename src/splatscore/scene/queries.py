"""Questions that other features ask about a run or a dataset, without opening a scene."""

from splatscore.model.dataset import Dataset
from splatscore.protocol.axes import Protocol
from splatscore.scene.resolve import recorded_protocol as recorded_protocol
from splatscore.scene.views import Selection, select_without_run


def split_views(dataset: Dataset, protocol: Protocol) -> Selection:
    """Select the views that `eval` would score for a model outside any run."""
    return select_without_run(dataset, protocol)
