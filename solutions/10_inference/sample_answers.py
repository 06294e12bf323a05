"""Correct and incorrect sample answers for the checks of 10_inference."""

from functools import partial

import numpy as np
from scipy.stats import norm

import lipkit as lk
from tests.support.sample_answers import (
    InputDomain,
    SampleAnswers,
    build_sample_answers,
    generate_rows,
)


def make_bootstrap(
    resample=lambda x, y, fitted, row: (x, fitted + (y - fitted)[row]),
    summarise=lambda refits: np.percentile(refits, [2.5, 97.5], axis=0),
):
    def bootstrap_interval(fitter, x, y, x_new, indices):
        fitted = fitter(x, y).fitted
        return summarise([fitter(*resample(x, y, fitted, row))(x_new) for row in indices])

    return bootstrap_interval


def make_local_interval(
    margin=lambda w, d, B, sigma, q: B * w @ abs(d) + q * np.linalg.norm(sigma * w),
    kernel=lambda d, h: (h - abs(d)).clip(0),
):
    def local_interval(x, y, c, h, B, sigma, q):
        w = kernel(x - c, h) / kernel(x - c, h).sum()
        return w @ y + np.array([-1, 1]) * margin(w, x - c, B, sigma, q)

    return local_interval


def compute_interval_by_loop(x, y, c, h, B, sigma, q):
    rows = [(1 - abs(u - c) / h, abs(u - c), v) for u, v in zip(x, y) if abs(u - c) < h]
    total = sum(k for k, _, _ in rows)
    mean = sum(k * v for k, _, v in rows) / total
    margin = B * sum(k * d for k, d, _ in rows) + q * sigma * sum(k * k for k, _, _ in rows) ** 0.5
    return [mean - margin / total, mean + margin / total]


def extend_by_loop(centres, lower, upper, B, x_new, pick_lower=max, pick_upper=min):
    return (
        [pick_lower(lower - B * abs(centres - u)) for u in x_new],
        [pick_upper(upper + B * abs(centres - u)) for u in x_new],
    )


def extend_from_nearest(centres, lower, upper, B, x_new):
    nearest = abs(x_new[:, None] - centres).argmin(axis=1)
    margins = B * abs(x_new - centres[nearest])
    return lower[nearest] - margins, upper[nearest] + margins


def make_band_answer(
    critical=lambda M, level: norm.isf((1 - level) / M / 2), extend=extend_by_loop
):
    return {"critical_value": critical, "extend_band": extend}


def make_measure(
    coverage=lambda lower, upper, s: np.mean([all(row) for row in (lower <= s) & (s <= upper)]),
    factor=0.5,
):
    return lambda lower, upper, s: (coverage(lower, upper, s), factor * (upper - lower).mean())


def make_coverage_plot(
    truth="kink(points)",
    draw="plt.plot(points, covered, 'o'); plt.axhline(0.95)",
    labels="plt.xlabel('x'); plt.ylabel('coverage')",
    cause="S",
    sample_count=100,
):
    return f"""
generator, points, hits = np.random.default_rng(7), np.arange(1, 10) / 10, []
for _ in range({sample_count}):
    x, y = draw_sample(kink, 100, generator)
    indices = generator.integers(100, size=(80, 100))
    low, high = bootstrap_interval(partial(lk.fit_lipschitz, B=1), x, y, points, indices)
    hits.append((low <= {truth}) & ({truth} <= high))
covered = np.mean(hits, axis=0)
{draw}
{labels}
bootstrap_answers = {{"failures": "c", "cause": {cause!r}}}
"""


def make_stored_plot(values="[0.8, 0.96, 0.93, 0.85, 0.27, 0.77, 0.95, 0.97, 0.86]", **options):
    """Return a plot of typical results, which is quicker to test than a simulation."""
    return make_coverage_plot(sample_count=0, **options).replace(
        "np.mean(hits, axis=0)", f"np.array({values})"
    )


def make_bias_answer(proof="CGAJE", signal="7 - B * np.abs(c - x)"):
    return f"proof_bias = {proof!r}\ndef worst_signal(x, c, B):\n    return {signal}"


def make_bandwidth_answer(
    bandwidth="(1.5 * q * sigma * (2 / (3 * n)) ** 0.5 / B) ** (2 / 3)",
    size="np.ceil(3 * B * q * q * sigma**2 / 2 / eps**3)",
    choice="b",
):
    return (
        f"best_bandwidth = lambda n, B, sigma, q: {bandwidth}\n"
        f"required_size = lambda eps, B, sigma, q: {size}\n"
        f"bandwidth_answers = {{'bias': {choice!r}}}"
    )


def make_household_answer(slope="[0.28, 0.9]", edge="lower", point_count=901):
    return (
        f"u = np.linspace(500, 5000, {point_count})\n"
        f"last = u[food_band.{edge}(u) / u > 0.5][-1]\n"
        f"household_answers = {{'slope': {slope}, 'half': last}}"
    )


