"""Tests that a figure is read as the same data, whatever code drew it."""

import gc
import weakref

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns

import lipkit as lk
from lipkit import checks
from lipkit.checks import runner
from lipkit.checks.figures.recorder import RECORDER
from lipkit.notebook.results import PASSED, UNDECIDED, WRONG
from tests.support.check_runner import execute_recorded_cell, run_part

X, Y = np.array([1.0, 2, 4, 8]), np.array([3.0, 1, 5, 2])
TABLE = pd.DataFrame({"x": np.r_[X, X], "y": np.r_[Y, Y + 9], "model": ["low"] * 4 + ["high"] * 4})
NAMESPACE = {"np": np, "plt": plt, "pd": pd, "sns": sns, "lk": lk, "x": X, "y": Y, "table": TABLE}


def draw(source, **options):
    RECORDER.records.clear()
    execute_recorded_cell(source, dict(NAMESPACE), "question")
    with np.errstate(all="ignore"):
        return checks.read_drawing("question", **options)


@pytest.fixture(autouse=True)
def isolate_part_context(monkeypatch):
    monkeypatch.setattr(runner, "_part_contexts", [runner.PartContext()])


@pytest.mark.parametrize(
    "source",
    [
        "plt.plot(x[::-1], y[::-1])",
        "plt.scatter(x, y, c=np.arange(4) * 0)",
        "plt.step(x, y, where='mid')",
        "plt.stairs(y, [0, 1.5, 3, 6, 9])",
        "plt.errorbar(x, y, 0.5, capsize=2)",
        "plt.bar(x, y)",
        "plt.bar(['1', '2', '4', '8'], y)",
        "plt.stem(x, y)",
        "plt.loglog(x, y); lk.show('A caption.')",
        "plt.semilogy(x, y); plt.show(); plt.close('all')",
        "plt.fill_between(x, y, y + 1)",
        "plt.hlines(y, x - 0.4, x + 0.4)",
        "plt.plot([1, 2, np.nan, 4, 8], [3, 1, np.nan, 5, 2])",
        "plt.plot(x, -y); plt.twinx().plot(x, y)",
        "plt.colorbar(plt.scatter(x, y, c=[1, 1, 1, 1]))",
        "for point in zip(x, y): plt.scatter(*point, color='k')",
        "for point in zip(x, y): plt.plot(*point, 'o')",
        "for k in range(3): plt.plot(x[k : k + 2], y[k : k + 2])",
        "pd.Series(y, x).plot()",
        "pd.DataFrame({'a': y, 'b': -y}, x).plot.bar()",
        "table.plot.scatter('x', 'y')",
        "sns.pointplot(table, x='x', y='y', hue='model')",
        "sns.regplot(x=x, y=y, ci=None)",
        "lk.plots.plot_fit(x, y, np.sin)",
        "f = plt.Figure(); f.subplots().plot(x, y); f.savefig('f')",
    ],
)
def test_points_are_found_and_other_points_are_not(source):
    (panel,) = draw(source).panels
    assert panel.find_series(X, Y)
    assert not panel.find_series(X, np.roll(Y, 1))
    assert not panel.shows_points(X, Y + 0.01)
    assert not runner.get_part_context().doubt


@pytest.mark.parametrize(
    "source",
    [
        "plt.plot(x, y, label='low'); plt.plot(x, y + 9, label='high'); plt.legend()",
        "plt.plot(x, y); plt.plot(x, y + 9); plt.legend(['low', 'high'])",
        "plt.plot(x, y, 'k-', x, y + 9, 'k:'); plt.figlegend(['low', 'high'])",
        "plt.scatter(x, y); plt.scatter(x, y + 9); plt.legend(['low', 'high'])",
        "plt.errorbar(x, y, 1, label='low'); plt.errorbar(x, y + 9, 1, label='high'); plt.legend()",
        "sns.scatterplot(table, x='x', y='y', hue='model')",
        "sns.lineplot(table, x='x', y='y', hue='model')",
        "sns.barplot(table, x='x', y='y', hue='model')",
        "sns.relplot(table, x='x', y='y', hue='model', kind='line')",
        "_, (a, b) = plt.subplots(2); a.plot(x, np.c_[x, -x]); a.legend(['low', 'high'])\n"
        "b.plot(x, np.c_[y, y + 9])",
    ],
)
def test_series_has_its_legend_entry(source):
    panel = draw(source).panels[-1]
    assert panel.legend == ["low", "high"]
    assert [panel.find_series(X, y)[0].label for y in (Y, Y + 9)] == ["low", "high"]


