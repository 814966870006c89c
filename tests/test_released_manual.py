"""A program that follows the manual of release 0.1.0 keeps working."""

import shutil
import subprocess

import pytest

from tests.support.manual import EXAMPLE, ROOT, run_examples

RELEASE = "1536cf8"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8").stdout


def released_pages():
    names = git("ls-tree", "--name-only", RELEASE, "README.md", "docs/").split() if shutil.which("git") else []
    pages = {name: git("show", f"{RELEASE}:{name}") for name in names if name.endswith(".md")}
    return [pytest.param(text, id=name) for name, text in pages.items() if EXAMPLE.search(text)]


@pytest.mark.parametrize("text", released_pages())
def test_the_released_examples_run(text, demo_workplace, vgg_file, request):
    run_examples(text, demo_workplace, request)
