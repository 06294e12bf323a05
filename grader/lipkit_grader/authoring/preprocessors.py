"""The nbgrader preprocessors that convert a solution notebook into the students' copy."""

import ast
import copy
import re
from collections.abc import Collection
from typing import Any

from nbformat import NotebookNode
from nbgrader.nbgraderformat import ValidationError
from nbgrader.preprocessors import (
    CheckCellMetadata,
    ClearHiddenTests,
    ClearSolutions,
    ComputeChecksums,
    LockCells,
    NbGraderPreprocessor,
)
from traitlets import Unicode
from traitlets.config import Config

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import (
    CODE_STUB,
    TEXT_STUB,
    get_grade_id,
    get_max_points,
    get_nbgrader_metadata,
    is_graded,
    is_manually_graded,
    is_solution,
    is_test,
    update_lipkit_metadata,
)
from lipkit.notebook.static_analysis import parse_cell_source

from .derived_text import add_derived_text
from .illustrations import clear_unverified_outputs
from .markers import (
    MARKER_PATTERN,
    clear_marked_values,
    find_malformed_marker,
    split_marked_regions,
)
from .stored_outputs import set_execution_count
from .trimming import trim_notebook

Resources = dict[str, Any]
GENERATED_DIGEST_KEY = "lipkit_generated"  # in the metadata of the homework's solution notebook
# Colab removes styles from Markdown, so the placeholder uses a block quote, a symbol and bold type.
TEXT_PLACEHOLDER = f"> ✍️ **{TEXT_STUB}**"
EXPLANATION_PATTERN = re.compile(r"^explanation = \.\.\.$", re.M)
# The repr of a Python or NumPy number.
NUMBER_PATTERN = re.compile(r"(?:np\.\w+\()?(-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf|nan))\)?")


class MarkerError(UsageError):
    """A marker is mistyped, unpaired or in the wrong type of cell."""


def _apply_line_markers(cell: NotebookNode) -> str:
    if cell.cell_type == "code" and is_solution(cell):
        return clear_marked_values(cell.source)
    return cell.source


class CheckMarkers(NbGraderPreprocessor):
    """Rejects a notebook in which a wrong marker would release an answer or a hidden test."""

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        name = resources["nbgrader"]["notebook"]
        if name != resources["nbgrader"]["assignment"]:
            raise UsageError(f"{name}.ipynb must be in a directory named {name}")
        for cell_number, cell in enumerate(nb.cells, 1):
            if problem := _diagnose_markers(cell):
                raise MarkerError(f"{name}, cell {cell_number}: {problem}")
            if get_nbgrader_metadata(cell).get("task"):
                problem = "task cells are not supported; use a manually graded answer"
                raise UsageError(f"{name}, cell {cell_number}: {problem}")
        return nb, resources


def _diagnose_markers(cell: NotebookNode) -> str | None:
    source = _apply_line_markers(cell)
    markers = MARKER_PATTERN.findall(source)
    expected_markers = [(edge, name) for _, name in markers[::2] for edge in ("BEGIN", "END")]
    region_names = {name for _, name in markers}
    if line := find_malformed_marker(source, cell.cell_type):
        return f"{line!r} looks like a mistyped or misplaced marker"
    if markers != expected_markers:
        return "its BEGIN and END markers do not pair up"
    if "SOLUTION" in region_names and not is_solution(cell):
        return "it holds a solution but is not an nbgrader answer cell"
    if "HIDDEN TESTS" in region_names and not is_test(cell):
        return "it holds hidden tests but is not an nbgrader test cell"
    return None


class CheckTestValues(NbGraderPreprocessor):
    """Rejects a test whose stored result would give the model answer only partial credit."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Resources, index: int
    ) -> tuple[NotebookNode, Resources]:
        for output in cell.outputs if is_test(cell) else []:
            if output.output_type != "execute_result":
                continue
            match = NUMBER_PATTERN.fullmatch(output.data.get("text/plain", ""))
            max_points = get_max_points(cell)
            if match and float(match[1]) != max_points:
                raise UsageError(
                    f"{resources['nbgrader']['notebook']}, cell {index + 1}: this test ends in the "
                    f"value {match[1]}, which would be the model answer's score out of "
                    f"{max_points:g}. End it with a check or an assertion, and build again."
                )
        return cell, resources


class AssignGradeIds(NbGraderPreprocessor):
    """Locks each cell without nbgrader metadata, and makes every cell id equal its grade id.

    The id lets `lipkit.notebook.merge` identify and restore the cell in a submission.
    """

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        nb.metadata.pop("widgets", None)  # saved widget state may contain an answer's figure
        nb.metadata["lipkit"] = {"assignment": resources["nbgrader"]["assignment"]}
        return super().preprocess(nb, resources)

    def preprocess_cell(
        self, cell: NotebookNode, resources: Resources, index: int
    ) -> tuple[NotebookNode, Resources]:
        if not get_grade_id(cell):
            cell.metadata["nbgrader"] = {
                **dict.fromkeys(("grade", "solution", "task"), False),
                "grade_id": cell.get("id", f"cell-{index}"),
                "locked": True,
                "schema_version": 3,
            }
        if "id" in cell:
            cell.id = get_grade_id(cell)[:64]
        return cell, resources


class ClearAnswers(ClearSolutions):
    """Extends `ClearSolutions` with line markers: `name = value  # SOLUTION` gives `name = ...`."""

    text_stub = Unicode(TEXT_PLACEHOLDER)

    def _replace_solution_region(self, cell: NotebookNode, language: str) -> bool:
        original_source = cell.source
        cell.source = _apply_line_markers(cell)
        has_line_markers = cell.source != original_source
        if has_line_markers and is_manually_graded(cell):
            cell.source = EXPLANATION_PATTERN.sub(
                f'explanation = r"""\n{TEXT_STUB}\n"""', cell.source
            )
        if is_solution(cell):
            cell.pop("attachments", None)
        has_regions = super()._replace_solution_region(cell, language)
        if has_regions and cell.cell_type == "code":
            cell.source = _remove_top_level_stubs(cell.source)
        return has_regions or has_line_markers


def _remove_top_level_stubs(source: str) -> str:
    """Remove each CODE_STUB that is outside a function, where it would abort Run All."""
    function_line_numbers = {
        line_number
        for node in ast.walk(parse_cell_source(source) or ast.Pass())
        if isinstance(node, ast.FunctionDef)
        for line_number in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }
    lines = []
    for line_number, line in enumerate(source.lstrip("\n").split("\n"), 1):
        if line.strip() != CODE_STUB or line_number in function_line_numbers:
            lines.append(line)
        elif line != CODE_STUB:  # an indented block needs a statement
            lines.append(line.replace(CODE_STUB, "pass"))
    return "\n".join(lines)


class CollapseTitledCells(NbGraderPreprocessor):
    """Hides the code of cells that begin with `# @title`, in JupyterLab, VS Code and Colab."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Resources, index: int
    ) -> tuple[NotebookNode, Resources]:
        for key in ("jupyter", "collapsed", "cellView"):  # the author's view state is not released
            cell.metadata.pop(key, None)
        if cell.cell_type == "code" and cell.source.startswith("# @title"):
            cell.metadata.update(jupyter={"source_hidden": True}, cellView="form")
        return cell, resources


