"""Runs of DNGaussian and 4DGaussians, with the folders and file names that their scripts write."""

import json
import shutil
from argparse import Namespace

import numpy as np
import PIL.Image
import pytest

import splatscore
from tests.support.datasets import write_colmap_text
from tests.support.runs import codes, psnr, write_cfg_args
from tests.support.scenes import noisy, textured, write_folder

DTU_TEST = [1, 2, 9, 10, 11, 12, 14, 15, 23, 24, 26, 27, 29, 30, 31, 32, 33, 34, 35, 41, 42, 43, 45, 46, 47]


@pytest.mark.slow
def test_a_dngaussian_run_on_dtu_is_scored_with_its_masks_or_with_the_published_ones(tmp_path):
    run, scan = tmp_path / "run", tmp_path / "scan8"
    write_colmap_text(scan, [f"rect_{k + 1:03d}_3_r5000.png" for k in range(49)])
    run.mkdir()
    options = {"source_path": str(scan), "dataset": "DTU", "resolution": 4, "eval": True, "n_sparse": 3}
    (run / "cfg_args").write_text(str(Namespace(**options)))
    masks = {k: np.pad(np.full((48, 12 + k, 3), 255, np.uint8), [(0, 0), (0, 52 - k), (0, 0)]) for k in range(49)}
    write_folder(tmp_path / "idrmasks/scan40/mask", {f"{k:03d}": mask for k, mask in masks.items()})
    write_folder(tmp_path / "idrmasks/scan8", {f"{k:03d}": masks[k] for k in DTU_TEST})
    expected = {}
    for position, k in enumerate(DTU_TEST):
        truth, mask = (np.array(PIL.Image.fromarray(image).resize((16, 12))) for image in (textured(k), masks[k]))
        render = noisy(truth, k)
        files = {"eval/ours_6000/gt": truth, "eval/ours_6000/renders": render, "mask": masks[k], "mask/masked": render}
        write_folder(run, {f"{folder}/{position:05d}": image for folder, image in files.items()})
        expected[f"{position:05d}.png"] = psnr(render[mask == 255], truth[mask == 255])
    (run / "per_view_eval_mask.json").write_text(json.dumps({"ours_6000": {"PSNR": expected}}))

    def scored(*inputs, **options):
        result = splatscore.evaluate(*inputs, protocol="dngaussian-dtu", metrics="psnr", no_diagnosis=True, **options)
        assert [view.scores["psnr"] for view in result.views] == pytest.approx([*expected.values()], abs=1e-4)
        return result

    assert scored(run).decisions["trainer"].source == scored(run, scan).decisions["trainer"].source == "measured"
    assert "recorded-differs" not in codes(splatscore.evaluate(run, metrics="psnr", no_diagnosis=True))
    renders = shutil.copytree(run / "eval/ours_6000/renders", tmp_path / "renders")
    for name in "scan8", "scan40":
        scored(renders, scan, resolution=4, truth_mask=tmp_path / "idrmasks" / name)
        scored(renders, run / "eval/ours_6000/gt", truth_mask=tmp_path / "idrmasks" / name)


def test_the_scores_that_4dgaussians_recorded_get_our_names(tmp_path):
    write_cfg_args(tmp_path, "gone", kplanes_config={"grid_dimensions": 2})
    write_folder(tmp_path / "test/ours_20000", {"gt/00000": textured(0), "renders/00000": noisy(textured(0), 0)})
    scores = {"LPIPS-vgg": 0.1, "LPIPS-alex": 0.2, "MS-SSIM": 0.9, "D-SSIM": 0.05}
    (tmp_path / "results.json").write_text(json.dumps({"ours_20000": scores}))
    recorded = splatscore.evaluate(tmp_path, metrics="psnr", no_diagnosis=True).details["recorded"]["mean"]
    assert recorded == {"lpips": 0.1, "lpips-alex": 0.2, "ms_ssim": 0.9, "dssim_ms": 0.05}
