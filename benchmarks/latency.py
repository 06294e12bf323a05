"""Benchmarks of the delays that a user notices, each measured in a new process."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nbformat

from lipkit.notebook.execution import execute_notebook
from lipkit.notebook.filesystem import list_assignments
from lipkit_grader.config import find_course_root

from .measure import Row, format_duration, measure_call_time, measure_process

FIRST_FIT_SCRIPT = "import lipkit as lk; lk.fit_lipschitz(*lk.sample(lk.signals.line), 1)"
FIRST_SOLVE_SCRIPT = """
import cvxpy as cp, numpy as np
x, f = np.sort(np.random.rand(100)), cp.Variable(100)
loss = cp.sum_squares(f - x - 0.1 * np.random.randn(100))
cp.Problem(cp.Minimize(loss), [cp.abs(cp.diff(f)) <= np.diff(x)]).solve(solver=cp.CLARABEL)
"""
LARGE_FIT_TEMPLATE = """
import lipkit as lk, numpy as np
x, y = lk.sample(lambda x: np.sin(3 * x[:, 0]) * x[:, 1], 20_000, 0.3, dim=2)
lk.{call}(np.random.rand(100_000, 2))
"""


def measure_latency() -> Iterator[Row]:
    yield ["Wait", "Time", "Memory"]
    for label, args in [
        ("Import and first fit", ("-c", FIRST_FIT_SCRIPT)),
        ("Import cvxpy and solve the same problem", ("-c", FIRST_SOLVE_SCRIPT)),
        ("`lipkit --help`", ("-m", "lipkit", "-h")),
    ]:
        seconds, _ = measure_call_time(partial(measure_process, *args), 3)
        yield [label, format_duration(seconds), ""]
    for call in ("fit_lipschitz(x, y, 2)", "fit_kernel(x, y, 0.02)"):
        usage = measure_process("-c", LARGE_FIT_TEMPLATE.format(call=call), track_memory=True)
        label = f"`{call}` on 20,000 points in the plane, then 100,000 predictions"
        yield [label, format_duration(usage.seconds), f"{usage.peak_mb:.0f} MB"]
    for name, path in list_assignments(find_course_root() / "solutions").items():
        seconds, _ = measure_call_time(partial(_run_notebook, path))
        yield [f"Run All in `{name}`", format_duration(seconds), ""]


def _run_notebook(path: Path) -> None:
    execute_notebook(nbformat.read(path, 4), path.parent)
