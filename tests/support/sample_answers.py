"""The format of `solutions/NAME/sample_answers.py`, and helpers that several of those files share.

Sample answers are correct and incorrect answers on which the test suite runs an assignment's
checks. They are model-written and model-labelled, and are never released. Each file defines:

- `CASES`, which maps the id of each test cell to its `SampleAnswers`.
- `DOMAINS`, which maps each name that students define to its `InputDomain`, for the mutation test.
  A name that a manually graded answer defines is mutated only if it has an entry.

For example:

    CASES = {
        "ex1_test": build_sample_answers(
            "loss",
            correct=[lambda y, fitted: np.mean((y - fitted) ** 2), ...],
            incorrect=[("sum for mean", lambda y, fitted: np.sum((y - fitted) ** 2)), ...],
        ),
    }
    DOMAINS = {"loss": InputDomain(generate_rows)}
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np


class SampleAnswers(NamedTuple):
    """The sample answers for one test cell.

    An answer is either a dictionary from the names that the student defines to their values, or
    source code that is run after the notebook's given cells. For a rubric test, it is the whole
    source of the question's cell, and its figures are recorded.

    Attributes
    ----------
    correct : list of answers
        At least two answers that differ from the model solution. Each must earn every point.
    incorrect : list of (str, answer)
        Pairs of a mistake label and an answer, with at least three different labels. Each answer
        must lose points, and its first failing part must have that label. A rubric test instead
        needs at least three answers, and each of its parts must be wrong for one of them.
    undecided : list of answers
        Answers that the check cannot read. Each must go to a marker, and lose no part.
    """

    correct: list
    incorrect: list
    undecided: Sequence = ()


class InputDomain(NamedTuple):
    """The inputs that an exercise allows, on which a mutant is compared with the model solution.

    Attributes
    ----------
    generate_arguments : callable or None
        A function from a random generator to the answer's arguments. None if the answer is a value.
    extract_values : callable
        A function from `(result, *arguments)` to the numbers on which all correct answers agree,
        such as fitted values. The default returns the result.
    tolerance : float
        The difference that is ignored, as a fraction of those numbers' range, or of the number
        itself if there is only one.
    """

    generate_arguments: Callable | None
    extract_values: Callable = lambda result, *arguments: result
    tolerance: float = 1e-2


def build_sample_answers(name, correct, incorrect):
    """Return the `SampleAnswers` of an exercise that asks for one function, called `name`.

    Each answer in `correct` and `incorrect` is that function, or source code that defines it.
    """

    def bind_answer(answer):
        return answer if isinstance(answer, str) else {name: answer}

    return SampleAnswers(
        correct=[bind_answer(answer) for answer in correct],
        incorrect=[(mistake, bind_answer(answer)) for mistake, answer in incorrect],
    )


def solve_least_squares(y, constrain, loss=cp.sum_squares):
    """Return the vector m that minimizes `loss(y - m)` subject to the list `constrain(m)`."""
    m = cp.Variable(len(y))
    cp.Problem(cp.Minimize(loss(y - m)), constrain(m)).solve()
    return m.value


def solve_dummy_problem(values):
    """Return `values`, which were computed elsewhere, as the solution of a cvxpy problem."""
    copy = cp.Variable(np.shape(values))
    cp.Problem(cp.Minimize(cp.sum_squares(copy - values))).solve()
    return copy.value


def generate_rows(rng):
    """Return shuffled `(x, y)` of random length and scale, which may be tied or integers."""
    n = rng.choice([2, 3, 6, 15])
    x = rng.permutation(np.r_[0, 30, rng.integers(0, 30, n - 2)]) + rng.integers(-40, 40)
    y = rng.integers(-20, 20, n) + rng.choice([-1, 0, 1]) * x
    if rng.random() < 0.25:
        return x, y
    return x * 10.0 ** rng.integers(-3, 3), (y + rng.random(n)) * 10.0 ** rng.integers(-1, 2)


def generate_fit_arguments(rng):
    """Return `(x, y, B)`, where the Lipschitz bound B may be zero, active or slack."""
    x, y = generate_rows(rng)
    return x, y, rng.choice([0, 0.3, 1, 3, 100]) * np.ptp(y) / np.ptp(x)


def generate_query(rng):
    """Return `(x, fitted, x_new)`, where `x_new` has points at, between and beyond the knots."""
    x, y = generate_rows(rng)
    fitted = rng.choice(y, len(y))[np.unique(x, return_inverse=True)[1]]
    x_new = np.r_[x, x.min() + rng.uniform(-1, 2, 8) * np.ptp(x)]
    return x, fitted, rng.permutation(x_new).astype(rng.choice([x.dtype, float]))
