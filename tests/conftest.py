"""Fixtures for the whole suite."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import splatscore
from splatscore.cli.main import main
from splatscore.model.errors import UnavailableError

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
# No test downloads AlexNet. One that needs it without the shared folder fails with the name of this file.
os.environ.setdefault("SPLATSCORE_WEIGHTS_ALEX", str(SHARED / "data/weights/alexnet.safetensors"))


@pytest.fixture(scope="session")
def data():
    """Real checkpoints, runs and datasets, which cannot be shipped with the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real inputs in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def golden(data):
    """What the peers' own code made of those inputs."""
    return SHARED / "golden"


@pytest.fixture(scope="session")
def cases(data):
    """Small inputs that are easy to score wrongly, each with its right result."""
    return SHARED / "cases"


@pytest.fixture(scope="session")
def vgg_file():
    from splatscore.metrics.lpips.weights import locate_weights

    try:
        return locate_weights("vgg")
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """What the demo writes. It is shared, so no test may change its files."""
    folder = tmp_path_factory.mktemp("demo") / "splatscore-demo"
    splatscore.demo(folder, no_lpips=True)
    return folder


@pytest.fixture
def demo_workplace(demo_folder, tmp_path):
    """A new folder that holds a copy of the demo, as the manual's examples expect."""
    return shutil.copytree(demo_folder, tmp_path / "work/splatscore-demo").parent


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        """Standard output as strict JSON."""
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process: `cli("eval", renders, truth, "--json")`."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
