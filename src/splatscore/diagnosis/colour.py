"""Faults of colour: swapped channels, a wrong transfer curve, exposure and white balance."""

from collections.abc import Iterator

import numpy as np

from splatscore.diagnosis.sample import gain_db, mean_squared
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding


def colour_findings(renders: Floats, truths: Floats, empty: Array) -> Iterator[Finding]:
    """At most one, as each of these faults also looks like a milder form of the next."""
    if (~empty).sum() < 100:
        return
    ours, theirs = np.clip(renders[~empty], 0, 1).T.copy(), np.clip(truths[~empty], 0, 1).T.copy()
    errors = mean_squared(renders, truths)

    def recovered(repaired: Floats) -> float:
        return gain_db(errors, mean_squared(np.where(empty[..., None], renders, np.clip(repaired, 0, 1)), truths))

    warmth, true_warmth = ours[0] - ours[2], theirs[0] - theirs[2]
    alike = float(warmth @ true_warmth / max(np.linalg.norm(warmth) * np.linalg.norm(true_warmth), 1e-9))
    varies_alike = (warmth - warmth.mean()) @ (true_warmth - true_warmth.mean()) > 0
    if alike < -0.5 and not varies_alike and (gain := recovered(renders[..., ::-1])) > 0:
        message = "Red and blue are swapped in the renders, as OpenCV's BGR order does."
        fix = "reverse the channels before saving: image[..., ::-1]"
        yield Finding("channel-order", "warning", message, {"red_blue_correlation": alike}, gain, fix)
        return

    # Matching quantiles, and not pixels, keeps a render's ordinary errors from flattening the fitted curve.
    picks = (np.linspace(0.1, 0.9, 17) * ours.shape[1]).astype(int)
    levels, true_levels = (np.sort(values, axis=1)[:, picks].astype(np.float64) for values in (ours, theirs))
    usable = (np.minimum(levels, true_levels) > 0.01) & (np.maximum(levels, true_levels) < 0.98)
    if usable.sum(axis=1).min() < 4:
        return
    weights = (usable * true_levels) ** 2
    logs, true_logs = np.log(np.maximum(levels, 0.01)), np.log(np.maximum(true_levels, 0.01))
    gamma = float((weights * logs * true_logs).sum() / (weights * logs * logs).sum())
    gains = (usable * levels * true_levels).sum(axis=1) / (usable * levels * levels).sum(axis=1)
    curve_misfit, gain_misfit = (
        (usable * (fit - true_levels) ** 2).sum() for fit in (levels**gamma, levels * gains[:, None])
    )

    if abs(np.log(gamma)) > np.log(1.25) and curve_misfit < gain_misfit:
        if (gain := recovered(np.maximum(renders, 0) ** np.float32(gamma))) > 0.3:
            cause = "darker, as linear light is against sRGB" if gamma < 1 else "brighter, as if encoded to sRGB twice"
            message = f"The renders' mid-tones are {cause}: they match the truth when raised to the power {gamma:.2f}."
            fix = (
                "encode the renders to sRGB before saving"
                if gamma < 1
                else "save the renders without the last encoding"
            )
            yield Finding("gamma-mismatch", "warning", message, {"exponent": gamma}, gain, fix)
    elif (cast := abs(np.log(gains)).max()) > 0.025 and (gain := recovered(renders * gains.astype(np.float32))) > 0.05:
        kind = "white balance" if np.ptp(np.log(gains)) > cast / 2 else "exposure"
        factors = ", ".join(f"{factor:.2f}" for factor in gains)
        yield Finding(
            "colour-cast",
            "warning" if cast > 0.06 and gain > 0.3 else "info",
            f"The renders' {kind} is off: red, green and blue need factors of {factors}. "
            "That costs PSNR more than LPIPS.",
            {"factors": gains.tolist()},
            gain,
            "--set colour_correction=affine reports corrected scores beside the raw ones",
        )
