import math

import numpy as np
import pytest

from splatscore import InputError, curves, evaluate
from tests.support.results import codes, result_of
from tests.support.scenes import noisy, textured, write_folder


def log(method, steps, values, pace=1.0, column="psnr", **labels):
    return [
        {"method": method, "step": step, "seconds": step * pace, column: value, **labels}
        for step, value in zip(steps, values, strict=True)
    ]


def test_figures_of_one_curve():
    (curve,) = curves(log("a", [0, 10, 30, 40], [10, 20, 26, 24], 2), tail=3, target=25).curves
    assert curve.auc == pytest.approx((150 + 460 + 250) / 40)
    assert curve.tail_std == pytest.approx(np.std([20, 26, 24], ddof=1))
    assert (curve.decline, curve.best_step, curve.steps_to_target, curve.seconds_to_target) == (2, 30, 30, 60)
    assert math.isnan(curves(log("a", [0, 10], [10, 20]), target=25).curves[0].steps_to_target)


def test_lower_is_better_for_lpips():
    (curve,) = curves(log("a", [1, 2, 3], [0.5, 0.2, 0.3], column="lpips"), target=0.25).curves
    assert (curve.best, curve.steps_to_target, curve.decline) == (0.2, 2, pytest.approx(0.1))


def test_auc_covers_only_the_shared_range():
    answer = curves(log("long", [0, 100], [0, 100]) + log("short", [20, 60], [5, 5]))
    assert [curve.auc for curve in answer.curves] == [40, 5]
    assert "no-shared-range" in codes(curves(log("a", [0, 1], [1, 2]) + log("b", [5, 6], [1, 2])))


def test_the_order_flips_at_equal_time():
    answer = curves(log("slow", [0, 100], [20, 30], pace=4) + log("fast", [0, 100], [20, 28]))
    assert [(s.at_equal_steps, s.at_equal_time) for s in answer.summaries] == [(30, 22.5), (28, 28)]
    assert [(flip.ahead_at_equal_steps, flip.ahead_at_equal_time) for flip in answer.flips] == [("slow", "fast")]
    assert "order-flips" in codes(answer)


def test_seeds_are_kept_apart_from_wobble():
    (summary,) = curves([row for k in range(3) for row in log("a", range(6), [20 + k] * 6, seed=k)]).summaries
    assert (summary.seed_std, summary.tail_std, summary.final) == (pytest.approx(1), 0, 21)


def test_a_checkpoint_is_chosen_on_validation(tmp_path, cli):
    long = log("a", [1, 2, 3], [20, 25, 22], split="val") + log("a", [1, 2, 3], [21, 23, 26], split="test")
    (tmp_path / "wide.csv").write_text("step,val_psnr,test_psnr,train_psnr\n1,20,21,30\n2,25,23,35\n3,22,26,40\n")
    for source in long, tmp_path / "wide.csv":
        (curve,) = curves(source).curves
        assert (curve.selected_step, curve.selected, curve.best) == (2, 23, 26)
    assert "Best on test (optimistic)" in cli("curves", tmp_path / "wide.csv").out


def test_a_restart_replaces_what_followed_it_but_row_order_is_no_restart():
    answer = curves(log("a", [1, 2, 3, 4, 2, 3], [10, 11, 12, 13, 21, 22]))
    assert (answer.curves[0].steps, answer.curves[0].values) == ([1, 2, 3], [10, 21, 22])
    assert "restarted-run" in codes(answer)
    backwards = curves(log("a", [3, 2, 1], [12, 11, 10]))
    assert backwards.curves[0].values == [10, 11, 12]
    assert "restarted-run" not in codes(backwards)


def test_training_scores_never_stand_beside_test_scores():
    with pytest.raises(InputError, match="only on training views"):
        curves(log("a", [1, 2], [30, 40], split="train") + log("b", [1, 2], [20, 21], split="test"))


def test_each_checkpoint_is_scored(tmp_path):
    truth = {f"{k:05d}": textured(k) for k in range(2)}
    for step, levels in (100, 12), (200, 3):
        write_folder(tmp_path / f"test/ours_{step}/gt", truth)
        write_folder(tmp_path / f"test/ours_{step}/renders", {k: noisy(v, 1, levels) for k, v in truth.items()})
    (curve,) = curves(tmp_path, metrics="psnr").curves
    assert curve.steps == [100, 200]
    assert curve.values == [evaluate(tmp_path, iteration=step, metrics="psnr").mean["psnr"] for step in curve.steps]


@pytest.mark.parametrize("source", ["tensorboard", "stats"])
def test_a_real_restarted_run(data, source):
    pytest.importorskip("tensorboard")
    answer = curves(data / "runs/book-gsplat", source=source)
    (curve,) = answer.curves
    assert (curve.steps, curve.values) == ([6999, 29999], pytest.approx([24.630339, 25.099571]))
    # The event files' clock also counts the time spent on scoring.
    assert curve.seconds == pytest.approx([108.9, 775.5], abs=6)
    assert "restarted-run" in codes(answer)


def test_a_log_of_loss_alone_is_labelled(data):
    pytest.importorskip("tensorboard")
    answer = curves(data / "metrics/fern-tensorboard")
    assert (answer.curves[0].metric, answer.curves[0].split, len(answer.curves[0].steps)) == ("loss", "train", 630)
    assert "training-views" in codes(answer)


def test_a_table_with_a_column_for_each_run(cli, tmp_path):
    (tmp_path / "export.csv").write_text(
        "Step,base - val/psnr,base - val/psnr__MIN,ours - val/psnr\n1,20,19,21\n2,22,21,\n3,23.5,22,25.25\n"
    )
    out = cli("curves", tmp_path / "export.csv").out
    assert [line.split()[:2] for line in out.splitlines() if "base" in line or "ours" in line][:2] == [
        ["base", "23.500"],
        ["ours", "25.250"],
    ]


def test_one_checkpoint_is_called_no_curve():
    assert codes(curves(log("a", [30], [20]))) & {"one-checkpoint", "short-tail"} == {"one-checkpoint"}
    assert codes(curves(log("a", [7, 30], [19, 20]))) & {"one-checkpoint", "short-tail"} == {"short-tail"}


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [("protocol", "inria", "gsplat"), ("signature", *(result_of(psnr=[1], truth=t * 16).signature for t in "ab"))],
)
def test_rows_that_disagree_on_the_protocol_are_refused(column, one, other):
    def rows(second):
        return log("a", [1, 2], [20, 21], **{column: one}) + log("b", [1, 2], [20, 22], **{column: second})

    assert "unknown-protocol" not in codes(curves(rows(one)))
    with pytest.raises(InputError, match="not comparable"):
        curves(rows(other))


def test_a_bad_cell_does_not_hide_its_column():
    rows = [{"step": step, "val_psnr": val, "psnr": 20 + step} for step, val in enumerate([20, 25, "#DIV/0!"])]
    with pytest.raises(InputError, match="line 3: val_psnr"):
        curves(rows)


def test_a_flip_among_the_losers_does_not_contradict_the_leader(data):
    (finding,) = (f for f in curves(data / "metrics/five-methods-curves.csv").findings if f.code == "order-flips")
    assert finding.severity == "info"
    assert finding.message == (
        "In PSNR, gsplat is best at equal steps and at equal time. "
        "At equal time, higs_proposed falls behind speedy_splat."
    )
