import io
import re
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError
from splatscore.reporting.assembly.qualitative import qualitative_figure, typical_view
from splatscore.reporting.page.charts import Panel
from splatscore.reporting.page.images import ShownImages
from splatscore.reporting.paper.image_grid import GridRow, grid_pdf, grid_png
from splatscore.results.report import Box
from tests.support.reports import run_tool, scored_methods
from tests.support.results import result_of

pytestmark = pytest.mark.slow


def test_a_figure_enlarges_the_same_box_of_every_panel_and_keeps_names_as_text():
    def marked(colour):
        image = np.full((40, 60, 3), 128, np.uint8)
        image[10:18, 30:38] = colour
        return image

    colours, methods = [(255, 0, 0), (0, 255, 0), (0, 0, 255)], [r"$\broken{$", "方法"]
    truth, *renders = map(marked, colours)
    row = GridRow(ShownImages(name="view", truth=truth, renders=list(map(Panel, methods, renders))), [Box(30, 10, 8)])
    drawn = np.asarray(PIL.Image.open(io.BytesIO(grid_png(row, methods))).convert("RGB"))
    areas = [(drawn == colour).all(axis=2).sum() for colour in colours]
    assert min(areas) > 0.98 * max(areas)
    assert min(areas) > (drawn.shape[1] / 7) ** 2, "the crop is half a panel across, and holds nothing else"
    pdf, pages = grid_pdf([row] * 4, methods)
    assert b"/Type3" not in pdf
    heights = [float(height) / 72 for height in re.findall(rb"/MediaBox \[ 0 0 495 ([\d.]+)", pdf)]
    assert len(heights) == pages == 2
    assert max(heights) < 8.5


def test_the_qualitative_figure_has_a_row_for_each_scene_and_each_panels_psnr(tmp_path):
    results = {
        scene: {result.name: result for result in scored_methods(tmp_path / scene, levels, views=5)}
        for scene, levels in (("garden", {"old": 12, "new": 4}), ("room", {"new": 7}))
    }
    figure = qualitative_figure(results)
    assert [(row.scene, row.view) for row in figure.rows] == [("garden", "v2"), ("room", "v2")]
    assert not figure.findings
    (tmp_path / "figure.pdf").write_bytes(figure.pdf)
    text = run_tool("pdftotext", "-layout", tmp_path / "figure.pdf", "-")
    psnrs = [f"{result.views[2].scores['psnr']:.2f}" for own in results.values() for result in own.values()]
    assert re.findall(r"([\d.]+) dB", text) == psnrs
    assert re.search(r"Ground truth\s+old\s+new", text)
    assert all(word in text for word in ("garden", "room", "No render"))

    results["garden"]["old"] = replace(results["garden"]["old"], truth_hash="another")
    figure = qualitative_figure(results)
    assert [finding.code for finding in figure.findings] == ["not-comparable"]
    (tmp_path / "figure.pdf").write_bytes(figure.pdf)
    assert "Not comparable" in run_tool("pdftotext", tmp_path / "figure.pdf", "-")
    tall = qualitative_figure({f"room {k}": results["room"] for k in range(3)})
    assert [(finding.code, finding.evidence) for finding in tall.findings] == [("several-pages", {"pages": 2})]
    for scene in results:
        shutil.rmtree(tmp_path / scene)
    with pytest.raises(InputError, match="no images for the qualitative figure"):
        qualitative_figure(results)


def test_the_typical_view_is_typical_of_every_method():
    results = [result_of(psnr=[20, 25, 24, 31]), result_of(psnr=[30, 20, 26, 28])]
    assert typical_view(results) == typical_view(results[::-1]) == "r_2"
