import shlex
import shutil
from dataclasses import replace

import pytest

from splatscore import evaluate
from splatscore.model.decision import Decision
from splatscore.reporting.assembly.grouping import Group
from splatscore.reporting.assembly.loading import load_answer
from splatscore.reporting.assembly.view_command import view_command
from tests.support.results import result_of
from tests.support.scenes import write_blender_scene


def check_scores_again(result, folder, cli, monkeypatch):
    """Run the command of a result that was never saved. It must give the same result, and the view's images."""
    monkeypatch.chdir(folder)
    score, show = view_command(Group([result], [None]), folder / "-my page.html").start.split(" && ")
    cli(*shlex.split(score)[1:])
    again = load_answer(folder / "-my page-view-1.json")
    assert (again.name, again.signature) == (result.name, result.signature)
    assert again.mean == pytest.approx(result.mean, abs=1e-9)
    view = result.views[-1].name
    assert cli(*shlex.split(show)[1:], "--view", view, "--json").json["pictured"] == [view]


@pytest.mark.slow
def test_the_command_scores_an_unsaved_checkpoint_again(tmp_path, cli, monkeypatch):
    model = write_blender_scene(tmp_path / "-it's a scene")
    options = {"protocol": "inria-2023", "resolution": 2, "set": {"dilation": 1}}
    result = evaluate(model, model.parent, metrics="psnr,mae", name="-a $b 'c'", **options)
    check_scores_again(result, tmp_path, cli, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize(("run", "options"), [("inria-2024-can", {}), ("gsplat-can", {"iteration": 149})])
def test_the_command_scores_an_unsaved_run_again(data, tmp_path, cli, monkeypatch, run, options):
    shutil.copytree(data / "trainer-runs" / run, tmp_path / run)
    check_scores_again(evaluate(tmp_path / run / "run", metrics="psnr", **options), tmp_path, cli, monkeypatch)


def test_the_command_asks_for_distant_folders_and_for_the_users_transform(tmp_path):
    inputs = {"prediction": {"path": "/scratch/alice/renders"}, "truth": {"path": "/scratch/alice/garden"}}
    result = replace(result_of(psnr=[20], inputs=inputs), decisions={"world_frame": Decision("matrix", "flag")})
    command = view_command(Group([result], [None]), tmp_path / "page.html")
    assert command.start.startswith("splatscore eval …/renders …/garden ")
    assert "real folders" in command.instruction
    assert "--transform=YOUR_TRANSFORM" in command.start
