"""An old name, until its last user has moved."""

from splatscore.scene.queries import split_views


def choose_views(dataset, protocol, wishes, run):  # type: ignore[no-untyped-def]
    return split_views(dataset, protocol)
