"""The devices that torch reaches, and why one of them cannot be used."""

import functools
import sys
from typing import TYPE_CHECKING, Any

import torch

from splatscore.devices.accelerator import Accelerator, fits_whole
from splatscore.devices.base import Device
from splatscore.devices.torch_operations import TorchOperations
from splatscore.formats.arrays import is_colour_tensor
from splatscore.model.camera import Camera
from splatscore.model.errors import UnavailableError, import_extra
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol

if TYPE_CHECKING:
    from splatscore.devices.cuda_renderer import CudaRenderer

_WAY_OUT = "or pass --device cpu, which gives the same scores."


class TorchDevice(Device):
    """Scores through torch, and draws on the CPU."""

    def __init__(self, device: torch.device, name: str) -> None:
        self.name, self.accelerator = name, Accelerator(device)
        self.operations = TorchOperations(self.accelerator)

    def keeps(self, image: Any) -> bool:
        own = self.accelerator.device
        return is_colour_tensor(image) and (image.device.type, image.device.index or 0) == (own.type, own.index or 0)


class CudaDevice(TorchDevice):
    """Draws too. Scoring saved renders needs torch alone, so the compiler is looked for at the first frame."""

    def check_drawing(self) -> None:
        import_extra("numba_cuda", extra="torch", purpose="Drawing splats with CUDA")
        if self.accelerator.device.type == "cuda":
            _check_compiler()

    @functools.cached_property
    def renderer(self) -> "CudaRenderer":
        self.check_drawing()
        from splatscore.devices.cuda_renderer import CudaRenderer

        return CudaRenderer(self.accelerator)

    def rasterise(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
        return self.renderer.rasterise(splats, camera, protocol, geometry=geometry)

    def resident_frame(self, splats: Splats, camera: Camera, protocol: Protocol) -> Frame:
        draw = self.renderer.resident_frame if fits_whole(camera.height, camera.width) else self.rasterise
        return draw(splats, camera, protocol)


def _check_compiler() -> None:
    """Torch's wheels bring no NVVM, which Numba would miss only deep inside its first compilation."""
    if torch.version.cuda is None:
        raise UnavailableError(f"Drawing splats on a GPU needs one of NVIDIA's. Score saved renders, {_WAY_OUT}")
    try:
        from numba.cuda.cudadrv import nvrtc, nvvm

        nvvm.NVVM()
        nvvm.LibDevice()
        nvrtc.get_supported_ccs()
    except Exception as error:  # Each library is loaded by other code, with other errors.
        cause = str(error).strip().partition("\n")[0]
        raise UnavailableError(
            f"Drawing splats with CUDA needs NVIDIA's compiler libraries ({cause}). "
            f'Run: pip install "numba-cuda[cu{torch.version.cuda.partition(".")[0]}]", {_WAY_OUT}'
        ) from error


def open_cuda(index: int | None) -> CudaDevice:
    """With no index, torch's current card."""
    if not torch.backends.cuda.is_built():
        raise UnavailableError(
            f"Device cuda is not available: torch {torch.__version__} was built without CUDA. "
            f"Install a CUDA build from https://pytorch.org, {_WAY_OUT}"
        )
    if not torch.cuda.is_available():
        raise UnavailableError(
            "Device cuda is not available: torch finds no GPU that it can use. "
            f"Check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES, {_WAY_OUT}"
        )
    if index is not None and index >= (count := torch.cuda.device_count()):
        raise UnavailableError(
            f"Device cuda:{index} is not available: the last GPU that torch sees is cuda:{count - 1}. "
            f"Choose another, {_WAY_OUT}"
        )
    return _card(torch.cuda.current_device() if index is None else index)


@functools.cache
def _card(index: int) -> CudaDevice:
    """One for each card, so that its network and kernels outlast a call."""
    return CudaDevice(torch.device("cuda", index), f"cuda ({torch.cuda.get_device_name(index)})")


@functools.cache
def open_mps() -> TorchDevice:
    if not torch.backends.mps.is_available():
        cause = (
            "this Mac, its macOS or its torch has no Metal support" if sys.platform == "darwin" else "it needs a Mac"
        )
        raise UnavailableError(f"Device mps is not available: {cause}. Choose another, {_WAY_OUT}")
    return TorchDevice(torch.device("mps"), "mps for metrics, cpu for drawing")
