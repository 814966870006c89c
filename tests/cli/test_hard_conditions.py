"""Interruptions, broken disks, odd terminals and odd callers: each ends in a right result or a clear message."""

import errno
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import splatscore
from splatscore.cli.main import COMMANDS
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
pytestmark = pytest.mark.slow


def start(*arguments, stdout=subprocess.PIPE, **environment):
    command = [sys.executable, "-m", "splatscore", *map(str, arguments)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | environment, encoding="utf-8", **streams)


@pytest.fixture
def pair(tmp_path):
    truth = {"vüe [red]\x1b[2J": textured(0), "b": textured(1)}
    renders = {name: noisy(image, 0) for name, image in truth.items()}
    return write_folder(tmp_path / "renders", renders), write_folder(tmp_path / "truth", truth), "--metrics", "psnr"


def test_help_imports_nothing_heavy():
    program = (
        "import contextlib, sys; from splatscore.cli.main import COMMANDS, main; main([])\n"
        "for command in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): main([command, '--help'])\n"
        "print({'numba', 'scipy', 'torch', 'matplotlib'} & sys.modules.keys())"
    )
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert out.endswith("set()\n")
    assert all(f"usage: splatscore {command}" in out for command in COMMANDS)


@pytest.mark.parametrize(("flags", "unwanted"), [([], []), (["--json", "--quiet"], ["rich"])], ids=["table", "json"])
def test_a_plain_eval_imports_only_what_it_uses(tmp_path, flags, unwanted):
    model = write_blender_scene(tmp_path, test_views=1, train_views=1)
    program = (
        "import sys; from splatscore.cli.main import main; assert main(sys.argv[1:]) == 0\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", program, "eval", model, tmp_path, "--metrics", "psnr,ssim", *flags]
    for _ in range(2):  # The first run may have to compile its kernels.
        loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    ours = "alignment analysis stats formats.protection reporting.page scoring.extra_scores scene.feed_forward"
    libraries = {
        "jinja2",
        "matplotlib",
        "torch",
        "pandas",
        "scipy.spatial",
        "scipy.ndimage",
        "numba.np.arrayobj",
        *unwanted,
    }
    assert "splatscore.scoring.loop" in loaded
    assert {*libraries, *(f"splatscore.{name}" for name in ours.split())}.isdisjoint(loaded)


def test_every_command_is_a_function():
    assert all(callable(getattr(splatscore, {"eval": "evaluate"}.get(command, command))) for command in COMMANDS)


@posix
def test_ctrl_c_leaves_only_whole_files(tmp_path):
    model = write_blender_scene(tmp_path / "scene", test_views=1, train_views=1, width=400, height=400)
    listing = json.loads((model.parent / "transforms_test.json").read_text())
    for number in range(1, 3000):
        os.link(model.parent / "test/r_0.png", model.parent / f"test/r_{number}.png")
        listing["frames"].append({**listing["frames"][0], "file_path": f"test/r_{number}"})
    (model.parent / "transforms_test.json").write_text(json.dumps(listing))
    process = start("render", model, model.parent, "-o", tmp_path / "out")
    while process.poll() is None and not any(tmp_path.glob("out/*.png")):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 130 and err.endswith("Interrupted.\n") and "Traceback" not in err
    written = list((tmp_path / "out").iterdir())
    assert len(written) < 3000 and len({file.read_bytes() for file in written}) == 1


def test_a_full_disk_keeps_the_old_result(cli, pair, tmp_path, monkeypatch):
    (tmp_path / "out.json").write_text("old")

    def fill_up(path, data):
        with path.open("wb") as file:
            file.write(data[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    outcome = cli("eval", *pair, "-o", tmp_path / "out.json")
    assert outcome.status == 2 and "out.json: cannot be written (No space left" in outcome.err
    assert [file.read_text() for file in tmp_path.iterdir() if file.is_file()] == ["old"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output(pair):
    with Path("/dev/full").open("w") as full:
        process = start("eval", *pair, "--json", stdout=full)
        err = process.communicate()[1]
    assert process.returncode == 2 and "No space left" in err and "Exception" not in err


@posix
@pytest.mark.parametrize("closing", [">&-", "2>&-", ">&- 2>&-"])
def test_closed_streams_still_give_the_file(pair, tmp_path, closing):
    command = [sys.executable, "-m", "splatscore", "eval", *pair, "-o", tmp_path / "out.json"]
    done = subprocess.run(["sh", "-c", f'exec "$@" {closing}', "sh", *command], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr
    assert len(splatscore.load_result(tmp_path / "out.json").views) == 2


@posix
@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_broken_pipe_is_not_taken_for_a_failed_gate(pair, form):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("eval", *pair, *form, stdout=writer)
    os.close(writer)
    err = process.communicate()[1]
    assert process.returncode == 141 and "Traceback" not in err and "Exception" not in err


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("words", "offered"),
    [("ev", "eval"), ("eval a --allow", "--allow-missing"), ("eval a --protocol inria-202", "inria-2023")],
)
def test_bash_completes_commands_flags_and_presets(cli, tmp_path, words, offered):
    (tmp_path / "completion.sh").write_text(cli("--completion", "bash").out)
    program = (
        f"source completion.sh; COMP_WORDS=(splatscore {words}); COMP_CWORD={len(words.split())}; "
        '_shtab_splatscore; echo "${COMPREPLY[@]}"'
    )
    assert (
        offered in subprocess.run(["bash", "-c", program], cwd=tmp_path, capture_output=True, text=True).stdout.split()
    )


def test_a_read_only_folder_is_refused_before_any_work(cli, tmp_path, monkeypatch):
    # Permissions do not bind root, who runs many test machines.
    monkeypatch.setattr(os, "access", lambda *_: False)
    outcome = cli("eval", tmp_path / "absent", "-o", tmp_path / "out.json")
    assert outcome.status == 2 and "not a writable folder" in outcome.err


def test_two_runs_share_a_cold_cache_that_a_third_then_uses(pair, tmp_path):
    def run():
        return start("eval", *pair, "--json", NUMBA_CACHE_DIR=str(tmp_path / "cache"))

    first, second = (process.communicate() for process in [run(), run()])
    third = run().communicate()
    assert json.loads(first[0]) == json.loads(second[0]) == json.loads(third[0])
    assert "Compiling kernels" in first[1] + second[1] and "Compiling" not in third[1]
    assert not list(Path(splatscore.__file__).parent.rglob("*.nbc")), "an install may be read-only"


@posix
def test_names_stay_text_in_an_ascii_locale_without_a_terminal(pair):
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    out, err = start("eval", *pair, **plain).communicate()
    assert out.isascii() and "[red]" in out and "\x1b" not in out and "Traceback" not in err
    in_ascii = json.loads(start("eval", *pair, "--json", **plain).communicate()[0])
    assert in_ascii["mean"] == splatscore.evaluate(*pair[:2], metrics="psnr").mean


def scores_of(model):
    return splatscore.evaluate(model, model.parent, metrics="psnr,ssim").views


def test_calls_from_threads(tmp_path):
    model = write_blender_scene(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scores_of, [model] * 8)) == [scores_of(model)] * 8


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_workers_forked_after_use(tmp_path):
    model = write_blender_scene(tmp_path)
    expected = scores_of(model)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(scores_of, [model] * 4).get(60) == [expected] * 4
