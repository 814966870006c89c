import numpy as np

from splatscore import compare
from splatscore.reporting.answers.comparison import comparison_chapter
from tests.support.results import result_of


def chapter_of_means(**means):
    """Each method has a mean PSNR, SSIM and LPIPS, with a little noise on each view."""
    random, results = np.random.default_rng(0), []
    for name, (psnr, ssim, lpips) in means.items():
        noise = random.normal(0, 0.002, (3, 20))
        noise -= noise.mean(axis=1, keepdims=True)
        results.append(result_of(name, psnr=psnr + 100 * noise[0], ssim=ssim + noise[1], lpips=lpips + noise[2]))
    return comparison_chapter(compare(*results))


def test_the_headline_names_a_method_that_is_best_on_another_metric():
    chapter = chapter_of_means(base=(25, 0.8, 0.3), smooth=(28, 0.9, 0.2), sharp=(27, 0.85, 0.1))
    assert chapter.headline.startswith("smooth has the best PSNR")
    assert chapter.headline.endswith(". But sharp has the best LPIPS.")


def test_a_method_that_is_behind_on_every_metric_is_no_surprise():
    chapter = chapter_of_means(base=(28, 0.9, 0.1), close=(27.99, 0.8, 0.2), far=(25, 0.7, 0.3))
    assert chapter.headline.endswith("Its lead is significant over far, but not over close.")


def test_a_rise_in_lpips_is_never_shown_as_a_bare_negative_change():
    chapter = chapter_of_means(base=(25, 0.9, 0.1), blurry=(26, 0.8, 0.16))
    assert chapter.headline.endswith("But blurry is worse on SSIM and LPIPS.")
    psnr, _, lpips = chapter.charts()
    assert "candidate − baseline" in psnr.y_label
    assert "baseline − candidate" in lpips.y_label
    points = [point for series in lpips.series for point in series.points]
    assert all(point.y < 0 and point.tip.endswith(f"{-point.y:.4f} worse") for point in points)


def test_each_of_eight_runs_has_its_score_on_top():
    chapter = chapter_of_means(**{f"run{k}": (20 + k, 0.8, 0.2) for k in range(8)})
    assert [tile.value for tile in chapter.tiles] == [f"{27 - k}.000" for k in range(8)]
