"""`python -m tests.try_skipping 04 4.3 4.4` executes an assignment without each exercise in turn.

The model answers must pass every test, hidden or not. No file is changed. Join numbers with commas,
as in `4.3,4.4`, to skip them in one run.
"""

import sys

import nbformat

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import find_assignment
from lipkit_grader.authoring.execution import execute_solution
from lipkit_grader.authoring.preprocessors import prepare_solution
from lipkit_grader.authoring.trimming import find_exercise_spans
from tests.support.course import REPOSITORY_ROOT


def main(assignment_name, *groups):
    path = find_assignment(REPOSITORY_ROOT / "solutions", assignment_name)
    nb = nbformat.read(path, 4)
    for group in groups:
        skipped = set(group.split(","))
        if unknown_numbers := skipped - find_exercise_spans(nb.cells).keys():
            raise UsageError(f"{path.stem} has no Exercise {min(unknown_numbers)}.")
        execute_solution(prepare_solution(nb, path.stem, skipped), path)
        print(f"{path.stem} runs without {group}.", flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except UsageError as error:
        sys.exit(str(error))
