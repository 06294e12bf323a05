"""Code that sets no seed produces the same output in every session."""

import nbformat

from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    get_test_scores,
    make_assignment,
    make_submission,
)

UNSEEDED_ANSWER = """
import os, pandas, random, secrets, time
from datetime import UTC, datetime
random.seed()
np.random.seed()
def draw_values():
    generators = [np.random.default_rng(), np.random.RandomState(), random.Random()]
    generators += [np.random.default_rng(time.time_ns()), random, np.random]
    times = [datetime.now(), datetime.now(UTC), datetime.utcnow(), pandas.Timestamp.now()]
    generators.append(random.Random(str([*times, time.strftime("%X"), time.gmtime()])))
    return [sum(generator.random() for generator in generators) % 1], secrets.token_hex()
print(draw_values())
def f(x):
    raise ValueError(draw_values())
"""


def test_unseeded_random_numbers_are_reproducible(tmp_path, independent_fork_servers):
    assignment = make_assignment(
        tmp_path, "import numpy as np", "def f(x):\n    return 2 * x", ["assert f(2) == 4"]
    )
    submissions = dict.fromkeys("abc", make_submission(assignment, UNSEEDED_ANSWER))
    results = autograde(submissions, assignment).values()
    distinct_outputs = {str([cell.outputs for cell in result.notebook.cells]) for result in results}
    assert len(distinct_outputs) == 1
    assert "ValueError: ([0." in distinct_outputs.pop()


def test_copies_of_an_answer_seeded_from_the_clock_get_one_score_and_no_note(tmp_path):
    answer_source = (
        "def flip_coin():\n    return random.Random(datetime.now().microsecond).random() < 0.5"
    )
    setup_source = "import random\nfrom datetime import datetime\nseed = datetime.now().microsecond"
    tests = ["assert given_seed == seed", *["assert flip_coin()", "assert not flip_coin()"] * 4]
    answer_source += "\ngiven_seed = seed"
    assignment = make_assignment(tmp_path, setup_source, answer_source, tests)
    notebook = nbformat.reads(make_submission(assignment, answer_source), 4)
    notebook.cells.append(nbformat.v4.new_code_cell("flip_coin()"))  # this causes a retry
    results = autograde(dict.fromkeys("abc", nbformat.writes(notebook)), assignment).values()
    assert [result.notes for result in results] == [[], [], []]
    (scores,) = {tuple(get_test_scores(result).values()) for result in results}
    assert scores[0] == POINTS_PER_TEST
