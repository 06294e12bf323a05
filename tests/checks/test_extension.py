"""A failure at a limit that the prompts of 03_extension state has an input that can be rerun."""

from functools import partial

import numpy as np
import pytest

from lipkit.notebook.results import PASSED
from tests.support.check_runner import load_sample_answers, run_test_cell

ASSIGNMENT = "03_extension"
SAMPLES = load_sample_answers(ASSIGNMENT)


@pytest.mark.parametrize(
    ("test_id", "answer"),
    [
        ("ex8_test", {"piecewise_linear": partial(SAMPLES.interpolate_with_padding, distance=1e6)}),
        ("ex9_test", {"secant_weights": SAMPLES.make_weights_with_sentinel(1e9)}),
    ],
)
def test_answer_with_a_sentinel_is_given_an_input_beyond_it(test_id, answer):
    failure = next(r for r in run_test_cell(ASSIGNMENT, test_id, answer) if r.outcome != PASSED)
    inputs = {}
    exec(failure.detail, {"np": np}, inputs)
    assert failure.mistake == "large values"
    assert np.abs(np.hstack(list(inputs.values()))).max() > 1e11