CASES = {
    "bootstrap_test": build_sample_answers(
        "bootstrap_interval",
        correct=[
            make_bootstrap(),
            make_bootstrap(summarise=lambda refits: np.sort(refits, axis=0)[[2, -3]]),
            make_bootstrap(
                summarise=partial(np.quantile, q=[0.025, 0.975], axis=0, method="hazen")
            ),
        ],
        incorrect=[
            ("noise added twice", make_bootstrap(lambda x, y, f, row: (x, y + (y - f)[row]))),
            ("sign of the residuals", make_bootstrap(lambda x, y, f, row: (x, f + (f - y)[row]))),
            ("responses resampled", make_bootstrap(lambda x, y, f, row: (x, y[row]))),
            ("rows resampled", make_bootstrap(lambda x, y, f, row: (x[row], y[row]))),
            (
                "90% interval",
                make_bootstrap(summarise=partial(np.quantile, q=[0.05, 0.95], axis=0)),
            ),
            (
                "fractions for percentages",
                make_bootstrap(summarise=partial(np.percentile, q=[0.025, 0.975], axis=0)),
            ),
            ("wrong interval", make_bootstrap(lambda x, y, f, row: (x, y))),
            ("not a pair", make_bootstrap(summarise=lambda refits: refits)),
        ],
    ),
    "bootstrap_plot_check": SampleAnswers(
        correct=[
            make_coverage_plot(),
            make_stored_plot(draw="plt.bar(points, 100 * covered, 0.05); plt.hlines(95, 0, 1)"),
            make_stored_plot(
                draw="pd.Series(covered, points.astype(str)).plot.bar().axhline(0.95)"
            ),
            make_stored_plot(
                draw="plt.bar([f'x = {u}' for u in points], covered); plt.axhline(0.95)"
            ),
        ],
        incorrect=[
            (
                "coverage too high",
                make_coverage_plot("lk.fit_lipschitz(x, y, 1)(points)", sample_count=20),
            ),
            ("only 0 and 1", make_coverage_plot(sample_count=1)),
            ("failures plotted", make_stored_plot(draw="plt.plot(points, 1 - covered)")),
            (
                "one end",
                make_stored_plot("[0.99, 1, 0.97, 0.8, 0.3, 0.79, 0.96, 1, 1]"),
            ),
            ("indices for inputs", make_stored_plot(draw="plt.plot(covered); plt.axhline(0.95)")),
            ("wrong coverage", make_stored_plot("np.linspace(0.1, 0.5, 9)")),
            ("no axis label", make_stored_plot(labels="")),
            ("no reference line", make_stored_plot(draw="plt.plot(points, covered)")),
            ("wrong choice", make_stored_plot(cause="P")),
        ],
        undecided=[make_stored_plot(draw="plt.plot(points[:3], covered[:3])")],
    ),
    "bias_proof_check": SampleAnswers(
        correct=[make_bias_answer(), make_bias_answer("AJCGE", "max(B * (x - c), B * (c - x))")],
        incorrect=[
            ("too steep", make_bias_answer(signal="2 * B * abs(x - c)")),
            ("bias too small", make_bias_answer(signal="B * x")),
            ("bias too small", make_bias_answer(signal="B * abs(x - 0.5)")),
            ("false step", make_bias_answer("BCJAE")),
            ("false step", make_bias_answer("GCDAE")),
            ("missing step", make_bias_answer("GJAE")),
            ("steps out of order", make_bias_answer("EGCJA")),
        ],
    ),
    "interval_test": build_sample_answers(
        "local_interval",
        correct=[make_local_interval(), compute_interval_by_loop],
        incorrect=[
            (
                "equal weights",
                make_local_interval(lambda w, d, B, s, q: B * w @ abs(d) + q * s / len(w) ** 0.5),
            ),
            (
                "fixed critical value",
                make_local_interval(
                    lambda w, d, B, s, q: B * w @ abs(d) + 1.96 * s * (w @ w) ** 0.5
                ),
            ),
            ("wrong mean", make_local_interval(kernel=lambda d, h: h - abs(d))),
            ("no bias", make_local_interval(lambda w, d, B, s, q: q * s * (w @ w) ** 0.5)),
            (
                "variance for standard error",
                make_local_interval(lambda w, d, B, s, q: B * w @ abs(d) + q * s**2 * (w @ w)),
            ),
            (
                "equal weights",
                make_local_interval(
                    lambda w, d, B, s, q: B * w @ abs(d) + q * s / sum(w > 0) ** 0.5
                ),
            ),
            (
                "signed distances",
                make_local_interval(lambda w, d, B, s, q: B * abs(w @ d) + q * s * (w @ w) ** 0.5),
            ),
            (
                "bias times q",
                make_local_interval(
                    lambda w, d, B, s, q: q * (B * w @ abs(d) + s * (w @ w) ** 0.5)
                ),
            ),
        ],
    ),
    "bandwidth_answer_check": SampleAnswers(
        correct=[
            make_bandwidth_answer(),
            make_bandwidth_answer("1.1447 * (q * sigma / B) ** (2 / 3) * n ** (-1 / 3)"),
        ],
        incorrect=[
            ("equal terms", make_bandwidth_answer("(6 * (q * sigma / B) ** 2 / n) ** (1 / 3)")),
            ("wrong formula", make_bandwidth_answer("n ** (-1 / 3)")),
            ("wrong formula", make_bandwidth_answer(size="1.5 * (q * sigma / B) ** 2 / eps**3")),
            ("wrong choice", make_bandwidth_answer(choice="C")),
        ],
    ),
    "band_test": SampleAnswers(
        correct=[
            make_band_answer(),
            make_band_answer(
                lambda M, level: round(norm.ppf(1 - (1 - level) / (2 * M)), 4),
                lambda *args: np.array(extend_by_loop(*args)),
            ),
        ],
        incorrect=[
            ("one tail", make_band_answer(lambda M, level: norm.isf((1 - level) / M))),
            ("one interval", make_band_answer(lambda M, level: norm.isf((1 - level) / 2))),
            ("negative value", make_band_answer(lambda M, level: norm.ppf((1 - level) / 2 / M))),
            (
                "widest interval",
                make_band_answer(extend=partial(extend_by_loop, pick_lower=min, pick_upper=max)),
            ),
            ("nearest centre", make_band_answer(extend=extend_from_nearest)),
        ],
    ),
    "coverage_test": build_sample_answers(
        "measure_bands",
        correct=[
            make_measure(),
            make_measure(lambda low, up, s: 1 - ((s < low) | (s > up)).any(axis=1).mean()),
        ],
        incorrect=[
            (
                "pointwise coverage",
                make_measure(lambda low, up, s: np.mean((low <= s) & (s <= up))),
            ),
            ("one edge", make_measure(lambda low, up, s: (low <= s).all(axis=1).mean())),
            (
                "edge excluded",
                make_measure(lambda low, up, s: ((low < s) & (s < up)).all(1).mean()),
            ),
            ("full width", make_measure(factor=1)),
        ],
    ),
    "households_answer_check": SampleAnswers(
        correct=[make_household_answer(), make_household_answer("np.array([0.283, 0.903])")],
        incorrect=[
            ("slopes of the edges", make_household_answer("(0.50, 0.68)")),
            ("change for slope", make_household_answer("(170, 540)")),
            ("wrong interval", make_household_answer("(0, 1)")),
            ("wrong edge", make_household_answer(edge="upper")),
            ("coarse grid", make_household_answer(point_count=46)),
        ],
        undecided=[make_household_answer("'from 0.28 to 0.9'")],
    ),
}


