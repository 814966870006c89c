"""The GPUs that torch can use, and the errors for one that cannot be used."""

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

_USE_THE_CPU = "or pass --device cpu, which gives the same scores."


class TorchDevice(Device):
    """Scores with torch, and renders on the CPU."""

    least_views_at_once = 2
    """The next view is decoded while the device works on this one."""

    def __init__(self, device: torch.device, name: str) -> None:
        super().__init__(name)
        self.accelerator = Accelerator(device)
        self.operations = TorchOperations(self.accelerator)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the name travels with pickled scores, because the process that merges them may not see this GPU."""
        return Device, (self.name,)

    def keeps(self, image: Any) -> bool:
        own = self.accelerator.device
        return is_colour_tensor(image) and (image.device.type, image.device.index or 0) == (own.type, own.index or 0)


class CudaDevice(TorchDevice):
    """Also renders. Saved renders need only torch, so the CUDA compiler is not looked for until the first frame."""

    def check_renderer(self) -> None:
        import_extra("numba_cuda", extra="torch", purpose="Rendering splats with CUDA")
        if self.accelerator.device.type == "cuda":
            _check_compiler()

    @functools.cached_property
    def renderer(self) -> "CudaRenderer":
        self.check_renderer()
        from splatscore.devices.cuda_renderer import CudaRenderer

        return CudaRenderer(self.accelerator)

    def rasterise(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
        return self.renderer.rasterise(splats, camera, protocol, geometry=geometry)

    def resident_frame(self, splats: Splats, camera: Camera, protocol: Protocol) -> Frame:
        render = self.renderer.resident_frame if fits_whole(camera.height, camera.width) else self.rasterise
        return render(splats, camera, protocol)


def _check_compiler() -> None:
    """Torch's wheels do not include NVVM, and Numba would report that only deep inside its first compilation."""
    if torch.version.cuda is None:
        raise UnavailableError(f"Rendering splats on a GPU needs an NVIDIA GPU. Score saved renders, {_USE_THE_CPU}")
    try:
        from numba.cuda.cudadrv import nvrtc, nvvm

        nvvm.NVVM()
        nvvm.LibDevice()
        nvrtc.get_supported_ccs()
    except Exception as error:  # Each library is loaded by other code, with other errors.
        cause = str(error).strip().partition("\n")[0]
        raise UnavailableError(
            f"Rendering splats with CUDA needs NVIDIA's compiler libraries ({cause}). "
            f'Run: pip install "numba-cuda[cu{torch.version.cuda.partition(".")[0]}]", {_USE_THE_CPU}'
        ) from error


def open_cuda(index: int | None) -> CudaDevice:
    """With no index, torch's current card."""
    if not torch.backends.cuda.is_built():
        raise UnavailableError(
            f"Device cuda is not available: torch {torch.__version__} was built without CUDA. "
            f"Install a CUDA build from https://pytorch.org, {_USE_THE_CPU}"
        )
    if not torch.cuda.is_available():
        raise UnavailableError(
            "Device cuda is not available: torch finds no GPU that it can use. "
            f"Check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES, {_USE_THE_CPU}"
        )
    if index is not None and index >= (count := torch.cuda.device_count()):
        raise UnavailableError(
            f"Device cuda:{index} is not available: the last GPU that torch sees is cuda:{count - 1}. "
            f"Choose another, {_USE_THE_CPU}"
        )
    return _card(torch.cuda.current_device() if index is None else index)


@functools.cache
def _card(index: int) -> CudaDevice:
    """There is one device for each card, so that its network and kernels are kept between calls."""
    return CudaDevice(torch.device("cuda", index), f"cuda ({torch.cuda.get_device_name(index)})")


@functools.cache
def open_mps() -> TorchDevice:
    if not torch.backends.mps.is_available():
        cause = (
            "this Mac, its macOS or its torch has no Metal support" if sys.platform == "darwin" else "it needs a Mac"
        )
        raise UnavailableError(f"Device mps is not available: {cause}. Choose another, {_USE_THE_CPU}")
    return TorchDevice(torch.device("mps"), "mps for metrics, cpu for rendering")
