"""Tests of feedback other than the first label, which test_sample_answers.py covers."""

import numpy as np

from lipkit.notebook.results import PASSED, Mistake, format_results
from tests.support.check_runner import load_sample_answers, run_test_cell


def collect_mistakes(results):
    return {result.mistake for result in results if result.outcome != PASSED}


def test_one_missing_constraint_matches_no_known_error():
    samples = load_sample_answers("06_likelihood")

    def constrain_all_but_last_pair(values, x, B):
        return samples.constrain_neighbours_in_loop(values, x, B)[:-2]

    answer = samples.make_mle(
        samples.sum_logs_of_observed_outcomes, constrain_all_but_last_pair, bounds=[0, 1]
    )
    results = run_test_cell("06_likelihood", "ex5_test", {"bernoulli_mle": answer})
    assert collect_mistakes(results) == {Mistake.UNEXPLAINED}


def test_small_error_is_formatted_with_enough_digits():
    samples = load_sample_answers("08_time_varying")

    def compute_allowance(x, bounds, breaks):
        error = 0.002 * (x == 6)
        return samples.interpolate_cumulative_allowance(x, bounds, breaks) + error

    results = run_test_cell("08_time_varying", "ex5_test", {"allowance": compute_allowance})
    assert "Entry 4 is 10.4020, and should be 10.4000." in format_results(results)


def test_known_error_is_not_inferred_from_data_on_which_answer_is_correct():
    samples = load_sample_answers("09_consistency")

    def compute_ever_again(errors, eps):
        fractions = np.array(samples.compute_ever_again_by_loop(errors, eps))
        return 1 - fractions if len(errors) == 1 else fractions

    results = run_test_cell("09_consistency", "again_test", {"ever_again": compute_ever_again})
    assert collect_mistakes(results) == {Mistake.UNEXPLAINED}
