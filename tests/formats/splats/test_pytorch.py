import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from splatscore import InputError, read_splats
from splatscore.formats.splats.detect import checkpoint_files
from splatscore.formats.splats.parameters import splats_from_parameters
from tests.support.checkpoints import C0, assert_same_splats, raw_parameters
from tests.support.scenes import random_splats

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow
SPLATS = random_splats(30, degree=2)


def parameters(splats=SPLATS, rows=slice(None)):
    return [torch.nn.Parameter(torch.tensor(values[rows])) for values in raw_parameters(splats)]


def gsplat_state(rows=slice(None)):
    names = "means", "scales", "quats", "opacities", "sh0", "shN"
    return {
        "step": 6999,
        "splats": torch.nn.ParameterDict(dict(zip(names, parameters(rows=rows), strict=True))).state_dict(),
    }


def nerfstudio_state(splats=SPLATS, prefix="_model.gauss_params."):
    means, scales, quats, logits, base, rest = parameters(splats)
    tensors = {"means": means, "scales": scales, "quats": quats, "opacities": logits[:, None]}
    tensors |= {"features_dc": base[:, 0], "features_rest": rest}
    return {
        "pipeline": {prefix + name: value for name, value in tensors.items()},
        "optimizers": {"lr": np.float64(1e-4)},
    }


def inria_state(splats=SPLATS, extra=()):
    means, scales, quats, logits, base, rest = parameters(splats)
    optimiser = torch.optim.Adam([{"params": [means], "lr": np.float64(1e-4), "name": "xyz"}]).state_dict()
    statistics = [torch.zeros(len(means))] * 3
    return (2, means, base, rest, scales, quats, logits[:, None], *statistics, *extra, optimiser, np.float32(4)), 7000


@pytest.fixture
def load(tmp_path):
    def run(state, name="model.pt"):
        torch.save(state, tmp_path / name)
        return read_splats(tmp_path / name)

    return run


@pytest.mark.parametrize(
    ("state", "name", "trainer"),
    [
        (gsplat_state, "ckpt_6999_rank0.pt", "gsplat"),
        (nerfstudio_state, "step-000029999.ckpt", "splatfacto"),
        (lambda: nerfstudio_state(prefix="module._model."), "step-000029999.ckpt", "splatfacto"),
        (inria_state, "chkpnt7000.pth", "inria-2024"),
    ],
)
def test_each_trainers_checkpoint(load, state, name, trainer):
    state = state()
    allowed = {*torch.serialization.get_safe_globals()}
    model = load(state, name)
    assert_same_splats(model, SPLATS)
    assert model.trainer == trainer
    assert {*torch.serialization.get_safe_globals()} == allowed


def test_checkpoint_written_under_numpy_1(tmp_path):
    torch.save(inria_state(), tmp_path / "new.pth")
    with zipfile.ZipFile(tmp_path / "new.pth") as new, zipfile.ZipFile(tmp_path / "old.pth", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    assert_same_splats(read_splats(tmp_path / "old.pth"), SPLATS)


def test_2dgs_checkpoint(load):
    model = load(inria_state(random_splats(axes=2)))
    assert (model.trainer, model.are_surfels) == ("2dgs", True)


def test_splatfacto_of_degree_0_keeps_colour_logits(load):
    splats = random_splats(degree=0)
    expected = replace(splats, sh=(1 / (1 + np.exp(-splats.sh)) - 0.5) / C0)
    assert_same_splats(load(nerfstudio_state(splats)), expected)


def test_ranks_are_joined_in_order(tmp_path):
    for rank in range(15):
        torch.save(gsplat_state(slice(2 * rank, 2 * rank + 2)), tmp_path / f"ckpt_99_rank{rank}.pt")
    torch.save(gsplat_state(), tmp_path / "ckpt_999_rank0.pt")
    assert_same_splats(read_splats(tmp_path / "ckpt_99_rank3.pt"), SPLATS)
    assert len(checkpoint_files(tmp_path / "ckpt_99_rank3.pt")) == 15
    (tmp_path / "ckpt_99_rank1.pt").unlink()
    with pytest.raises(InputError, match=r"ckpt_99_rank1\.pt is missing"):
        read_splats(tmp_path / "ckpt_99_rank0.pt")


def test_a_pickled_call_is_never_made(load, tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(InputError, match="could run code"):
        load(gsplat_state() | {"extra": Touching()})
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (lambda: {"splats": {"means": torch.zeros(1, 3), "velocities": torch.zeros(1, 3)}}, "move with time"),
        (lambda: {"pipeline": {"_model.gauss_params.scales_t": torch.zeros(1, 1)}}, "move with time"),
        (lambda: {"splats": {"means": torch.zeros(1, 3)}, "post_processing": {"crf_params": torch.zeros(1)}}, "ppisp"),
        (lambda: {"splats": {"means": torch.zeros(1, 3), "features": torch.zeros(1, 32)}}, "appearance network"),
        (lambda: {"pipeline": {"_model.field.weight": torch.zeros(3)}}, "such as a NeRF"),
        (lambda: inria_state(extra=[torch.zeros(30, 8)]), "fork"),
        (lambda: {"weight": torch.zeros(3)}, "not a splat checkpoint"),
    ],
)
def test_refusals_name_the_cause(load, state, cause):
    with pytest.raises(InputError, match=rf"model\.pt: .*{cause}"):
        load(state())


def test_missing_extra_is_named(tmp_path, monkeypatch):
    torch.save(gsplat_state(), tmp_path / "a.pt")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\[torch\]"):
        read_splats(tmp_path / "a.pt")


def test_model_from_live_parameters_is_a_checked_copy():
    given = dict(zip(["means", "log_scales", "quats", "opacity_logits", "sh", "sh_rest"], parameters(), strict=True))
    model = splats_from_parameters(**given)
    given["means"].data[:4] = np.nan
    assert_same_splats(model, SPLATS)
    assert splats_from_parameters(**given).dropped == 4
    with pytest.raises(InputError, match=r"quats is float32 of shape \(29, 4\)"):
        splats_from_parameters(**given | {"quats": given["quats"][1:]})
    with pytest.raises(InputError, match="8 colour coefficients"):
        splats_from_parameters(**given | {"sh": given["sh_rest"], "sh_rest": None})
