"""Choose one source for each method, scene and seed, and put the runs in the order of the table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.protocol.splits import natural_key
from splatscore.stats.columns import is_quality, listed
from splatscore.stats.run_scores import grouped
from splatscore.suites.discovery.named_run import NamedRun

_SCORED = ("run", "renders", "checkpoint")
_PREFERENCE = (*_SCORED, "result", "imported")
"""The sources of image scores, best first. Geometry, poses and profiles add other scores to the same run."""


def chosen_methods(runs: Sequence[NamedRun], methods: str | Iterable[str] | Mapping[str, str] | None) -> list[NamedRun]:
    """Keep and rename the methods that the user listed. By default, `ours` comes last."""
    if methods is None:
        return sorted(runs, key=lambda run: ((name := run["method"].casefold()).startswith("our"), name == "ours"))
    pairs = methods.items() if isinstance(methods, Mapping) else (_old_and_new(text, runs) for text in listed(methods))
    by_method, chosen = grouped(runs, lambda run: run["method"]), []
    for old, new in dict(pairs).items():
        if old not in by_method:
            raise unknown_name("method", old, by_method)
        for run in by_method[old]:
            run.names["method"] = new
            chosen.append(run)
    return chosen


def _old_and_new(text: str, runs: Sequence[NamedRun]) -> tuple[str, str]:
    """Split FOLDER=NAME. The folder's own name may hold an equals sign, as in lr=0.01."""
    names = sorted({run["method"] for run in runs}, key=len, reverse=True)
    old = next((name for name in names if text == name or text.startswith(f"{name}=")), text.partition("=")[0])
    return old, text[len(old) + 1 :].strip() or old


def one_source_each(runs: Sequence[NamedRun], can_be_scored: set[NamedRun], findings: list[Finding]) -> list[NamedRun]:
    """Of several sources of the same scores, keep the best kind, and of that kind the latest."""

    def family(run: NamedRun) -> str:
        if (scores := run.found.scores) and run.found.kind == "imported" and not any(map(is_quality, scores.mean)):
            return f"costs {sorted(scores.mean)}"
        return "images" if run.found.kind in _PREFERENCE else run.found.kind

    def cell(run: NamedRun) -> tuple[str, ...]:
        return family(run), run["method"], run["dataset"], run["scene"]

    def preference(run: NamedRun) -> tuple[bool, int]:
        kind = run.found.kind
        return kind in _SCORED and run not in can_be_scored, _PREFERENCE.index(kind) if kind in _PREFERENCE else 0

    # A table's row without a seed is a mean over the seeds, and not one more of them.
    with_seeds = {cell(run) for run in runs if run["seed"]}
    runs = [run for run in runs if run["seed"] or run.found.kind != "imported" or cell(run) not in with_seeds]
    kept, older, unfinished = [], [], []
    for alike in grouped(runs, lambda run: (*cell(run), run["seed"])).values():
        best = min(map(preference, alike))
        *others, last = sorted((run for run in alike if preference(run) == best), key=_version_order)
        unfinished += [
            str(run.found.path) for run in alike if preference(run)[0] and _version_order(run) > _version_order(last)
        ]
        if others and others[-1].version == last.version and not _are_one_run(others[-1], last):
            if not last.found.root:
                raise InputError(
                    f"Two results are both named {last['method']}. Give a dict such as {{method: {{scene: result}}}}."
                )
            raise InputError(
                f"Both {others[-1].found.path} and {last.found.path} are {last['method']} on {last['scene']}. "
                "Tell them apart with a pattern that has {method}, {scene} and {seed}, or give only one."
            )
        older += [str(run.found.path) for run in others if run.version != last.version]
        with_views = (run for run in others if run.found.scores and run.found.scores.views)
        kept.append(next((run for run in with_views if run.version == last.version), last))
    if unfinished:
        message = f"These newer runs cannot be scored, so older runs are used: {some(unfinished, 3)}."
        findings.append(Finding("newer-runs", "warning", message, {"paths": unfinished}))
    if older:
        message = f"Only the latest run or iteration in each place is used. These are older: {some(older, 3)}."
        findings.append(
            Finding(
                "older-runs",
                "info",
                message,
                {"paths": older},
                fix="To average them, mark their level as {seed} in a pattern.",
            )
        )
    return kept


def _version_order(run: NamedRun) -> list[Any]:
    """Return a key that sorts the oldest run first."""
    return list(map(natural_key, run.version))


def _are_one_run(a: NamedRun, b: NamedRun) -> bool:
    """Return whether two files are of one run, as Inria's results.json and per_view.json are."""
    paths = a.found.path, b.found.path
    return a.found.kind == "imported" and paths[0].parent == paths[1].parent and paths[0] != paths[1]
