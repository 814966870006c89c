import hashlib
import http.server
import io
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from safetensors.numpy import save_file

from splatscore.metrics.lpips import weights
from splatscore.model.errors import InputError, UnavailableError
from tests.support.scenes import textured, write_folder

torch = pytest.importorskip("torch")
reference = pytest.importorskip("tests.support.reference_lpips")


def state_of(found):
    return {
        f"features.{index}.{part}": values
        for index, pair in found.convolutions.items()
        for part, values in zip(("weight", "bias"), pair, strict=True)
    }


def test_stand_in_weights_are_refused(tmp_path):
    save_file(state_of(reference.random_weights("vgg")), tmp_path / "vgg.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "vgg.safetensors").read_bytes()[:5000])
    for name in "vgg.safetensors", "cut.safetensors":
        with pytest.raises(InputError, match=f"{name}: these are not torchvision's ImageNet VGG16 weights"):
            weights.read_weights("vgg", tmp_path / name)


def test_the_real_weights_are_accepted_in_torchs_format(vgg_file, tmp_path):
    real = weights.read_weights("vgg", vgg_file)
    torch.save({name: torch.tensor(values) for name, values in state_of(real).items()}, tmp_path / "vgg16.pth")
    assert np.array_equal(
        weights.read_weights("vgg", tmp_path / "vgg16.pth").convolutions[28][0], real.convolutions[28][0]
    )


def test_offline_it_says_so_and_gives_the_ways_out(tmp_path):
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
