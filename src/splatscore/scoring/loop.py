"""Score scenes view by view. An `Extension` adds further scores or findings to the same loop."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from splatscore.compute.progress import track
from splatscore.compute.threads import stream, thread_count
from splatscore.devices.residency import ViewImages
from splatscore.formats.arrays import shape_of
from splatscore.formats.files import hash_file
from splatscore.metrics.means import summarise
from splatscore.metrics.registry import user_descriptions
from splatscore.metrics.scorer import PairScores, Scorer
from splatscore.model.arrays import Floats
from splatscore.model.dataset import View
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.protocol.pair import Pair, corrected_pair
from splatscore.protocol.signature import hash_array, hash_named, make_signature
from splatscore.protocol.truth import Truth
from splatscore.results.answer import plain
from splatscore.results.result import Result, ViewScores
from splatscore.scene.scene import Scene
from splatscore.scoring.caveats import ViewSizes, with_caveats
from splatscore.scoring.feed_forward import with_index_summary
from splatscore.scoring.provenance import provenance

Output = TypeVar("Output")


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoredView:
    """The images and scores of one view. They are freed once the view has been scored."""

    scene: Scene
    scorer: Scorer
    view: View
    images: ViewImages
    scored: PairScores

    @property
    def truth(self) -> Truth:
        return self.images.truth

    @property
    def frame(self) -> Frame:
        return self.images.frame

    @property
    def pair(self) -> Pair:
        return self.images.pair


@dataclass(frozen=True)
class Addition:
    """What an extension adds for one view."""

    scores: dict[str, float] = field(default_factory=dict)
    pools: dict[str, tuple[float, float]] = field(default_factory=dict)
    truth_digest: bytes = b""
    """The hash of any further ground truth that it read, such as masks. It enters the signature."""
    note: Any = None
    """Kept for `finish`, so it must be small."""


class Extension:
    """Adds scores or findings, using views that are already decoded and rendered."""

    needs_geometry = False
    needs_maps = False

    def observe(self, item: ScoredView) -> Addition:
        """Called for each view, from several threads and in no fixed order."""
        raise NotImplementedError

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        """Called once, with the notes in the order of the result's views."""
        return result


@dataclass(frozen=True)
class ViewOutcome:
    """What is kept of a scored view. It holds no image."""

    scores: ViewScores
    truth_digest: bytes
    prediction_digest: bytes
    notes: list[Any]
    sizes: ViewSizes
    time: float | None


def over_views(scene: Scene, work: Callable[[View], Output], label: str, *, heavy: bool = False) -> Iterator[Output]:
    """Run `work` on each view and show progress. As many views run at once as memory allows.

    `heavy` work, such as LPIPS, holds far more memory for each pixel.
    """
    camera = scene.views[0].camera
    at_once = 1
    if len(scene.views) > 1 and scene.prediction.is_thread_safe:
        height, width = (camera.height, camera.width) if camera else shape_of(scene.views[0].picture)[:2]
        pixels = height * width / (scene.protocol.downscale**2 if heavy else 1)
        splats = len(scene.prediction.model.splats) if scene.prediction.model else 0
        least = scene.device.least_views_at_once
        at_once = max(least, int(thread_count() * min(1, (1e6 if heavy else 8e6) / pixels, 4e6 / max(splats, 1))))
    return iter(track(stream(work, scene.views, at_once=at_once), len(scene.views), label))


def truth_digest(truth: Truth, mask: Floats | None) -> bytes:
    return hash_array(truth.image) + (b"" if mask is None else hash_array(mask))


def score_scene(scene: Scene, scorer: Scorer, extensions: Sequence[Extension] = ()) -> Result:
    return score_scenes([scene], scorer, [extensions])[0]


def score_scenes(scenes: Sequence[Scene], scorer: Scorer, extensions: Sequence[Sequence[Extension]]) -> list[Result]:
    """Score scenes that differ only in their prediction, preparing the ground truth once."""
    by_scene = zip(scenes, score_views(scenes, scorer, extensions), extensions, strict=True)
    return [assemble_result(scene, outcomes, added) for scene, outcomes, added in by_scene]


def score_views(
    scenes: Sequence[Scene], scorer: Scorer, extensions: Sequence[Sequence[Extension]]
) -> list[Sequence[ViewOutcome]]:
    """Score every view of every scene, and give the outcomes scene by scene."""
    first = scenes[0]

    def score_view(view: View) -> list[ViewOutcome]:
        truth = first.truth(view, on=first.device)
        mask = first.mask(view, truth)
        digest = truth_digest(truth, mask)
        sizes = ViewSizes(tuple(truth.image.shape[:2]), None if mask is None else mask.shape)
        images = []
        for scene, added in zip(scenes, extensions, strict=True):
            geometry = any(extension.needs_geometry for extension in added)
            frame = scene.frame(view, truth, geometry=geometry, on=scene.device)
            images.append(ViewImages(first.device, truth, frame, scene.protocol, mask))
        keep_maps = any(extension.needs_maps for added in extensions for extension in added)
        scored = scorer.score_together([each.pair_to_score for each in images], keep_maps=keep_maps)
        if first.protocol.colour_correction != "none":
            corrected = [
                corrected_pair(each.frame, each.truth, scene.protocol, mask)
                for scene, each in zip(scenes, images, strict=True)
            ]
            for raw, fitted in zip(scored, scorer.score_together(corrected), strict=True):
                raw.scores |= {f"cc/{name}": value for name, value in fitted.scores.items()}
                raw.pools |= {f"cc/{name}": pool for name, pool in fitted.pools.items()}
        return [
            _extend(ScoredView(scene=scene, scorer=scorer, view=view, images=each, scored=scores), added, digest, sizes)
            for scene, each, scores, added in zip(scenes, images, scored, extensions, strict=True)
        ]

    return list(zip(*over_views(first, score_view, "Scoring", heavy="lpips" in scorer.metrics), strict=True))


