"""Warning about scores that an older version of splatscore computed, where a fix since then may have moved them.

A result is refused instead, by `protocol.revisions`, where one of the fixes concerns its kind of input.
"""

from collections.abc import Sequence

from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.protocol.revisions import FIXES, Version, have_same_scores, version_of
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
        and not any(have_same_scores(run.mean, other.mean) for other in current)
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
