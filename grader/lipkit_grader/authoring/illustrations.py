"""Selection of the illustration outputs that are released to students.

`lipkit build` executes the students' copy, which has no answers or hidden tests. If an
illustration has the same output there as in the solution notebook, the build stores a digest of
that output and the students' code that it depends on in the solution cell's
`metadata.lipkit.output_digest`. If the outputs differ, it stores "".

Generating the students' copy executes nothing: it retains an output only if recomputing the digest
gives the stored value. A change to other code, a data file or a check module leaves the digest
valid, but invalidates the build's stamp, so a release then builds again (see `build_stamp`).
"""

from nbformat import NotebookNode

from lipkit.notebook.metadata import (
    is_graded,
    is_illustration,
    is_solution,
    update_lipkit_metadata,
)

from .cell_inputs import hash_cell_run
from .stored_outputs import RUN_DIGEST_KEY, have_equal_outputs, set_execution_count


def has_candidate_output(cell: NotebookNode) -> bool:
    """Return whether `cell` is a read-only illustration with output."""
    is_lesson_cell = not is_solution(cell) and not is_graded(cell)
    return is_lesson_cell and is_illustration(cell) and bool(cell.get("outputs"))


def record_output_digests(solution_notebook: NotebookNode, student_run: NotebookNode) -> None:
    """Store `output_digest` in the illustrations of `solution_notebook`.

    `student_run` is its students' copy, in which every output comes from executing that copy.
    """
    cell_pairs = zip(solution_notebook.cells, student_run.cells, strict=True)
    for index, (cell, student_cell) in enumerate(cell_pairs):
        if has_candidate_output(cell):
            is_reproduced = have_equal_outputs(cell, student_cell)
            digest = hash_cell_run([*student_run.cells[:index], cell], index)
            update_lipkit_metadata(cell, {"output_digest": digest if is_reproduced else ""})


def clear_unverified_outputs(nb: NotebookNode) -> None:
    """Clear execution counts, digests, and each output that does not match its `output_digest`.

    The answers in `nb` must already be cleared; its hidden tests need not be.
    """
    for index, cell in enumerate(nb.cells):
        if cell.cell_type != "code":
            continue
        digest = pop_output_digest(cell)
        if not (digest and has_candidate_output(cell) and digest == hash_cell_run(nb.cells, index)):
            cell.outputs = []
        set_execution_count(cell, None)


def pop_output_digest(cell: NotebookNode) -> str | None:
    """Remove the build's digests from `cell`, and return its `output_digest`."""
    metadata = cell.metadata.get("lipkit", {})
    metadata.pop(RUN_DIGEST_KEY, None)
    digest = metadata.pop("output_digest", None)
    if not metadata:
        cell.metadata.pop("lipkit", None)
    return digest
