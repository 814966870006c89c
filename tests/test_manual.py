"""The manual's examples run and print what it shows, its links work, and its generated pages are current."""

import re
import runpy
import shutil

import pytest

from tests.support.manual import EXAMPLE, ROOT, run_examples

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
SHOWN_OUTPUT = re.compile(r"^```sh\n((?:(?!^```).)*)^```\n\n```output\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def words_of(text):
    """The words, with each number cut to one decimal, since the last digits depend on the processor."""
    return " ".join(re.sub(r"(\.\d)\d+|truth:\w+|─+", r"\1", text).split())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=page_id)
def test_the_examples_run(page, demo_workplace, vgg_file, request):
    printed = run_examples(read(page), demo_workplace, request)
    for code, shown in SHOWN_OUTPUT.findall(read(page)):
        missing = [line for line in shown.splitlines() if words_of(line).strip("… ") not in words_of(printed[code])]
        assert missing == [], printed[code]


@pytest.mark.slow
def test_the_generated_pages_are_current():
    script = runpy.run_path(str(ROOT / "scripts/write_reference.py"))
    stale = [name for name, page in script["PAGES"].items() if read(script["FOLDER"] / name) != page()]
    assert stale == [], "Run python scripts/write_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
