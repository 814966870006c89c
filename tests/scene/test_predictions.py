"""Functions that render."""

import json

import numpy as np
import pytest

from splatscore import InputError, Protocol, render
from splatscore.metrics.depth import rendered_depth
from splatscore.rendering.rasteriser import rasterise
from tests.support.scenes import random_splats, textured, write_blender_scene


def test_a_function_gets_the_name_and_the_time_that_it_asks_for(tmp_path, score):
    dataset, asked = write_blender_scene(tmp_path, test_views=2).parent, []

    def timed(camera, *, time, name):
        asked.append((name, time))
        return textured(0)

    class Module:
        def __call__(self, *arguments, **keywords):
            return self.forward(*arguments, **keywords)

        def forward(self, camera, name, time=-1):
            return timed(camera, time=time, name=name)

    with pytest.raises(InputError, match="asks for `time`, but the dataset gives none"):
        score(timed, dataset)
    score(Module(), dataset)
    document = json.loads((file := dataset / "transforms_test.json").read_text())
    frames = [frame | {"time": index / 2} for index, frame in enumerate(document["frames"])]
    file.write_text(json.dumps(document | {"frames": frames}))
    score(timed, dataset)
    assert asked == [("r_0", -1), ("r_1", -1), ("r_0", 0), ("r_1", 0.5)]


@pytest.mark.parametrize(
    "pack", [lambda image, depth: (image, depth[None]), lambda image, depth: {"rgb": image, "depth": depth}]
)
def test_a_function_that_returns_depth_gets_depth_scores(tmp_path, score, pack):
    model = write_blender_scene(tmp_path / "data", test_views=2)
    true_depth = render(model, model.parent, output=tmp_path / "out", depth=True).folder

    def function(camera):
        frame = rasterise(random_splats(), camera, Protocol(), geometry=True)
        depth = rendered_depth(frame, "expected")
        return pack(frame.colour, np.where(depth > 0, depth + 0.25, np.nan))

    assert score(function, model.parent, truth_depth=true_depth).mean["depth_rmse"] == pytest.approx(0.25, abs=1e-3)
    assert "psnr" in score(function, model.parent).mean
    with pytest.raises(InputError, match="returned no depth"):
        score(lambda camera: textured(0), model.parent, truth_depth=true_depth)
    with pytest.raises(InputError, match=r"shape \(64, 48\).*\(48, 64\)"):
        score(lambda camera: (textured(0), np.ones((64, 48))), model.parent, truth_depth=true_depth)
