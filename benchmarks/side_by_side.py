"""Time this checkout beside another one: `python -m benchmarks.side_by_side PATH [PART ...]`.

PATH is the root of the other checkout, which runs in the same Python environment. The two take turns, and every
score must agree. All parts together take about three minutes on two idle cores. A busy machine makes
the figures meaningless, most of all those of `first_run` and `serial_share`, which need a second core.
"""

import contextlib
import json
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import splatscore
from benchmarks.harness import DATA, Row, race

HERE = Path(__file__).resolve().parents[1]
LEGO = DATA / "checkpoints/lego-gsplat"
CHECKPOINT = LEGO / "lego.ply", LEGO
RUN = DATA / "runs/kitchen-corgs/kitchen_15"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+popcnt,+movbe"}
WORKER = """
import os, sys, numpy, splatscore
for line in sys.stdin:
    os.environ["SPLATSCORE_THREADS"], path = line.rstrip("\\n").split(",", 1)
    print(splatscore.evaluate(*numpy.load(path), metrics="lpips").mean["lpips"], flush=True)
"""


def environment(checkout, **variables):
    return os.environ | {"PYTHONPATH": str(checkout / "src")} | variables


def command(checkout, *arguments, **variables):
    words = [sys.executable, "-m", "splatscore", *map(str, arguments), "--json"]
    done = subprocess.run(words, env=environment(checkout, **variables), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def save_pairs(path, height, width, count):
    """Save `count` pairs cut from a real run's renders and ground truth, as (2, count, H, W, 3)."""
    pairs, canvases = [], sorted(DATA.glob("runs/book-gsplat/**/val_step6999_*.png"))
    for index in range(count):
        truth, render = np.split(np.asarray(Image.open(canvases[index % len(canvases)]).convert("RGB")), 2, axis=1)
        images = np.pad([render, truth], [(0, 0), (0, width), (0, height), (0, 0)], mode="symmetric").swapaxes(1, 2)
        shift = index // len(canvases) * 256
        pairs.append(images[:, shift : shift + height, shift : shift + width])
    np.save(path, np.stack(pairs, axis=1))
    return path


@contextlib.contextmanager
def lpips_worker(checkout, **variables):
    """Give a function that scores a file of pairs in a lasting process, so that start-up is not timed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WORKER], env=environment(checkout, **variables), **pipes) as worker:

        def score(path, threads=""):
            print(f"{threads},{path}", file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        yield score


def lpips(other, folder, label="", rounds=3, **variables):
    cases = [("one pair of 0.7 MP", 716, 1000, 1, "1.3x"), ("one pair of 2 MP", 1080, 1920, 1, "1.3x")]
    cases.append(("20 pairs of 256×256", 256, 256, 20, "1.5x"))
    with lpips_worker(HERE, **variables) as ours, lpips_worker(other, **variables) as theirs:
        for work, height, width, count, target in cases:
            path = save_pairs(folder / "pairs.npy", height, width, count)
            assert abs(ours(path) - theirs(path)) < 1e-6
            times = race(partial(ours, path), partial(theirs, path), rounds=rounds, warm=False)
            yield Row(f"LPIPS-VGG{label}, {work}", times[0], "other", times[1], target)


def avx2(other, folder):
    if platform.machine() in {"x86_64", "AMD64"}:
        yield from lpips(other, folder, " with AVX2 only", 1, **AVX2, NUMBA_CACHE_DIR=str(folder / "avx2"))


def first_run(other, folder):
    arguments = "eval", *CHECKPOINT, "--protocol", "inria-2023", "--split", "every-100"
    runs = [partial(command, each, *arguments, NUMBA_CACHE_DIR=str(folder / "cold")) for each in (HERE, other)]
    cold, warm = (np.array(race(*runs, rounds=1, warm=False)) for _ in range(2))
    ours, theirs = cold - warm
    yield Row("The wait for compiling on the first `eval`", ours, "other", theirs, "2x")


def plain_eval(other, _):
    for work, inputs in ("a checkpoint", CHECKPOINT), ("a run", [RUN, "--allow-missing"]):
        for metrics, rounds in ("psnr,ssim", 3), ("psnr,ssim,lpips", 1):
            runs = [partial(command, each, "eval", *inputs, "--metrics", metrics) for each in (HERE, other)]
            ours, theirs = (run()["mean"] for run in runs)
            assert all(abs(ours[name] - theirs[name]) < 1e-6 for name in theirs), (ours, theirs)
            ours, theirs = race(*runs, rounds=rounds, warm=False)
            yield Row(f"`eval` of {work}, {metrics}", ours, "other", theirs, "1x")


def match(other, _):
    (plain,) = race(partial(command, HERE, "eval", *CHECKPOINT, "--metrics", "psnr,ssim"), rounds=3)
    runs = [partial(command, each, "audit", *CHECKPOINT, "--match", "psnr=27.51") for each in (HERE, other)]
    runs[0]()
    ours, theirs = race(*runs, rounds=1, warm=False)
    yield Row("`audit --match psnr=27.51` on lego", ours, "other", theirs)
    yield Row("The same, against `eval` of PSNR and SSIM", ours / plain, "other", theirs / plain, "6", "evaluations")
    ours, plain = race(
        partial(splatscore.audit, *CHECKPOINT, match="psnr=27.51"),
        partial(splatscore.evaluate, *CHECKPOINT, metrics="psnr,ssim"),
        rounds=3,
    )
    yield Row("The same inside one process", ours / plain, unit="evaluations")


def serial_share(_, folder):
    """Amdahl's law, which also counts as serial any time that the cores lose by sharing caches and memory."""
    cores = min(os.cpu_count(), 8)
    if cores > 1:
        path = save_pairs(folder / "pairs.npy", 520, 780, 2 * cores)
        with lpips_worker(HERE) as score:
            score(path, cores)
            one, many = race(partial(score, path, 1), partial(score, path, cores), rounds=3, warm=False)
        share = (cores * many / one - 1) / (cores - 1)
        yield Row(f"Serial share of scoring, from 1 and {cores} threads", 100 * share, target="3 %", unit="%")


PARTS = {part.__name__: part for part in (plain_eval, lpips, avx2, first_run, match, serial_share)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1], "src/splatscore").is_dir() or not {*sys.argv[2:]} <= PARTS.keys():
        sys.exit(f"Give the root of another checkout of splatscore, and optionally some of: {', '.join(PARTS)}.")
    print("| Work | This checkout | The other | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or PARTS:
            for row in PARTS[name](Path(sys.argv[1]).resolve(), Path(scratch)):
                print(row, flush=True)
