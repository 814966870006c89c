"""Timing splatscore beside a peer, in one run and on the same cores."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"


@dataclass
class Row:
    """One comparison. The figures are seconds, unless `unit` says otherwise."""

    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: str = ""
    unit: str = "s"

    def __str__(self):
        def figure(value):
            return f"{value * 1e3:.3g} ms" if self.unit == "s" and value < 0.9995 else f"{value:.4g} {self.unit}"

        against = f"{self.peer}: {figure(self.theirs)} | {self.theirs / self.ours:.3g}x" if self.theirs else " | "
        return f"| {self.work} | {figure(self.ours)} | {against} | {self.target} |"


def race(*contenders, rounds=5, warm=True):
    """Each function's median seconds. They take turns, so that a noisy moment falls on all alike."""
    for contender in contenders if warm else ():
        contender()
    times = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, taken in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            taken.append(time.perf_counter() - start)
    return [median(taken) for taken in times]


def run_process(*command, **environment):
    """(seconds, peak MB) of a whole process, which must succeed."""
    # A child's peak starts at its parent's size, so a small launcher stands between this process and it.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    done = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, command)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak


def run_splatscore(*arguments, **environment):
    return run_process(sys.executable, "-m", "splatscore", *arguments, **environment)
