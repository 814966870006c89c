"""Old names, until the audit imports `scene.irrelevant` itself."""

from splatscore.scene.irrelevant import SIZE_AXES, VIEW_AXES, ViewFacts, facts_of, scored_size, spelled_out
from splatscore.scene.irrelevant import irrelevant_axes as idle_axes

__all__ = ["SIZE_AXES", "VIEW_AXES", "ViewFacts", "facts_of", "idle_axes", "scored_size", "spelled_out"]
