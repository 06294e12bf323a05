"""Conversion of a matplotlib figure to `Panel`s, which hold no reference to it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import collections, container, patches, ticker
from matplotlib.colors import to_hex
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from .panels import Panel, Series

MAX_SCATTER_COLOURS = 12  # a scatter plot with more colours is one series
NO_STYLE = ("None", "none", "", " ", None)


def read_figure(figure: Any) -> tuple[list[Panel], bool]:
    """Return the panels of `figure` that have data, and whether all its data could be read."""
    all_axes = [ax for outer in figure.axes for ax in (outer, *outer.child_axes)]
    all_axes = [ax for ax in all_axes if ax.get_visible() and ax.get_label() != "<colorbar>"]
    groups: dict[object, list[Any]] = {}  # twin axes have the same position
    is_complete = not (figure.images or figure.lines)
    for ax in all_axes:
        if ax.name == "rectilinear":
            groups.setdefault(ax.get_axes_locator() or ax.get_position().bounds, []).append(ax)
        elif ax.has_data():
            is_complete = False
    panels = []
    for twins in groups.values():
        legend = _read_legends([*twins, twins[0].figure, figure]) or _read_legends(all_axes)
        pieces = [series for ax in twins for series in _read_axes(ax, legend)]
        is_complete &= all(pieces)
        if series := _merge_series([s for s in pieces if s and np.isfinite(s.x + s.y).any()]):
            panels.append(_build_panel(twins, series, list(legend), figure))
    return panels, is_complete


def _build_panel(twins: list[Any], series: list[Series], legend: list[str], figure: Any) -> Panel:
    first = twins[0]
    texts = [text for owner in {*twins, first.figure, figure} for text in owner.texts]
    annotations = sorted(text.get_text() for text in texts) + _read_custom_ticks(first)
    if len(figure.axes) == len(twins) and figure.get_label():  # the caption from `lk.show`
        annotations.append(str(figure.get_label()))
    x_labels = [first.figure.get_supxlabel(), *(ax.get_xlabel() for ax in figure.axes)]
    y_labels = [first.figure.get_supylabel(), *(ax.get_ylabel() for ax in figure.axes)]
    return Panel(
        series,
        legend,
        " ".join(ax.get_title(loc) for ax in twins for loc in ("left", "center", "right")).strip(),
        " ".join(ax.get_xlabel() for ax in twins).strip() or x_labels[0],
        " ".join(ax.get_ylabel() for ax in twins).strip() or y_labels[0],
        "\n".join(annotations),
        any(x_labels) and any(y_labels),
        first.get_xlim(),
        first.get_ylim(),
    )


def _read_legends(owners: list[Any]) -> dict[str, tuple[str, str]]:
    """Map the text of each legend entry of `owners`, which are axes or figures, to its style."""
    return {
        text.get_text(): _get_style(handle)
        for owner in owners
        for legend in owner.get_children()
        if isinstance(legend, Legend) and legend.get_visible()
        for text, handle in zip(legend.get_texts(), legend.legend_handles)
    }


def _read_custom_ticks(ax: Any) -> list[str]:
    is_default = isinstance(
        ax.xaxis.get_major_formatter(), (ticker.ScalarFormatter, ticker.LogFormatter)
    )
    return [] if is_default else [label.get_text() for label in ax.get_xticklabels()]


def _get_style(artist: Any) -> tuple[str, str]:
    """Return the colour of `artist`, and a description of the rest of its appearance."""
    if isinstance(artist, Line2D):
        style = artist.get_marker(), artist.get_linestyle(), artist.get_markersize()
        return to_hex(artist.get_color()), f"{style} {artist.get_fillstyle()} {artist.get_alpha()}"
    if not isinstance(artist, (collections.Collection, patches.Patch)):
        return "", ""
    fill_and_edge: Any = artist.get_facecolor(), artist.get_edgecolor()
    colours = np.vstack([np.reshape(colour, (-1, 4)) for colour in fill_and_edge])
    description = f"{type(artist).__name__} {len(colours)} {artist.get_alpha()}"
    if isinstance(artist, collections.PathCollection):
        marker = [hash(np.asarray(path.vertices).tobytes()) for path in artist.get_paths()[:1]]
        description += f" {marker} {artist.get_sizes()[:1]}"
    return next((to_hex(colour) for colour in colours if colour[3]), ""), description


def _read_axes(ax: Any, legend: dict[str, tuple[str, str]]) -> Iterator[Series | None]:
    """Yield the series of `ax`, and None for each artist that cannot be read."""
    groups = {id(child): group for group in ax.containers for child in group.get_children()}
    categories = np.array([])  # the numbers that a categorical axis shows at 0, 1, 2, ...
    with contextlib.suppress(ValueError):
        if (ticks := _read_custom_ticks(ax)) and list(ax.get_xticks()) == list(range(len(ticks))):
            categories = np.array(ticks, float)
    for artist in (*ax.lines, *ax.collections, *ax.patches, *ax.images, *ax.tables, *ax.artists):
        group = groups.get(id(artist))
        is_error_bar = isinstance(group, container.ErrorbarContainer) and artist is not group[0]
        is_hidden = not artist.get_visible() or np.all(artist.get_alpha() == 0)
        if is_error_bar or is_hidden or isinstance(artist, Legend):
            continue
        pieces = _read_artist(artist, group)
        if pieces is None:
            yield None
        colour, style = _get_style(artist)
        label = str((group or artist).get_label() or "")
        for vertices, transform, has_markers, has_line, own_colour in pieces or []:
            vertices = np.ma.filled(np.ma.array(vertices, float, copy=True), np.nan).reshape(-1, 2)
            if transform is not ax.transData:  # as for `axhline`
                ax.get_xlim(), ax.get_ylim()  # these apply any pending autoscaling
                vertices = (transform - ax.transData).transform(vertices)
            x, y = vertices.T
            if categories.size:
                x = np.interp(x.round(), range(len(categories)), categories)
            appearance = own_colour or colour, style
            name = _find_label("" if label.startswith("_") else label, appearance, legend)
            scales = (scale in ("log", "symlog") for scale in (ax.get_xscale(), ax.get_yscale()))
            yield Series(x, y, name, *appearance, has_markers, has_line, *scales)


def _read_artist(artist: Any, group: Any) -> list[tuple[Any, Any, bool, bool, str]] | None:
    """Return (vertices, transform, has_markers, has_line, colour) for each piece, or None."""
    transform = artist.get_transform()
    if isinstance(artist, Line2D):
        has_markers = not (isinstance(m := artist.get_marker(), str | None) and m in NO_STYLE)
        has_line = artist.get_linestyle() not in NO_STYLE and artist.get_linewidth() > 0
        if artist.get_drawstyle() == "default":
            return [(artist.get_xydata(), transform, has_markers, has_line, "")]
        steps = artist.get_path().vertices, transform, False, has_line, ""
        return [(artist.get_xydata(), transform, has_markers, False, ""), steps]
    if isinstance(artist, collections.PathCollection):
        artist.update_scalarmappable()
        points: Any = np.ma.array(artist.get_offsets())
        transform = artist.get_offset_transform()
        colours, indices = np.unique(artist.get_facecolor(), axis=0, return_inverse=True)
        if not 1 < len(colours) <= MAX_SCATTER_COLOURS or indices.size != len(points):
            return [(points, transform, True, False, "")]
        return [
            (points[indices.ravel() == index], transform, True, False, to_hex(colour))
            for index, colour in enumerate(colours)
        ]
    if isinstance(artist, (collections.LineCollection, collections.PolyCollection)):
        if np.any(artist.get_offsets()):  # as for `hexbin` and `quiver`
            return None
        has_line = isinstance(artist, collections.LineCollection)
        return [(path.vertices, transform, False, has_line, "") for path in artist.get_paths()]
    if isinstance(artist, patches.StepPatch) and artist.orientation == "vertical":
        heights, edges, _ = artist.get_data()
        corners = np.column_stack([edges.repeat(2)[1:-1], heights.repeat(2)])
        return [(corners, artist.get_data_transform(), False, True, "")]
    if isinstance(group, container.BarContainer) and group.orientation == "vertical":
        top = artist.get_center()[0], artist.get_y() + artist.get_height()
        return [(top, artist.get_data_transform(), True, False, "")]
    return None


def _find_label(label: str, appearance: tuple[str, str], legend: dict[str, tuple[str, str]]) -> str:
    """Return the only legend entry that has this `appearance`, or else `label`.

    An unlabelled series also takes the only entry that has its colour.
    """
    same_colour = [text for text, (colour, _) in legend.items() if colour == appearance[0]]
    matches = [text for text in same_colour if legend[text] == appearance]
    matches = matches or ([] if label else same_colour)
    return matches[0] if len(matches) == 1 else label


def _merge_series(pieces: list[Series]) -> list[Series]:
    """Join the `pieces` that were drawn point by point, or segment by segment."""
    groups: dict[object, list[Series]] = {}
    key: object = None
    # Unlabelled points at distinct inputs are one series, even if each took the next colour.
    inputs = [piece.x[0] for piece in pieces if len(piece.x) == 1 and not piece.label]
    ignore_colour = len(set(inputs)) == len(inputs)
    for index, piece in enumerate(pieces):
        previous = pieces[index - 1]
        if len(piece.x) == 1:
            key = piece._replace(colour="")[2:] if ignore_colour else piece[2:]
        elif not (index and len(previous.x) > 1 and _is_continuation(previous, piece)):
            key = index
        groups.setdefault(key, []).append(piece)
    return [
        group[0]._replace(
            x=np.concatenate([np.append(piece.x, np.nan) for piece in group])[:-1],
            y=np.concatenate([np.append(piece.y, np.nan) for piece in group])[:-1],
        )
        for group in groups.values()
    ]


def _is_continuation(previous: Series, piece: Series) -> bool:
    """Return whether the line `piece` starts where `previous` ends, or to its right."""
    if not (previous.has_line and piece.has_line and piece.label in ("", previous.label)):
        return False
    if np.allclose([previous.x[-1], previous.y[-1]], [piece.x[0], piece.y[0]], atol=0):
        return True
    is_same_style = (previous.colour, previous.style) == (piece.colour, piece.style)
    return is_same_style and bool(previous.x.max() <= piece.x.min() and np.ptp(piece.x))
