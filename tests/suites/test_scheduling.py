"""The same cells on a real Dask cluster, on loopback."""

import contextlib
import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from splatscore import InputError, suite
from splatscore.model.suite import Method, SceneSet
from splatscore.suites import scheduling
from tests.support.suites import calls, did, saved, suite_of, trained, wait_for, write_project

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")]


@contextlib.contextmanager
def local_cluster(folder, **options):
    import dask

    # Dask serves its health pages over HTTP even without a dashboard, so those addresses are loopback too.
    options |= {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 60}
    options |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 1}}
    with (
        dask.config.set({"temporary-directory": str(folder)}),
        distributed.LocalCluster(threads_per_worker=1, **options) as running,
    ):
        yield running


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask"), n_workers=2) as running:
        yield running


def scores(answer):
    return [(cell.method, cell.scene, cell.status, cell.mean, cell.signature) for cell in answer.cells]


def test_a_killed_worker_changes_no_result(cluster, project, tmp_path):
    methods = {"mine": trained(), "better": saved(), "absent": Method(prediction="nowhere/{scene}")}
    hold = project / "hold-s1-0"
    hold.touch()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(suite, suite_of(project, methods), scheduler=cluster.scheduler_address)
        try:
            worker = int(wait_for(project / "runs/s1-0/started").split()[0])
            assert worker in [nanny.pid for nanny in cluster.workers.values()]
            os.kill(worker, signal.SIGKILL)
        finally:
            hold.unlink()
        remote = running.result()
    assert calls(project).count("s1-0") == 2
    local = suite(suite_of(write_project(tmp_path / "local"), methods))
    assert scores(remote) == scores(local)
    assert len(remote.failed) == 3
    assert [method.mean for method in remote.datasets[0].methods] == [
        method.mean for method in local.datasets[0].methods
    ]
    assert len(did(suite(suite_of(project, methods)), "score", "reused")) == 6


def test_a_cell_that_kills_every_worker_fails_alone(cluster, project):
    fatal = [sys.executable, "-S", "-c", "import os; os.kill(os.getppid(), 9)"]
    methods = {"base": saved(), "fatal": Method(prediction="runs/{scene}", train=fatal)}
    stated = suite_of(project, methods, datasets={"toy": SceneSet(truth="truth/s0")})
    base, fatal = suite(stated, scheduler=cluster).cells
    assert (base.status, fatal.stages) == ("done", {"train": "failed"})
    assert "KilledWorker" in fatal.error


def test_an_address_where_nothing_answers_is_refused(project, monkeypatch):
    monkeypatch.setattr(scheduling, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            suite(suite_of(project), scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_a_cluster_that_goes_away_ends_the_run(project, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "_CONNECT_SECONDS", 2)
    with ThreadPoolExecutor(1) as pool:
        with local_cluster(tmp_path, n_workers=0) as empty:
            running = pool.submit(suite, suite_of(project), scheduler=empty.scheduler_address)
            while len(empty.scheduler.tasks) < 3 and not running.done():
                time.sleep(0.02)
        with pytest.raises(InputError, match="cluster has gone"):
            running.result()
