"""Generators of test data, rounded so that a student can type a failing case into a notebook."""

from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray


class DataScale(NamedTuple):
    """The offset and scale of generated data. Each x is `x_start` plus a multiple of `x_step`."""

    x_start: float
    x_step: float
    y_center: float
    y_scale: float
    y_decimals: int  # 0 makes y an integer array


UNIT_SCALE = DataScale(0.0, 0.01, 0.0, 1.0, 2)
WIDE_GAPS = DataScale(0.0, 0.25, 0.0, 1.0, 2)  # some gaps in x are below 1, and some are above
LARGE_SCALE = DataScale(1900.5, 2.5, 40.0, 8.0, 1)
SMALL_SCALE = DataScale(-0.004, 0.0001, -6.0, 1.5, 2)
INTEGER_SCALE = DataScale(-20, 1, 3, 5, 0)
LARGE_Y_OFFSET = DataScale(0.0, 0.01, 1200.0, 0.2, 3)
# The ends of the ranges that the exercises on regression in one dimension state.
MINIMUM_GAPS = DataScale(50.0, 1.03e-8, 0.0, 1.0, 2)
MAX_INPUT, MAX_RESPONSE = 2e9, 2000.0


def generate_inputs(rng: np.random.Generator, n: int, scale: DataScale) -> FloatArray:
    """Return `n` increasing inputs at `scale`, with gaps that differ by a factor of up to 9."""
    gaps = rng.permutation(np.resize([1, 9, 3, 6, 2, 8, 4], n))
    decimals = 6 if scale.x_step >= 1e-6 else 12
    return np.round(scale.x_start + scale.x_step * np.cumsum(gaps), decimals)


def generate_uneven_inputs(rng: np.random.Generator, n: int) -> FloatArray:
    """Return `n` increasing inputs from about 0 to `n`, with gaps from 0.2 to 1.8."""
    return rng.uniform(0.2, 1.8, n).cumsum().round(1)


def generate_edge_case_inputs(rng: np.random.Generator) -> np.ndarray:
    """Return 12 shuffled integers that take 7 unevenly spaced values, with unequal counts."""
    gaps = rng.permutation([1, 1, 1, 1, 2, 2, 3])
    return rng.permutation(np.repeat(gaps.cumsum(), [2, 1, 3, 1, 1, 2, 2]))


def scale_responses(values: FloatArray, scale: DataScale) -> FloatArray:
    """Convert `values`, whose magnitude is about 1, to rounded responses at `scale`."""
    y = np.round(scale.y_center + scale.y_scale * values, scale.y_decimals)
    return y if scale.y_decimals else y.astype(int)


def stretch_values(values: FloatArray, limit: float) -> FloatArray:
    """Map `values` linearly onto the interval from `-limit` to `limit`, and round them."""
    return np.round(limit * (2 * (values - values.min()) / np.ptp(values) - 1), 1)


def shuffle_rows(rng: np.random.Generator, *columns: FloatArray) -> tuple[FloatArray, ...]:
    """Permute the rows of `columns` by a single random cycle.

    No row keeps its index, and applying the sorting permutation twice does not restore the order.
    """
    cycle = rng.permutation(len(columns[0]))
    order = np.empty_like(cycle)
    order[cycle] = np.roll(cycle, 1)
    return tuple(column[order] for column in columns)
