"""The visible checks of 09_consistency predict the score, and their feedback can be acted on."""

import re

import numpy as np
import pytest

import lipkit as lk
from lipkit.checks import consistency_experiment
from lipkit.notebook.results import PASSED, WRONG, Mistake
from tests.support.check_runner import build_namespace_before, load_sample_answers, run_test_cell

ASSIGNMENT = "09_consistency"
SAMPLES = load_sample_answers(ASSIGNMENT)


def test_grid_search_has_one_outcome_for_every_seed():
    source = """
for point_count in range(55, 200, 4):
    for seed in (0, 3559, 1):
        check.mse_guarantee(make_minimizer(np.logspace(-5, 0, point_count)), seed=seed)
"""
    namespace = {"make_minimizer": SAMPLES.make_grid_minimizer}
    results = run_test_cell(ASSIGNMENT, "guarantee_test", namespace, source)
    outcomes = np.reshape([result.outcome for result in results], (-1, 3, 2))  # grid, seed, part
    assert (outcomes == outcomes[:, :1]).all()
    assert (outcomes[:16] == WRONG).all()
    assert (outcomes[-1] == PASSED).all()
    assert {result.mistake for result in results if result.outcome == WRONG} == {
        Mistake.UNEXPLAINED
    }


@pytest.mark.parametrize(
    ("shift", "mistake"), [(0.5, "not whole levels"), (1, "not a zigzag"), (999, "off the sheet")]
)
def test_long_failing_input_can_be_rerun_and_shows_the_bad_entry(shift, mistake):
    calls = []

    def corrupt_one_level(f, rows, columns):
        levels = SAMPLES.make_greedy_zigzag()(f, rows, columns)
        if rows == columns == 200:
            levels[100] += shift if levels[100] < rows else -shift
            calls.append((f(np.linspace(0, 1, 201)), levels[100]))
        return levels

    result = run_test_cell(ASSIGNMENT, "nearby_test", {"nearby_zigzag": corrupt_one_level})[0]
    expected_heights, bad_level = calls[0]
    assert result.mistake == mistake
    assert f"`levels[100]` is {bad_level:g}" in result.message
    f = eval(re.search(r"`f = (.*?)`", result.message)[1], {"np": np})
    assert f(np.linspace(0, 1, 201)) == pytest.approx(expected_heights, abs=1e-12)


def test_wrong_fraction_is_shown_beside_the_expected_fraction():
    def round_fractions(errors, eps):
        return np.round(SAMPLES.compute_ever_again_by_loop(errors, eps), 1)

    result = run_test_cell(ASSIGNMENT, "again_test", {"ever_again": round_fractions})[0]
    assert re.search(r"Entry \d+ is [\d.]+, and should be [\d.]+", result.message)


def list_wrong_parts(test_id, source):
    return [r.part for r in run_test_cell(ASSIGNMENT, test_id, source) if r.outcome == WRONG]


def test_order_of_the_error_follows_from_an_incorrect_entropy():
    changes = {
        "bound_prediction_entropy": "lambda C, d, eps: C * d / eps",
        "mse_powers": {"p": 2 / 3, "q": 2 / 3, "r": 2 / 11},
    }
    source = SAMPLES.CASES["varying_proof_check"].correct[0] + "\n" + SAMPLES.build_source(changes)
    assert list_wrong_parts("varying_proof_check", source) == ["(b) The cover of the predictions"]


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ("rmse **= 2", "The two panels"),
        ("rmse *= 0.8", "The two panels"),
        ("uniform[3] = rmse[3] = 9", "The simulation and the fits"),
    ],
)
def test_one_error_in_the_experiment_loses_one_item(change, part):
    assert set(list_wrong_parts("open_plot_check", SAMPLES.build_experiment(change))) == {part}


def test_stored_first_values_are_the_statistics_of_the_first_samples():
    namespace = build_namespace_before(ASSIGNMENT, "open_plot")
    family, truth, B = namespace["PROBLEMS"]["coin"]
    assert tuple(namespace["PROBLEMS"]) == consistency_experiment.PROBLEM_NAMES
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 201)
    samples = [namespace["simulate"](family, truth, 100, rng) for _ in range(20)]
    fits = [lk.fit_likelihood(x, y, B, family) for x, y in samples]
    errors = np.array([fit(grid) - truth(grid) for fit in fits])
    input_errors = np.array([fit(x) - truth(x) for fit, (x, _) in zip(fits, samples)])
    uniform, rmse = np.abs(errors).max(axis=1), np.sqrt(np.mean(errors**2, axis=1))

    actual = [
        *consistency_experiment.FIRST_VALUES.values(),
        *consistency_experiment.FIRST_VALUES_OF_FEWER_SAMPLES,
        *(value for _, value, _ in consistency_experiment.FIRST_VALUES_OF_KNOWN_ERRORS),
    ]
    expected = [
        uniform.mean(),
        np.sqrt(np.mean(errors**2)),
        *(uniform[:sample_count].mean() for sample_count in (1, 2, 3, 5, 10)),
        rmse.mean(),
        np.abs(errors).mean(),
        errors.std(),
        np.sqrt(np.mean(input_errors**2)),
        rmse[-1],
        np.abs(input_errors).max(axis=1).mean(),
        np.median(uniform),
        errors.max(axis=1).mean(),
        uniform[-1],
    ]
    assert actual == pytest.approx(expected, rel=1e-7)
