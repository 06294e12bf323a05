"""The division of an assignment's code into given cells, which run once, and each test's code."""

import ast
from dataclasses import dataclass

from nbformat import NotebookNode

from lipkit.notebook.execution_plan import select_cells_to_run
from lipkit.notebook.metadata import find_answer_names, get_grade_id, is_solution, is_test
from lipkit.notebook.static_analysis import IMPORT_NODE_TYPES, extract_statements, find_global_names

from ..authoring.assignment import Assignment
from ..authoring.markers import split_hidden_tests
from .overridden_names import find_deleted_names, find_patched_names, find_rebound_functions


@dataclass(frozen=True)
class Phase:
    """The visible or the hidden section of a test cell, with its dependencies."""

    code: str
    student_names: list[str]  # the globals to fetch from the student process
    setup_code: list[str]  # given cells that use an answer, and definitions from earlier tests
    deleted_names: list[str]  # the globals whose deletion the student's code sees
    replaced_names: list[str]  # the globals whose new values the student's code sees


@dataclass(frozen=True)
class PlannedTest:
    visible: Phase
    hidden: Phase

    @property
    def student_names(self) -> set[str]:
        return {*self.visible.student_names, *self.hidden.student_names}


class TestPlan:
    """The code that the test process runs for `assignment`.

    A test fetches from the student only names that the model answers define.

    Attributes
    ----------
    given_cells : dict
        The source of each given cell that depends on no answer, by grade id.
    tests : dict
        Each `PlannedTest`, by grade id.
    answer_names : set
        The names that students are asked to define.
    """

    __test__ = False  # not a pytest class

    def __init__(self, assignment: Assignment) -> None:
        self.given_cells: dict[str, str] = {}
        self.tests: dict[str, PlannedTest] = {}
        self.answer_names = find_answer_names(assignment.solution_notebook)
        self._called_functions = _find_called_functions(assignment.solution_notebook)
        # These three describe the cells above the one that is being added.
        self._student_names: set[str] = set()
        self._imported_names: set[str] = set()
        self._deferred_code: list[str] = []  # runs only in the tests that need it

        grading_notebook = assignment.grading_notebook
        executed_ids = {get_grade_id(cell) for cell in select_cells_to_run(grading_notebook)}
        for cell, model_cell in zip(grading_notebook.cells, assignment.solution_notebook.cells):
            if cell.cell_type != "code" or get_grade_id(cell) not in executed_ids:
                continue
            if is_test(cell):
                self._add_test_cell(cell)
            elif is_solution(cell):
                self._add_answer_cell(model_cell)
            else:
                self._add_given_cell(cell)

    def _add_answer_cell(self, model_cell: NotebookNode) -> None:
        # The test process imports modules itself, even those that an answer cell imports.
        self._deferred_code += self._record_imports(model_cell.source)
        self._student_names |= find_global_names(model_cell.source).binds - self._imported_names

    def _add_given_cell(self, cell: NotebookNode) -> None:
        read_names, bound_names = find_global_names(cell.source)
        self._record_imports(cell.source)
        deferred_names = _find_bound_names(self._deferred_code)
        dependent_names = (self.answer_names | deferred_names) - self._imported_names
        if read_names & (dependent_names | self._student_names):
            self._deferred_code.append(cell.source)
            return
        self.given_cells[get_grade_id(cell)] = cell.source
        self._student_names -= bound_names
        self._deferred_code = [
            code for code in self._deferred_code if not find_global_names(code).binds <= bound_names
        ]

    def _add_test_cell(self, cell: NotebookNode) -> None:
        visible_code, hidden_code = split_hidden_tests(cell.source)
        visible = self._build_phase(visible_code, defined_names=set())
        visible_names = find_global_names("\n".join([*visible.setup_code, visible_code])).binds
        hidden = self._build_phase(hidden_code, {*visible.student_names, *visible_names})
        self.tests[get_grade_id(cell)] = PlannedTest(visible, hidden)
        # A test that deletes or replaces a name for its own duration must not run again, with its
        # assertions, in each later test that uses that name.
        saved_names = find_global_names(cell.source).reads & self._called_functions
        temporary_names = find_deleted_names(cell.source) | saved_names
        for code in extract_statements(cell.source):
            bound_names = find_global_names(code).binds
            if bound_names and not bound_names & temporary_names:
                self._deferred_code.append(code)

    def _record_imports(self, source: str) -> list[str]:
        """Add the names that `source` imports to `_imported_names`, and return the statements."""
        statements = extract_statements(source, IMPORT_NODE_TYPES)
        self._imported_names |= _find_bound_names(statements)
        return statements

    def _build_phase(self, code: str, defined_names: set[str]) -> Phase:
        """Return `code` with all that it depends on, except `defined_names`."""
        required_names = (find_patched_names(code) | find_global_names(code).reads) - defined_names
        setup_code = []
        for earlier_code in reversed(self._deferred_code):
            read_names, bound_names = find_global_names(earlier_code)
            if bound_names & required_names:
                setup_code.append(earlier_code)
                required_names |= read_names - defined_names
        # The test may call a helper that patches a name.
        patched_names = set().union(
            *map(find_patched_names, [code, *setup_code, *self.given_cells.values()])
        )
        deleted_names = find_deleted_names(code)
        required_names |= (patched_names | deleted_names) - defined_names
        return Phase(
            code,
            student_names=sorted(required_names & self._student_names),
            setup_code=setup_code[::-1],
            deleted_names=sorted(deleted_names),
            replaced_names=sorted(
                patched_names | find_rebound_functions(code, self._called_functions)
            ),
        )


def _find_called_functions(solution_notebook: NotebookNode) -> set[str]:
    """Return the names that a model answer uses and that a cell other than a test defines."""
    cells = [c for c in solution_notebook.cells if c.cell_type == "code" and not is_test(c)]
    definitions = [
        code
        for cell in cells
        for code in extract_statements(cell.source, (ast.FunctionDef, ast.ClassDef))
    ]
    used_names = {
        name
        for cell in filter(is_solution, cells)
        for code in extract_statements(cell.source)
        for name in find_global_names(code).reads
    }
    return used_names & _find_bound_names(definitions)


def _find_bound_names(sources: list[str]) -> set[str]:
    return {name for source in sources for name in find_global_names(source).binds}
