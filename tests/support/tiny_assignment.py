"""A two-exercise assignment, submissions to it, and a fake autograder."""

import json
import zipfile

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.metadata import get_grade_id, is_rubric_test, is_test
from lipkit.notebook.results import PASSED, UNDECIDED, WRONG, Result, serialize_result
from lipkit_grader.authoring.preprocessors import generate_student_notebook
from lipkit_grader.autograder.batch import AutogradeResult

ASSIGNMENT_NAME = "01_tiny"
NOTEBOOK_FILENAME = f"{ASSIGNMENT_NAME}.ipynb"
CORRECT_CODE = "def double(x):\n    return 2 * x"
INCORRECT_CODE = "def double(x):\n    return x"
UNDECIDED_CODE = "def double(x):\n    raise ImportError"
PROMPT = "Prove that doubling is Lipschitz."


def make_cell(new_cell, cell_id, source, points=None, solution=False):
    """Call nbformat's constructor `new_cell`, and add nbgrader's metadata."""
    metadata = {
        "grade_id": cell_id,
        "grade": points is not None,
        "solution": solution,
        "locked": not solution,
        "schema_version": 3,
    }
    if points is not None:
        metadata["points"] = points
    return new_cell(source, id=cell_id, metadata={"nbgrader": metadata})


def make_solution(prompt=PROMPT, points=6, expected=6, proof=True, imports="", scheme=()):
    """Return the solution notebook, with a test worth 4 points and a proof worth `points`.

    The hidden test asserts that `double(3) == expected`, and `imports` is prepended to the test.
    With `proof=False`, the second exercise is omitted. `scheme` has its mark scheme's lines.
    """
    title = "# A tiny assignment\n\nIt has a function to write, and a proof."
    answer = "def double(x):\n    ### BEGIN SOLUTION\n    return x + x\n    ### END SOLUTION"
    hidden_test = f"### BEGIN HIDDEN TESTS\nassert double(3) == {expected}\n### END HIDDEN TESTS"
    test = f"{imports}assert double(0) == 0\n{hidden_test}"
    cells = [
        make_cell(new_markdown_cell, "title", title),
        make_cell(
            new_markdown_cell, "code_prompt", "### Exercise 1.1. Doubling\n\nWrite `double`."
        ),
        make_cell(new_code_cell, "code", answer, solution=True),
        make_cell(new_code_cell, "test", test, points=4),
    ]
    if proof:
        model_proof = "Its slope is 2 everywhere."
        if scheme:
            lines = "".join(f"{number}. {line}\n" for number, line in enumerate(scheme, 1))
            model_proof += f"\n\n=== BEGIN MARK SCHEME ===\n{lines}=== END MARK SCHEME ==="
        cells += [
            make_cell(new_markdown_cell, "proof_prompt", f"### Exercise 1.2. A proof\n\n{prompt}"),
            make_cell(new_markdown_cell, "proof", model_proof, points=points, solution=True),
        ]
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


def write_solution(course_root, **options):
    """Write `make_solution(**options)` to the solutions/ directory of `course_root`."""
    path = course_root / "solutions" / ASSIGNMENT_NAME / NOTEBOOK_FILENAME
    filesystem.write_atomically(path, nbformat.writes(make_solution(**options)))


RELEASED_JSON = json.dumps(generate_student_notebook(make_solution(), ASSIGNMENT_NAME))


def make_notebook_json(
    code=CORRECT_CODE,
    proof="By the triangle inequality.",
    assignment=ASSIGNMENT_NAME,
    added_code="",
):
    """Return a student's notebook with the answers `code` and `proof`. None leaves the stub.

    `added_code` is the source of a cell that the student inserted below the title.
    """
    nb = json.loads(RELEASED_JSON)
    nb["metadata"]["lipkit"]["assignment"] = assignment
    for cell in nb["cells"]:
        answer = {"code": code, "proof": proof}.get(cell["id"])
        if answer is not None:
            cell["source"] = answer
    if added_code:
        nb["cells"].insert(1, new_code_cell(added_code, id="added"))
    return json.dumps(nb)


def make_timestamped_files(timestamp, notebook_json=None):
    """Return the files of a submission with a timestamp.txt, by name."""
    return {NOTEBOOK_FILENAME: notebook_json or make_notebook_json(), "timestamp.txt": timestamp}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def fake_autograde(assignment, loaders, limits, denied_paths):
    """Replace `autograde_submissions` with a version that has no sandbox.

    It executes the answers in this process, so use it only with code that the tests define.
    """
    for student_id, load_submission in loaders.items():
        try:
            merged, _ = load_submission()
        except UngradableSubmissionError as error:
            yield student_id, AutogradeResult(None, [str(error)])
            continue
        code = next(cell.source for cell in merged.nb.cells if get_grade_id(cell) == "code")
        for cell in merged.nb.cells:
            if not is_test(cell) or is_rubric_test(cell):
                continue
            outcome = _run_test(f"{code}\n{assignment.test_sources[get_grade_id(cell)]}")
            result = serialize_result(Result("", "test", outcome))
            cell.metadata.setdefault("lipkit", {}).update(complete=True, hidden=[result])
        yield student_id, AutogradeResult(merged.nb, merged.notes)


def _run_test(source):
    """Execute `source` and return its outcome."""
    try:
        exec(source, {})
    except ImportError:
        return UNDECIDED
    except (AssertionError, NotImplementedError):
        return WRONG
    return PASSED
