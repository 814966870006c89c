import numpy as np
import pytest

import splatscore
from tests.support.reports import scored_methods
from tests.support.scenes import write_blender_scene


@pytest.fixture(scope="package")
def answers(tmp_path_factory):
    """Compute a real answer of every kind."""
    folder = tmp_path_factory.mktemp("answers")
    model = write_blender_scene(folder / "scene")
    scene, random = model.parent, np.random.default_rng(0)
    result = splatscore.evaluate(model, scene, metrics="psnr,ssim", regions="foreground")
    runs = [
        {"method": method, "scene": name, "seed": seed, "psnr": 25 + gain + random.normal(0, 0.1), "fps": fps}
        for method, gain, fps in (("base", 0, 90), ("good", 1, 60), ("poor", -1, 30))
        for name in ("garden", "room", "stump")
        for seed in range(2)
    ]
    steps = [
        {"method": method, "step": step, "seconds": step * pace, "psnr": level + step / 1000}
        for method, level, pace in (("quick", 20, 0.01), ("slow", 21, 0.1))
        for step in range(0, 5000, 1000)
    ]
    cells = [{"a": a, "b": b, "psnr": 20 + a + 0.5 * b - 0.25 * a * b} for a in (0, 1) for b in (0, 1)]
    for name in "one", "two":
        scored_methods(folder / name, {"old": 12, "new": 4}, views=3, size=(48, 60 + len(name) + ord(name[0]) % 4))
    (folder / "suite.toml").write_text(
        'metrics = ["psnr"]\n[datasets.toy]\nscenes = ["one", "two"]\ntruth = "{scene}/truth"\n'
        '[methods.old]\nprediction = "{scene}/renders0"\n[methods.new]\nprediction = "{scene}/renders1"\n'
    )
    sizes = [
        {"method": method, "setting": f"q{step}", "psnr": 25 + step, "size_mb": first * 2**step}
        for method, first in (("large", 4), ("small", 2))
        for step in range(4)
    ]
    cloud = random.uniform(size=(500, 3))
    return {
        "result": result,
        "gap": splatscore.audit(model, scene, from_="standard", to="inria-2023"),
        "match": splatscore.audit(model, scene, match=f"psnr={result.mean['psnr']:.3f}", changes=0),
        "cross": splatscore.audit(
            [folder / "one/renders0", folder / "one/renders1"], folder / "one/truth", across="standard,brush"
        ),
        "compare": splatscore.compare(runs, metrics="psnr"),
        "ablate": splatscore.ablate(cells, factors="a,b"),
        "curves": splatscore.curves(steps),
        "pareto": splatscore.pareto(runs),
        "rates": splatscore.pareto(sizes, baseline="large"),
        "split": splatscore.split(scene, result=result),
        "geometry": splatscore.geometry(cloud[:300] + 0.001, cloud, threshold=0.01),
        "poses": splatscore.poses(scene, scene),
        "profile": splatscore.profile(model, scene, repeats=1),
        "suite": splatscore.suite(folder / "suite.toml", output=folder / "out"),
        "table": splatscore.table(folder / "out/cells.csv"),
        "breakdown": splatscore.breakdown(result),
    }
