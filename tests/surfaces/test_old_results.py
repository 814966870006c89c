"""A score of `geometry` that version 0.2 has moved is not compared with one that version 0.1 stored."""

import json
import re

import pytest

import splatscore
from splatscore import InputError
from tests.support.meshing import RADIUS, write_ball_dataset, write_ball_run
from tests.support.surfaces import sphere


@pytest.mark.parametrize(
    ("cx", "old_uses_principal_point", "is_refused"), [(60, False, True), (64, False, False), (60, True, False)]
)
def test_an_old_score_from_off_centre_cameras_is_refused(tmp_path, cx, old_uses_principal_point, is_refused):
    data = write_ball_dataset(tmp_path / "data", 3)
    (data / "sparse/0/cameras.txt").write_text(f"1 PINHOLE 128 96 200 200 {cx} 48\n")
    files = [tmp_path / "old.json", tmp_path / "new.json"]
    stored = splatscore.geometry(write_ball_run(tmp_path / "run", data), sphere(RADIUS), samples=500, output=files[1])
    old = stored.to_dict() | {"name": "old", "signature": re.sub(r"v[^|]+$", "v0.1.0", stored.signature)}
    del old["details"]["back_projection"]["is_off_centre"]
    old["details"]["back_projection"]["protocol"]["principal_point"] = old_uses_principal_point
    files[0].write_text(json.dumps(old))
    if is_refused:
        with pytest.raises(InputError, match=r"principal point; score old again"):
            splatscore.compare(*files)
    else:
        assert splatscore.compare(*files).to_dict()["format"].startswith("splatscore-comparison")
