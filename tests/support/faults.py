"""Faults to add to renders, at several strengths, by the code of the finding that each should raise."""

import io

import numpy as np
import PIL.Image
from scipy import ndimage

from splatscore.model.arrays import as_bytes, as_floats


def each(change):
    return lambda renders: [as_bytes(change(as_floats(render))) for render in renders]


def encode_srgb(linear):
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def decode_srgb(encoded):
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def shifted(down, right):
    return each(lambda image: ndimage.shift(image, (down, right, 0), order=1, mode="nearest"))


def scaled(*factors):
    return each(lambda image: image * np.array(factors, np.float32))


def blurred(sigma):
    return each(lambda image: ndimage.gaussian_filter(image, (sigma, sigma, 0)))


def through_jpeg(quality):
    def change(image):
        file = io.BytesIO()
        PIL.Image.fromarray(as_bytes(image)).save(file, "JPEG", quality=quality)
        return np.asarray(PIL.Image.open(file))

    return each(change)


def one_noisy(spread):
    def change(renders):
        noise = np.random.default_rng(0).normal(0, spread, renders[1].shape[:2])[..., None]
        return [renders[0], as_bytes(as_floats(renders[1]) + noise), *renders[2:]]

    return change


FAULTS = {
    "gamma-mismatch": [each(decode_srgb), each(encode_srgb), each(lambda x: x**1.5), each(lambda x: x ** (1 / 1.6))],
    "channel-order": [each(lambda x: x[..., ::-1])],
    "flipped": [each(lambda x: x[::-1]), each(lambda x: x[:, ::-1]), each(lambda x: x[::-1, ::-1])],
    "pixel-shift": [shifted(0, 0.5), shifted(0.5, 0.5), shifted(-1, 0), shifted(2, -3), shifted(0, 6)],
    "colour-cast": [scaled(0.8, 0.8, 0.8), scaled(1.2, 1.2, 1.2), scaled(1.1, 1, 0.9), scaled(1, 0.85, 1)],
    "blur": [blurred(1), blurred(2), blurred(4)],
    "mispaired": [lambda renders: [*renders[1:], renders[0]], lambda renders: [renders[1], renders[0], *renders[2:]]],
    "outlier-view": [one_noisy(0.5), one_noisy(2)],
    "lossy-renders": [through_jpeg(40), through_jpeg(75)],
}
