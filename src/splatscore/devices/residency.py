"""Keeps a view's images on the device that scores them, and copies them to the host only for code that needs NumPy.

On the CPU nothing is ever copied. No other module needs to know where an image is.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from splatscore.devices.base import Device
from splatscore.model.arrays import Floats, is_tensor, to_numpy
from splatscore.model.frame import Frame
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair, make_pair
from splatscore.protocol.signature import hash_array
from splatscore.protocol.truth import Truth

Images = TypeVar("Images", Frame, Pair, Truth)


class ViewImages:
    """One view's ground truth, its frame, and the pair that a protocol makes of them."""

    def __init__(self, device: Device, truth: Truth, frame: Frame, protocol: Protocol, mask: Floats | None) -> None:
        self._device, self._truth, self._frame = device, truth, frame
        with device.handling(truth.image, frame.colour):
            self.pair_to_score = make_pair(frame, truth, protocol, mask)
            """The pair as a `Scorer` takes it, which may hold tensors."""

    @cached_property
    def truth(self) -> Truth:
        return _on_host(self._truth)

    @cached_property
    def frame(self) -> Frame:
        return _on_host(self._frame)

    @cached_property
    def pair(self) -> Pair:
        return _on_host(self.pair_to_score)

    @contextlib.contextmanager
    def uncopied(self) -> Iterator[tuple[Truth, Frame, Pair]]:
        """Give the images where they are, to code that takes tensors as well as arrays."""
        with self._device.handling(self.pair_to_score.render, self._truth.stored):
            yield self._truth, self._frame, self.pair_to_score

    def render_digest(self) -> bytes:
        """Hash the render. One that is on a device gives no hash, because that would need a copy."""
        return b"" if is_tensor(self._frame.colour) else hash_array(self._frame.colour)


def _on_host(images: Images) -> Images:
    copies = {name: to_numpy(value) for name, value in vars(images).items() if is_tensor(value)}
    return replace(images, **copies) if copies else images  # type: ignore[arg-type]
