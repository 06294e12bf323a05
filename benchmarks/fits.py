"""Benchmarks of the public estimators on unsorted data, with their compiled code loaded."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from cvxpy import SolverError

import lipkit as lk
from lipkit._typing import FloatArray

from . import peers
from .measure import Row, format_duration, format_ratio, measure_call_time, measure_peak_allocation

Fitter = Callable[..., Any]
Comparison = tuple[str, Fitter, Fitter]  # a title, lipkit's estimator and its peer
SEEDS = (2027, 2028, 2029)  # the peers' times vary considerably between samples


def compare_with_peers() -> Iterator[Row]:
    yield ["Fit", "lipkit", "Memory", "Peer", "Its time", "Ratio", "Target", "Difference"]
    yield from _compare_univariate_fits()
    yield from _compare_multivariate_fits()
    yield from _compare_likelihood_and_varying_fits()


def measure_growth() -> Iterator[Row]:
    """Yield times for three sample sizes, and the larger of the two ratios between them."""
    yield ["Fit", "n = 10,000", "100,000", "1,000,000", "Worse step", "Target", "Memory", "Target"]

    def compute_kernel_fit(x: FloatArray, y: FloatArray, bandwidth: float) -> FloatArray:
        return lk.fit_kernel(x, y, bandwidth).fitted

    cases: list[tuple[str, Fitter, str, float]] = [
        ("Kernel, bandwidth 0.1", compute_kernel_fit, "normal", 0.1),
        ("Kernel, bandwidth 0.002", compute_kernel_fit, "normal", 0.002),
        ("Lipschitz, normal, B = 1", lk.fit_lipschitz, "normal", 1),
        ("Lipschitz, zigzag, B = 1", lk.fit_lipschitz, "zigzag", 1),
        ("Lipschitz, skewed, B = 5", lk.fit_lipschitz, "skewed", 5),
        (
            "Increasing Lipschitz, skewed, B = 5",
            partial(lk.fit_lipschitz, increasing=True),
            "skewed",
            5,
        ),
        ("BV, normal, B = 1", lk.fit_bv, "normal", 1),
        ("BV, zigzag, B = 1", lk.fit_bv, "zigzag", 1),
        ("BV, skewed, B = 5", lk.fit_bv, "skewed", 5),
    ]
    for label, fitter, distribution, parameter in cases:
        calls = [
            partial(fitter, *_generate_regression_data(10**power, distribution), parameter)
            for power in (4, 5, 6)
        ]
        durations = [measure_call_time(call)[0] for call in calls]
        max_growth = max(durations[1] / durations[0], durations[2] / durations[1])
        megabytes = measure_peak_allocation(calls[2])
        yield [
            label,
            *map(format_duration, durations),
            *format_ratio(max_growth, 15, is_maximum=True),
            f"{megabytes:.0f} MB",
            "≤ 200 MB" if megabytes <= 200 else "≤ 200 MB **missed**",
        ]


def compare_norms() -> Iterator[Row]:
    """Yield the times of tight fits in the plane, and the exponent of n with which they grow."""
    yield ["Fit in the plane", "Norm", "n = 3,000", "30,000", "Exponent", "Target"]
    for distribution, B in (("normal", 0.2), ("skewed", 0.5)):
        exponents = []
        for norm in ("max", "euclidean"):
            samples = [_generate_regression_data(n, distribution, 2) for n in (3000, 30_000)]
            calls = [partial(lk.fit_lipschitz, x, y, B, norm=norm) for x, y in samples]
            durations = [measure_call_time(call)[0] for call in calls]
            exponents.append(np.log10(durations[1] / durations[0]))
            is_met = round(exponents[-1], 1) <= round(exponents[0], 1)
            target = f"≤ {exponents[0]:.1f}" + ("" if is_met else " **missed**")
            yield [
                f"{distribution}, B = {B:g}",
                norm,
                *map(format_duration, durations),
                f"{exponents[-1]:.1f}",
                target if norm == "euclidean" else "",
            ]


def compare_band_with_fit() -> Iterator[Row]:
    yield ["Band on 100,000 points", "Time", "One Lipschitz fit", "Ratio", "Target"]
    for distribution, B in (("normal", 2), ("skewed", 5), ("normal", 1000)):
        x, y = _generate_regression_data(100_000, distribution)
        seconds, fit_seconds = (
            measure_call_time(partial(fitter, x, y, B))[0]
            for fitter in (lk.fit_confidence_band, lk.fit_lipschitz)
        )
        yield [
            f"{distribution}, B = {B:g}",
            format_duration(seconds),
            format_duration(fit_seconds),
            *format_ratio(seconds / fit_seconds, 20, is_maximum=True),
        ]


def _compare_univariate_fits() -> Iterator[Row]:
    lipschitz: Comparison = "Lipschitz", lk.fit_lipschitz, peers.fit_lipschitz_piqp
    bv: Comparison = "BV", lk.fit_bv, peers.fit_bv_piqp
    for (title, fitter, peer), n, distribution, B, target in [
        (lipschitz, 100, "normal", 1, None),
        (lipschitz, 1600, "normal", 0.001, 25),
        (lipschitz, 1600, "normal", 1, 25),
        (lipschitz, 1600, "normal", 1000, 25),
        (lipschitz, 1600, "Cauchy", 1, 25),
        (lipschitz, 100_000, "normal", 1, 60),
        (bv, 100, "normal", 1, None),
        (bv, 1600, "normal", 1, 50),
        (bv, 1600, "normal", 100, 50),
        (bv, 1600, "Cauchy", 1, 50),
    ]:
        samples = [(*_generate_regression_data(n, distribution, 1, seed), B) for seed in SEEDS]
        label = f"{title}, n = {n:,}, {distribution}, B = {B:g}"
        yield _compare_fitters(label, fitter, "PIQP", peer, samples, target)


def _compare_multivariate_fits() -> Iterator[Row]:
    peer_name, peer = "PIQP, generating constraints", peers.fit_lipschitz_constraint_generation
    for d, n, distribution, B, target in [
        (2, 1000, "normal", 0.05, 20),
        (2, 1000, "normal", 1, 20),
        (2, 1000, "Cauchy", 1, 20),
        (2, 4000, "normal", 0.05, 60),
        (2, 4000, "normal", 1, 60),
        (2, 1000, "normal", 20, None),
        (5, 1000, "normal", 1, None),
    ]:
        samples = [(*_generate_regression_data(n, distribution, d, seed), B) for seed in SEEDS]
        label = f"Lipschitz, d = {d}, n = {n:,}, {distribution}, B = {B:g}"
        yield _compare_fitters(label, lk.fit_lipschitz, peer_name, peer, samples, target)


def _compare_likelihood_and_varying_fits() -> Iterator[Row]:
    samples: list[tuple[Any, ...]]
    for family in ("exponential", "poisson"):
        samples = [(*_generate_likelihood_data(1600, family, seed), 2, family) for seed in SEEDS]
        label = f"{family.title()} likelihood, n = 1,600"
        yield _compare_fitters(
            label, lk.fit_likelihood, "Clarabel", peers.fit_likelihood_clarabel, samples, 40
        )
    for n, target in ((500, None), (10_000, 10)):
        samples = [(*_generate_varying_data(n, seed), 2) for seed in SEEDS]
        label = f"Varying coefficients, d = 3, n = {n:,}"
        yield _compare_fitters(
            label, lk.fit_varying, "Clarabel", peers.fit_varying_clarabel, samples, target
        )


def _compare_fitters(
    label: str,
    fitter: Fitter,
    peer_name: str,
    peer: Fitter,
    samples: list[tuple[Any, ...]],
    target: float | None,
) -> Row:
    """Return a row with the mean times of `fitter` and `peer` on the `samples` that `peer` solves.

    Each sample is a tuple of arguments, and `target` is the minimum acceptable speedup.
    """
    fitter(*samples[0])  # the first call loads the compiled solver
    measurements = []
    for args in samples:
        seconds, fit = measure_call_time(partial(fitter, *args), 0.3)
        with warnings.catch_warnings(action="ignore"), suppress(RuntimeError, SolverError):
            peer_seconds, peer_fitted = measure_call_time(partial(peer, *args), 1.0)
            measurements.append((seconds, peer_seconds, np.abs(fit.fitted - peer_fitted).max()))
    memory = f"{measure_peak_allocation(partial(fitter, *samples[0])):.1f} MB"
    if not measurements:
        return [label, format_duration(seconds), memory, peer_name, "failed", "", "", ""]
    mean_seconds, peer_mean_seconds, _ = np.mean(measurements, axis=0)
    if failure_count := len(samples) - len(measurements):
        peer_name += f", which failed on {failure_count}"
    max_difference = max(difference for _, _, difference in measurements)
    return [
        label,
        format_duration(mean_seconds),
        memory,
        peer_name,
        format_duration(peer_mean_seconds),
        *format_ratio(peer_mean_seconds / mean_seconds, target),
        f"{max_difference:.0e}",
    ]


def _generate_regression_data(
    n: int, distribution: str = "normal", d: int = 1, seed: int = SEEDS[0]
) -> tuple[FloatArray, FloatArray]:
    """Return `n` points in `d` dimensions. `distribution` is normal, Cauchy, zigzag or skewed."""
    rng = np.random.default_rng(seed)
    if distribution == "skewed":  # uneven inputs, a signal with a kink, and growing, skewed noise
        x = rng.beta(2, 5, (n, d))
        noise = (0.2 + x[:, 0]) * (rng.exponential(size=n) - 1)
        return x.squeeze(), 2 * np.linalg.norm(x - 0.2, axis=1) + noise
    x = rng.random((n, d))
    noise = rng.standard_cauchy(n) if distribution == "Cauchy" else rng.normal(size=n)
    y: np.ndarray = np.sin(3 * x[:, 0]) / 3 + x[:, -1] / 2 + 0.5 * noise
    if distribution == "zigzag":  # a worst case: each point moves the optimum past all earlier ones
        y = ((-1.0) ** np.arange(n) * np.arange(n))[x[:, 0].argsort().argsort()]
    return x.squeeze(), y


def _generate_likelihood_data(n: int, family: str, seed: int) -> tuple[FloatArray, FloatArray]:
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    y = rng.poisson(1 + x) if family == "poisson" else rng.exponential(1 / (1 + x))
    return x, np.asarray(y, float)


def _generate_varying_data(n: int, seed: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    rng = np.random.default_rng(seed)
    t, Z = rng.random(n), rng.normal(size=(n, 3))
    return t, Z, (Z * np.c_[t, np.sin(3 * t), t**2]).sum(axis=1) + 0.5 * rng.normal(size=n)
