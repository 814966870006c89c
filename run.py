"""Set up a private environment in .venv, and run something in it. Needs only Python 3.10 or later.

python run.py demo [OPTIONS]    any splatscore command, such as the demo
python run.py quick [OPTIONS]   the quick tests
python run.py test [OPTIONS]    all the tests
python run.py lint              ruff, mypy and import-linter
python run.py docs              build the manual into site/
python run.py bench [NAME ...]  the benchmarks
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTEST = ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
TASKS = {
    "quick": ("test-quick", [[*PYTEST, "-m", "not slow"]]),
    "test": ("test-quick,test", [PYTEST]),
    "lint": ("test-quick,test,lint", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "docs": ("docs", [["mkdocs", "build", "--strict"]]),
    "bench": ("test-quick,test,bench", [["python", "-m", "benchmarks"]]),
}


def install(extras: str) -> None:
    """Install the project with these extras, once for each state of pyproject.toml."""
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()[:16]
    stamp = ENVIRONMENT / f"installed-{state}"
    if stamp.exists():
        return
    print("Installing into .venv (once).", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    project = f".[{extras}]" if extras else "."
    if subprocess.call([PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--editable", project], cwd=ROOT):
        sys.exit("The installation failed, for the reason above.")
    stamp.touch()


def main(arguments: list[str]) -> int:
    if not arguments or sys.version_info[:2] < (3, 10):
        sys.exit(__doc__)
    if arguments[0] not in TASKS:
        install("")
        return subprocess.call([PROGRAMS / "python", "-m", "splatscore", *arguments])
    extras, commands = TASKS[arguments[0]]
    install(extras)
    statuses = [subprocess.call([PROGRAMS / program, *rest, *arguments[1:]], cwd=ROOT) for program, *rest in commands]
    return next(filter(None, statuses), 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