class FlagFigureAnswers(NbGraderPreprocessor):
    """Sets `wants_figure`, for `lipkit check`, on manually graded answers that output an image."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Resources, index: int
    ) -> tuple[NotebookNode, Resources]:
        mime_types = [mime for output in cell.get("outputs", []) for mime in output.get("data", {})]
        if is_manually_graded(cell) and any(mime.startswith("image/") for mime in mime_types):
            update_lipkit_metadata(cell, {"wants_figure": True})
        return cell, resources


class ClearUnverifiedOutputs(NbGraderPreprocessor):
    """Clears every output that the students' copy has not reproduced. See `illustrations`."""

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        clear_unverified_outputs(nb)
        return nb, resources


class ClearMarkSchemes(NbGraderPreprocessor):
    """Removes mark schemes from any cell. nbgrader's `ClearMarkScheme` requires a task cell."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Resources, index: int
    ) -> tuple[NotebookNode, Resources]:
        if "BEGIN MARK SCHEME" in cell.source:
            cell.source = split_marked_regions(cell.source, "MARK SCHEME")[0]
        return cell, resources


# The gradebook stores the cells between these two stages, while they still have the hidden tests.
CLEAR_ANSWERS_PREPROCESSORS = [
    CheckMarkers,
    CheckTestValues,
    AssignGradeIds,
    LockCells,
    FlagFigureAnswers,
    ClearAnswers,
    ClearMarkSchemes,
    ClearUnverifiedOutputs,
    CollapseTitledCells,
    CheckCellMetadata,
    ComputeChecksums,
]
CLEAR_HIDDEN_TESTS_PREPROCESSORS = [ClearHiddenTests, ComputeChecksums, CheckCellMetadata]


def apply_preprocessors(
    preprocessor_classes: list[type], nb: NotebookNode, assignment_name: str
) -> NotebookNode:
    """Return a copy of `nb` that has been passed through each of `preprocessor_classes`."""
    nb = copy.deepcopy(nb)
    resources: Resources = {
        "nbgrader": {"assignment": assignment_name, "notebook": assignment_name}
    }
    for preprocessor_class in preprocessor_classes:
        try:
            nb, resources = preprocessor_class(config=Config()).preprocess(nb, resources)
        except (ValueError, RuntimeError, ValidationError) as error:
            raise UsageError(f"{assignment_name}: {error}") from error
    return nb


def prepare_solution(
    nb: NotebookNode, assignment_name: str, skipped: Collection[str] = ()
) -> NotebookNode:
    """Return a copy of the solution `nb` without the exercises in `skipped`, with its derived text.

    Preparing the result again changes nothing, so a stored copy needs no course.toml.
    """
    nb = apply_preprocessors([AssignGradeIds], nb, assignment_name)
    prepared = trim_notebook(nb, assignment_name, skipped)
    has_lost_questions = sum(map(is_graded, prepared.cells)) < sum(map(is_graded, nb.cells))
    add_derived_text(prepared, assignment_name, has_lost_questions)
    prepared.metadata.pop(GENERATED_DIGEST_KEY, None)
    code_cells = [cell for cell in prepared.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code_cells, 1):
        set_execution_count(cell, cell.execution_count and count)
    return prepared


def generate_student_notebook(
    solution_notebook: NotebookNode, assignment_name: str
) -> NotebookNode:
    preprocessor_classes = CLEAR_ANSWERS_PREPROCESSORS + CLEAR_HIDDEN_TESTS_PREPROCESSORS
    nb = prepare_solution(solution_notebook, assignment_name)
    return apply_preprocessors(preprocessor_classes, nb, assignment_name)
