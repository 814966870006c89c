import pytest

from tests.support.suites import write_project


@pytest.fixture
def project(tmp_path):
    """In a folder whose name a shell or a glob would stumble on."""
    return write_project(tmp_path / "my [paper] é")


@pytest.fixture(autouse=True)
def _no_page(request, monkeypatch):
    """Drawing the report would take most of these tests' time, so only those that ask for `page` do it."""
    if "page" not in request.fixturenames:
        monkeypatch.setattr("splatscore.suites.publishing.write_report", lambda *_: [])


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("splatscore.suites.table.cells.default_cache", lambda: folder)


@pytest.fixture
def page():
    """Lets the suite write its report."""
