import hashlib
import http.server
import io
import json
import os
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import splatscore
from splatscore.formats.images import read_image
from splatscore.metrics.lpips import weights
from splatscore.model.errors import InputError, UnavailableError
from splatscore.protocol.presets import PRESETS
from tests.support.scenes import textured, write_folder

torch = pytest.importorskip("torch")
reference = pytest.importorskip("tests.support.reference_lpips")


def state_of(found):
    return {
        f"features.{index}.{part}": values
        for index, pair in found.convolutions.items()
        for part, values in zip(("weight", "bias"), pair, strict=True)
    }


@pytest.mark.slow
def test_stand_in_weights_are_refused(tmp_path):
    save_file(state_of(reference.random_weights("vgg")), tmp_path / "vgg.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "vgg.safetensors").read_bytes()[:5000])
    for name in "vgg.safetensors", "cut.safetensors":
        with pytest.raises(InputError, match=f"{name}: these are not torchvision's ImageNet VGG16 weights"):
            weights.read_weights("vgg", tmp_path / name)


@pytest.mark.slow
def test_the_real_weights_are_accepted_in_torchs_format(vgg_file, tmp_path):
    real = weights.read_weights("vgg", vgg_file)
    torch.save({name: torch.tensor(values) for name, values in state_of(real).items()}, tmp_path / "vgg16.pth")
    assert np.array_equal(
        weights.read_weights("vgg", tmp_path / "vgg16.pth").convolutions[28][0], real.convolutions[28][0]
    )


def test_alexnet_is_verified_by_its_values_in_any_format(data, tmp_path):
    tensors = load_file(data / "weights/alexnet.safetensors")
    torch.save({name: torch.tensor(values) for name, values in tensors.items()}, tmp_path / "alexnet.pth")
    read = weights.read_weights("alex", tmp_path / "alexnet.pth")
    assert np.array_equal(read.convolutions[10][1], tensors["features.10.bias"])
    tensors["features.10.bias"][-1] += 1e-6
    save_file(tensors, tmp_path / "changed.safetensors")
    with pytest.raises(InputError, match="not torchvision's ImageNet AlexNet weights"):
        weights.read_weights("alex", tmp_path / "changed.safetensors")


@pytest.mark.parametrize("name", [name for name, preset in PRESETS.items() if preset.protocol.lpips_net == "alex"])
def test_presets_that_use_alexnet_equal_plain_pytorch(data, name):
    file, protocol = data / "weights/alexnet.safetensors", PRESETS[name].protocol
    canvas = read_image(min(data.glob("runs/book-gsplat/**/val_step6999_*.png")))
    truth, render = canvas[500:660, 200:440], canvas[500:660, 916:1156]
    form = {"signed": protocol.lpips_input == "signed", "epsilon_inside": protocol.lpips_epsilon == "inside"}
    expected = reference.PlainLpips(weights.read_weights("alex", file), **form)(
        *map(reference.as_batch, (render, truth))
    )
    # Some presets also crop, resize or mask, so only the preset's LPIPS axes are applied.
    axes = {axis: value for axis, value in vars(protocol).items() if axis.startswith("lpips_")}
    result = splatscore.evaluate(render, truth, set=axes, metrics="lpips", weights=file)
    assert expected.item() > 0.05
    assert result.mean["lpips"] == pytest.approx(expected.item(), abs=2e-6)


@pytest.mark.slow
def test_alexnet_gives_the_lpips_that_gsplat_recorded_on_a_gpu(data):
    run, file = data / "runs/book-gsplat", data / "weights/alexnet.safetensors"
    recorded = json.loads((run / "stats/val_step6999.json").read_text())["lpips"]
    result = splatscore.evaluate(run, protocol="gsplat", metrics="lpips", weights=file, no_diagnosis=True)
    # gsplat scored float renders, and saved them at 8 bits afterwards.
    assert result.mean["lpips"] == pytest.approx(recorded, abs=5e-5)


@pytest.mark.slow
def test_an_unreachable_server_is_reported_without_retrying(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        environment = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        environment |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0", "SPLATSCORE_WEIGHTS_VGG": ""}
        program = (
            "import sys, time; time.sleep = lambda _: sys.exit('waited to retry'); "
            "from splatscore.metrics.lpips.weights import locate_weights; locate_weights('vgg')"
        )
        done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "UnavailableError: LPIPS needs the VGG16 weights, which could not be downloaded" in done.stderr


@pytest.mark.slow
def test_offline_mode_says_how_to_get_the_weights(tmp_path):
    folder = write_folder(tmp_path / "pictures", {"a": textured(0)})
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "splatscore", "eval", folder, folder]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--weights" in done.stderr and "--metrics psnr,ssim" in done.stderr and "Traceback" not in done.stderr


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A loopback server of a seeded AlexNet, whose checksum stands in for the real one."""
    file = io.BytesIO()
    torch.save(
        {name: torch.tensor(values) for name, values in state_of(reference.random_weights("alex")).items()}, file
    )
    content = file.getvalue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: server.cut])

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.cut, server.content = 0, None, content
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    monkeypatch.setattr(weights, "ALEXNET_URL", f"http://127.0.0.1:{server.server_port}/alexnet.pth")
    monkeypatch.setattr(weights, "ALEXNET_SHA256_PREFIXES", (hashlib.sha256(content).hexdigest()[:8],))
    monkeypatch.setattr(weights.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.delenv("SPLATSCORE_WEIGHTS_ALEX")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    weights._fetch.cache_clear()
    yield server
    weights._fetch.cache_clear()
    server.shutdown()
    server.server_close()


def test_alexnet_is_downloaded_once(publisher):
    path = weights.locate_weights("alex")
    weights._fetch.cache_clear()
    assert weights.locate_weights("alex") == path
    assert publisher.requests == 1
    assert np.array_equal(
        weights.read_weights("alex", path).convolutions[0][0], reference.random_weights("alex").convolutions[0][0]
    )


def test_an_interrupted_download_leaves_nothing(publisher, tmp_path):
    publisher.cut = 1000
    with pytest.raises(UnavailableError, match="could not be downloaded"):
        weights.locate_weights("alex")
    assert not list((tmp_path / "cache").iterdir())
    publisher.cut = None
    assert weights.locate_weights("alex").read_bytes() == publisher.content


def test_alexnet_comes_from_torchs_cache(publisher, tmp_path):
    cached = tmp_path / "torch/hub/checkpoints/alexnet.pth"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(publisher.content)
    assert weights.locate_weights("alex") == cached
    assert publisher.requests == 0
