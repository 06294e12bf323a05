"""`lipkit check`: a report of what the grader would find in a notebook, without hidden tests."""

import ast
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import nbformat
from nbformat import NotebookNode

from ..notebook.exceptions import UngradableSubmissionError, UsageError
from ..notebook.filesystem import read_data_files
from ..notebook.limits import MEGABYTE
from ..notebook.loader import load_submission
from ..notebook.merge import MergedNotebook
from ..notebook.metadata import (
    find_answer_names,
    find_rubric_tests,
    get_grade_id,
    get_lipkit_metadata,
    is_answered,
    is_manually_graded,
    is_rubric_test,
    is_solution,
    is_test,
)
from ..notebook.outline import get_exercise_headings, get_exercise_labels, get_part_label
from ..notebook.reader import MAX_NOTEBOOK_BYTES, parse_notebook
from ..notebook.repair_log import format_list
from ..notebook.results import PASSED, PENDING, UNDECIDED, Result, format_results
from ..notebook.static_analysis import find_global_names, parse_cell_source
from ..notebook.written_answers import DOCUMENT_SUFFIXES, IMAGE_SUFFIXES
from .kernel_protocol import CellReport
from .local_runner import LocalRun, LocalRunner
from .notebook_lookup import find_released_notebook

MAX_SHOWN_ERRORS = 3  # for one cell
MARKER_TEXT = "a person will mark it"
# Captures the target of a Markdown link, or the source of an HTML image.
LINK_PATTERN = re.compile(r"""\]\(\s*<?([^()<>"\n]+)|<img\s[^<>]*?src\s*=\s*["']([^"']+)""")


class Status(Enum):
    OK = "ok"
    LATER = "later"  # only the hidden tests, or a marker, can confirm a checked answer
    FOUND = "found"  # a written answer or a figure is there for a marker to read
    NOTE = "note"
    FAIL = "FAIL"


class Finding(NamedTuple):
    status: Status
    text: str
    detail: str = ""

    def __str__(self) -> str:
        detail = textwrap.indent(self.detail, " " * 8)
        return f"{self.status.value:<6}{self.text}\n{detail}".rstrip()


def check_notebook(path: Path) -> bool:
    """Print the findings for `path`, and return True if none is a failure. No file is modified."""
    print(f"Checking {path}", flush=True)
    findings = collect_findings(path)
    print(*findings, sep="\n")
    statuses = [finding.status for finding in findings]
    if failure_count := statuses.count(Status.FAIL):
        print(f"{failure_count} {'thing' if failure_count == 1 else 'things'} to put right.")
    elif Status.LATER in statuses:
        print("Ready to hand in. Answers listed as `later` may be right or wrong.")
    else:
        print("All visible checks pass.")
    return not failure_count


def list_failures(path: Path, released_path: Path | None = None) -> list[str]:
    findings = collect_findings(path, released_path)
    return [str(finding) for finding in findings if finding.status is Status.FAIL]


def collect_findings(path: Path, released_path: Path | None = None) -> list[Finding]:
    """Merge `path` into the notebook at `released_path`, by default the course's, and run it."""
    merged, student_notebook, data_files = _load_notebook(path, released_path)
    directory = path.resolve().parent
    try:
        runner = LocalRunner(merged, student_notebook, directory, data_files)
        first_run, best_runs = runner.run_notebook()
    except UngradableSubmissionError as error:
        raise UsageError(f"This cannot be graded: {error}.") from error
    test_reports = {cell_id: run[cell_id] for cell_id, run in best_runs.items() if cell_id in run}
    notes = list(merged.notes)
    if modules := _find_local_modules(merged.nb, directory):
        notes.append(f"your code imports {format_list(modules)}: hand that in with the notebook")
    return [
        *(Finding(Status.NOTE, note) for note in notes),
        *_inspect_cells(merged.nb, first_run | test_reports),
    ]


def _load_notebook(
    path: Path, released_path: Path | None
) -> tuple[MergedNotebook, NotebookNode, dict[str, bytes]]:
    """Return the merged notebook, and the released notebook with its data files."""
    if path.stat().st_size > MAX_NOTEBOOK_BYTES:
        raise UsageError(
            f"{path} is over {MAX_NOTEBOOK_BYTES // MEGABYTE} MB. Paste smaller pictures, such as "
            "screenshots of your photographs, or clear very long outputs."
        )
    content = path.read_bytes()
    advice = "Jupyter keeps an earlier copy in .ipynb_checkpoints, beside the notebook."
    try:
        released_path = released_path or find_released_notebook(path, *parse_notebook(content))
    except UngradableSubmissionError as error:
        raise UsageError(f"{path} {error}. {advice}") from error
    student_notebook = nbformat.read(released_path, 4)
    try:
        merged = load_submission({path.name: content}, student_notebook, report_filename=False)
    except UngradableSubmissionError as error:
        raise UsageError(f"This cannot be graded: {error}. {advice}") from error
    return merged, student_notebook, read_data_files(released_path)


