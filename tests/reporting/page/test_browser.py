"""The page in headless Chromium. Every test also fails on a console message or a request."""

import io
import re
import shlex
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import PIL.Image
import pytest

from splatscore import Finding, curves, evaluate, pareto, report
from tests.support.reports import run_tool, scored_methods
from tests.support.results import result_of

playwright = pytest.importorskip("playwright.sync_api")

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--no-first-run", "--disable-sync"])


@pytest.fixture
def visit(browser):
    contexts, trouble = [], []

    def go(path, **options):
        options.setdefault("viewport", {"width": 1280, "height": 800})
        contexts.append(browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"], **options))
        page, allowed = contexts[-1].new_page(), ("data:", path.as_uri())
        page.set_default_timeout(15_000)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda request: request.url.startswith(allowed) or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield go
    for context in contexts:
        context.close()
    assert not trouble


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Three methods, of which B is the best. The page is in another folder than the results."""
    folder = tmp_path_factory.mktemp("compared") / "my runs"
    scored_methods(folder, {"A": 40, "B": 2, "C": 20}, views=12)
    return report(*(folder / f"{number}.json" for number in range(3)), output=folder.parent / "page.html")


def press(page, name):
    page.locator(".viewer").get_by_role("button", name=name, exact=True).click()


def seen(locator):
    return np.asarray(PIL.Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def is_on_screen(locator):
    box, window = locator.bounding_box(), locator.page.viewport_size
    return 0 <= box["y"] <= window["height"] - box["height"] and 0 <= box["x"] <= window["width"] - box["width"]


def copied(button):
    button.click()
    button.page.get_by_role("button", name="Copied").first.wait_for()
    return button.page.evaluate("navigator.clipboard.readText()")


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
    assert captions.all_inner_texts() == ["Ground truth", "Improvement: B", "Improvement: C"]
    assert "better" in page.locator(".viewer .ends").inner_text()
    page.locator(".sortable").get_by_role("link", name=compared.pictured[1], exact=True).click()
    assert page.locator(".stage img").last.get_attribute("alt") == f"Improvement: C, {compared.pictured[1]}"


def test_zoom_and_pan_move_every_panel_alike(visit, compared):
    page = visit(compared.path)

    def windows():
        """Each image's offset and width, in widths of its frame."""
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
    assert re.search("--zoom 18,1[56],16", page.locator(".crop code").inner_text())
    press(page, "Error")
    assert windows() == pytest.approx(np.array([[-0.75, -0.75, 3]] * 4), abs=0.02)
    page.locator(".frame").first.press("0")
    assert windows() == pytest.approx(np.array([[0, 0, 1]] * 4), abs=0.001)


def test_flip_and_slider_show_the_two_chosen_images(visit, compared):
    page = visit(compared.path)
    press(page, "Flip")
    page.get_by_label("Second image").select_option("Ground truth")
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
    assert np.abs(mixed - first)[40:, : quarter - 30].mean() < 3
    assert np.abs(mixed - second)[40:, quarter + 30 :].mean() < 3


def test_the_theme_follows_the_system_and_the_button_and_text_is_copied(visit, compared):
    page = visit(compared.path)
    assert seen(page.locator("nav")).mean() > 200
    page.emulate_media(color_scheme="dark")
    assert seen(page.locator("nav")).mean() < 60
    page.click("#theme")
    assert seen(page.locator("nav")).mean() > 200
    assert copied(page.get_by_role("button", name="Copy as text")) == compared.methods[0]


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
    assert page.locator(".sortable td a").inner_text() == view
    page.locator(".frame").press("+")
    assert view in shlex.split(page.locator(".crop code").inner_text())
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)], ids=["baseline-is-best", "baseline-is-worst"])
def test_the_first_screen_of_three_runs_names_the_best_and_how_sure_that_is(visit, tmp_path, order):
    random = np.random.default_rng(0)
    scene, noise = random.normal(0, 2, 20), random.normal(0, 0.5, (3, 20))
    noise -= noise.mean(axis=1, keepdims=True) + scene.mean()
    means = {"best": 28, "close": 27.95, "far": 24}
    results = [result_of(name, psnr=mean + scene + noise[k]) for k, (name, mean) in enumerate(means.items())]
    page = visit(report([results[k] for k in order], output=tmp_path / "page.html", no_pictures=True).path)
    assert page.locator("h1").inner_text() == (
        "best has the best PSNR over 20 views: 28.000 dB. Its lead is significant over far, but not over close."
    )
    tiles, caveats = page.locator(".tiles > div").all(), page.locator(".caveats li").all()
    assert [tile.inner_text().split()[:2] for tile in tiles] == [[name, f"{mean:.3f}"] for name, mean in means.items()]
    assert "0.050 dB lower than the best: not significant (95% interval −" in tiles[1].inner_text()
    assert "4.000 dB lower than the best: significantly worse (95% interval 3." in tiles[2].inner_text()
    assert any("another seed could change" in caveat.inner_text() for caveat in caveats)
    assert all(map(is_on_screen, [*tiles, *caveats]))


