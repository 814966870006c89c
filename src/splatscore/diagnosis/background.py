"""Faults of the empty part of a view."""

from collections.abc import Iterator, Sequence

import numpy as np

from splatscore.diagnosis.sample import Sample, gain_db, mean_squared
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding


def empty_pixels(sample: Sample) -> Array:
    """Where the truth is transparent or, if it is already flattened, has the one colour of most of its rim."""
    if sample.truth_alpha is not None:
        return np.asarray(sample.truth_alpha == 0)
    truth = sample.stored_truth
    rim = np.concatenate([truth[0], truth[-1], truth[:, 0], truth[:, -1]])
    colour = np.sort(rim, axis=0)[len(rim) // 2]
    same = (truth[..., 0] == colour[0]) & (truth[..., 1] == colour[1]) & (truth[..., 2] == colour[2])
    return np.asarray(same & ((rim == colour).all(axis=1).mean() > 0.5))


def _colour_name(colour: Floats) -> str:
    if colour.max() < 0.02 or colour.min() > 0.98:
        return "black" if colour.max() < 0.02 else "white"
    return ",".join(f"{channel:.2f}" for channel in np.clip(colour, 0, 1))


def _foreground_flag(samples: Sequence[Sample]) -> str:
    has_alpha = all(sample.truth_alpha is not None for sample in samples)
    return "--regions foreground" + ("" if has_alpha else " with the RGBA dataset as truth")


def painted_findings(samples: Sequence[Sample], empty: Array) -> Iterator[Finding]:
    alphas = [
        sample.render_alpha[clear]
        for sample, clear in zip(samples, empty, strict=True)
        if sample.render_alpha is not None and clear.any()
    ]
    if alphas and empty.mean() > 0.05 and (cover := float(np.concatenate(alphas).mean())) > 0.15:
        yield Finding(
            "background-mismatch",
            "warning" if any(sample.truth_alpha is not None for sample in samples) else "info",
            f"The model paints its own background: it is {cover:.0%} opaque where the truth is empty. "
            "That comes from training, as with a loss that counts alpha, and no convention removes it.",
            {"painted_opacity": cover},
            fix="--background with the colour that it was trained on, or train on random backgrounds",
        )


def mismatch_findings(samples: Sequence[Sample], renders: Floats, truths: Floats, empty: Array) -> Iterator[Finding]:
    if empty.mean() < 0.03:
        return
    wrong = (abs(renders[empty] - truths[empty]) @ np.ones(3, np.float32)) > 0.1
    if wrong.mean() < 0.4:
        return
    seen = np.median(renders[empty][wrong], axis=0)
    is_even = np.mean(abs(renders[empty] - seen).max(axis=1) < 0.02) > 0.95
    ours, theirs = _colour_name(seen), _colour_name(np.median(truths[empty], axis=0))
    errors, repaired = mean_squared(renders, truths), mean_squared(np.where(empty[..., None], truths, renders), truths)
    share = 1 - float(repaired.sum() / errors.sum())
    message = (
        f"{empty.mean():.0%} of the truth is a {theirs} background, "
        f"and the renders are {'' if is_even else 'uneven, about '}"
        f"{ours} there. That is {share:.0%} of the squared error."
    )
    if not is_even and _colour_name(seen) not in {"black", "white"}:
        message += " The model paints that background with floaters. That comes from training, and no flag removes it."
        fix = f"retrain with the background in the loss; {_foreground_flag(samples)} scores the object alone"
    elif samples[0].truth_alpha is not None:
        fix = f"--set truth_background={ours} --set truth_alpha=float"
    elif samples[0].render_alpha is not None and is_even:
        fix = f"--set render_background={theirs}"
    else:
        fix = f"render on {theirs}, or give the RGBA dataset as truth with --background {ours}"
    evidence = {"render": ours, "truth": theirs, "background_share": float(empty.mean()), "error_share": share}
    yield Finding("background-mismatch", "warning", message, evidence, gain_db(errors, repaired), fix)


def mostly_background_findings(
    samples: Sequence[Sample], renders: Floats, truths: Floats, empty: Array
) -> Iterator[Finding]:
    if not 0.4 < empty.mean() < 1:
        return
    filled = np.maximum(1 - empty.mean(axis=(1, 2)), 1e-3)
    on_object = mean_squared(np.where(empty[..., None], truths, renders), truths) / filled.astype(np.float32)
    if (flattery := gain_db(on_object, mean_squared(renders, truths))) > 1.5:
        yield Finding(
            "mostly-background",
            "info",
            f"{empty.mean():.0%} of the pixels are empty background. On the rest, "
            f"PSNR is about {flattery:.1f} dB lower.",
            {"background_share": float(empty.mean()), "lower_db": flattery},
            fix=_foreground_flag(samples),
        )
