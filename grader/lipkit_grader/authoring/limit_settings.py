"""The `c.Limits` settings that affect what is released, and whether the build accepts it."""

from nbformat import NotebookNode
from traitlets.config import Config

from lipkit.notebook.limits import RunLimits


def record_limits(student_notebook: NotebookNode, config: Config) -> None:
    """Store the limits that `config` sets in `student_notebook`, for `lipkit check` to apply."""
    if limits := _get_configured_limits(config):
        student_notebook.metadata["lipkit"]["limits"] = limits


def get_lowered_limits(config: Config) -> dict[str, float]:
    """Return the limits that `config` sets below their defaults, where model answers may fail."""
    limits = _get_configured_limits(config)
    return {name: value for name, value in limits.items() if value < getattr(RunLimits(), name)}


def _get_configured_limits(config: Config) -> dict[str, float]:
    settings = config.get("Limits", {})
    return {name: settings[name] for name in RunLimits._fields if name in settings}
