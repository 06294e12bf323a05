"""`Panel` and `Series`, which hold the contents of a figure as plain data."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..._typing import FloatArray
from ..exceptions import Wrong

X_TOLERANCE = 1e-6


class Series(NamedTuple):
    """The vertices of one set of markers, bars, curve or filled area. NaN is a break in a curve."""

    x: FloatArray
    y: FloatArray
    label: str  # its legend entry, or else the label that it was given
    colour: str
    style: str  # its marker, line style, size and opacity
    has_markers: bool  # true for bars too
    has_line: bool
    is_log_x: bool
    is_log_y: bool

    def get_vertices(self) -> tuple[FloatArray, FloatArray]:
        """Return `x` and `y` without their breaks, in increasing order of x."""
        is_finite = np.isfinite(self.x + self.y)
        order = np.argsort(self.x[is_finite], kind="stable")
        return self.x[is_finite][order], self.y[is_finite][order]

    def evaluate(self, x: ArrayLike) -> FloatArray:
        """Return the height at each of `x`, or NaN where the series has no vertex and no line."""
        x = np.asarray(x, float)
        is_drawn = self._covers_inputs(x)
        # A line is straight on the screen, so it is interpolated in the scales of its axes.
        scale_x, scale_y = (np.log if log else np.array for log in (self.is_log_x, self.is_log_y))
        vertices = np.array([scale_x(self.x), scale_y(self.y)])
        vertices = vertices[:, np.isfinite(vertices).all(axis=0)]
        if not vertices.size:
            return np.full(is_drawn.shape, np.nan)
        y = np.interp(scale_x(x), *vertices[:, np.argsort(vertices[0], kind="stable")])
        return np.where(is_drawn, np.exp(y) if self.is_log_y else y, np.nan)

    def _covers_inputs(self, x: FloatArray) -> np.ndarray:
        """Return whether each of `x` is at a vertex, or between two that the line connects."""
        inputs = np.where(np.isfinite(self.y), self.x, np.nan)
        neighbours = np.append(inputs[1:], np.nan) if self.has_line else inputs
        starts, ends = (
            pick(inputs, neighbours)[np.isfinite(inputs)] for pick in (np.fmin, np.fmax)
        )
        order, margin = np.argsort(starts), X_TOLERANCE * np.abs(x) + 1e-12
        furthest_ends = np.append(-np.inf, np.maximum.accumulate(ends[order]))
        return furthest_ends[np.searchsorted(starts[order], x + margin)] >= x - margin


class Panel(NamedTuple):
    """One pair of axes that has data, together with its twin axes."""

    series: list[Series]
    legend: list[str]  # its own entries and the figure's, or else those of the other panels
    title: str
    x_label: str
    y_label: str
    annotations: str  # text inside the axes, custom tick labels, and the figure's text or caption
    has_axis_labels: bool  # the labels may be on another panel of the figure
    x_limits: tuple[float, float]
    y_limits: tuple[float, float]

    @property
    def text(self) -> str:
        """All the text that names this panel or its series."""
        return "\n".join([self.title, self.x_label, self.y_label, self.annotations, *self.legend])

    def shows_points(
        self, x: ArrayLike, y: ArrayLike, tolerance: float = 1e-3, *, relative: bool = False
    ) -> bool:
        """Return whether each point (x, y) is a vertex of some series, in any order.

        `tolerance` applies to y. If `relative` is true, it applies to the logarithm of y.
        """
        return _contains_points(self.series, x, y, tolerance, relative)

    def find_series(
        self, x: ArrayLike, y: ArrayLike, tolerance: float = 1e-3, *, relative: bool = False
    ) -> list[Series]:
        """Return each series that has all the points (x, y) as vertices, or on its line."""
        return [
            series
            for series in self.series
            if _contains_points([series], x, y, tolerance, relative)
            or np.all(
                abs(_scale_values(series.evaluate(x), relative) - _scale_values(y, relative))
                <= tolerance
            )
        ]

    def require_log_axes(self) -> None:
        """Raise `Wrong` unless both axes of every series are logarithmic."""
        if not all(series.is_log_x for series in self.series):
            raise Wrong("linear axis", "The horizontal axis is linear. Make it logarithmic.")
        if not all(series.is_log_y for series in self.series):
            raise Wrong("linear axis", "The vertical axis is linear. Make it logarithmic.")

    def require_axis_labels(self) -> None:
        """Raise `Wrong` unless both axes have a label, on this panel or another of its figure."""
        if not self.has_axis_labels:
            raise Wrong("no axis label", "Label both axes with the quantities that they show.")


def _scale_values(y: ArrayLike, relative: bool) -> FloatArray:
    return np.log(np.asarray(y, float)) if relative else np.asarray(y, float)


def _contains_points(
    series: list[Series], x: ArrayLike, y: ArrayLike, tolerance: float, relative: bool
) -> bool:
    points = np.column_stack(np.broadcast_arrays(np.asarray(x, float), _scale_values(y, relative)))
    vertices = np.vstack([np.column_stack([s.x, _scale_values(s.y, relative)]) for s in series])
    units = [X_TOLERANCE * max(np.abs(points[:, 0]).max(), 1), tolerance]
    vertices = vertices / units
    tree = KDTree(vertices[np.isfinite(vertices).all(axis=1)])
    return bool(np.all(tree.query(points / units, p=np.inf)[0] <= 1))
