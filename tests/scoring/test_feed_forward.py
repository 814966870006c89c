import json
import os
import pickle
import shutil
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import splatscore
from splatscore.formats.datasets.evaluation_index import hash_index, read_index
from splatscore.formats.datasets.torch_archive import read_torch_archive
from splatscore.formats.images import read_image
from splatscore.model.errors import InputError
from splatscore.protocol.signature import incomparable
from splatscore.scene.opening import open_scene
from splatscore.scoring.feed_forward import overlap_class
from tests.support.chunks import write_benchmark

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow

INDEX = {
    "a": {"context": [0, 5], "target": [1, 2, 5], "overlap": 0.2},
    "b": None,
    "c": {"context": [0, 5], "target": [3], "overlap": 0.6},
    "d": {"context": [1, 5], "target": [2, 4], "overlap": 0.01},
}


@pytest.fixture
def root(tmp_path):
    return write_benchmark(tmp_path, INDEX)


def scored(root, index=None, **options):
    if index:
        (root / "index.json").write_text(json.dumps(index))
    return splatscore.evaluate(root / "renders", root, index=root / "index.json", metrics="psnr", **options)


def test_the_sample_gives_pixelsplats_crops_cameras_and_scores(golden, vgg_file):
    expected = json.loads((golden / "benchmarks/benchmark-metrics.json").read_text())["re10k"]
    renders, chunks, index, crops = (golden.parent / expected[key] for key in ("renders", "root", "index", "truth"))
    result = splatscore.evaluate(renders, chunks, index=index, protocol="pixelsplat")
    for name, tolerance in {"psnr": 1e-4, "ssim": 5e-5, "lpips": 2e-5}.items():
        assert result.mean[name] == pytest.approx(expected["mean_over_scenes"][name], abs=tolerance)
    scene = open_scene(renders, chunks, index=index)
    assert len(scene.views) == 6
    for view in scene.views:
        key, frame = view.name.split("/")
        truth, recorded = scene.truth(view), expected["scenes"][key]["views"][frame]
        camera = truth.camera
        assert (truth.image == read_image(crops / f"{view.name}.png")).all()
        assert np.array([camera.fx, camera.fy, camera.cx, camera.cy]) / 256 == pytest.approx(recorded["intrinsics"])
        # pixelSplat rescales the positions, and keeps the rotations.
        rotation = np.reshape(recorded["c2w_pixelsplat"], (3, 4))[:, :3]
        assert camera.camera_to_world[:3, :3] == pytest.approx(rotation, abs=1e-5)


def test_the_published_indices_have_their_known_counts(data):
    files = [data / "indices" / method / "evaluation_index_re10k.json" for method in ("pixelsplat", "noposplat")]
    pixelsplat, noposplat = map(read_index, files)
    assert (len(pixelsplat), sum(len({*task.target} & {*task.context}) for task in pixelsplat.values())) == (6474, 583)
    assert hash_index(pixelsplat) != hash_index(noposplat)
    assert Counter(overlap_class(task.overlap) for task in noposplat.values() if task.overlap < 0.05) == {"medium": 3}


def test_the_mean_is_over_scenes_and_is_also_given_without_inputs_and_by_overlap(root, cli):
    result = scored(root)
    a1, a2, a5, c3, d2, d4 = (view.scores["psnr"] for view in result.views)
    assert [view.name for view in result.views][:2] == ["a/000001", "a/000002"]
    assert result.mean["psnr"] == pytest.approx(((a1 + a2 + a5) / 3 + c3 + (d2 + d4) / 2) / 3)
    index = result.details["index"]
    assert index["input_views"] == ["a/000005"]
    assert index["without_inputs"]["mean"]["psnr"] == pytest.approx(((a1 + a2) / 2 + c3 + (d2 + d4) / 2) / 3)
    by_overlap = {name: subset["mean"]["psnr"] for name, subset in index["by_overlap"].items()}
    assert by_overlap == pytest.approx({"small": (a1 + a2 + a5) / 3, "medium": (d2 + d4) / 2, "large": c3})
    printed = cli("eval", root / "renders", root, "--index", root / "index.json", "--metrics", "psnr")
    assert "Without input frames" in printed.out
    assert "1 of the 6 target frames (17%) are also input frames" in printed.out + printed.err


def test_the_index_enters_the_signature(root):
    first = scored(root, protocol="pixelsplat")
    assert scored(root, dict(reversed(INDEX.items())), protocol=first.signature).signature == first.signature
    other_inputs = INDEX | {"c": {"context": [2, 4], "target": [3]}}
    assert "index_hash" in incomparable(first, scored(root, other_inputs, protocol="pixelsplat"))[0]
    with pytest.raises(InputError, match="the signature was made with the index"):
        scored(root, protocol=first.signature)


@pytest.mark.parametrize(
    ("lost", "cause"), [("renders/c", "renders are missing"), ("test/000000.torch", "in no chunk")]
)
def test_a_missing_scene_is_an_error(root, lost, cause):
    shutil.move(root / lost, root / "lost")
    with pytest.raises(InputError, match=cause):
        scored(root)
    assert "-of-6|" in scored(root, allow_missing=True).signature


def test_renders_that_were_made_with_another_index_are_refused(root):
    with pytest.raises(InputError, match="other frames than"):
        scored(root, INDEX | {"c": {"context": [0, 5], "target": [2]}}, allow_missing=True)
    (root / "renders/c/context").mkdir()
    shutil.copy(root / "frames/1.png", root / "renders/c/context/000001.png")
    with pytest.raises(InputError, match="other frames than"):
        scored(root, INDEX)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("000000.torch", "not the index.json that lies among the chunks"),
        ({"context": [0], "target": [-1]}, "List frame numbers"),
        ({"context": [9], "target": [3]}, "asks for frame 9"),
    ],
)
def test_a_wrong_index_is_refused(root, entry, cause):
    with pytest.raises(InputError, match=cause):
        scored(root, INDEX | {"c": entry})


def test_chunks_without_an_index_ask_for_one(root):
    with pytest.raises(InputError, match="--index"):
        splatscore.evaluate(root / "renders", root, metrics="psnr")


def test_tensors_are_read_as_pytorch_wrote_them(tmp_path):
    base = torch.arange(60, dtype=torch.float32).reshape(6, 10)
    tensors = [base, base.T, base[2:, 3::2], torch.arange(5), base.double()]
    torch.save(tensors, tmp_path / "a.torch")
    for stored, tensor in zip(read_torch_archive(tmp_path / "a.torch"), tensors, strict=True):
        assert stored.read().tolist() == tensor.tolist()


def test_a_chunk_with_other_objects_or_one_that_is_cut_short_is_refused(root):
    chunk = root / "test/000000.torch"
    chunk.write_bytes(chunk.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"000000\.torch: cannot be read"):
        scored(root)
    torch.save([{"key": Fraction(1, 2)}], chunk)
    with pytest.raises(InputError, match=r"fractions\.Fraction"):
        scored(root)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("save", [torch.save, lambda value, file: file.write_bytes(pickle.dumps(value))])
def test_nothing_in_a_chunk_is_run(root, save):
    save([{"key": MakesFolder(root / "made")}], root / "test/000000.torch")
    with pytest.raises(InputError, match=r"000000\.torch"):
        scored(root)
    assert not (root / "made").exists()
