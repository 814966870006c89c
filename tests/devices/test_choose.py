import pickle
import subprocess
import sys

import pytest

import splatscore
from splatscore.devices import choose
from splatscore.devices.choose import choose_device
from splatscore.model.errors import InputError, UnavailableError
from tests.support.scenes import textured, write_folder


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def two_cards(torch, monkeypatch):
    """Torch's answers on a machine with two GPUs. Nothing may be computed on them."""
    from splatscore.devices import gpus

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    for name, answer in {"is_available": True, "device_count": 2, "current_device": 1, "get_device_name": "X"}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    yield gpus
    gpus._card.cache_clear()


def test_auto_stays_on_the_cpu_until_a_path_is_verified(two_cards, monkeypatch):
    monkeypatch.setattr(two_cards.CudaDevice, "check_renderer", lambda self: None)
    monkeypatch.setattr(choose, "VERIFIED", ())
    assert choose_device().name == "cpu"
    monkeypatch.setattr(choose, "VERIFIED", ("cuda",))
    assert choose_device().name == "cuda (X)"


def test_auto_passes_over_a_verified_path_that_cannot_draw(two_cards, monkeypatch):
    monkeypatch.setattr(choose, "VERIFIED", ("cuda",))
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    assert choose_device().name == "cpu"
    with pytest.raises(UnavailableError, match="Rendering splats with CUDA needs the 'torch' extra"):
        choose_device("cuda").check_renderer()


def test_an_evaluator_on_a_gpu_can_be_pickled(torch, monkeypatch):
    from splatscore.devices import gpus

    card = gpus.TorchDevice(torch.device("cpu"), "a card")
    monkeypatch.setattr(gpus, "open_cuda", lambda _: card)
    evaluator = splatscore.Evaluator(metrics="psnr", device="cuda")
    scores = evaluator.update(textured(0), textured(1))
    stored = pickle.dumps(evaluator)

    # A worker that has the GPU goes on scoring there.
    errors, measure = [], card.operations.pixel_error
    monkeypatch.setattr(card.operations, "pixel_error", lambda *images: errors.append(measure(*images)) or errors[-1])
    assert pickle.loads(stored).update(textured(0), textured(1)) == scores
    assert len(errors) == 1

    # A process that has none can still merge the scores.
    monkeypatch.delattr(gpus, "open_cuda")
    merged = splatscore.Evaluator(metrics="psnr").merge(pickle.loads(stored)).compute()
    assert merged.mean == scores and merged.provenance["device"] == "a card"


def test_the_cpu_does_not_import_torch():
    program = "import sys, splatscore.devices.choose as c; c.choose_device('cpu'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_cards_by_number(two_cards, torch):
    assert choose_device("cuda") is choose_device(torch.device("cuda", 1))
    assert choose_device("CUDA:0").accelerator.device == torch.device("cuda", 0)
    with pytest.raises(UnavailableError, match=r"cuda:2 is not available: the last GPU .* is cuda:1"):
        choose_device("cuda:2")


@pytest.mark.slow
def test_a_missing_compiler_names_the_wheels_that_fit_torch(two_cards, monkeypatch):
    pytest.importorskip("numba_cuda")
    from numba.cuda.cudadrv import nvvm

    def absent():
        raise OSError("libNVVM cannot be found")

    monkeypatch.setattr(nvvm, "NVVM", absent)
    with pytest.raises(UnavailableError, match=r"libNVVM cannot be found.*numba-cuda\[cu12\]"):
        choose_device("cuda").check_renderer()


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:N", ""])
def test_unknown_names(name):
    with pytest.raises(InputError, match="Unknown device"):
        choose_device(name)


@pytest.mark.parametrize("name", ["cuda", "mps"])
def test_without_the_extra(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UnavailableError, match=f"Device {name} needs the 'torch' extra"):
        choose_device(name)


@pytest.mark.parametrize(
    ("name", "built", "cause"),
    [("cuda", False, "built without CUDA"), ("cuda", True, "nvidia-smi"), ("mps", False, "Mac")],
)
def test_an_absent_device_is_bad_input(torch, monkeypatch, cli, tmp_path, name, built, cause):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    for backend in torch.cuda, torch.backends.mps:
        monkeypatch.setattr(backend, "is_available", lambda: False)
    folder = write_folder(tmp_path, {"a": textured(0)})
    outcome = cli("eval", folder, folder, "--device", name)
    message = " ".join(outcome.err.split())
    assert outcome.status == 2 and cause in message and "--device cpu" in message


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "MPS backend out of memory (MPS allocated: 9.01 GB)",
        "cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
        "[2] Call to cuModuleLoadDataEx results in CUDA_ERROR_OUT_OF_MEMORY",
    ],
)
def test_running_out_of_memory_is_explained_and_frees_the_device(torch, message):
    from splatscore.devices.accelerator import Accelerator

    accelerator = Accelerator(torch.device("cpu"))
    with pytest.raises(UnavailableError, match="out of memory while drawing"), accelerator.working("drawing"):
        raise RuntimeError(message)
    with pytest.raises(RuntimeError, match="another fault"), accelerator.working("drawing"):
        raise RuntimeError("another fault")
