"""Problems in the empty background of a view."""

from collections.abc import Iterator, Sequence

import numpy as np

from splatscore.diagnosis.sample import Sample, gain_db, mean_squared
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Colour


def empty_pixels(sample: Sample) -> Array:
    """Return where the ground truth is transparent. Without alpha, return where it has the colour of its border."""
    if sample.truth_alpha is not None:
        return np.asarray(sample.truth_alpha == 0)
    truth = sample.stored_truth
    border = np.concatenate([truth[0], truth[-1], truth[:, 0], truth[:, -1]])
    colour = np.sort(border, axis=0)[len(border) // 2]
    same = (truth[..., 0] == colour[0]) & (truth[..., 1] == colour[1]) & (truth[..., 2] == colour[2])
    return np.asarray(same & ((border == colour).all(axis=1).mean() > 0.5))


def _colour_name(colour: Floats) -> str:
    if colour.max() < 0.02 or colour.min() > 0.98:
        return "black" if colour.max() < 0.02 else "white"
    return ",".join(f"{channel:.2f}" for channel in np.clip(colour, 0, 1))


def _foreground_flag(samples: Sequence[Sample]) -> str:
    has_alpha = all(sample.truth_alpha is not None for sample in samples)
    return "--regions foreground" + ("" if has_alpha else " with the RGBA dataset as the ground truth")


def painted_findings(samples: Sequence[Sample], empty: Array) -> Iterator[Finding]:
    alphas = [
        sample.render_alpha[clear]
        for sample, clear in zip(samples, empty, strict=True)
        if sample.render_alpha is not None and clear.any()
    ]
    if alphas and empty.mean() > 0.05 and (opacity := float(np.concatenate(alphas).mean())) > 0.15:
        yield Finding(
            "background-mismatch",
            "warning" if any(sample.truth_alpha is not None for sample in samples) else "info",
            f"The model paints its own background: it is {opacity:.0%} opaque where the ground truth is empty. "
            "It learned that in training.",
            {"painted_opacity": opacity},
            fix="Pass --background with the colour that it was trained on, or train on random backgrounds.",
        )


def mismatch_findings(
    samples: Sequence[Sample], renders: Floats, truths: Floats, empty: Array, render_background: Colour
) -> Iterator[Finding]:
    """`render_background` is the colour that the protocol puts behind the renders."""
    if empty.mean() < 0.03:
        return
    wrong = np.einsum("ij->i", abs(renders[empty] - truths[empty])) > 0.1
    if wrong.mean() < 0.4:
        return
    our_colour, true_colour = np.median(renders[empty][wrong], axis=0), np.median(truths[empty], axis=0)
    is_even = np.mean(abs(renders[empty] - our_colour).max(axis=1) < 0.02) > 0.95
    ours, theirs = _colour_name(our_colour), _colour_name(true_colour)
    errors, repaired = mean_squared(renders, truths), mean_squared(np.where(empty[..., None], truths, renders), truths)
    share, gain = 1 - float(repaired.sum() / errors.sum()), gain_db(errors, repaired)
    message = (
        f"{empty.mean():.0%} of the ground truth is a {theirs} background, and the renders are "
        f"{'' if is_even else 'uneven, about '}{ours} there. That is {share:.0%} of the squared error."
    )
    behind = np.array(render_background, np.float32)
    has_alpha = all(sample.render_alpha is not None for sample in samples)
    transparency = 1 - np.array([sample.render_alpha for sample in samples])[..., None] if has_alpha else 0
    flag_gain = gain_db(errors, mean_squared(np.clip(renders + transparency * (true_colour - behind), 0, 1), truths))
    if has_alpha and flag_gain > 1 and not (is_even and samples[0].truth_alpha is not None):
        message += f" The protocol puts the renders on {_colour_name(behind)}."
        fix, gain = f"--set render_background={theirs}", flag_gain
    elif not is_even and not has_alpha and abs(true_colour - behind).max() > 0.1:
        message += f" The trainer renders on {_colour_name(behind)}, and saved renders keep that colour."
        fix = f"Score the checkpoint, with --use checkpoint --set render_background={theirs}"
    elif not is_even and ours not in {"black", "white"}:
        message += " The model has floaters there, which it learned in training."
        fix = f"Train with the background in the loss. To score the object alone, pass {_foreground_flag(samples)}."
    elif samples[0].truth_alpha is not None:
        fix = f"--set truth_background={ours} --set truth_alpha=float"
    else:
        fix = f"Render on {theirs}, or give the RGBA dataset as the ground truth with --background {ours}."
    evidence = {"render": ours, "truth": theirs, "background_share": float(empty.mean()), "error_share": share}
    yield Finding("background-mismatch", "warning", message, evidence, gain, fix)


def mostly_background_findings(
    samples: Sequence[Sample], renders: Floats, truths: Floats, empty: Array
) -> Iterator[Finding]:
    if not 0.4 < empty.mean() < 1:
        return
    filled = np.maximum(1 - empty.mean(axis=(1, 2)), 1e-3)
    on_object = mean_squared(np.where(empty[..., None], truths, renders), truths) / filled.astype(np.float32)
    if (inflation := gain_db(on_object, mean_squared(renders, truths))) > 1.5:
        yield Finding(
            "mostly-background",
            "info",
            f"{empty.mean():.0%} of the pixels are empty background. On the rest, "
            f"PSNR is about {inflation:.1f} dB lower.",
            {"background_share": float(empty.mean()), "lower_db": inflation},
            fix=_foreground_flag(samples),
        )
