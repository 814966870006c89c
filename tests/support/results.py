"""Results with chosen scores, for the statistics."""

from dataclasses import replace

import numpy as np

from splatscore.metrics.means import summarise
from splatscore.protocol.axes import Protocol
from splatscore.protocol.presets import preset_named
from splatscore.protocol.signature import make_signature
from splatscore.results.answer import plain
from splatscore.results.result import Result, ViewScores


def result_of(name="method", *, truth="0123456789abcdef", split="test", axes=None, pools=None, inputs=None, **scores):
    """Each score is a list with a value for each view, or None where a view lacks it."""
    protocol = Protocol(**(axes or {}))
    count = len(next(iter(scores.values())))
    views = [
        ViewScores(
            f"r_{index}",
            {key: float(values[index]) for key, values in scores.items() if values[index] is not None},
            {key: tuple(map(float, values[index])) for key, values in (pools or {}).items()},
        )
        for index in range(count)
    ]
    return Result(
        name=name,
        signature=make_signature(
            preset_named("standard"), protocol, split=split, views=count, missing=0, truth_hash=truth
        ),
        preset="standard",
        protocol=plain(protocol),
        split=split,
        truth_hash=truth,
        mean=summarise(views, protocol),
        views=views,
        inputs=inputs or {},
    )


def feed_forward_result(name, scenes, metrics=("psnr",)):
    """A result whose views are named SCENE/NNNNNN. `scenes` holds a list of scores for each scene."""
    result = result_of(name, axes={"mean_over": "scenes"}, psnr=[0])
    views = [
        ViewScores(f"scene{scene}/{frame:06d}", dict.fromkeys(metrics, float(score)))
        for scene, scores in enumerate(scenes)
        for frame, score in enumerate(scores)
    ]
    return replace(result, views=views, mean=summarise(views, Protocol(mean_over="scenes")))


def codes(answer):
    return {finding.code for finding in answer.findings}


def drifting(random, count, rho, *, skewed=False):
    """An AR(1) sequence with mean 0 and variance 1."""
    shocks = random.exponential(size=count + 50) - 1 if skewed else random.normal(size=count + 50)
    values = np.zeros(count + 50)
    for index, shock in enumerate(shocks):
        values[index] = rho * values[index - 1] + np.sqrt(1 - rho**2) * shock
    return values[50:]
