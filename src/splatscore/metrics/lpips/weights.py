"""Finding, fetching and verifying the weights that LPIPS needs. No other weights are ever used."""

import contextlib
import functools
import hashlib
import logging
import os
import shutil
import tempfile
import urllib.request
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import numpy as np
import platformdirs
import safetensors
import xxhash

from splatscore.metrics.lpips.networks import NETWORKS, Weights
from splatscore.model.arrays import Floats
from splatscore.model.errors import InputError, UnavailableError, import_extra

VGG_REPOSITORY = "timm/vgg16.tv_in1k"
CONTENT_HASHES = {"vgg": "eb01da18badad9121282b2a0f6458a8a", "alex": "ae776d6dd6ef69f94cc33667a9fb6acb"}
"""Hashes of the convolutions' float32 values, so any file format can hold torchvision's IMAGENET1K_V1 weights."""
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
ALEXNET_SHA256_PREFIXES = ("7be5be79", "4df8aa71")
"""torchvision names its files by the start of their SHA-256. The second is its older file of these weights."""
WEIGHTS_VARIABLE = "SPLATSCORE_WEIGHTS"

_log = logging.getLogger("splatscore")


def locate_weights(net: str, file: str | os.PathLike[str] | None = None) -> Path:
    """The weights file of "vgg" or "alex": `file`, a cached one, or one fetched from the publisher."""
    file = file or os.environ.get(f"{WEIGHTS_VARIABLE}_{net.upper()}")
    if file and not Path(file).is_file():
        raise InputError(f"{file}: no such weights file. {_how_to_get(net)}")
    return Path(file).absolute() if file else _fetch(net)


def _how_to_get(net: str) -> str:
    source = f"model.safetensors from https://huggingface.co/{VGG_REPOSITORY}" if net == "vgg" else ALEXNET_URL
    return f"Download {source} on any machine and pass it with --weights, or leave LPIPS out with --metrics psnr,ssim."


@functools.cache
def _fetch(net: str) -> Path:
    try:
        return _fetch_vgg() if net == "vgg" else _fetch_alexnet()
    except InputError:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's errors, which share no base.
        cause = str(error).strip().partition("\n")[0]
        raise UnavailableError(
            f"LPIPS needs the {NETWORKS[net].title} weights, which could not be downloaded ({cause}). "
            + _how_to_get(net)
        ) from error


def _fetch_vgg() -> Path:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(VGG_REPOSITORY, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    # The download retries for 24 s when there is no network, so one request checks for the server first.
    with contextlib.suppress(huggingface_hub.errors.HfHubHTTPError):
        url = huggingface_hub.hf_hub_url(VGG_REPOSITORY, "model.safetensors")
        huggingface_hub.get_hf_file_metadata(url, timeout=huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)
    _log.info("Fetching the VGG16 weights for LPIPS (553 MB, once).")
    return Path(huggingface_hub.hf_hub_download(VGG_REPOSITORY, "model.safetensors"))


def _fetch_alexnet() -> Path:
    from huggingface_hub.utils.tqdm import tqdm

    import_extra("torch", extra="torch", purpose="LPIPS on AlexNet, which --metrics psnr,ssim leaves out,")
    from torch.hub import get_dir

    name = ALEXNET_URL.rpartition("/")[2]
    ours = platformdirs.user_cache_path("splatscore") / name
    for path in Path(get_dir()) / "checkpoints" / name, ours:
        if path.is_file():
            return path
    _log.info("Fetching the AlexNet weights for LPIPS (244 MB, once).")
    ours.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=ours.parent) as folder,
        urllib.request.urlopen(ALEXNET_URL, timeout=10) as reply,
    ):
        part = Path(folder, name)
        with part.open("wb") as out, tqdm.wrapattr(reply, "read", total=reply.length, disable=None) as counted:
            shutil.copyfileobj(counted, out)
        if not _is_published_alexnet(part):
            raise OSError("the download was cut short or altered")
        return part.replace(ours)


def _is_published_alexnet(path: Path) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest().startswith(ALEXNET_SHA256_PREFIXES)


def read_weights(net: str, path: Path) -> Weights:
    """Read a file's weights, and refuse them unless they are the ones that LPIPS was fitted on."""
    indices = [layer.index for stage in NETWORKS[net].stages for layer in stage.convolutions]
    names = [f"features.{index}.{part}" for index in indices for part in ("weight", "bias")]
    wrong = InputError(
        f"{path}: these are not torchvision's ImageNet {NETWORKS[net].title} weights, or the file is damaged. "
        f"Delete it if it is a download. {_how_to_get(net)}"
    )
    try:
        tensors = _read_tensors(path, names)
    except InputError:
        raise
    except Exception as error:  # A damaged file can fail in any of safetensors', zip's or pickle's ways.
        raise wrong from error
    # AlexNet's hash was taken from a converted copy, so torchvision's own file is also accepted by its checksum.
    if content_hash(tensors) != CONTENT_HASHES[net] and not (net == "alex" and _is_published_alexnet(path)):
        raise wrong
    convolutions = {
        index: (tensors[f"features.{index}.weight"], tensors[f"features.{index}.bias"]) for index in indices
    }
    return Weights(net, convolutions, linear_weights(net))


def _read_tensors(path: Path, names: list[str]) -> dict[str, Floats]:
    if path.suffix.lower() in {".pth", ".pt"}:
        torch = import_extra("torch", extra="torch", purpose=f"Reading {path}")
        state = torch.load(path, map_location="cpu", weights_only=True)
        return {name: state[name].detach().numpy() for name in names}
    with safetensors.safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in names}


def content_hash(tensors: Mapping[str, Floats]) -> str:
    digest = xxhash.xxh3_128()
    for tensor in tensors.values():
        digest.update(np.ascontiguousarray(tensor).data)
    return digest.hexdigest()


def linear_weights(net: str) -> tuple[Floats, ...]:
    """The coefficients that LPIPS's authors learned for each stage, which ship with the package."""
    with (resources.files(__package__) / "linear.npz").open("rb") as file, np.load(file) as stored:
        return tuple(stored[f"{net}{stage}"] for stage in range(len(NETWORKS[net].stages)))
