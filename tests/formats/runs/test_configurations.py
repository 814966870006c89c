"""The trainers' own files, whole, retyped and damaged. None of them may run code."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore import InputError
from splatscore.formats.runs.detect import find_run
from splatscore.formats.runs.inria import read_cfg_args
from splatscore.formats.runs.inria_scores import read_per_view
from splatscore.formats.runs.tagged_yaml import read_tagged_yaml
from splatscore.scene.resolve import recorded_protocol
from tests.support import runs

LITERALS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(LITERALS, lambda inner: st.lists(inner, max_size=2), max_leaves=3)


@pytest.mark.slow
@given(st.dictionaries(st.from_regex(r"key_[a-z]{1,5}", fullmatch=True), VALUES, max_size=5))
def test_cfg_args_round_trip(tmp_path_factory, options):
    path = tmp_path_factory.getbasetemp() / "options"
    text = f"Namespace({', '.join(f'{name}={value!r}' for name, value in options.items())})\r\n"
    path.write_text(text, encoding="utf-8-sig")
    assert read_cfg_args(path) == options


def test_no_configuration_runs_code(tmp_path):
    marker = str(tmp_path / "ran")
    (tmp_path / "cfg_args").write_text(f"Namespace(a=open({marker!r}, 'w'), source_path=PosixPath('/data/x'))")
    (tmp_path / "cfg.yml").write_text(f"a: !!python/object/apply:os.mkdir [{json.dumps(marker)}]")
    assert read_cfg_args(tmp_path / "cfg_args") == {"a": None, "source_path": "/data/x"}
    assert read_tagged_yaml(tmp_path / "cfg.yml") == {"a": [marker]}
    (tmp_path / "cfg_args").write_text(f"open({marker!r}, 'w')")
    with pytest.raises(InputError, match="no Namespace"):
        read_cfg_args(tmp_path / "cfg_args")
    assert not (tmp_path / "ran").exists()


def test_a_relative_windows_path_is_sought_above_the_run(tmp_path):
    (tmp_path / "data/garden").mkdir(parents=True)
    runs.write_cfg_args(tmp_path / "output/a", "data\\garden")
    assert find_run(tmp_path / "output/a").dataset == (tmp_path / "data/garden").resolve()


@pytest.mark.parametrize(
    ("options", "trainer", "axes"),
    [
        ({"resolution": 4, "images": "images_2"}, "inria-2023", {"downscale": 4, "size_cap": 0, "images": "images_2"}),
        ({"resolution": 16, "depths": ""}, "inria-2024", {"size_cap": 16, "cap_rule": "exact-width"}),
        ({"resolution": 16, "kernel_size": 0.2}, "mip-splatting", {"downscale": 16, "dilation": 0.2}),
        ({"render_items": ["RGB"]}, "2dgs", {"size_cap": 1600}),
    ],
)
def test_forks_are_told_apart(tmp_path, options, trainer, axes):
    runs.write_cfg_args(tmp_path, "/data", **options)
    run = find_run(tmp_path)
    assert (run.trainer, {axis: getattr(recorded_protocol(run), axis) for axis in axes}) == (trainer, axes)


def test_per_view_comes_back_in_natural_order(tmp_path):
    (path := tmp_path / "per_view.json").write_text('{"ours_1": {"PSNR": {"r_10.png": Infinity, "r_2.png": 3}}}')
    assert list(read_per_view(path)["ours_1"].items()) == [("r_2", {"psnr": 3}), ("r_10", {"psnr": float("inf")})]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    capture = runs.write_capture(root / "data", 3)
    pair = capture.render("IMG_000.png"), capture.photo("IMG_000.png")
    runs.write_inria_run(root / "inria", capture, rendered=[30000])
    runs.write_gsplat_run(root / "gsplat", capture)
    runs.write_nerfstudio_run(root / "nerfstudio", capture, capture.path)
    runs.write_nerfbaselines_run(root / "nerfbaselines", {"a": pair})
    others = {
        "lichtfeld/training_config.json": '{"dataset": {"resize_factor": 2, "test_every": 8, "max_width": 3840}}',
        "lichtfeld/metrics.csv": "iteration,psnr,ssim,lpips,time_per_image,num_gaussians\n7,20.1,0.8,0.2,0.01,9\n",
        "3dgrut/parsed.yaml": "path: data\ndataset:\n  downsample_factor: 2\nmodel:\n  background:\n    color: white\n",
        "3dgrut/metrics.json": '{"mean_psnr": 20.1}',
        "3dgrut/ours_7/renders/00000.png": "",
        "multinerf/config.gin": "Config.factor = 4\nConfig.llffhold = 8\n",
        "multinerf/test_preds/color_000.png": "",
        "gsplat-json/cfg.json": '{"data_factor": 4, "test_every": 8}',
        "gsplat-json/ckpts/ckpt_7.pt": "",
    }
    for name, text in others.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return sorted(path for path in root.glob("*/*") if path.is_file())


@pytest.mark.slow
@given(st.data())
def test_damage_gives_a_run_or_a_message(files, data):
    for path in files:
        whole = path.read_bytes()
        start = data.draw(st.integers(0, min(len(whole), 700)))
        patch = data.draw(st.sampled_from([b"", b"[", b"null", b"-1", b": ", b'"', b"\xff", b"1e999", b"\n"]))
        path.write_bytes(whole[:start] + patch + whole[start + data.draw(st.integers(0, 6)) :])
        try:
            with contextlib.suppress(InputError):
                assert recorded_protocol(find_run(path.parent)).downscale >= 1
        finally:
            path.write_bytes(whole)