def test_curve_is_read_between_vertices_in_the_scale_of_its_axes():
    source = "plt.loglog([1, 100, np.nan, 200, 300], [1, 1e4, np.nan, 1, 1]); plt.axhline(7)"
    curve, reference = draw(source).panels[0].series
    np.testing.assert_allclose(curve.evaluate([0.5, 10, 150, 250]), [np.nan, 100, np.nan, 1])
    np.testing.assert_allclose(reference.evaluate([1, 300]), 7)


def test_panel_text_includes_titles_and_shared_labels():
    source = """
figure, axes = plt.subplots(2, 3)
for ax in axes.flat[:5]:
    ax.plot(x, y + ax.get_subplotspec().num1)
axes[0, 0].set_title("more_damped", loc="left")
axes[0, 1].text(1, 1, "$B = 3.5$")
figure.supxlabel("input"); axes[1, 0].set_ylabel("response")
figure.savefig("unused")"""
    panels = draw(source).panels
    assert [checks.contains_words(p.text, "More damped") for p in panels] == [True] + [False] * 4
    assert list(checks.find_numbers(panels[1].text)) == [3.5]
    assert all(panel.has_axis_labels for panel in panels)


@pytest.mark.parametrize(
    "source",
    [
        "plt.plot(np.log(x), np.log(y)); plt.ylabel('log error')",
        "plt.plot(np.log2(x), np.log10(y)); plt.ylabel(r'$\\log_{10}$ error')",
        "plt.semilogx(x, np.log10(y)); plt.ylabel('log10(error)')",
    ],
)
def test_logarithms_taken_by_hand_are_undone(source):
    (panel,) = draw(source, log_inputs=X).panels
    panel.require_log_axes()
    assert panel.shows_points(X, Y)


def test_negative_values_at_other_inputs_are_not_read_as_logarithms():
    (panel,) = draw("plt.plot([-7.1, -6.3], [-1, -2])", log_inputs=X).panels
    assert panel.shows_points([-7.1, -6.3], [-1, -2])


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("plt.plot(x, -y)", WRONG),
        ("plt.plot(x, y, visible=False); plt.plot(x, -y)", WRONG),
        ("plt.plot(x, y); plt.imshow(np.eye(2))", PASSED),
        ("plt.plot(x, -y); plt.imshow(np.eye(2))", UNDECIDED),
        ("plt.plot(x, -y); plt.gca().add_patch(plt.Circle((1, 1)))", UNDECIDED),
        ("plt.axes(projection='3d').plot(x, y, y)", UNDECIDED),
        ("plt.polar(x, y)", UNDECIDED),
        ("plt.plot(np.zeros(600_000))", UNDECIDED),
        ("from IPython.display import Image\nplt.plot(x, -y); Image(url='f.png')", UNDECIDED),
    ],
)
def test_unreadable_figure_is_never_wrong(source, outcome):
    def check_points():
        return any(panel.shows_points(X, Y) for panel in draw(source).panels)

    assert run_part(check_points).outcome == outcome


@pytest.mark.parametrize("output", [7, {"panels": [[1]]}, {"panels": []}, {"panels": "text"}])
def test_malformed_output_is_undecided(output):
    results = []
    recorder = runner.ResultRecorder(results.append, fetch_cell_output=lambda _: output)
    with runner.record_results(recorder):
        checks.run("title", {"part": lambda: checks.read_drawing("question")})
    assert results[0].outcome == UNDECIDED


def test_caption_names_a_figure_that_has_one_panel():
    (panel,) = draw("plt.plot(x, y); lk.show('The sine.')").panels
    assert checks.contains_words(panel.text, "sine")


def test_record_does_not_keep_the_figure_alive():
    namespace = dict(NAMESPACE)
    execute_recorded_cell("figure = plt.figure(); plt.plot(x, y)", namespace, "question")
    reference = weakref.ref(namespace.pop("figure"))
    gc.collect()
    assert reference() is None
    assert checks.read_drawing("question").panels


def test_answer_may_render_a_figure_during_a_check(tmp_path):
    draw("plt.plot(x, y)")  # installs the hooks

    def save_figure():
        plt.figure(figsize=(1, 1)).savefig(tmp_path / "figure.png")
        return 1

    assert run_part(lambda: checks.call(save_figure)).outcome == PASSED
