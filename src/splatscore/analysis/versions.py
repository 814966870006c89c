"""Warning about scores that an older version of splatscore computed, where a fix since then may have moved them.

A result that shows that it is affected is refused instead, by `protocol.revisions`. Most results cannot show it: a CSV
records nothing about the model, and the old version did not record what it overlooked.
"""

import math
from collections.abc import Sequence

from splatscore.analysis.checks import some
from splatscore.model.finding import Finding
from splatscore.protocol.revisions import FIXES, Version, version_of
from splatscore.stats.run_scores import RunScores


def version_of_run(run: RunScores) -> Version | None:
    """The version of splatscore that computed the scores, or None if another tool did."""
    return version_of(run.result.signature if run.result else run.facts.get("surface_signature", ""))


def older_version_warnings(runs: Sequence[RunScores]) -> list[Finding]:
    versions = {run: version for run in runs if (version := version_of_run(run))}
    newest = max(versions.values(), default=())
    current = [run for run in versions if versions[run] == newest]
    doubtful = [
        run
        for run, version in versions.items()
        if any(version < fix.version <= newest for fix in FIXES)
        # No fix has moved the scores of a mesh or a point cloud, for which nothing is rendered.
        and (run.result or "from_rendered_depth" in run.facts)
        and not any(_has_same_scores(run, other) for other in current)
    ]
    if not doubtful:
        return []
    names = [".".join(map(str, version)) for version in sorted({newest, *map(versions.__getitem__, doubtful)})]
    message = (
        f"splatscore {' or '.join(names[:-1])} scored {some((run.source for run in doubtful), 3)}, and {names[-1]} "
        "scored the others. A fix between these versions moved some scores, and it could look like a difference in "
        "quality."
    )
    fix = "Score the older runs again. The changelog lists the scores that moved."
    return [Finding("mixed-versions", "warning", message, {"versions": names}, fix=fix)]


def _has_same_scores(old: RunScores, new: RunScores) -> bool:
    """Whether the new version has reproduced the old scores, which shows that no fix moved them."""
    shared = (old.mean.keys() & new.mean.keys()) - {"splats", "bytes"}
    return bool(shared) and all(math.isclose(old.mean[name], new.mean[name], rel_tol=1e-6) for name in shared)