def generate_bootstrap_arguments(rng):
    x, y = generate_rows(rng)
    fitter = partial(lk.fit_lipschitz, B=np.ptp(y) / np.ptp(x))
    return fitter, x, y, rng.choice(x, 3) + 0.1, rng.integers(len(x), size=(80, len(x)))


def generate_interval_arguments(rng):
    x, y = generate_rows(rng)
    h = np.ptp(x) * rng.uniform(0.2, 2)
    return (
        x,
        y,
        x[0] + h / 3,
        h,
        rng.choice([0, 0.3, 2]),
        rng.choice([0, 0.4, 5]),
        rng.uniform(1, 4),
    )


def generate_extension_arguments(rng):
    x, y = generate_rows(rng)
    x_new = x.min() + np.ptp(x) * rng.uniform(-1, 2, 5)
    return x, y - np.ptp(y), y + np.ptp(y), rng.choice([0, 0.3, 3]) * np.ptp(y) / np.ptp(x), x_new


def generate_bands(rng):
    signal = rng.integers(-3, 3, 4)
    return signal - rng.integers(-1, 6, (30, 4)), signal + rng.integers(-1, 6, (30, 4)), signal


DOMAINS = {
    "bootstrap_interval": InputDomain(generate_bootstrap_arguments),
    "local_interval": InputDomain(generate_interval_arguments),
    "best_bandwidth": InputDomain(lambda rng: (rng.integers(9, 900), *rng.uniform(0.2, 4, 3))),
    "required_size": InputDomain(lambda rng: (rng.uniform(0.01, 0.05), *rng.uniform(1, 4, 3))),
    "critical_value": InputDomain(lambda rng: (int(rng.integers(1, 99)), rng.uniform(0.5, 0.99))),
    "extend_band": InputDomain(generate_extension_arguments),
    "measure_bands": InputDomain(generate_bands),
}
