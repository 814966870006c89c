"""The page in headless Chromium. Every test also fails on a console message or a request."""

import io
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from splatscore import Finding, report
from tests.support.reports import scored_methods

playwright = pytest.importorskip("playwright.sync_api")

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--no-first-run", "--disable-sync"])


@pytest.fixture
def visit(browser):
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page, opened, trouble = context.new_page(), [], []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("data:", *opened)) or trouble.append(request.url))

    def go(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield go
    context.close()
    assert not trouble


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    return report(*scored_methods(folder, {"A": 40, "B": 2, "C": 20}, views=12), output=folder / "page.html")


def press(page, name):
    page.locator(".viewer").get_by_role("button", name=name, exact=True).click()


def seen(locator):
    return np.asarray(PIL.Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def test_the_table_starts_worst_first_and_sorts(visit, compared):
    page = visit(compared.path)

    def column(number):
        return page.locator(f".sortable tbody td:nth-child({number})").all_inner_texts()

    assert column(2) == sorted(column(2), key=float)
    headings = page.locator(".sortable thead button")
    headings.nth(0).click()
    assert column(1) == [f"v{k}" for k in range(12)]
    headings.nth(2).click()
    headings.nth(2).click()
    assert column(3) == sorted(column(3), key=float, reverse=True)


def test_views_and_layers_can_be_chosen(visit, compared):
    page = visit(compared.path)
    captions = page.locator(".stage figcaption b")
    assert captions.all_inner_texts() == ["Ground truth", "A", "B", "C"]
    assert not page.locator(".viewer .scale").is_visible()
    press(page, "Improvement")
    assert captions.all_inner_texts() == ["Ground truth", "B", "C"]
    assert "better" in page.locator(".viewer .ends").inner_text()
    page.locator(".sortable").get_by_role("button", name=compared.pictured[1], exact=True).click()
    assert page.locator(".stage img").last.get_attribute("alt") == f"C, {compared.pictured[1]}"
    assert captions.all_inner_texts() == ["Ground truth", "B", "C"]


def test_zoom_and_pan_move_every_panel_alike(visit, compared):
    page = visit(compared.path)

    def windows():
        """Each picture's offset and width, in widths of its frame."""
        script = """images => images.map(image => {
            const [inner, outer] = [image, image.parentNode].map(node => node.getBoundingClientRect());
            return [inner.x - outer.x, inner.y - outer.y, inner.width].map(length => length / outer.width);
        })"""
        return np.array(page.locator(".stage img").evaluate_all(script))

    frame = page.locator(".frame").nth(1)
    frame.dblclick()
    assert windows() == pytest.approx(np.array([[-1, -0.75, 3]] * 4), abs=0.02)
    box = frame.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + box["width"] / 4, y)
    page.mouse.up()
    assert windows() == pytest.approx(np.array([[-0.75, -0.75, 3]] * 4), abs=0.02)
    assert page.locator(".crop code").inner_text() in {f"--zoom 18,{top},16" for top in (15, 16)}
    press(page, "Error")
    assert windows() == pytest.approx(np.array([[-0.75, -0.75, 3]] * 4), abs=0.02)
    page.locator(".frame").first.press("0")
    assert windows() == pytest.approx(np.array([[0, 0, 1]] * 4), abs=0.001)


def test_flip_and_slider_show_the_two_chosen_pictures(visit, compared):
    page = visit(compared.path)
    press(page, "Flip")
    page.get_by_label("Second picture").select_option("Ground truth")
    frame = page.locator(".frame")
    first = seen(frame)
    frame.click()
    second = seen(frame)
    assert np.abs(first - second).mean() > 10

    press(page, "Slider")
    page.locator(".handle").hover()
    box = frame.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    page.mouse.up()
    mixed, quarter = seen(frame), first.shape[1] // 4
    assert np.abs(mixed - first)[:, : quarter - 30].mean() < 3
    assert np.abs(mixed - second)[:, quarter + 30 :].mean() < 3


def test_the_theme_follows_the_system_and_the_button_and_text_is_copied(visit, compared):
    page = visit(compared.path)
    assert seen(page.locator("nav")).mean() > 200
    page.emulate_media(color_scheme="dark")
    assert seen(page.locator("nav")).mean() < 60
    page.click("#theme")
    assert seen(page.locator("nav")).mean() > 200
    page.get_by_role("button", name="Copy as text").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == compared.methods[0]


def test_every_kind_of_answer_fits_a_phone_and_a_desktop(visit, answers, tmp_path):
    page = visit(report(*answers.values(), output=tmp_path / "all.html").path)
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.locator("article").count() >= len(answers)
    for width in 360, 1400:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("img").evaluate_all("all => all.every(image => image.naturalWidth > 0)")


def test_names_stay_text(visit, tmp_path):
    method, view = '</script><u id="x">{{ 7*7 }}</u><!--', "it's &amp; `${x}`"
    first, second = scored_methods(tmp_path, {method: 9, "B" * 90: 3}, names=[view, "b", "c"])
    first = replace(first, findings=[Finding(method, "warning", method, fix=method)])
    page = visit(report(first, second, output=tmp_path / "page.html", title=method, views=view).path)
    press(page, "Slider")
    assert page.locator("u").count() == 0
    assert page.title().startswith(method)
    assert method in page.locator("h1").inner_text()
    assert page.locator(".stage figcaption b").first.inner_text() == method
    assert page.locator(".sortable td button").inner_text() == view
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
