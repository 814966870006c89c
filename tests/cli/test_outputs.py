"""`--report`, `-o` and `--format`, on every command that has them."""

import html
import json
import re

import numpy as np
import pytest

import splatscore
from tests.support.scenes import noisy, textured, write_folder

TABLE = "method,f,step,seconds,psnr\na,0,1,5,20\na,0,2,9,25\nb,1,1,4,21\nb,1,2,7,26.5\n"
STATISTICS = {"compare": {}, "ablate": {"factors": "f"}, "curves": {}, "pareto": {}}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def headline(page):
    return html.unescape(re.search(r"<h1[^>]*>(.*?)</h1>", page.read_text(), re.DOTALL)[1])


def check_page(cli, folder, *arguments):
    """The page of `--report` says what `report` makes of the saved answer."""
    answer = cli(*arguments, "--json", "--report", folder / "direct.html").json
    (folder / "answer.json").write_text(json.dumps(answer))
    made = splatscore.report(folder / "answer.json", output=folder / "later.html")
    assert headline(folder / "direct.html") == made.headline


@pytest.mark.parametrize("command", STATISTICS)
def test_python_saves_what_the_command_line_prints(cli, tmp_path, table, command):
    function, options = getattr(splatscore, command), STATISTICS[command]
    for suffix, form in {"json": "json", "csv": "csv", "md": "markdown", "tex": "latex"}.items():
        printed = cli(command, table, *flags(options), "--format", form).out
        function(table, output=tmp_path / f"a.{suffix}", **options)
        function(table, output=tmp_path / "b.txt", format=form, **options)
        assert "\n" in printed and (tmp_path / f"a.{suffix}").read_text() == (tmp_path / "b.txt").read_text() == printed
    with pytest.raises(splatscore.InputError, match="never overwritten"):
        function(table, output=table, **options)
    assert table.read_text() == TABLE


@pytest.mark.parametrize("command", STATISTICS)
def test_a_table_gives_a_page(cli, tmp_path, table, command):
    check_page(cli, tmp_path, command, table, *flags(STATISTICS[command]))


def test_a_surface_gives_a_page(cli, tmp_path):
    points = np.random.default_rng(0).random((50, 3))
    np.save(tmp_path / "a.npy", points)
    np.save(tmp_path / "b.npy", points + 0.01)
    check_page(cli, tmp_path, "geometry", tmp_path / "a.npy", tmp_path / "b.npy")


def test_a_split_and_a_profile_give_pages(cli, tmp_path, data):
    lego = data / "checkpoints/lego-gsplat"
    check_page(cli, tmp_path, "split", data / "datasets/fox-instant-ngp")
    check_page(cli, tmp_path, "profile", lego / "lego.ply", "--size=64x48", "--views=2", "--repeats=1")


def test_a_comparison_pictures_folders_saved_results_and_results_in_memory(cli, tmp_path):
    truth = {f"r_{seed}": textured(seed=seed) for seed in range(4)}
    write_folder(tmp_path / "truth", truth)
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder, noise in zip(folders, (9, 4), strict=True):
        write_folder(folder, {name: noisy(image, 0, noise) for name, image in truth.items()})
    options = {"truth": tmp_path / "truth", "metrics": "psnr"}
    results = [splatscore.evaluate(folder, output=f"{folder}.json", **options) for folder in folders]
    pages = [tmp_path / f"{number}.html" for number in range(3)]
    assert cli("compare", *folders, *flags(options), "--report", pages[0]).status == 0
    assert cli("compare", *(f"{folder}.json" for folder in folders), "--report", pages[1]).status == 0
    splatscore.compare(*results, report=pages[2])
    for page in pages:
        assert headline(page).startswith("b is better than a") and "data:image/webp" in page.read_text()


@pytest.mark.parametrize("command", ["render", "profile"])
@pytest.mark.parametrize("flag", [("--use", "renders"), ("--cameras", "data")])
def test_a_flag_that_would_be_ignored_is_refused(cli, tmp_path, command, flag):
    outcome = cli(command, "model.ply", "-o", tmp_path / "out.json", *flag)
    assert outcome.status == 2 and f"unrecognized arguments: {flag[0]}" in outcome.err
