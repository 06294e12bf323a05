"""Display of figures in a notebook, with a caption and optional sliders."""

import base64
import html
import inspect
import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from IPython.display import display
from matplotlib.figure import Figure

from .notebook.save_hook import WIDGET_MIME_TYPE

# In ipywidgets 7 and 8, a slider's handle has no accessible name or value, and a dropdown has both.
# Each slider is therefore paired with a dropdown. `visibility` hides the handle from the keyboard
# and from screen readers, and its pseudo-element stays visible for dragging.
CONTROL_CSS = """
.lipkit-control { margin: 2px 8px 2px 0; padding: 0 6px; border: 1px solid #8888; }
.lipkit-control :is(.noUi-handle, .ui-slider-handle) { visibility: hidden; }
.lipkit-control :is(.noUi-handle, .ui-slider-handle)::after {
    content: ""; display: block !important; visibility: visible; position: absolute;
    inset: -1px; width: auto; height: auto;
    background: inherit; border: inherit; border-radius: inherit;
}
"""
SLIDER_NOTE = (
    '<p class="lipkit-slider-note"><small>If the sliders are missing or do not respond, run the '
    "cells above this one, and then run this cell.</small></p>"
)


def encode_figure(figure: Figure) -> str:
    """Close `figure` and return it as a base64 PNG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()


def format_image_tag(image: str, description: str) -> str:
    """Return an HTML tag for `image`, a base64 PNG, with `description` as its alt text."""
    alt = html.escape(description)
    return f'<img src="data:image/png;base64,{image}" alt="{alt}" style="max-width:100%">'


def show(description: str, figure: Figure | None = None) -> None:
    """Display a figure above a caption that describes it.

    Parameters
    ----------
    description : str
        The caption, as plain text. It is also the image's alt text for screen readers.
    figure : matplotlib.figure.Figure, optional
        The current figure by default. It is closed afterwards.

    Examples
    --------
    >>> import lipkit as lk, matplotlib.pyplot as plt
    >>> lines = plt.plot([0, 1], [0, 2])
    >>> lk.show("A line of slope 2.")  # doctest: +ELLIPSIS
    {...A line of slope 2...}
    """
    figure = figure or plt.gcf()
    figure.set_label(description)  # a check reads the caption from here
    _display_image(encode_figure(figure), description)


def explore(draw: Callable[..., object], description: str, **options: Sequence[Any]) -> None:
    """Display a figure with sliders, and draw it again whenever they move.

    Each slider has a menu that shows its name and value, and that works with the keyboard and with
    screen readers. The first figure is also stored as a static image, for the saved notebook.

    Parameters
    ----------
    draw : callable
        Draws a new matplotlib figure. Each slider starts at its default argument, if that is
        among the slider's values, and otherwise at the first value.
    description : str
        The caption, as plain text.
    **options : sequence
        For each argument of `draw` that gets a slider, the values that it can take.

    Examples
    --------
    >>> import lipkit as lk, matplotlib.pyplot as plt
    >>> def line(slope=1):
    ...     plt.plot([0, 1], [0, slope])
    >>> lk.explore(line, "A line through the origin.", slope=[0, 1, 2])  # doctest: +ELLIPSIS
    {...A line through the origin...}
    """
    import ipywidgets

    parameters = inspect.signature(draw).parameters
    menus, controls = {}, []
    for name, values in options.items():
        default = parameters[name].default
        selection = {
            "options": [(f"{v:.4g}" if isinstance(v, float) else str(v), v) for v in values],
            "value": default if default in values else values[0],
        }
        menus[name] = ipywidgets.Dropdown(
            **selection,
            description=name,
            style={"description_width": "initial"},
            layout={"width": "max-content"},
        )
        slider = ipywidgets.SelectionSlider(**selection, readout=False, layout={"width": "12em"})
        ipywidgets.link((slider, "index"), (menus[name], "index"))
        controls.append(ipywidgets.HBox([menus[name], slider]).add_class("lipkit-control"))

    def render_current_image() -> str:
        return _render_figure(draw, {name: menu.value for name, menu in menus.items()})

    first_image = render_current_image()
    image_widget = ipywidgets.HTML(format_image_tag(first_image, description))

    def update_image(_change: object) -> None:
        try:
            image_widget.value = format_image_tag(render_current_image(), description)
        except Exception as error:  # Jupyter would hide it in a log
            image_widget.value = _format_error(error)

    for menu in menus.values():
        menu.observe(update_image, "value")
    stylesheet = ipywidgets.HTML(f"<style>{CONTROL_CSS}</style>", layout={"display": "none"})
    control_box = ipywidgets.HBox([*controls, stylesheet], layout={"flex_flow": "row wrap"})
    _display_image(first_image, description, ipywidgets.VBox([control_box, image_widget]).model_id)


def _render_figure(draw: Callable[..., object], arguments: dict[str, Any]) -> str:
    """Return draw(**arguments) as a base64 PNG. Close its figures, so no later plot reuses them."""
    existing_ids = set(plt.get_fignums())
    try:
        plt.figure()
        draw(**arguments)
        return encode_figure(plt.gcf())
    finally:
        for figure_id in set(plt.get_fignums()) - existing_ids:
            plt.close(figure_id)


def _format_error(error: Exception) -> str:
    cause = html.escape(f"{type(error).__name__}: {error}")
    return (
        f"<p><b>The figure could not be drawn.</b> <code>{cause}</code></p>"
        "<p>A variable that this figure needs may have changed. Run the cells above this one, "
        "and then run this cell.</p>"
    )


def _display_image(image: str, description: str, widget_id: str | None = None) -> None:
    bundle: dict[str, Any] = {"image/png": image, "text/plain": description}
    if widget_id:
        bundle[WIDGET_MIME_TYPE] = {"model_id": widget_id, "version_major": 2, "version_minor": 0}
    display(bundle, raw=True, metadata={"image/png": {"alt": description}})
    # JupyterLab ignores an image's alt text, so the description is a caption too.
    caption = f'<p style="max-width:46em;opacity:0.8"><em>{html.escape(description)}</em></p>'
    if widget_id:  # the note is outside the widget, so that a saved notebook has it
        caption += SLIDER_NOTE
    display({"text/html": caption, "text/plain": description}, raw=True)
