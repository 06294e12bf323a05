"""In assignments 05 to 08, every failing part gives a true cause or none, and a usable input."""

import numpy as np
import pytest

import lipkit as lk
from lipkit.notebook.results import PASSED, Mistake
from tests.support.check_runner import load_sample_answers, run_test_cell

DIMENSIONS = load_sample_answers("05_dimensions")
LIKELIHOOD = load_sample_answers("06_likelihood")
REPLICATION = load_sample_answers("07_replication")
TIME_VARYING = load_sample_answers("08_time_varying")
ANSWERS_WITHOUT_KNOWN_ERRORS = {
    "squared sum": (
        "05_dimensions",
        "ex2_test",
        {"fit_pairs": DIMENSIONS.fit_pairs_with_squared_sum},
    ),
    "middle column": (
        "05_dimensions",
        "ex2_test",
        {"fit_pairs": DIMENSIONS.fit_pairs_without_middle_column},
    ),
    "reversed divergence": (
        "06_likelihood",
        "ex12_test",
        {"poisson_mle": LIKELIHOOD.make_mle(LIKELIHOOD.sum_reversed_divergences)},
    ),
    "last region ends at max x": (
        "08_time_varying",
        "ex5_test",
        {"allowance": TIME_VARYING.compute_allowance_ending_at_max_x},
    ),
}


def list_failures(name, test_id, answer):
    return [result for result in run_test_cell(name, test_id, answer) if result.outcome != PASSED]


@pytest.mark.parametrize("description", ANSWERS_WITHOUT_KNOWN_ERRORS)
def test_no_part_reports_a_false_cause(description):
    failures = list_failures(*ANSWERS_WITHOUT_KNOWN_ERRORS[description])
    assert {failure.mistake for failure in failures} == {Mistake.UNEXPLAINED}


def test_failing_mixture_input_can_be_rerun():
    answer = REPLICATION.make_mixture_fitter(REPLICATION.compute_loss_with_squared_weights)
    failures = list_failures("07_replication", "ex7_test", {"fit_mixture": answer})
    assert failures
    for failure in failures[-2:]:  # `get_failed_inputs` holds the inputs of each part's last run
        namespace = {"np": np, "lk": lk}
        exec(failure.detail, namespace)
        arguments = [namespace[name] for name in ("x", "y", "phi", "B")]
        errors = np.abs(answer(*arguments) - REPLICATION.fit_mixture_with_all_pairs(*arguments))
        assert errors.max() > 1e-3
        assert "Entry" in failure.message