def test_the_warning_about_different_protocols_comes_before_any_score(visit, tmp_path):
    (first,) = scored_methods(tmp_path, {"A": 4}, views=3)
    other = evaluate(tmp_path / "renders0", tmp_path / "truth", metrics="psnr,ssim", protocol="inria-2023")
    page = visit(report(first, other, output=tmp_path / "page.html", no_pictures=True).path)
    warning = page.locator(".warning", has_text="not comparable")
    assert is_on_screen(warning)
    assert warning.bounding_box()["y"] < page.locator("h1").bounding_box()["y"]


def test_each_methods_worst_view_and_every_named_view_have_images(visit, tmp_path):
    first, second = scored_methods(tmp_path, {"A": 9, "B": 3}, views=30)
    shutil.copy(tmp_path / "truth/v0.png", tmp_path / "renders1/v7.png")
    second = evaluate(tmp_path / "renders1", tmp_path / "truth", metrics="psnr,ssim", name="B")
    first = replace(first, findings=[Finding("odd", "info", "Look at v21.", {"views": ["v21"]})])
    page = visit(report(first, second, output=tmp_path / "page.html").path)
    worst = []
    for column in 4, 3, 2, 1:
        page.locator(".sortable thead button").nth(column).click()
        worst.append(page.locator(".sortable tbody a, .sortable tbody button").first.inner_text())
        page.locator(".sortable").get_by_role("link", name=worst[-1], exact=True).click()
        assert page.locator(".stage img").last.get_attribute("alt") == f"B, {worst[-1]}"
    assert worst[2:] == ["v7", "v29"]
    named = re.findall(r"\bv\d+(?= \()", " ".join(page.locator("table:not(.sortable) td").all_text_contents()))
    assert named
    assert {"v21", *named} <= set(page.locator(".strip b").all_inner_texts())


def test_the_copied_commands_give_another_views_images_and_the_figure_of_a_crop(visit, compared, cli, monkeypatch):
    monkeypatch.chdir(compared.path.parent)
    page, before = visit(compared.path), compared.path.read_bytes()
    row = page.locator(".sortable tbody button").first
    row.click()
    assert is_on_screen(page.locator(".advice"))
    program, *arguments = shlex.split(copied(page.locator(".advice button")))
    assert program == "splatscore"
    assert cli(*arguments, "--json").json["pictured"] == [row.inner_text()]

    page.locator(".frame").first.press("+")
    page.wait_for_function("() => !document.body.innerText.includes('Copied')")
    (figure,) = cli(*shlex.split(copied(page.locator(".crop button")))[1:], "--json").json["figures"]
    assert (figure["view"], figure["boxes"]) == (compared.pictured[0], [{"x": 20, "y": 12, "side": 24}])
    assert compared.path.read_bytes() == before


