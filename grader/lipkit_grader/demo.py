"""`make demo`: generate a small synthetic class that makes typical mistakes, and grade it."""

import sys
from pathlib import Path

import nbformat

from lipkit.notebook import filesystem
from lipkit.notebook.metadata import get_grade_id

from .authoring.assignment import Assignment, fill_model_answers
from .cli.commands import run_grade
from .config import find_course_root

ASSIGNMENT_NAME = "03_extension"


def make_synthetic_class(assignment: Assignment) -> dict[str, str]:
    """Return the text of each submitted file, by its path in the download."""
    # This answer earns points, so it is stored outside the package, which students' code can read.
    flat_ends_code = (find_course_root() / "grader" / "demo_answer.txt").read_text("utf-8")
    unsorted_code = flat_ends_code.replace("np.argsort(x)", "...")

    without_metadata = fill_model_answers(assignment)
    for cell in without_metadata.cells:
        cell.metadata = {}

    with_duplicate_cell = fill_model_answers(assignment)
    cells = with_duplicate_cell.cells
    answer_index = [get_grade_id(cell) for cell in cells].index("ex8_answer")
    cells.insert(answer_index + 1, nbformat.from_dict({**cells[answer_index], "id": "copy"}))
    cells.insert(answer_index + 2, nbformat.v4.new_code_cell("piecewise_linear(scratch)"))

    notebooks = {
        "flat-ends": fill_model_answers(
            assignment, ex8_answer=flat_ends_code, ex7_answer="It jumps, so no."
        ),
        "forgot-to-sort": fill_model_answers(assignment, ex8_answer=unsorted_code),
        "lost-metadata": without_metadata,
        "doubled-cell": with_duplicate_cell,
        "untouched": assignment.student_notebook,
    }
    filename = f"{ASSIGNMENT_NAME}.ipynb"
    correct_json = nbformat.writes(fill_model_answers(assignment))
    return {
        **{f"synthetic-{name}/{filename}": nbformat.writes(nb) for name, nb in notebooks.items()},
        f"synthetic-all-right/{filename}": correct_json,
        "synthetic-renamed/homework (1).ipynb": correct_json,
        f"synthetic-two-copies/{filename}": nbformat.writes(assignment.student_notebook),
        f"synthetic-two-copies/{ASSIGNMENT_NAME}-Copy1.ipynb": correct_json,
        f"synthetic-cut-short/{filename}": correct_json[:2000],
    }


def run_demo(demo_directory: Path) -> None:
    """Write the class to `demo_directory`/class, and its grades to `demo_directory`/grading."""
    download_path = demo_directory / "class"
    output_directory = demo_directory / "grading"
    solution_path = filesystem.find_assignment(find_course_root() / "solutions", ASSIGNMENT_NAME)
    for path, text in make_synthetic_class(Assignment(solution_path)).items():
        filesystem.write_atomically(download_path / path, text)
    (download_path / "synthetic-absent").mkdir(exist_ok=True)
    print(f"$ lipkit grade {ASSIGNMENT_NAME} {download_path} --out {output_directory}", flush=True)
    run_grade(ASSIGNMENT_NAME, download_path, output_directory)


if __name__ == "__main__":
    run_demo(Path(sys.argv[1]))
