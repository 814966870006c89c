import functools

import pytest

from splatscore import evaluate
from tests.support.runs import write_capture


@pytest.fixture(scope="session")
def capture(tmp_path_factory):
    """Shared, so no test may change its files."""
    return write_capture(tmp_path_factory.mktemp("capture") / "garden")


@pytest.fixture
def score():
    return functools.partial(evaluate, metrics="psnr")
