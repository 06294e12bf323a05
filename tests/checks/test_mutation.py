"""Mutation tests: a mutant of a model answer must lose points if its results differ."""

import contextlib
import signal

import numpy as np
import pytest

from lipkit import checks
from lipkit.checks import runner
from lipkit.checks.exceptions import TimeLimitError
from lipkit.notebook.results import CRASHED, NOT_ATTEMPTED, WRONG
from lipkit.notebook.static_analysis import find_global_names
from tests.support.check_runner import (
    SOLUTION_PATHS,
    build_answered_namespace,
    execute_source,
    get_answer_cells,
    get_question_cell,
    get_test_sources,
    load_sample_answers,
)
from tests.support.mutation import generate_mutants

pytestmark = pytest.mark.slow
INPUT_COUNT = 40  # random inputs on which a mutant is compared with the model answer
CPU_LIMIT_SECONDS = 10
MODEL_ANSWERS = [
    pytest.param(name, test_id, cell.source, answer_name, id=f"{name}-{answer_name}")
    for name in SOLUTION_PATHS
    for test_id, test_source in get_test_sources(name).items()
    for question in [get_question_cell(name, test_id)]
    for cell in ([question] if question else get_answer_cells(name))
    for answer_name in sorted(
        find_global_names(cell.source).binds & find_global_names(test_source).reads
    )
    if not question or answer_name in dict(load_sample_answers(name).DOMAINS.items())
]


class PartFailed(BaseException):
    """Stops a test cell at its first failing part."""


@contextlib.contextmanager
def limit_cpu_time(seconds):
    def raise_time_limit(*_):
        raise TimeLimitError

    signal.signal(signal.SIGVTALRM, raise_time_limit)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def is_accepted(answer_source, test_source, namespace):
    """Return whether no part of `test_source` rejects the answer that `answer_source` defines.

    An undecided part counts as accepting it, because the check did not detect an error.
    """

    def raise_if_failed(result):
        if result.outcome in (WRONG, CRASHED, NOT_ATTEMPTED):
            raise PartFailed

    try:
        execute_source(answer_source, namespace)
    except Exception:
        return False
    recorder = runner.ResultRecorder(raise_if_failed, draw_figures=False)
    try:
        with limit_cpu_time(CPU_LIMIT_SECONDS), runner.record_results(recorder):
            execute_source(test_source, namespace)
    except PartFailed:
        return False
    return True


def evaluate_answer(answer, domain, seed):
    """Return the values of `answer` on one input from `domain`, or its exception's class name."""
    is_function = domain.generate_arguments is not None
    arguments = domain.generate_arguments(np.random.default_rng(seed)) if is_function else ()
    try:
        with runner.suppress_output(), limit_cpu_time(CPU_LIMIT_SECONDS):
            result = checks.call(answer, *arguments, ban=()) if is_function else answer
            return np.array(domain.extract_values(result, *arguments), dtype=float).ravel()
    except (Exception, TimeLimitError) as error:
        return type(error).__name__


def is_different(expected, actual, relative_tolerance):
    """Return whether two return values of `evaluate_answer` differ."""
    if isinstance(expected, str) or isinstance(actual, str):
        return str(expected) != str(actual)
    finite = expected[np.isfinite(expected)]
    scale = max(np.ptp(finite), 1e-3 * np.abs(finite).max()) if finite.size else 0
    if finite.size == 1:
        scale = abs(finite[0])
    tolerance = max(relative_tolerance * scale, 1e-6)
    return expected.shape != actual.shape or not np.allclose(
        actual, expected, rtol=0, atol=tolerance, equal_nan=True
    )


@pytest.mark.parametrize(("name", "test_id", "source", "answer_name"), MODEL_ANSWERS)
def test_every_mutant_that_differs_loses_points(name, test_id, source, answer_name):
    domain = load_sample_answers(name).DOMAINS[answer_name]
    namespace = build_answered_namespace(name, test_id, {})
    test_source = get_test_sources(name)[test_id]
    model_values = [
        evaluate_answer(namespace[answer_name], domain, seed) for seed in range(INPUT_COUNT)
    ]
    assert sum(isinstance(values, str) for values in model_values) <= INPUT_COUNT // 4
    assert is_accepted(source, test_source, dict(namespace))

    data_globals = [key for key, value in namespace.items() if not callable(value)]
    rejected_count, equivalent_count, undetected = 0, 0, []
    for mutant_source, description in generate_mutants(source, answer_name, data_globals):
        mutant_namespace = dict(namespace)
        if not is_accepted(mutant_source, test_source, mutant_namespace):
            rejected_count += 1
            continue
        for seed, expected in enumerate(model_values):
            actual = evaluate_answer(mutant_namespace[answer_name], domain, seed)
            if is_different(expected, actual, domain.tolerance):
                undetected.append(f"{description}    (differs with seed={seed})")
                break
        else:
            equivalent_count += 1
    print(f"{name} {answer_name}: {rejected_count} mutants rejected, {equivalent_count} equivalent")
    assert rejected_count
    assert not undetected, "\n".join(undetected)
