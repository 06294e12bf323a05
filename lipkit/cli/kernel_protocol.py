"""The data that `local_runner` and `check_kernel` exchange."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..notebook.results import Result, deserialize_result

if TYPE_CHECKING:  # kernels import this module, and nbformat takes seconds to import
    from nbformat import NotebookNode

# The kernel replies through an output with results, errors, skip_messages and has_only_empty_axes.
REPORT_MIME_TYPE = "application/vnd.lipkit.report+json"


class CellRequest(NamedTuple):
    timeout_seconds: float  # for a test, this applies to each part
    is_test: bool
    definitions: str  # the code to run if the cell times out
    cell_id: str
    grade_id: str


class CellReport(NamedTuple):
    results: list[Result]  # of the parts of a test's checks
    errors: list[Result]  # one for each statement that failed
    skip_messages: list[str]  # about an `exit()` or `%reset`
    has_figure: bool  # the cell displayed an image, other than of empty axes


def parse_cell_report(outputs: list[NotebookNode]) -> CellReport | None:
    """Return the report in a cell's `outputs`, or None if the cell did not finish."""
    bundles = [output.get("data", {}) for output in outputs]
    reports = [bundle[REPORT_MIME_TYPE] for bundle in bundles if REPORT_MIME_TYPE in bundle]
    if not reports:
        return None
    has_image = any(mime_type.startswith("image/") for bundle in bundles for mime_type in bundle)
    return CellReport(
        results=[deserialize_result(row) for row in reports[-1]["results"]],
        errors=[deserialize_result(row) for row in reports[-1]["errors"]],
        skip_messages=reports[-1]["skip_messages"],
        has_figure=has_image and not reports[-1]["has_only_empty_axes"],
    )
