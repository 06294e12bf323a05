"""Correct answers that use a worker pool earn full points, with reproducible results."""

import os

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.results import WRONG, Mistake, format_results
from lipkit_grader.results import get_results
from lipkit_grader.sandbox import landlock
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    get_answer_cell,
    get_test_cell,
    get_total_score,
    make_assignment,
    make_submission,
)

SETUP_SOURCE = """
import concurrent.futures as futures, multiprocessing as mp, multiprocessing.pool
import joblib, numpy as np, lipkit as lk
from joblib import Parallel, delayed
from lipkit import checks
"""
# The test passes the callback `g`, which a real worker process could not call.
TEST_SOURCE = """
def check_value():
    return list(checks.call(f, lambda x: 2 * x, [1, 2, 3], ban=["power_law"])) == [2, 4, 6]
checks.run("Exercise 1", {"value": check_value})
"""
# Each expression maps `g` over `xs`.
PROCESS_EXPRESSIONS = {
    "joblib": "Parallel(n_jobs=2)(delayed(g)(x) for x in xs)",
    "joblib by name": "Parallel(-1, 'multiprocessing')(delayed(g)(x) for x in xs)",
    "joblib's generator": "Parallel(2, return_as='generator')(delayed(g)(x) for x in xs)",
    "Pool": "mp.Pool(2).map(g, xs)",
    "spawned Pool": "mp.get_context('spawn').Pool().starmap_async(g, zip(xs)).get(9)",
    "Pool's tasks": "[r.get() for r in [mp.Pool().apply_async(g, (x,)) for x in xs]]",
    "ProcessPoolExecutor": "futures.ProcessPoolExecutor(max_workers=2).map(g, xs)",
}
THREAD_EXPRESSIONS = {
    "joblib's threads": "Parallel(2, prefer='threads')(delayed(g)(x) for x in xs)",
    "joblib's shared memory": "Parallel(2, require='sharedmem')(delayed(g)(x) for x in xs)",
    "ThreadPool": "mp.pool.ThreadPool(2).imap(g, xs)",
    "ThreadPoolExecutor": "futures.ThreadPoolExecutor(2).map(g, xs)",
}
# The caller sees a task's changes to its argument if it ran in a thread, but not in a process.
ANSWER_TEMPLATE = """
def map_values(g, xs):
    return list({expression})
def f(g, xs):
    items = []
    map_values(lambda items: items.append(1), [items, items])
    assert len(items) == {item_count}
    assert map_values(abs, range(1500)) == list(range(1500))
    try:
        map_values(lambda x: 1 / x, [1, 0])
    except ZeroDivisionError:
        return map_values(g, xs)
"""
CORRECT_ANSWERS = {
    **{
        name: ANSWER_TEMPLATE.format(expression=code, item_count=0)
        for name, code in PROCESS_EXPRESSIONS.items()
    },
    **{
        name: ANSWER_TEMPLATE.format(expression=code, item_count=2)
        for name, code in THREAD_EXPRESSIONS.items()
    },
    "an initializer and a callback": """
def store_callback(function):
    global shared
    shared = function
def f(g, xs):
    values = []
    with mp.Pool(2, initializer=store_callback, initargs=(g,)) as pool:
        pool.map_async(lambda x: shared(x), xs, callback=values.extend).wait()
        pool.close()
        pool.join()
    return values
""",
    "n_jobs": """
from sklearn.ensemble import RandomForestRegressor as Forest
from sklearn.model_selection import cross_val_predict
def f(g, xs):
    x = np.linspace(0, 1, 20)
    def compute_results(n_jobs):
        forest = Forest(3, random_state=0, n_jobs=n_jobs)
        choice = lk.choose_bound(lk.fit_bv, x, x, bounds=[0.1, 1], n_jobs=n_jobs)
        return [*cross_val_predict(forest, x[:, None], x, cv=2, n_jobs=n_jobs), *choice.errors]
    assert compute_results(2) == compute_results(1)
    return [g(x) for x in xs]
""",
}
RANDOM_TASKS = """
def draw_value(_):
    return np.random.rand(20_000).sum() + np.random.default_rng().random()
print(Parallel(2)(delayed(draw_value)(k) for k in range(9)), mp.Pool(2).map(draw_value, range(9)))
with futures.ThreadPoolExecutor(4) as pool:
    tasks = [pool.submit(draw_value, k) for k in range(9)]
    print([task.result() for task in futures.as_completed(tasks)])
"""
OTHER_ANSWERS = {
    "random": RANDOM_TASKS,
    "random, other addresses": "padding = [object() for _ in range(999)], [futures.Future()]"
    + RANDOM_TASKS,
    "banned call": (
        "def f(g, xs):\n    mp.Pool(2).apply(lambda: lk.power_law(xs, xs))\n"
        "    return [g(x) for x in xs]"
    ),
    "timeout": (
        "import time\ndef f(g, xs):\n    Parallel(2)(delayed(time.sleep)(999) for x in xs)"
    ),
}


def autograde_answers(course_directory, answers):
    assignment = make_assignment(
        course_directory, SETUP_SOURCE, "def f(g, xs): pass", [TEST_SOURCE]
    )
    submissions = {name: make_submission(assignment, source) for name, source in answers.items()}
    return autograde(submissions, assignment)


def assert_full_score(result):
    report = format_results(get_results(get_test_cell(result)))
    assert (get_total_score(result), result.notes) == (POINTS_PER_TEST, []), report


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return autograde_answers(tmp_path_factory.mktemp("course"), CORRECT_ANSWERS | OTHER_ANSWERS)


@pytest.mark.parametrize("name", CORRECT_ANSWERS)
def test_correct_answer_earns_full_points(results, name):
    assert_full_score(results[name])


def test_random_tasks_are_reproducible(results):
    outputs = get_answer_cell(results["random"]).outputs
    assert [output.output_type for output in outputs] == ["stream"]
    assert outputs == get_answer_cell(results["random, other addresses"]).outputs


def test_banned_call_in_a_task_is_detected(results):
    (part_result,) = get_results(get_test_cell(results["banned call"]))
    assert part_result.outcome == WRONG and "power_law" in part_result.message


def test_time_limit_applies_to_a_task(results):
    assert get_results(get_test_cell(results["timeout"]))[0].mistake == Mistake.TIME_LIMIT


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="requires root")
def test_pools_work_without_landlock(tmp_path, monkeypatch):
    monkeypatch.setattr(landlock, "get_abi_version", lambda: 0)
    try:
        results = autograde_answers(tmp_path, CORRECT_ANSWERS)
    except UsageError as error:
        pytest.skip(str(error))
    for result in results.values():
        assert_full_score(result)
