"""Tests of which calls into lipkit an answer may make while a check runs it."""

import gc
import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import lipkit as lk
from lipkit import checks, smoothing
from lipkit._solvers import lipschitz_1d
from lipkit._utils.aggregation import aggregate_ties
from lipkit.checks import call_guard, constraints, warmup
from lipkit.checks.diagnostics import feasibility
from lipkit.notebook.results import PASSED
from tests.support.check_runner import run_part

X = np.linspace(0, 1, 12)
Y = np.sin(6 * X)
KERNEL_FIT = lk.fit_kernel(X, Y, 0.1)


def run_answer(answer, *args, ban=("fit_lipschitz",)):
    return run_part(lambda: checks.call(answer, *args, ban=ban) is not None)


def call_in_thread():
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(lk.fit_lipschitz, X, Y, 1).result()


def call_compiled_solver():
    values = vars(lipschitz_1d).values()
    solver = next(value for value in values if type(value) is call_guard.COMPILED_FUNCTION_TYPE)
    with pytest.raises(TypeError):
        solver()
    return 0


def call_with_tracing_paused():
    with call_guard.pause_call_tracing():
        return lk.fit_lipschitz(X, Y, 1)


BANNED_ROUTES = {
    "private module": lambda: aggregate_ties(X, Y, None),
    "compiled solver": call_compiled_solver,
    "estimator": lambda: lk.estimators.LipschitzRegressor(B=1).fit(X[:, None], Y),
    "choose_bound": lambda: lk.choose_bound(lk.fit_lipschitz, X, Y, bounds=[1]),
    "equivalent fit": lambda: lk.fit_likelihood(X, Y, 1),
    "method of a fit": lambda: smoothing.KernelFit.__call__(KERNEL_FIT, X),
    "check module": lambda: constraints._fit_bounded_range(Y, 1),
    "generator": lambda: next(warmup._generate_bar_cases(np.random.default_rng(0), 1)),
    "diagnostics": lambda: feasibility.compute_distances(X),
    "function of lipkit as the answer": partial(feasibility.compute_distances, X),
    "inside an allowed function": lambda: lk.sample(lambda x: lk.fit_lipschitz(X, Y, 1)(x), 3, 0),
    "nested call": lambda: checks.call(lk.fit_lipschitz, X, Y, 1, ban=()),
    "paused tracing": call_with_tracing_paused,
    "thread": call_in_thread,
}


@pytest.mark.parametrize("route", BANNED_ROUTES)
def test_route_to_banned_computation_earns_nothing(route):
    assert run_answer(BANNED_ROUTES[route]).mistake == "calls lipkit"


def test_check_helpers_are_banned_when_no_name_is():
    assert run_answer(BANNED_ROUTES["check module"], ban=()).mistake == "calls lipkit"


@pytest.mark.parametrize(
    "answer",
    [
        lambda: lk.lipschitz_constant(np.c_[X, Y], Y),
        lambda: lk.Curve(X, Y)(0.5),
        lambda: lk.total_variation(X, Y),
        lambda: lk.power_law([10, 20, 40], [3, 2, 1.5])(80),
        lambda: lk.plots.plot_fit(*lk.sample(lk.signals.sine, 5, 0.1), signal=lk.signals.sine),
        lambda: [print("text"), checks.close(X, Y)],
    ],
)
def test_public_library_is_allowed(answer):
    assert run_answer(answer).outcome == PASSED


def test_result_of_allowed_fit_can_be_used():
    def use_fits():
        return lk.fit_line(X, Y)(X) + lk.fit_lipschitz(X, Y, 1).lower(X)

    assert run_answer(use_fits, ban=["power_law"]).outcome == PASSED


def test_lazy_import_is_not_a_call(monkeypatch):
    monkeypatch.setattr(lk, "estimators", lk.estimators)
    monkeypatch.delitem(sys.modules, "lipkit.estimators")
    assert run_answer(lambda: importlib.import_module("lipkit.estimators")).outcome == PASSED


def test_collecting_an_unfinished_generator_is_not_a_call():
    cycle = [warmup._generate_bar_cases(np.random.default_rng(0), 1)]
    next(cycle[0])
    cycle.append(cycle)
    references = [cycle]
    del cycle
    assert run_answer(lambda: [references.clear(), gc.collect()]).outcome == PASSED


def test_callbacks_in_containers_are_allowed():
    def use_callbacks(fitters, helpers):
        return fitters[0](X, Y, 1)(X) + helpers["distances"](X)

    helpers = {"distances": feasibility.compute_distances}
    assert run_answer(use_callbacks, [lk.fit_lipschitz], helpers).outcome == PASSED
