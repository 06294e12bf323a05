"""Tests of the course's plot style: layout, colours and line styles."""

import io
import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb

import lipkit as lk
from lipkit import plots

# Machado, Oliveira and Fernandes's matrices for linear RGB, at the greatest severity.
VISION_MATRICES = {
    "normal": np.eye(3),
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
}
RGB_TO_LMS = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
LMS_TO_OKLAB = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
MIN_OKLAB_DISTANCE = 0.1  # black and white are 1 apart


@pytest.fixture(autouse=True)
def course_style():
    with plt.rc_context():
        plots.use_style()
        yield
    plt.close("all")


def create_grid(has_colorbar):
    figure, axes = plt.subplots(2, 2, figsize=(5, 3))
    for ax in axes.flat:
        ax.set(title="title", xlabel="x", ylabel="y", xticks=[0, 1], yticks=[0, 1])
    if has_colorbar:
        plt.colorbar(ax.scatter([0, 1], [0, 1], c=[0, 1]))
    return figure


def render_positions(figure):
    figure.savefig(io.BytesIO())
    return np.array([ax.get_position().bounds for ax in figure.axes])


def assert_no_overlap(figure):
    render_positions(figure)
    boxes = [artist.get_tightbbox() for artist in (*figure.axes, *figure.legends)]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("has_colorbar", [False, True])
@pytest.mark.parametrize(
    "set_layout", [plt.tight_layout, lambda: plt.subplots_adjust(left=0.3, hspace=0.9)]
)
def test_manual_layout_is_the_same_as_without_the_style(set_layout, has_colorbar):
    positions = []
    for settings in ({}, {"figure.hooks": [], "figure.constrained_layout.use": False}):
        with plt.rc_context(settings), warnings.catch_warnings(action="error"):
            figure = create_grid(has_colorbar)
            set_layout()
            positions.append(render_positions(figure))
    np.testing.assert_allclose(*positions)


@pytest.mark.parametrize("has_colorbar", [False, True])
def test_labels_do_not_overlap_by_default(has_colorbar):
    assert_no_overlap(create_grid(has_colorbar))


def test_outside_legend_and_shared_colorbar_get_space():
    figure = create_grid(has_colorbar=False)
    points = figure.axes[0].scatter([0, 1], [0, 1], c=[0, 1], label="points")
    figure.colorbar(points, ax=figure.axes)
    figure.legend(loc="outside upper center")
    assert_no_overlap(figure)


def test_style_keeps_other_figure_hooks():
    plt.rcParams["figure.hooks"] = ["builtins:id"]
    plots.use_style()
    plots.use_style()
    assert plt.rcParams["figure.hooks"][:-1] == ["builtins:id"]


def simulate_oklab(colour, vision):
    """Return the OKLab coordinates of `colour` as it appears with the named `vision`."""
    rgb = np.array(to_rgb(colour))
    linear_rgb = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    simulated_rgb = (VISION_MATRICES[vision] @ linear_rgb).clip(0, 1)
    return LMS_TO_OKLAB @ np.cbrt(RGB_TO_LMS @ simulated_rgb)


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_every_pair_of_colours_is_distinguishable(vision):
    for first, second in itertools.combinations((*plots.COLOURS, plots.GREY, plots.INK), 2):
        distance = np.linalg.norm(simulate_oklab(first, vision) - simulate_oklab(second, vision))
        assert distance >= MIN_OKLAB_DISTANCE, (first, second)


def test_curves_differ_by_more_than_colour():
    x, y = lk.sample(lk.signals.sine, 20)
    fits = dict.fromkeys("abcdef", np.sin)
    choice = lk.choose_bound(lk.fit_lipschitz, x, y, bounds=[0, 1, 2, np.inf], n_jobs=1)
    for ax in (plots.plot_fit(x, y, fits, signal=np.cos), plots.plot_choice(choice)):
        # get_linestyle() returns "--" for every custom dash pattern.
        styles = [
            (line.get_marker(), line.get_linestyle(), str(line._unscaled_dash_pattern))
            for line in ax.lines
        ]
        assert len(set(styles)) == len(styles) >= 4
