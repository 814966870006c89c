"""Problems of colour: swapped channels, a wrong transfer curve, exposure and white balance."""

from collections.abc import Iterator

import numpy as np

from splatscore.diagnosis.sample import gain_db, mean_squared
from splatscore.model.arrays import Array, Floats
from splatscore.model.finding import Finding

_RETRAIN = "Train on images that are encoded like the ground truth."
_WRONG_CURVES = {
    ("renders", "dark"): ("too dark, as if saved in linear light", "Encode the renders to sRGB before saving."),
    ("renders", "bright"): ("too bright, as if encoded to sRGB twice", "Save the renders without the last encoding."),
    ("model", "dark"): ("too dark, as if the model was trained on images in linear light", _RETRAIN),
    ("model", "bright"): ("too bright, as if the model was trained on images encoded to sRGB twice", _RETRAIN),
}
"""The cause and the fix, by what was scored and by how it looks."""


def colour_findings(renders: Floats, truths: Floats, empty: Array, *, is_model: bool) -> Iterator[Finding]:
    """Report at most one problem, because each of them also looks like a mild form of the next.

    With `is_model`, splatscore rendered the images itself, so a problem lies in the model and not in any saving.
    """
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
        fix = f"Reverse the channels {'of the training images' if is_model else 'before saving'}: image[..., ::-1]"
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

    # A weak model has dull mid-tones. Only an exponent near that of sRGB shows that it was trained on other images.
    if abs(np.log(gamma)) > np.log(1.7 if is_model else 1.25) and curve_misfit < gain_misfit:
        if (gain := gain_of(np.maximum(renders, 0) ** np.float32(gamma))) > 0.3:
            cause, fix = _WRONG_CURVES["model" if is_model else "renders", "dark" if gamma < 1 else "bright"]
            message = f"The renders are {cause}. They match the ground truth when raised to the power {gamma:.2f}."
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