def test_words_follow_the_sign_for_a_run_that_lost_every_view(visit, tmp_path):
    scored_methods(tmp_path, {"A": 3, "B": 20}, views=11)
    a, b = (evaluate(tmp_path / f"renders{k}", tmp_path / "truth", metrics="psnr,mae", name="AB"[k]) for k in (0, 1))
    page = visit(report(a, b, output=tmp_path / "page.html").path)
    rise = f"{b.mean['mae'] - a.mean['mae']:.5f} higher than A ({a.mean['mae']:.5f}): significantly worse"
    assert rise in page.locator(".tiles").inner_text()
    assert "Typical loss for B" in page.locator(".strip").inner_text()
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    for place in ".tiles", ".viewer", ".charts":
        assert not re.search(r"(?i)\b(gain|drop)\b", " ".join(page.locator(place).all_inner_texts()))


def test_the_flipped_pair_survives_a_visit_to_a_map_and_the_image_names_itself(visit, compared):
    page = visit(compared.path)

    def both_names():
        names = []
        for _ in range(2):
            names.append(page.locator(".frame .tag:visible").inner_text())
            page.locator(".frame").click()
        return names

    press(page, "Flip")
    page.get_by_label("Second image").select_option("C")
    assert both_names() == ["A", "C"]
    press(page, "Improvement")
    assert both_names() == ["Ground truth", "Improvement: C"]
    press(page, "Render")
    assert both_names() == ["A", "C"]


def test_copied_tables_and_the_methods_paragraph_fit_a_column_of_a_paper(visit, tmp_path):
    scored_methods(tmp_path, {"A_1": 9, "B & co": 3}, views=5)
    options = {"set": {"ssim_border": "zero", "crop_border": 2, "quantiser": "floor"}, "allow_missing": True}
    results = []
    for number, name in enumerate(["A_1", "B & co"]):
        (tmp_path / f"renders{number}/v4.png").unlink()
        folders = tmp_path / f"renders{number}", tmp_path / "truth"
        results.append(evaluate(*folders, metrics="psnr,ssim", name=name, **options))
    page = visit(report(*results, output=tmp_path / "page.html", no_pictures=True).path)
    buttons = page.get_by_role("button", name="Copy as LaTeX")
    assert buttons.count() == page.locator("table:visible").count() + 1
    fragments = buttons.evaluate_all("all => all.map(button => button.dataset.copy)")
    assert copied(buttons.first) == fragments[0]
    assert re.search(r"4 of the 5|leaving out 1", fragments[-1])
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([preamble, *fragments, r"\end{document}"]), encoding="utf-8")
    assert "Overfull \\hbox" not in run_tool("pdflatex", "-halt-on-error", "paper.tex", folder=tmp_path)
    assert results[0].truth_hash[:8] in run_tool("pdftotext", tmp_path / "paper.pdf", "-")


def test_printing_keeps_every_column_folded_section_and_view(visit, tmp_path):
    results = scored_methods(tmp_path, {f"method_number_{k}": 3 + k for k in range(6)}, views=4)
    made = report(*results, output=tmp_path / "page.html")
    page = visit(made.path)
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = run_tool("pdftotext", "-raw", tmp_path / "page.pdf", "-")
    last_column = [f"{view.scores['ssim']:.4f}" for view in results[-1].views]
    rows = [line.split() for line in text.splitlines() if re.match(r"v\d \d", line)]
    assert sorted(row[-1] for row in rows if len(row) == 13) == sorted(last_column)
    assert "ssim_border" in text, "it is in a folded table"
    assert all(f"{name}:" in text for name in made.pictured)
    assert page.locator("details[open]").count() == 0


