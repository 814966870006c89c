"""A caller's tensors are scored where they are, to the CPU path's scores and signature."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import splatscore  # noqa: E402
from splatscore.devices import accelerator  # noqa: E402
from splatscore.devices.gpus import TorchDevice  # noqa: E402
from splatscore.model.arrays import as_floats  # noqa: E402
from splatscore.model.errors import InputError  # noqa: E402
from splatscore.protocol.presets import PRESETS  # noqa: E402
from splatscore.protocol.values import choices_of  # noqa: E402
from tests.devices.traffic import watch_traffic  # noqa: E402
from tests.support.scenes import noisy, textured, write_blender_scene  # noqa: E402

DEVICE = TorchDevice(torch.device("cpu"), "torch")
HEIGHT, WIDTH = 170, 181
PIXELS = HEIGHT * WIDTH
TOLERANCES = {"psnr": 1e-5, "ssim": 2e-6, "mae": 1e-7, "ms_ssim": 2e-6, "lpips": 2e-6, "flip": 0}


def pictures(channels=3, *, floats=True):
    """Two views' unclamped renders, and their truth."""
    truths = np.array([textured(seed, HEIGHT, WIDTH, channels) for seed in (0, 1)])
    renders = noisy(truths, 2)
    if not floats:
        return renders, truths
    return as_floats(renders) * np.float32(1.1) - np.float32(0.04), as_floats(truths) ** np.float32(1.01)


def as_a_trainer_has(images):
    tensor = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()
    return tensor.requires_grad_(tensor.is_floating_point())


@pytest.fixture
def traffic(monkeypatch):
    """A picture's single channel counts as large, and the diagnosis's samples are all smaller."""
    return watch_traffic(monkeypatch, PIXELS)


def assert_as_on_the_cpu(renders, truths, *, tensors=(True, True), metrics="psnr,ssim,mae", **options):
    if truths.shape[3] == 4:
        # Or the first view would be fetched, to look at its alpha.
        options.setdefault("background", "white")
    given = [as_a_trainer_has(x) if is_tensor else x for x, is_tensor in zip((renders, truths), tensors, strict=True)]
    ours = splatscore.evaluate(*given, device=DEVICE, metrics=metrics, **options)
    theirs = splatscore.evaluate(renders, truths, device="cpu", metrics=metrics, **options)
    assert (ours.signature, ours.truth_hash) == (theirs.signature, theirs.truth_hash)
    assert [finding.code for finding in ours.findings] == [finding.code for finding in theirs.findings]
    for view, expected in zip(ours.views, theirs.views, strict=True):
        assert view.scores.keys() == expected.scores.keys()
        for name, score in expected.scores.items():
            assert view.scores[name] == pytest.approx(score, abs=TOLERANCES[name.rpartition("/")[2]]), name
    for tensor, array in zip(given, (renders, truths), strict=True):
        assert tensor is array or torch.equal(tensor, as_a_trainer_has(array)), "an input was modified"
    return ours


@pytest.mark.parametrize("preset", ["standard", "inria-2024", "gsplat", "splatfacto", "inria-log"])
@pytest.mark.parametrize(("channels", "floats"), [(3, True), (4, True), (4, False)])
def test_only_the_prepared_truth_is_fetched(traffic, preset, channels, floats):
    protocol = PRESETS[preset].protocol
    assert_as_on_the_cpu(*pictures(channels, floats=floats), protocol=preset)
    # Float RGBA under a rule in float64 is fetched before it is flattened, and that copy is hashed.
    early = channels == 4 and floats and protocol.truth_alpha == "floor64"
    assert traffic.down == [PIXELS * (4 if early else 3)] * 2
    assert traffic.up == [PIXELS * 3] * 2 * early + [256 * 256 * 3] * 2 * (not floats)


@pytest.mark.parametrize(
    "axes",
    [
        {"quantiser": "round", "clamp": False},
        {"quantiser": "half-up", "crop_border": 3, "crop_half": "right"},
        {"quantiser": "none", "colour_space": "linear", "ssim_range": "data"},
        {"colour_space": "linear", "ssim_channels": "luma"},
        {"alpha_channel": True, "ssim_range": "data"},
        {"mask": "zeroed", "mask_from_alpha": True},
    ],
    ids=str,
)
def test_the_protocols_steps_fetch_nothing(traffic, axes):
    assert_as_on_the_cpu(*pictures(4), set=axes)
    assert traffic.down == [PIXELS * 3] * 2 and not traffic.up


