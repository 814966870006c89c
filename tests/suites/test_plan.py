"""Suite files: what they expand to, and how a bad one is refused before any work."""

import pytest

from splatscore import suite
from splatscore.formats.suite_file import read_suite
from splatscore.model.benchmarks import BENCHMARKS
from splatscore.model.suite import Method, SceneSet
from splatscore.protocol.presets import PRESETS
from splatscore.suites.plan import plan_cells, plan_shared_settings
from tests.support.suites import suite_of

TOP = 'metrics = "psnr"\n'
DATASET = '[datasets.toy]\ntruth = "truth/{scene}"\n'
METHOD = '[methods.base]\nprediction = "renders/base/{scene}-0"\n'
OTHER = '[methods.other]\nprediction = "renders/worse/{scene}-0"\n'
GOOD = TOP + DATASET + METHOD
TRAINED = 'prediction = "runs/{scene}"\ntrain = ["python", "{method}"]\n'

BAD = [
    (GOOD + '[methods.blank]\nprediction = ""', "methods.blank.prediction: it is empty"),
    ("", "methods: there are none"),
    (METHOD, "datasets: there are none"),
    (GOOD + '[methods.other]\nprediction = { s0 = "renders/worse/s0-0" }', "there is no path for s1"),
    ('published = "3dsg"\n' + GOOD, "Unknown published method '3dsg'. Did you mean 3dgs"),
    (TOP + METHOD + DATASET + 'surface = "truth"', "datasets.toy.surface: a surface is scored by the rules"),
    (GOOD + "x = [", "cannot be read as TOML"),
    ('protocl = "brush"\n' + GOOD, "protocl: Unknown key 'protocl'. Did you mean protocol"),
    ('protocol = "inira-2023"\n' + GOOD, "protocol: Unknown"),
    (GOOD.replace('"psnr"', '["psnr", "sim"]'), "metrics: Unknown metric 'sim'"),
    ('baseline = "bsae"\n' + GOOD, "baseline: Unknown method 'bsae'. Did you mean base"),
    ('regions = ["edge"]\n' + GOOD, "regions: Unknown region 'edge'"),
    ("extras = { dept = true }\n" + GOOD, "extras: Unknown key 'dept'"),
    ("extras = { regions = 3 }\n" + GOOD, "extras: "),
    ("extras = { labels = 3 }\n" + GOOD, "extras: "),
    ("seeds = 3\n" + GOOD, "seeds: Expected `array`, got `int`"),
    ("seeds = [0, 0]\n" + GOOD, "seeds: 0 is there 2 times"),
    ("seeds = []\n" + GOOD, "seeds: there are none"),
    ("seeds = [0, 1]\n" + GOOD, "methods.base.prediction: "),
    (f"seeds = {list(range(40_000))}\n" + GOOD, "120,000 cells, and the limit"),
    ('output = "train.py"\n' + GOOD, "output: "),
    ('output = "a\\u0000b"\n' + GOOD, "output: "),
    (GOOD + 'baseline = "base"', "methods.base.baseline: this key is for the whole suite"),
    (GOOD + "set = { quantiser = 7 }", "methods.base.set: Unknown value of quantiser"),
    (GOOD + '[set]\nsplit = "tset"', "set: Unknown split 'tset'"),
    (
        GOOD + 'train = "python train.py"',
        "methods.base.train: Expected `array`, got `str`. Write the command as a list",
    ),
    (GOOD + 'train = ["python train.py"]', "methods.base.train: 'python train.py' is not a program"),
    (GOOD + "train = []", "methods.base.train: this is not a command"),
    (GOOD + 'train = ["python", "{scen}"]', "methods.base.train: Unknown placeholder '{scen}'. Did you mean {scene}"),
    (GOOD + 'train = ["python", "{model.parent}"]', "methods.base.train: Unknown placeholder"),
    (GOOD + "factors = { a = 1 }", "methods.base.factors: Expected `bool`"),
    (GOOD + "factors = { a = true }\n" + OTHER + "factors = { b = true }", "methods.base.factors: b is not set"),
    (GOOD + "factors = { a = true }\n" + OTHER + "factors = { a = true }", "methods.other.factors: base has the same"),
    (GOOD + OTHER.replace("other", "Base"), "methods: base is there 2 times"),
    (GOOD + OTHER.replace("other", '".."'), "methods: '..' cannot name a folder"),
    (GOOD + OTHER.replace("other", "v1.5"), "needs quotes"),
    (GOOD + "[methods.other]", "methods.other.prediction: missing"),
    (TOP + DATASET + '[[methods]]\nprediction = "x"', "methods: each needs a table of its own"),
    (TOP + DATASET + f"[methods.a]\n{TRAINED}[methods.b]\n{TRAINED}", "would both write"),
    (GOOD.replace("{scene}-0", "s0-0"), "Put {scene} in it"),
    (GOOD.replace("renders", "rendres"), "methods.base.prediction: none is there"),
    (GOOD.replace("truth/", "turth/"), "datasets.toy.truth: no folder matches"),
    (TOP + METHOD + DATASET + 'benchmark = "mipnerf360"', "mipnerf360-9 or mipnerf360-7"),
    (TOP + METHOD + DATASET + 'benchmark = "llff"', "datasets.toy.truth: no scene is there"),
    (TOP + METHOD + DATASET + 'benchmark = "llff"\nscenes = ["lego"]', "datasets.toy.scenes: Unknown scene of llff"),
    (
        TOP + METHOD + '[datasets.toy]\ntruth = "truth/s0"\nscenes = ["s0", "s1"]',
        "every scene would have this one truth",
    ),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_file_is_refused_with_its_key_before_any_work(cli, project, text, message):
    file = project / "paper.toml"
    file.write_text(text)
    outcome = cli("suite", file)
    assert (outcome.status, outcome.out) == (2, "")
    assert f"{file}: " in outcome.err
    assert message in outcome.err
    assert not (project / "paper-results").exists()


def test_an_unknown_stage_is_refused(cli, project):
    assert "Did you mean train" in cli("suite", project / "paper.toml", "--skip", "training").err


def test_a_file_as_windows_saves_it_reads_the_same(project):
    (project / "clean.toml").write_text(GOOD)
    windows = GOOD.replace("/", "\\").replace('"', "'").replace("\n", "\r\n")
    (project / "windows.toml").write_bytes(windows.encode("utf-8-sig"))
    clean, other = ([cell.mean for cell in suite(project / name).cells] for name in ("clean.toml", "windows.toml"))
    assert clean == other
    assert len(clean) == 3


def test_numbers_need_no_quotes_in_commands_and_scenes(tmp_path):
    (tmp_path / "s.toml").write_text(GOOD + 'train = ["t", 30_000, 0.2]\n[datasets.scans]\nscenes = [24, 37]')
    read = read_suite(tmp_path / "s.toml")
    assert (read.methods["base"].train, read.datasets["scans"].scenes) == (["t", "30000", "0.2"], ["24", "37"])


def test_any_name_stays_inside_the_output(project):
    names = ["../../up", "a/b", "a%2Fb", "C:\\x"]
    answer = suite(suite_of(project, {name: Method(prediction="renders/base/{scene}-0") for name in names}))
    folders = {cell.result.resolve().parents[1] for cell in answer.cells if cell.scene == "s0"}
    assert len(folders) == 4
    assert {folder.parent for folder in folders} == {answer.output / "cells/toy/s0"}


def test_the_benchmarks_have_their_published_scenes():
    counts = {name: len(benchmark.scenes) for name, benchmark in BENCHMARKS.items()}
    assert list(counts.values())[:8] == [9, 7, 2, 2, 8, 8, 15, 6]
    assert (counts["dtu-3-views"], counts["llff-3-views"], counts["d-nerf"]) == (15, 8, 8)
    assert BENCHMARKS["mipnerf360-9"].scenes.keys() - BENCHMARKS["mipnerf360-7"].scenes.keys() == {
        "flowers",
        "treehill",
    }


@pytest.mark.parametrize(
    ("benchmark", "scene", "arguments"),
    [
        ("mipnerf360-9", "treehill", ["images_4", "1"]),
        ("mipnerf360-7", "kitchen", ["images_2", "1"]),
        ("deep-blending", "playroom", ["images", "1"]),
        ("dtu", "scan122", ["images", "2"]),
        ("llff-3-views", "fern", ["images_8", "1"]),
        ("dtu-3-views", "scan8", ["images", "4"]),
    ],
)
def test_a_command_gets_each_scenes_resolution(tmp_path, benchmark, scene, arguments):
    method = Method(prediction="runs/{scene}", train=["train", "{truth}", "{images}", "{resolution}"])
    stated = suite_of(tmp_path, {"m": method}, datasets={"d": SceneSet(truth="data/{scene}", benchmark=benchmark)})
    commands = {cell.scene: cell.commands for cell in plan_cells(stated, plan_shared_settings(stated, (), "cpu"))}
    assert commands[scene]["train"] == ["train", str(tmp_path / "data" / scene), *arguments]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_brings_its_preset_and_metrics(tmp_path, name):
    benchmark = BENCHMARKS[name]
    scene_set = SceneSet(benchmark=name, scenes=list(benchmark.scenes) or ["any"])
    stated = suite_of(tmp_path, {"m": Method(prediction="runs/{scene}")}, datasets={"d": scene_set}, metrics=None)
    cell = plan_cells(stated, plan_shared_settings(stated, (), "cpu"))[0]
    assert (cell.protocol, cell.metrics) == (benchmark.protocol or "standard", PRESETS[cell.protocol].metrics)