def _extend(item: ScoredView, extensions: Sequence[Extension], digest: bytes, sizes: ViewSizes) -> ViewOutcome:
    scores, pools = dict(item.scored.scores), dict(item.scored.pools)
    additions = [extension.observe(item) for extension in extensions]
    for addition in additions:
        scores |= addition.scores
        pools |= addition.pools
        digest += addition.truth_digest
    notes = [addition.note for addition in additions]
    render_digest = b"" if item.scene.prediction.model else item.images.render_digest()
    return ViewOutcome(ViewScores(item.view.name, scores, pools), digest, render_digest, notes, sizes, item.view.time)


def assemble_result(scene: Scene, outcomes: Sequence[ViewOutcome], extensions: Sequence[Extension]) -> Result:
    views = [outcome.scores for outcome in outcomes]
    truth_hash = hash_named((outcome.scores.name, outcome.truth_digest) for outcome in outcomes)
    times = {outcome.scores.name: outcome.time for outcome in outcomes if outcome.time is not None}
    result = Result(
        name=scene.name,
        signature=make_signature(
            scene.preset,
            scene.protocol,
            split=scene.split,
            views=len(views),
            missing=len(scene.missing),
            truth_hash=truth_hash,
        ),
        preset=scene.preset.name,
        protocol=plain(scene.protocol),
        split=scene.split,
        truth_hash=truth_hash,
        mean=summarise(views, scene.protocol),
        views=views,
        metrics=user_descriptions(views[0].scores),
        held_out=scene.held_out,
        decisions=scene.decisions,
        findings=list(scene.findings),
        details=plain({**scene.details, "times": times} if times else scene.details),
        inputs=plain(
            {
                "prediction": _describe_prediction(scene, outcomes),
                "truth": _describe_truth(scene, truth_hash, outcomes[0]),
            }
        ),
        provenance=provenance(scene.device),
    )
    for index, extension in enumerate(extensions):
        result = extension.finish(result, [outcome.notes[index] for outcome in outcomes])
    result = with_caveats(result, scene, [outcome.sizes for outcome in outcomes])
    return _with_infinite_scores_named(with_index_summary(result, scene.protocol))


def _with_infinite_scores_named(result: Result) -> Result:
    named = {name for finding in result.findings if finding.code == "identical" for name in finding.evidence["views"]}
    infinite = [view.name for view in result.views if any(map(math.isinf, view.scores.values()))]
    if named.issuperset(infinite):
        return result
    message = f"PSNR is infinite because the images are identical in {len(infinite)} views: {', '.join(infinite[:5])}."
    return replace(
        result, findings=[*result.findings, Finding("infinite-score", "warning", message, {"views": infinite})]
    )


def _describe_prediction(scene: Scene, outcomes: Sequence[ViewOutcome]) -> dict[str, Any]:
    prediction, run = scene.prediction, scene.run
    described: dict[str, Any] = {"path": prediction.path and prediction.path.absolute()}
    if run:
        described |= {"run": run.path.absolute(), "trainer": run.trainer, "iteration": run.iteration}
    if not prediction.model:
        described["kind"] = "renders"
        if all(outcome.prediction_digest for outcome in outcomes):
            described["hash"] = hash_named((o.scores.name, o.prediction_digest) for o in outcomes)
        return described
    splats, file = prediction.model.splats, prediction.path
    if file and file.is_file():
        described |= {"hash": hash_file(file), "bytes": file.stat().st_size}
    else:
        parts = {name: getattr(splats, name) for name in ("means", "scales", "quats", "opacities", "sh")}
        described["hash"] = hash_named((name, hash_array(values)) for name, values in parts.items())
    return {**described, "kind": "splats", "splats": len(splats), "sh_degree": splats.sh_degree}


def _describe_truth(scene: Scene, truth_hash: str, first: ViewOutcome) -> dict[str, Any]:
    dataset = scene.dataset
    # Saved right halves are scored with crop_half=none, so the protocol does not show that they are halves.
    are_halves = scene.run and scene.run.images.are_halves and dataset.prepared
    return {
        "path": dataset.path and dataset.path.absolute(),
        "kind": dataset.kind,
        "prepared": dataset.prepared,
        "hash": truth_hash,
        "width": first.sizes.truth[1],
        **({"half": "right"} if are_halves else {}),
    }
