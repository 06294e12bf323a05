"""Checks of an answer `function(x, fitted, x_new)` that extends fitted values to new inputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ... import plots
from ..._typing import FloatArray
from ..calls import call
from ..conversion import as_array, close
from ..exceptions import AnswerError, Wrong
from . import core, input_variants
from . import sample_data as data
from .core import InputVariant, KnownError
from .regression import INTEGERS

# A function from sorted, distinct knots and their values to the correct curve.
CurveBuilder = Callable[[FloatArray, FloatArray], Callable[[FloatArray], FloatArray]]

UNSORTED = input_variants.UNSORTED.replace_message(
    "Your function is correct when `x` is sorted, and fails when the same rows are shuffled. Each "
    "fitted value must stay with its input, and the smallest input can be in any row."
)
TIED = input_variants.TIED.replace_message(
    "Your function is correct when each input appears once, and fails when some rows are "
    "repeated. Check what it does with two equal inputs, both at the endpoints and between them."
)
NONADJACENT_TIES = input_variants.TIED.replace_message(
    "Your function is correct on repeated rows only when they are adjacent. Tied rows can be "
    "anywhere in `x`."
)


class Query(NamedTuple):
    """The arguments of one call of the answer."""

    x: FloatArray
    fitted: FloatArray
    x_new: FloatArray


@dataclass(frozen=True)
class InterpolationCheck:
    """A comparison of the answer `function` with the curves that `build_curve` returns.

    `check_queries` tests the answer on plain queries. Each other method that takes a `query` adds
    one input variant to it. The answer must already be known to pass that query, so that the
    variant is the cause of a failure.
    """

    function: Any
    build_curve: CurveBuilder
    iter_known_errors: Callable[[Query], Iterable[KnownError]]

    def check_queries(self, queries: Sequence[Query], mistake: str, requirement: str) -> None:
        """Raise `Wrong` unless the answer is correct on all `queries`.

        Known errors are tested on the first query, which must have enough knots to distinguish
        them. Any other failure has the label `mistake`, and its message states `requirement`.
        """
        for query in queries:
            actual, expected = self._call_answer(query), self._compute_expected(query)
            tolerance = _compute_tolerance(query, expected)
            if close(actual, expected, tolerance):
                continue
            draw = partial(_draw_query, query, actual)
            if query is queries[0]:  # an answer with a known error fails the first query
                core.raise_if_known_error(
                    actual, self.iter_known_errors(query), tolerance, draw, expected=expected
                )
            violation = f"{requirement} {core.describe_largest_error(actual, expected)}"
            error = core.build_counterexample(violation, actual, draw, **query._asdict())
            raise error.relabel(mistake)

    def is_correct(self, query: Query) -> bool:
        try:
            actual = self._call_answer(query)
        except AnswerError:
            return False
        expected = self._compute_expected(query)
        return close(actual, expected, _compute_tolerance(query, expected))

    def check_unsorted(self, rng: np.random.Generator, query: Query) -> None:
        """Shuffle the knots of `query`, and then its `x_new` with one entry repeated."""
        self._require_correct(UNSORTED, _shuffle_knots(rng, query))
        (x_new,) = data.shuffle_rows(rng, np.append(query.x_new, query.x_new[0]))
        self._require_correct(input_variants.UNSORTED_QUERIES, query._replace(x_new=x_new))

    def check_ties(self, rng: np.random.Generator, query: Query) -> None:
        """Repeat some knots of `query`, first in sorted order and then shuffled."""
        counts = rng.integers(1, 3, len(query.x))
        counts[[0, len(counts) // 2, -1]] = 2, 3, 2
        tied = Query(query.x.repeat(counts), query.fitted.repeat(counts), query.x_new)
        self._require_correct(TIED, tied)
        self._diagnose_variant(
            NONADJACENT_TIES, _shuffle_knots(rng, tied), lambda: _shuffle_knots(rng, query)
        )

    def check_repeated_values(self, query: Query) -> None:
        """Give one fitted value to three consecutive knots of `query`, and to a later knot."""
        fitted = query.fitted.copy()
        fitted[[1, 2, 3, -2]] = fitted[1]
        self._require_correct(input_variants.REPEATED_VALUES, query._replace(fitted=fitted))

    def check_close_inputs(self, query: Query) -> None:
        compressed = Query(compress_inputs(query.x), query.fitted, compress_inputs(query.x_new))
        self._require_correct(input_variants.CLOSE_INPUTS, compressed)

    def check_large_values(self, query: Query) -> None:
        expanded = Query(expand_inputs(query.x), query.fitted, expand_inputs(query.x_new))
        self._require_correct(input_variants.LARGE_VALUES, expanded)

    def check_integers(self, rng: np.random.Generator) -> None:
        """Test integer arrays, on queries for which the correct result has fractions."""
        x, fitted = generate_knots(rng, 6, data.INTEGER_SCALE)
        for x_new in (np.arange(x[0], x[-1]), np.array([x[0] - 2, x[-1] + 2])):
            for query in (Query(x, fitted + 0.5, x_new), Query(x, fitted, x_new - 0.25)):
                arrays = (a.astype(int) if (a == a.round()).all() else a for a in query)
                self._diagnose_variant(INTEGERS, Query(*arrays), partial(Query, *query))

    def _require_correct(self, variant: InputVariant, query: Query) -> None:
        if not self.is_correct(query):
            raise Wrong(variant.mistake, variant.message, inputs=query._asdict())

    def _diagnose_variant(
        self, variant: InputVariant, query: Query, build_simplified_query: Callable[[], Query]
    ) -> None:
        """Report `variant` if the answer fails `query` and passes the simplified query.

        If it fails both, the cause is something that another part tests, so nothing is raised.
        The simplified query is built only after a failure, because building it may advance `rng`.
        """
        check_case = partial(self._require_correct, variant)
        if failure := core.capture_failure(check_case, query):
            simplified_inputs = {variant: (build_simplified_query(),)}
            core.raise_if_variant_explains(failure, check_case, simplified_inputs)

    def _call_answer(self, query: Query) -> FloatArray:
        return as_array(call(self.function, *query, ban=("Curve",)), query.x_new.shape)

    def _compute_expected(self, query: Query) -> FloatArray:
        knots, first_rows = np.unique(query.x, return_index=True)
        return self.build_curve(knots, query.fitted[first_rows])(query.x_new)


def generate_knots(
    rng: np.random.Generator, n: int, scale: data.DataScale
) -> tuple[FloatArray, FloatArray]:
    """Return `n` unevenly spaced knots and distinct values that oscillate, as float arrays."""
    values = rng.permutation(np.linspace(0.4, 2, n)) + rng.uniform(0, 0.1, n)
    values *= rng.choice([-1, 1]) * (-1) ** np.arange(n)
    x = data.generate_inputs(rng, n, scale)
    return x.astype(float), data.scale_responses(values, scale).astype(float)


def generate_interior_points(rng: np.random.Generator, x: FloatArray) -> FloatArray:
    """Return one point in each gap of `x`, alternately nearer to its left and its right end."""
    fractions = np.resize(rng.permutation([0.2, 0.7]), len(x) - 1)
    return x[:-1] + fractions * np.diff(x)


def generate_exterior_points(x: FloatArray) -> FloatArray:
    """Return four increasing points: a near one and a distant one on each side of `x`."""
    distances = np.array([0.1, 3]) * (np.ptp(x) or 1.0)
    return np.concatenate([x[0] - distances[::-1], x[-1] + distances])


def compress_inputs(x: FloatArray) -> FloatArray:
    """Move `x`, which is at unit scale, into an interval of length about 1e-6."""
    return 0.5 + 1e-6 * x


def expand_inputs(x: FloatArray) -> FloatArray:
    """Multiply `x` by the factor that the message of `LARGE_VALUES` states."""
    return 1e9 * x


def _shuffle_knots(rng: np.random.Generator, query: Query) -> Query:
    x, fitted = data.shuffle_rows(rng, query.x, query.fitted)
    return Query(x, fitted, query.x_new)


def _compute_tolerance(query: Query, expected: FloatArray) -> float:
    return 1e-3 * max(1.0, np.ptp(query.fitted), np.ptp(expected))


def _draw_query(query: Query, actual: FloatArray, ax: Axes) -> None:
    ax.plot(query.x, query.fitted, "o", color=plots.BLUE, markersize=7, label="fitted values")
    ax.plot(query.x_new, actual, "x", color=plots.RED, label="your values")
    ax.set(xlabel="x", ylabel="curve")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
