"""A seeded simulation of the coverage and the width of `fit_confidence_band`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import lipkit as lk
from lipkit._typing import FloatArray

from .measure import Row

SAMPLE_COUNT = 2000
GRID = np.linspace(0, 1, 201)
Sampler = Callable[[np.random.Generator, int], FloatArray]
Noise = Callable[[np.random.Generator, FloatArray], FloatArray]


def _make_zigzag(segment_count: int) -> Callable[[FloatArray], FloatArray]:
    return lambda x: np.abs((x * segment_count + 1) % 2 - 1) / segment_count


# Each has slopes of at most 1 in size, and is multiplied by B.
SIGNALS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "flat": np.zeros_like,
    "line": lambda x: x,
    "kink": _make_zigzag(2),
    "3 segments": _make_zigzag(3),
    "5 segments": _make_zigzag(5),
    "10 segments": _make_zigzag(10),
    "sine": lambda x: np.sin(6 * x) / 6,
}
DESIGNS: dict[str, Sampler] = {
    "uniform": lambda rng, n: rng.random(n),
    "2 values": lambda _, n: np.arange(n) % 2 * 1.0,
    "6 values": lambda _, n: np.arange(n) % 6 / 5,
    "rounded": lambda rng, n: rng.random(n).round(2),
    "gap": lambda rng, n: 0.25 * rng.random(n) + 0.75 * rng.integers(0, 2, n),
    "skewed": lambda rng, n: rng.random(n) ** 4,
}
# Each has mean zero and a size of about 1.
NOISES: dict[str, Noise] = {
    "normal": lambda rng, x: rng.normal(size=len(x)),
    "t, 3 degrees": lambda rng, x: rng.standard_t(3, len(x)) / np.sqrt(3),
    "Cauchy": lambda rng, x: rng.standard_cauchy(len(x)) / 3,
    "outliers": lambda rng, x: (
        rng.normal(size=len(x)) * np.where(rng.random(len(x)) < 0.02, 7, 0.3)
    ),
    "growing": lambda rng, x: (0.1 + 1.8 * x) * rng.normal(size=len(x)),
    "burst": lambda rng, x: np.where(abs(x - 0.5) < 0.03, 4, 0.2) * rng.normal(size=len(x)),
    "exponential": lambda rng, x: rng.exponential(size=len(x)) - 1,
    "lognormal": lambda rng, x: (rng.lognormal(size=len(x)) - np.exp(0.5)) / 2.16,
    "binary, 10%": lambda rng, x: ((rng.random(len(x)) < 0.1) - 0.1) / 0.3,
}


class Setting(NamedTuple):
    signal: str = "kink"
    n: int = 400
    B: float = 1.0
    design: str = "uniform"
    noise: str = "normal"
    sigma: float = 0.5
    level: float = 0.95


class Coverage(NamedTuple):
    covered_fraction: float  # a sample that is said to contradict B counts as not covered
    refused_fraction: float
    mean_half_width: float


SETTINGS = [
    *(Setting(signal) for signal in SIGNALS),
    *(Setting(n=n) for n in (5, 25, 3200)),
    *(Setting("line", n) for n in (10, 100)),
    *(Setting(design=design) for design in ("rounded", "gap", "skewed")),
    Setting("line", design="2 values"),
    Setting("5 segments", design="6 values", B=10),
    Setting("line", 18, design="6 values", B=100),
    Setting("10 segments", sigma=0.01),
    Setting("line", sigma=1e-4),
    Setting("flat", B=0),
    Setting("flat", 10, B=0),
    Setting("flat", B=0.01),
    Setting("flat", B=100),
    *(Setting(noise=noise) for noise in NOISES if noise != "normal"),
    Setting("line", 50, noise="growing"),
    Setting("line", 50, noise="t, 3 degrees"),
    Setting("5 segments", design="6 values", B=10, noise="growing"),
    Setting("5 segments", design="6 values", B=10, noise="t, 3 degrees"),
    *(Setting(level=level) for level in (0.8, 0.99)),
    Setting("5 segments", design="6 values", B=10, noise="lognormal"),
    Setting("line", 50, noise="binary, 10%"),
    Setting("flat", B=10, noise="binary, 10%"),
]
# With no allowance for bias, few points and very skewed noise, the band is too narrow.
UNDERCOVERED_SETTINGS = [Setting("flat", 30, B=0, noise="lognormal")]


def simulate_coverage(setting: Setting, sample_count: int, seed: int) -> Coverage:
    """Return how often the band contains the signal at every input and every point of `GRID`."""
    rng, signal = np.random.default_rng(seed), SIGNALS[setting.signal]
    covered_count, half_widths = 0, []
    for _ in range(sample_count):
        x = DESIGNS[setting.design](rng, setting.n)
        y = setting.B * signal(x) + setting.sigma * NOISES[setting.noise](rng, x)
        try:
            band = lk.fit_confidence_band(x, y, setting.B, level=setting.level)
        except ValueError:
            continue
        points = np.append(GRID, x)
        lower, upper, expected = band.lower(points), band.upper(points), setting.B * signal(points)
        covered_count += bool(np.all((lower <= expected) & (expected <= upper)))
        half_widths.append(np.mean((upper - lower)[: len(GRID)]) / 2)
    refused_count = sample_count - len(half_widths)
    return Coverage(
        covered_count / sample_count, refused_count / sample_count, float(np.mean(half_widths))
    )


def measure_coverage() -> Iterator[Row]:
    yield [
        "Signal",
        "B",
        "n",
        "Inputs",
        "Noise",
        "Size",
        "Level",
        "Covered",
        "Refused",
        "Half-width",
    ]
    for seed, setting in enumerate(SETTINGS + UNDERCOVERED_SETTINGS, 2027):
        coverage = simulate_coverage(setting, SAMPLE_COUNT, seed)
        yield [
            setting.signal,
            f"{setting.B:g}",
            f"{setting.n:,}",
            setting.design,
            setting.noise,
            f"{setting.sigma:g}",
            f"{setting.level:.0%}",
            f"{coverage.covered_fraction:.1%}",
            f"{coverage.refused_fraction:.2%}",
            f"{coverage.mean_half_width:.3g}",
        ]
