"""Correct and incorrect sample answers for the checks of 01_seminorms."""

import math
from fractions import Fraction

import numpy as np

from lipkit.checks.seminorms import DAMPED, PLAIN
from tests.support.sample_answers import InputDomain, SampleAnswers

INF = math.inf


def make_table_cases(variable_name, function_names, correct_rows, incorrect_entries):
    """Return the cases for `variable_name`, a dictionary keyed by `function_names`.

    Each of `incorrect_entries` is a `(mistake, key, value)` triple that replaces one entry of the
    first table in `correct_rows`.
    """
    tables = [dict(zip(function_names, values, strict=True)) for values in correct_rows]
    return SampleAnswers(
        [{variable_name: table} for table in tables],
        [
            (mistake, {variable_name: tables[0] | {name: value}})
            for mistake, name, value in incorrect_entries
        ],
    )


CASES = {
    "ex1_test": make_table_cases(
        "variation",
        PLAIN,
        correct_rows=[
            [1.0, 1.0, 1.718, 2.0, 1.0, float("inf")],
            [1, Fraction(1), 1.72, np.array([2]), "1", "inf"],
            [1, 1, math.e - 1, np.int64(2), 1, "∞"],
        ],
        incorrect_entries=[
            ("net change", "sin(pi x)", 0),
            ("beaten by a partition", "sin(pi x)", 1),
            ("rounded", "e^x", 1.7),
            ("too large", "e^x", math.e),
            ("too small", "sin(1/x)", 1e9),
            ("beaten by a partition", "sin(1/x)", 2),
            ("beaten by a partition", "e^x", 1),
            ("net change", "sin(1/x)", math.sin(1)),
            ("needless infinity", "jump at 1", INF),
            ("not a number", "e^x", "e - 1"),
            ("not a number", "sin(1/x)", math.nan),
            ("negative", "x", -1),
        ],
    ),
    "ex2_test": make_table_cases(
        "variation_bound",
        DAMPED,
        correct_rows=[[INF, 3, 1000], ["Infinity", 1.0416, 1.5546], [r"\infty", 1.05, 1.56]],
        incorrect_entries=[
            ("too small", "x sin(1/x)", 3),
            ("rounded", "x^2 sin(1/x)", 1.04),
            ("beaten by a partition", "x^2 sin(1/x)", 0.5),
            ("too small", "x^2 sin(1/x)", 1),
            ("too small", "x^(3/2) sin(1/x)", 1.461),
            ("too small", "x^(3/2) sin(1/x)", 1.5),
            ("rounded", "x^(3/2) sin(1/x)", 1.55),
            ("too small", "x^(3/2) sin(1/x)", 1.553),
            ("too small", "x sin(1/x)", 100),
            ("too small", "x^2 sin(1/x)", math.sin(1)),
            ("needless infinity", "x^(3/2) sin(1/x)", INF),
        ],
    ),
    "ex3_test": make_table_cases(
        "lipschitz",
        PLAIN,
        correct_rows=[
            [1, 2, 2.72, 3.14, INF, "inf"],
            [1.0, 2.0, 2.718, 22 / 7, "infinite", "np.inf"],
        ],
        incorrect_entries=[
            ("average slope", "e^x", math.e - 1),
            ("beaten by a secant", "x^2", 1),
            ("beaten by a secant", "sin(pi x)", 1),
            ("too small", "jump at 1", 0),
            ("rounded", "sin(pi x)", 3.1),
            ("too small", "jump at 1", 1e9),
            ("too large", "sin(pi x)", 2 * math.pi),
        ],
    ),
    "ex3_bound_test": make_table_cases(
        "lipschitz_bound",
        DAMPED,
        correct_rows=[[INF, 1.327, INF], ["inf", 50, float("inf")]],
        incorrect_entries=[
            ("rounded", "x^2 sin(1/x)", 1.3),
            ("beaten by a secant", "x^2 sin(1/x)", 1),
            ("too small", "x^(3/2) sin(1/x)", 3),
            ("too small", "x^(3/2) sin(1/x)", 1e9),
            ("needless infinity", "x^2 sin(1/x)", INF),
        ],
    ),
}


def get_table_values(table):
    return list(table.values())


def make_bound_domain(true_values):
    """Return a domain that compares tables by whether each entry validly bounds `true_values`.

    Any finite upper bound is accepted, so two answers differ only if their validity does.
    """

    def validate_bounds(table):
        return [
            bound == true_value or true_value <= bound < INF
            for bound, true_value in zip(get_table_values(table), true_values)
        ]

    return InputDomain(None, validate_bounds)


DOMAINS = {
    "variation": InputDomain(None, get_table_values),
    "variation_bound": make_bound_domain([INF, 1.041552, 1.554638]),
    "lipschitz": InputDomain(None, get_table_values),
    "lipschitz_bound": make_bound_domain([INF, 1.327034, INF]),
}
