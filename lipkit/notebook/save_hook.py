"""A Jupyter server extension that saves each interactive figure as its static image.

A widget's state is in the kernel, so a saved widget view reopens as "model not found".
"""

from typing import Any

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def strip_widget_views(model: dict[str, Any], **_hook_arguments: object) -> None:
    """Remove the widget view from each output in the contents `model` that also has a PNG."""
    if model.get("type") != "notebook":
        return
    for cell in model.get("content", {}).get("cells", []):
        for output in cell.get("outputs", []):
            if "image/png" in output.get("data", {}):
                output["data"].pop(WIDGET_MIME_TYPE, None)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.contents_manager.register_pre_save_hook(strip_widget_views)
