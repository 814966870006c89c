"""Problems of colour: swapped channels, a wrong transfer curve, exposure and white balance."""

from collections.abc import Iterator

import numpy as np

from splatscore.diagnosis.sample import gain_db, mean_squared
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding


def colour_findings(renders: Floats, truths: Floats, empty: Array) -> Iterator[Finding]:
    """Report at most one problem, because each of them also looks like a mild form of the next."""
    if (~empty).sum() < 100:
        return
    ours, theirs = np.clip(renders[~empty], 0, 1).T.copy(), np.clip(truths[~empty], 0, 1).T.copy()
    errors = mean_squared(renders, truths)

    def gain_of(repaired: Floats) -> float:
        return gain_db(errors, mean_squared(np.where(empty[..., None], renders, np.clip(repaired, 0, 1)), truths))

    red_blue, true_red_blue = ours[0] - ours[2], theirs[0] - theirs[2]
    correlation = float(red_blue @ true_red_blue / max(np.linalg.norm(red_blue) * np.linalg.norm(true_red_blue), 1e-9))
    varies_together = (red_blue - red_blue.mean()) @ (true_red_blue - true_red_blue.mean()) > 0
    if correlation < -0.5 and not varies_together and (gain := gain_of(renders[..., ::-1])) > 0:
        message = "Red and blue are swapped in the renders, as in OpenCV's BGR order."
        fix = "Reverse the channels before saving: image[..., ::-1]"
        yield Finding("channel-order", "warning", message, {"red_blue_correlation": correlation}, gain, fix)
        return

    # The fit uses quantiles, because a render's ordinary errors would flatten a curve that is fitted to pixels.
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
        if (gain := gain_of(np.maximum(renders, 0) ** np.float32(gamma))) > 0.3:
            cause = "too dark, as if saved in linear light" if gamma < 1 else "too bright, as if encoded to sRGB twice"
            message = f"The renders are {cause}. They match the ground truth when raised to the power {gamma:.2f}."
            fix = (
                "Encode the renders to sRGB before saving."
                if gamma < 1
                else "Save the renders without the last encoding."
            )
            yield Finding("gamma-mismatch", "warning", message, {"exponent": gamma}, gain, fix)
    elif (cast := abs(np.log(gains)).max()) > 0.025 and (gain := gain_of(renders * gains.astype(np.float32))) > 0.05:
        kind = "white balance" if np.ptp(np.log(gains)) > cast / 2 else "exposure"
        factors = ", ".join(f"{factor:.2f}" for factor in gains)
        yield Finding(
            "colour-cast",
            "warning" if cast > 0.06 and gain > 0.3 else "info",
            f"The renders' {kind} is off: red, green and blue need factors of {factors}. "
            "That affects PSNR more than LPIPS.",
            {"factors": gains.tolist()},
            gain,
            "--set colour_correction=affine reports corrected scores beside the raw ones.",
        )
