"""The configurable resource limits of a submission."""

from traitlets import Bool, Float, Integer
from traitlets.config import Configurable

from lipkit.notebook.limits import RunLimits

DEFAULTS = RunLimits()


class Limits(Configurable):
    """Settings in nbgrader_config.py, such as `c.Limits.memory_mb`."""

    confined = Bool(True, help="Whether the student's code is confined").tag(config=True)
    part_seconds = Float(DEFAULTS.part_seconds, help="CPU time for one part of a check").tag(
        config=True
    )
    cell_seconds = Float(DEFAULTS.cell_seconds, help="CPU time for one cell").tag(config=True)
    added_cell_seconds = Float(
        DEFAULTS.added_cell_seconds, help="CPU time for a cell that a student added"
    ).tag(config=True)
    total_seconds = Float(
        DEFAULTS.total_seconds, help="Wall-clock time before a submission is held"
    ).tag(config=True)
    memory_mb = Integer(DEFAULTS.memory_mb, help="Memory for one process").tag(config=True)
    disk_mb = Integer(200, help="Total size of the files that are written").tag(config=True)
    processes = Integer(32, help="Number of simultaneous processes").tag(config=True)

    def get_run_limits(self) -> RunLimits:
        """Return the limits that `lipkit check` applies too."""
        return RunLimits(*(getattr(self, name) for name in RunLimits._fields))
