"""The test cases on which `regression` checks a fit in one dimension."""

from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray
from . import sample_data as data

SLACK_BOUND = 20  # a `relative_bound` at which no constraint is active
HUGE_BOUND = 1000  # not for tied rows, where solvers fail on it if the constraints are squared


class SampleSpec(NamedTuple):
    """The parameters of one generated test case."""

    distinct_count: int  # the number of distinct inputs
    scale: data.DataScale
    trend: int  # 1 if the responses increase, and -1 if they decrease
    oscillation: int  # 1 if the first response is above the trend, -1 if below, and 0 if on it
    relative_bound: float  # the bound, as a multiple of the model's `compute_typical_bound`


# The samples are small, because an answer may build each pair's constraint in a Python loop.
SORTED_SPECS = (
    SampleSpec(12, data.WIDE_GAPS, -1, 1, 0.4),
    SampleSpec(18, data.LARGE_SCALE, 1, -1, 0.15),
    SampleSpec(10, data.SMALL_SCALE, 1, 1, 0.15),
    SampleSpec(2, data.UNIT_SCALE, -1, 1, 0.5),
    SampleSpec(5, data.LARGE_SCALE, 1, 1, 0),
    SampleSpec(5, data.UNIT_SCALE, 1, 0, HUGE_BOUND),
)
# Small errors accumulate along this sample, but it is too long for constraints on all pairs.
LONG_SPEC = SampleSpec(40, data.LARGE_Y_OFFSET, -1, 1, 0.2)
SHUFFLED_SPECS = (
    SampleSpec(11, data.UNIT_SCALE, 1, -1, 0.5),
    SampleSpec(10, data.INTEGER_SCALE, 1, 1, 0.4),
)
TIED_SPECS = (
    SampleSpec(6, data.LARGE_SCALE, 1, -1, 0.8),
    SampleSpec(7, data.UNIT_SCALE, 1, 1, 0.5),
)
CLOSE_INPUTS_SPEC = SampleSpec(7, data.MINIMUM_GAPS, 1, 1, 0.5)
EXTREME_SPEC = SampleSpec(5, data.WIDE_GAPS, 1, -1, 0.6)  # moved to the ends of the stated ranges
EXTREME_HALF_RANGE = 50  # of its responses; on much more, solvers fail on squared constraints
FORMULATION_SPEC = SampleSpec(6, data.WIDE_GAPS, 1, 1, 0.25)
# Answers often have special code for a zero or slack bound, so each variant is tested with both.
SHUFFLED_SPECIAL_SPECS = (
    SampleSpec(7, data.INTEGER_SCALE, -1, 1, 0),
    SampleSpec(5, data.UNIT_SCALE, 1, 0, SLACK_BOUND),
)
TIED_SPECIAL_SPECS = (
    SampleSpec(5, data.UNIT_SCALE, 1, 1, SLACK_BOUND),
    SampleSpec(5, data.UNIT_SCALE, 1, 1, 0),
)


def generate_sample(
    rng: np.random.Generator, spec: SampleSpec, tied: bool = False
) -> tuple[FloatArray, FloatArray]:
    """Return sorted x, and y that oscillates about a trend so that most constraints are active."""
    n = spec.distinct_count
    x = data.generate_inputs(rng, n, spec.scale)
    amplitudes = rng.uniform(0.1, 0.7, n)
    amplitudes[[0, 1, -2, -1]] = rng.uniform(0.5, 0.8, 4)
    values = spec.trend * np.linspace(-1.5, 1.5, n)
    values += spec.oscillation * amplitudes * (-1) ** np.arange(n)
    if not tied:
        y = data.scale_responses(values, spec.scale)
        if y.dtype.kind == "i" and y.sum() % n == 0:
            y[0] += 1  # an integer mean would hide truncation to an integer array
        return x, y
    # The responses of tied rows are so far apart that only a constraint makes their fitted values
    # equal, whichever row comes first.
    tie_offsets = {0: [-2, 2], rng.integers(2, n - 2): [-3, 0.5, -1, 3.5], n - 1: [2, -2.5, 0.5]}
    offsets = [spec.oscillation * np.array(tie_offsets.get(index, [0])) for index in range(n)]
    counts = [len(group) for group in offsets]
    values = values.repeat(counts) + np.concatenate(offsets)
    return x.repeat(counts), data.scale_responses(values, spec.scale)
