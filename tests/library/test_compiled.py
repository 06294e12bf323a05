"""Compiled code is interruptible, safe to cache, and fully compiled by `warm_up`."""

import _thread
import importlib
import pkgutil
import threading

import numba
import numpy as np
import pytest
from numba.extending import is_jitted

import lipkit as lk
from lipkit import _solvers

MODULES = [
    importlib.import_module(f"lipkit._solvers.{module.name}")
    for module in pkgutil.iter_modules(_solvers.__path__)
]
COMPILED_FUNCTIONS = [
    (module, f) for module in MODULES for f in vars(module).values() if is_jitted(f)
]


@pytest.fixture(autouse=True, scope="module")
def compiled_solvers():
    lk.warm_up()


def test_compiled_functions_call_no_other_module_and_return_no_arrays():
    for module, function in COMPILED_FUNCTIONS:
        assert function.__module__ == module.__name__
        module_names = {other.__name__.rpartition(".")[2] for other in MODULES}
        assert not module_names & set(function.py_func.__code__.co_names), function
        for signature in function.nopython_signatures:
            return_types = getattr(signature.return_type, "types", [signature.return_type])
            assert not any(isinstance(t, numba.types.Array) for t in return_types), function


def test_nothing_is_compiled_or_loaded_after_warm_up():
    signatures = [list(function.signatures) for _, function in COMPILED_FUNCTIONS]
    rng = np.random.default_rng(0)
    for n, d, B in [(1, 1, 1), (2, 3, 0), (3, 2, np.inf), (50, 1, 2), (50, 2, np.float32(2))]:
        x, y = np.asfortranarray(rng.random((n, d))), rng.integers(1, 5, n)
        x.flags.writeable = False
        for weights in (None, np.arange(1, n + 1) % 3):
            lk.fit_lipschitz(x, y, B, weights=weights, norm="euclidean")(x[::-1])
            lk.fit_likelihood(x, y, B, "poisson", weights=weights, limits=(1, 3))(x[0])
            lk.fit_kernel(x, y, 1, weights=weights)(x[:0])
            lk.fit_kernel(x, y, 1, B, weights=weights)
            lk.fit_varying(x[:, 0], x, y, B, weights=weights)
            lk.fit_bv(x[:, 0], y, B, weights=weights)
            lk.fit_regional(x[:, 0], y, [B, 1], [0.5], weights=weights)
        lk.fit_mean_scale(x, y, B, 1, floor=1)
        lk.lipschitz_constant(x, y)
    assert [list(function.signatures) for _, function in COMPILED_FUNCTIONS] == signatures


@pytest.mark.parametrize(
    "fit",
    [
        lambda x, y: lk.fit_lipschitz(x, y, 0.1),
        lambda x, y: lk.fit_kernel(x, y, 1).fitted,
        lambda x, y: lk.fit_varying(y, np.tile(x, 4), y, 1),
        lambda x, y: [lk.fit_bv(y, x[:, 0], 1) for _ in range(999)],
        lambda x, y: [lk.fit_likelihood(x[:, 0], y > 0, 1, "bernoulli") for _ in range(999)],
    ],
    ids=["2d", "kernel", "varying", "bv", "likelihood"],
)
def test_ctrl_c_stops_a_long_fit(fit):
    x, y = lk.sample(lambda x: x[:, 0], 100_000, 1, dim=2)
    interrupt_timer = threading.Timer(0.7, _thread.interrupt_main)
    interrupt_timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(x, y)
    finally:
        interrupt_timer.cancel()


def test_fits_do_not_depend_on_the_batch_size(monkeypatch):
    x, y = lk.sample(lambda x: x[:, 0], 300, dim=2)

    def compute_fits():
        return [
            lk.fit_lipschitz(x[:, 0], y, 1).fitted,
            lk.fit_lipschitz(x, y, 1)(x + 0.01),
            lk.fit_kernel(x[:, 0], y, 0.3).fitted,
            lk.fit_varying(x[:, 0], x, y, 1).fitted,
        ]

    expected = compute_fits()
    monkeypatch.setattr(_solvers, "MAX_OPERATIONS", 1000)
    np.testing.assert_array_equal(compute_fits(), expected)