def test_a_phone_can_pinch_an_image_and_keeps_the_names_of_scrolled_rows(visit, compared):
    page = visit(compared.path, **PHONE)
    frame = page.locator(".frame").first
    frame.scroll_into_view_if_needed()
    box, session = frame.bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, reach in ("touchStart", 15), ("touchMove", 30), ("touchMove", 45), ("touchEnd", None):
        fingers = [{"x": x + side * reach, "y": y + side * reach, "id": side + 1} for side in (-1, 1) if reach]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    playwright.expect(page.locator(".zoom output")).to_have_text("3.0×")

    for table in page.locator("table:visible").first, page.locator(".sortable"):
        table.scroll_into_view_if_needed()
        assert table.evaluate("table => (table.parentNode.scrollLeft = 999, table.parentNode.scrollLeft)") > 50
        name = table.locator("tbody td").first
        assert is_on_screen(name)
        on_top = """cell => { const box = cell.getBoundingClientRect();
            return cell.contains(document.elementFromPoint(box.x + 12, box.y + box.height / 2)); }"""
        assert name.evaluate(on_top)


def test_a_score_where_lower_is_better_sorts_worst_first(visit, tmp_path):
    result = result_of(psnr=[20, 21, 22], lpips=[0.2, 0.3, 0.1])
    page = visit(report(result, output=tmp_path / "page.html", no_pictures=True).path)
    for words, order in ("Worst first.", ["r_1", "r_0", "r_2"]), ("Best first.", ["r_2", "r_0", "r_1"]):
        page.locator(".sortable").get_by_role("button", name="LPIPS").click()
        assert page.locator(".sortable tbody td:first-child").all_inner_texts() == order
        assert page.locator(".order").inner_text() == words


def test_focus_follows_a_rows_link_and_back_returns_to_the_row(visit, compared):
    page = visit(compared.path)
    link = page.locator(".sortable tbody a").last
    link.focus()
    page.keyboard.press("Enter")
    playwright.expect(page.locator(".viewer")).to_be_focused()
    assert is_on_screen(page.locator(".stage"))
    assert page.locator(".strip [aria-pressed=true] b").inner_text() == link.inner_text()
    page.go_back()
    playwright.expect(link).to_be_focused()
    assert is_on_screen(link)


@pytest.mark.parametrize("size", [(48, 64), (80, 45)], ids=["wide", "tall"])
def test_the_viewer_fits_a_laptops_window(visit, tmp_path, size):
    results = scored_methods(tmp_path, {"A": 9, "B": 3, "C": 5}, views=3, size=size)
    page = visit(report(*results, output=tmp_path / "page.html").path)
    page.get_by_role("link", name="Images", exact=True).click()
    for layer, layout in ("Error", "Side by side"), ("Improvement", "Flip"), ("Render", "Flip"), ("SSIM", "Slider"):
        press(page, layer)
        press(page, layout)
        assert is_on_screen(page.locator(".viewer")), (layer, layout)
        assert page.locator(".frame").first.bounding_box()["width"] > 200


def test_curves_and_pareto_of_five_methods_agree_with_their_warnings_and_label_each_point_once(visit, data, tmp_path):
    answer = curves(data / "metrics/five-methods-curves.csv")
    page = visit(report(answer, output=tmp_path / "curves.html").path)
    assert re.search("gsplat leads .* It leads at equal time too", page.locator("h1").inner_text())
    assert "gsplat is best at equal steps and at equal time" in page.locator("header").text_content()
    assert page.locator(".warning").count() == 0
    for legend in page.locator(".legend:visible").all():
        names = legend.locator("span").all_inner_texts()
        assert len(names) == len(set(names)) == 5

    front = pareto(data / "metrics/five-methods-runs.csv", metrics="psnr,train_seconds")
    page = visit(report(front, output=tmp_path / "pareto.html").path)
    labels = page.locator(".chart text")
    assert sorted(labels.all_text_contents()) == sorted(point.name for point in front.points)
    boxes = [label.bounding_box() for label in labels.all()]
    for one, other in combinations(boxes, 2):
        apart = [
            one[start] + one[size] <= other[start] + 2 or other[start] + other[size] <= one[start] + 2
            for start, size in (("x", "width"), ("y", "height"))
        ]
        assert any(apart)