@pytest.mark.parametrize("rule", choices_of("truth_alpha"))
@pytest.mark.parametrize("floats", [True, False])
def test_every_alpha_rule_gives_the_same_hash(traffic, rule, floats):
    axes = {"truth_alpha": rule, "quantiser": "none"}
    assert_as_on_the_cpu(*pictures(4, floats=floats), set=axes, metrics="psnr", background=(0.2, 1.0, 0.7))


def test_a_hosts_truth_is_sent_once_for_all_metrics(traffic):
    result = assert_as_on_the_cpu(*pictures(), tensors=(True, False), metrics="psnr,ssim,ms_ssim")
    assert traffic.up == [PIXELS * 3] * 2 and not traffic.down
    assert "hash" not in result.inputs["prediction"]


@pytest.mark.slow
def test_lpips_fetches_only_its_distances(monkeypatch, vgg_file):
    renders, truths = (images[:1, :48, :40].copy() for images in pictures())
    traffic = watch_traffic(monkeypatch, 48 * 40)
    assert_as_on_the_cpu(renders, truths, tensors=(True, False), metrics="lpips", no_diagnosis=True)
    assert traffic.down == [48 * 40]


def test_a_hosts_pair_is_sent_once_unless_it_is_too_large(traffic, monkeypatch):
    assert_as_on_the_cpu(*pictures(), tensors=(False, False))
    assert traffic.up == [PIXELS * 3] * 4
    traffic.up.clear()
    monkeypatch.setattr(accelerator, "PIECE", (64, 96))
    assert_as_on_the_cpu(*pictures(), tensors=(False, False))
    assert not traffic.up, "it should go in pieces"


def test_a_function_runs_outside_inference_mode_and_its_tensor_stays(tmp_path, traffic):
    write_blender_scene(tmp_path, test_views=2, train_views=1, width=WIDTH, height=HEIGHT)
    render = as_a_trainer_has(pictures()[0])[0]

    def draw(camera):
        assert not torch.is_inference_mode_enabled()
        return render

    ours = splatscore.evaluate(draw, tmp_path, device=DEVICE, metrics="psnr")
    assert traffic.up == [PIXELS * 3] * 2 and not traffic.down
    theirs = splatscore.evaluate(draw, tmp_path, device="cpu", metrics="psnr")
    assert traffic.down == [PIXELS * 3] * 2, "the watch must see the CPU path's copies"
    assert ours.signature == theirs.signature and ours.mean == pytest.approx(theirs.mean, abs=1e-5)


def test_the_diagnosis_finds_as_much_from_its_samples(traffic):
    _, truths = pictures()
    for renders, code in (np.roll(truths, 1, 2), "pixel-shift"), (truths, "identical"):
        result = assert_as_on_the_cpu(renders, truths, tensors=(True, False))
        assert code in {finding.code for finding in result.findings}
    assert not traffic.down


@pytest.mark.parametrize("options", [{"set": {"colour_correction": "affine"}}, {"set": {"mask": "weighted"}}], ids=str)
@pytest.mark.parametrize("tensors", [(True, True), (False, True), (True, False)])
def test_steps_on_the_host_fetch_what_they_need(traffic, options, tensors):
    assert_as_on_the_cpu(*pictures(4), tensors=tensors, **options)


@pytest.mark.slow
def test_resizing_regions_flip_and_the_report_fetch_what_they_need(traffic, tmp_path):
    pytest.importorskip("flip_evaluator")
    renders, truths = pictures()
    assert_as_on_the_cpu(renders[:, ::2, 1::2].copy(), truths, resolution=2, metrics="psnr,flip")
    result = assert_as_on_the_cpu(renders, truths, regions="edges", report=tmp_path / "r.html")
    assert "edges/psnr" in result.mean


@pytest.mark.parametrize(
    "spoil", [lambda x: x * 255, lambda x: x * 2 - 1, lambda x: x / 0, lambda x: x.long(), lambda x: x[..., :0]]
)
def test_bad_tensors_are_refused_in_the_same_words(spoil):
    renders, truths = pictures()
    messages = set()
    for device in DEVICE, "cpu":
        with pytest.raises(InputError) as refusal:
            splatscore.evaluate(spoil(as_a_trainer_has(renders)), truths, device=device, metrics="psnr")
        messages.add(str(refusal.value))
    assert len(messages) == 1


@pytest.mark.parametrize("convert", [torch.Tensor.half, torch.Tensor.bfloat16, torch.Tensor.double, lambda x: x[:, :1]])
def test_other_kinds_of_tensor(convert):
    given = [convert(as_a_trainer_has(images)) for images in pictures()]
    ours, theirs = (splatscore.evaluate(*given, device=device, metrics="psnr") for device in (DEVICE, "cpu"))
    assert (ours.signature, ours.mean) == (theirs.signature, theirs.mean)
