"""Tests of known errors, input variants and counterexamples in `lipkit.checks.diagnostics`."""

from functools import partial

import numpy as np
import pytest

import lipkit as lk
from lipkit.checks import Wrong, runner
from lipkit.checks.diagnostics import core, input_variants
from lipkit.checks.diagnostics.input_variants import TIED, UNSORTED
from lipkit.notebook.results import PASSED, UNDECIDED, WRONG, Mistake
from tests.support.check_runner import run_part

X = np.array([0.5, 0.1, 0.9, 0.3, 0.3, 0.75, 0.62, 0.0])


def is_sorted(x):
    return bool((np.diff(x) >= 0).all())


def require_sorted(x):
    """Simulate the check of an answer that is correct only on sorted input."""
    if not is_sorted(x):
        raise core.build_counterexample("It is wrong.", x.sum(), x=x)


def test_known_error_is_reported_only_if_it_is_the_only_match():
    known_errors = [(1.0, "a", ""), (1.0, "b", ""), (2.0, "c", "")]
    assert run_part(lambda: core.raise_if_known_error(1.0, known_errors, 0.1)).outcome == PASSED
    assert run_part(lambda: core.raise_if_known_error(2.0, known_errors, 0.1)).mistake == "c"


@pytest.mark.parametrize(
    ("untied_x", "mistake"),
    [(X + np.arange(8) / 1e3, UNSORTED.mistake), (np.unique(X), Mistake.UNEXPLAINED)],
    ids=["one simplification passes", "both pass"],
)
def test_variant_is_reported_only_if_it_is_the_only_explanation(untied_x, mistake):
    simplified_inputs = {UNSORTED: (np.sort(X),), TIED: (untied_x,)}
    result = run_part(lambda: core.diagnose_input_variant(require_sorted, (X,), simplified_inputs))
    assert result.mistake == mistake


def test_counterexample_is_shrunk_to_three_rows():
    result = run_part(lambda: core.shrink_counterexample(require_sorted, X))
    assert (result.outcome, result.message.count(",")) == (WRONG, 2)


@pytest.mark.parametrize(("inaccurate_on_retry", "outcome"), [(True, WRONG), (False, UNDECIDED)])
def test_retry_does_not_change_solver_accuracy_of_original_failure(inaccurate_on_retry, outcome):
    def check_case(x):
        runner.get_part_context().last_solve_inaccurate = is_sorted(x) == inaccurate_on_retry
        require_sorted(x)

    simplified_inputs = {UNSORTED: (np.sort(X),)}
    result = run_part(lambda: core.diagnose_input_variant(check_case, (X,), simplified_inputs))
    assert result.outcome == outcome


def test_each_variant_has_a_distinct_label():
    values = vars(input_variants).values()
    labels = [value.mistake for value in values if isinstance(value, core.InputVariant)]
    assert len(set(labels)) == len(labels) > 0


@pytest.mark.parametrize(("actual", "mistake"), [(1.012, ""), (1.0201, "a")])
def test_known_error_must_explain_the_difference_from_the_expected_result(actual, mistake):
    known_errors = [(1.02, "a", "")]
    result = run_part(lambda: core.raise_if_known_error(actual, known_errors, 0.01, expected=1.0))
    assert result.mistake == mistake


@pytest.mark.parametrize(("other_mistake", "reported"), [("a", "a"), ("b", Mistake.UNEXPLAINED)])
def test_diagnosis_is_kept_only_if_another_input_confirms_it(other_mistake, reported):
    def raise_mistake(mistake):
        raise Wrong(mistake, "")

    fallback = partial(core.build_counterexample, "It is wrong.", 0, x=X)
    result = run_part(
        lambda: core.confirm_diagnosis(raise_mistake, ("a",), (other_mistake,), fallback)
    )
    assert result.mistake == reported


def test_failing_inputs_can_be_rebuilt_exactly():
    inputs = {"x": X / 3, "rows": np.eye(2), "long": np.sqrt(np.arange(5000)), "n": 3, "f": np.sin}

    def raise_counterexample():
        raise core.build_counterexample("It is wrong.", 0, **inputs)

    namespace = {"np": np, "lk": lk}
    exec(run_part(raise_counterexample).detail, namespace)
    for name, value in inputs.items():
        assert np.array_equal(namespace[name], value)
        assert np.asarray(namespace[name]).dtype == np.asarray(value).dtype


def test_largest_error_names_its_entry_with_enough_digits():
    expected = np.ones((40, 3))
    actual = expected.copy()
    actual[20, 1] += 3e-7
    description = core.describe_largest_error(actual, expected)
    assert description == "Entry (20, 1) is 1.00000030, and should be 1.00000000."
