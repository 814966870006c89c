import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.reporting.page.charts import Plot, Point, Series, axis_over, histogram, principal_plane


@given(st.lists(st.floats(-1e9, 1e9) | st.sampled_from([np.inf, np.nan]), max_size=5))
def test_an_axis_holds_its_values_and_has_a_few_distinct_ticks(values):
    axis = axis_over(values)
    assert all(0 <= axis.place(value) <= 100 for value in values if np.isfinite(value))
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 7


@given(st.lists(st.floats(1e-4, 1e12) | st.just(0.0), min_size=1, max_size=5))
def test_a_logarithmic_axis_holds_its_values_and_has_a_few_distinct_ticks(values):
    axis, _ = Plot(title="", series=[Series("", [Point(x, 0) for x in values])], log_x=True).axes
    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 8


def test_a_point_in_two_series_is_labelled_once_and_labels_keep_apart():
    points = [Point(1 + index / 1000, 1, label=f"method {index}") for index in range(6)] + [Point(0, 0), Point(2, 2)]
    labels = Plot(title="", series=[Series("", points, "guide"), Series("", points, "dots")]).labels()
    assert sorted(label.text for label in labels) == [f"method {index}" for index in range(6)]
    assert len({(label.y, label.on_left) for label in labels}) == 6


def test_a_histogram_counts_every_finite_value():
    (series,) = histogram("", "", "views", [("", [*np.linspace(0, 1, 400), np.inf, np.nan])]).series
    assert sum(point.y for point in series.points) == pytest.approx(2 * 400), "each bin has two corners"


@pytest.mark.parametrize("seed", range(4))
def test_a_path_on_the_ground_is_drawn_with_x_to_the_right_and_z_upwards(seed):
    points = np.random.default_rng(seed).normal(size=(50, 3)).cumsum(axis=0) * (1, 0.001, 1)
    centre, plane = principal_plane(points)
    assert (points - centre) @ plane == pytest.approx((points - centre)[:, [0, 2]], abs=0.01)
