import pytest

from splatscore import read_splats


@pytest.fixture
def read(tmp_path):
    """Reads bytes as a checkpoint of that name."""

    def run(name, data):
        (tmp_path / name).write_bytes(data)
        return read_splats(tmp_path / name)

    return run