def _inspect_cells(nb: NotebookNode, reports: LocalRun) -> Iterator[Finding]:
    headings = get_exercise_headings(nb)
    labels = get_exercise_labels(nb)
    answer_names = find_answer_names(nb)
    rubric_tests = find_rubric_tests(nb.cells)
    label, part_label = "the start", ""
    for cell in nb.cells:
        grade_id = get_grade_id(cell)
        label = labels.get(grade_id, label)
        report = reports.get(cell.id)
        if grade_id and cell.cell_type == "markdown" and not is_solution(cell):
            part_label = get_part_label(cell)
        if is_rubric_test(cell):
            continue
        if is_test(cell):
            tested_names = ", ".join(sorted(find_global_names(cell.source).reads & answer_names))
            suffix = f" ({tested_names})" if tested_names else ""
            yield _inspect_test(report, headings[grade_id] + suffix)
            continue
        if is_manually_graded(cell):
            title = f"{headings[grade_id]} {part_label}".strip()
            if grade_id in rubric_tests and cell.cell_type == "code":
                yield from _inspect_checked_answer(
                    cell, reports.get(rubric_tests[grade_id].id), title
                )
            elif problem := _diagnose_manual_answer(cell, report):
                yield Finding(Status.FAIL, f"{title}: {problem}")
            else:
                yield Finding(Status.FOUND, f"{title}: {MARKER_TEXT}")
        if report is None:
            continue
        # Grading continues after an exception. If the exception matters, a check fails too.
        if report.errors:
            yield Finding(Status.NOTE, f"a line in {label} failed", _format_errors(report.errors))
        for message in report.skip_messages:
            yield Finding(Status.NOTE, f"in {label}, {message}")


def _inspect_test(report: CellReport | None, title: str) -> Finding:
    if report is None:
        return Finding(Status.FAIL, title, "This check did not run to its end.")
    outcomes = {result.outcome for result in report.results}
    if report.errors or outcomes - {PASSED, PENDING}:
        details = [format_results(report.results), _format_errors(report.errors)]
        return Finding(Status.FAIL, title, "\n".join(filter(None, details)))
    if PENDING in outcomes:
        return Finding(Status.LATER, f"{title}: {PENDING}")
    return Finding(Status.OK, title)


def _inspect_checked_answer(
    cell: NotebookNode, test_report: CellReport | None, title: str
) -> Iterator[Finding]:
    """Yield the findings for the code `cell`, whose rubric test produced `test_report`."""
    metadata = get_lipkit_metadata(cell)
    results = test_report.results if test_report else []
    outcomes = {result.outcome for result in results}
    finding = _inspect_test(test_report, title)
    if metadata.get("prose"):
        yield Finding(Status.FOUND, f"{title}: the check cannot read this cell, so {MARKER_TEXT}")
    elif not is_answered(cell) and (finding.status is Status.FAIL or not metadata.get("look")):
        yield Finding(Status.FAIL, f"{title}: no answer in its cell")
    elif outcomes - {PASSED, PENDING} == {UNDECIDED}:
        yield Finding(Status.LATER, f"{title}: {MARKER_TEXT}", format_results(results))
    else:
        yield finding
    if metadata.get("no_explanation") and not metadata.get("look"):
        yield Finding(Status.FAIL, f"{title}: `explanation` is empty")


def _diagnose_manual_answer(cell: NotebookNode, report: CellReport | None) -> str:
    """Return the reason that a marker would find no answer in `cell`, or "" if there is none."""
    if cell.cell_type == "markdown":
        if not is_answered(cell):
            return "no written answer"
        if external_files := _find_external_files(cell):
            names = format_list(external_files)
            return f"the notebook does not hold {names}. Paste the picture into the cell"
    elif not is_answered(cell):
        return "no figure or code"
    elif get_lipkit_metadata(cell).get("wants_figure") and not (report and report.has_figure):
        return "the cell draws no figure, or only empty axes"
    return ""


def _find_external_files(cell: NotebookNode) -> list[str]:
    """Return the images and documents that `cell` links to and the notebook does not embed."""
    attached = {f"attachment:{name}" for name in cell.get("attachments", {})}
    external_files = []
    for link_target, image_source in LINK_PATTERN.findall(cell.source):
        target = (link_target or image_source).strip()
        if target.startswith("data:") or {target, unquote(target)} & attached:
            continue
        is_url = target.startswith("http")
        suffixes = IMAGE_SUFFIXES if is_url else IMAGE_SUFFIXES | DOCUMENT_SUFFIXES
        if target.startswith("attachment:") or PurePosixPath(target).suffix.lower() in suffixes:
            external_files.append(target.removeprefix("attachment:"))
    return external_files


def _format_errors(errors: list[Result]) -> str:
    return "\n".join(error.message for error in errors[:MAX_SHOWN_ERRORS])


def _find_local_modules(nb: NotebookNode, directory: Path) -> list[str]:
    """Return the relative paths of the Python files in `directory` that `nb` imports."""
    modules = []
    for cell in nb.cells:
        tree = parse_cell_source(cell.source) if cell.cell_type == "code" else None
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    paths = [f"{module.replace('.', '/')}.py" for module in modules]
    return [path for path in paths if (directory / path).is_file()]
