"""Keep apart the scores of `geometry` that version 0.2 has moved. The signature does not show these changes.

An old result does not record everything that decides whether its score has moved. A new result of the same scene does.
"""

from collections.abc import Mapping
from typing import Any

from splatscore.protocol.revisions import version_of

_CENTRED_RAYS = "the rays along which depth is back-projected if the trainer ignores the principal point"
_STORED_VALUES = "how plain opacities and scales are read"


def revision_facts(stored: Mapping[str, Any]) -> dict[str, str]:
    """Describe a stored result of `geometry` for `moved_surface_scores`."""
    if not (rendered := stored.get("details", {}).get("back_projection")):
        return {}
    if (version_of(stored["signature"]) or (0, 2)) < (0, 2):
        is_centred = not rendered["protocol"]["principal_point"]
        return {"old_surface": stored["name"]} | ({"old_centred_render": "yes"} if is_centred else {})
    codes = {finding["code"] for finding in stored["findings"]}
    shown = {"off_centre": rendered.get("is_off_centre"), "plain_values": codes & {"plain-opacity", "plain-scales"}}
    return {fact: "yes" for fact, is_shown in shown.items() if is_shown}


def moved_surface_scores(a: Mapping[str, str], b: Mapping[str, str]) -> list[str]:
    """Take the facts of two results, and name the fix between them that may affect their scores, if there is one."""
    old, new = (a, b) if "old_surface" in a else (b, a)
    is_affected = {
        _CENTRED_RAYS: "old_centred_render" in old and "off_centre" in new,
        _STORED_VALUES: "old_surface" in old and "plain_values" in new,
    }
    return [
        f"the version (0.2 changed {subject}; score {old['old_surface']} again)"
        for subject, is_moved in is_affected.items()
        if is_moved
    ]
