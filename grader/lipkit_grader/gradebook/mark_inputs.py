"""Identifying each answer in a graded notebook, so that its mark can follow it.

The digests cover only what the student wrote. They are compared only after a resubmission: when
the same files are graded again, `scores.save_scores` transfers each mark to the new digests.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from nbformat import NotebookNode

from lipkit.notebook.checked_answers import split_explanation
from lipkit.notebook.filesystem import compute_sha256
from lipkit.notebook.matching import remove_whitespace
from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    get_lipkit_metadata,
    get_max_points,
    is_answered,
    is_manually_graded,
    is_question,
    is_solution,
    is_test,
)
from lipkit.notebook.reader import is_notebook_file

from ..hashing import hash_json
from ..results import compute_earned_points, get_item_decisions, get_results, needs_manual_grading
from ..submissions.archive import SNIFF_BYTES
from ..submissions.supplementary_files import (
    SupplementaryFile,
    filter_documents,
    find_referenced_modules,
)
from .code_dependencies import find_code_used_by_tests
from .models import AnswerSummary, MarkInputs

SHORT_DIGEST_LENGTH = 16  # for digests that only group answers; every record stores dozens


@dataclass
class SubmissionAnswers:
    """The values for the `SubmissionRecord` fields of the same names."""

    mark_inputs: dict[str, MarkInputs] = field(default_factory=dict)
    answers: dict[str, AnswerSummary] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)


def identify_answers(
    nb: NotebookNode,
    student_files: Mapping[str, bytes],
    data_contents: Iterable[bytes] = (),
    supplementary_files: Sequence[SupplementaryFile] = (),
) -> SubmissionAnswers:
    """Identify each answer and test in the graded notebook `nb`.

    A test depends on the student's code that it uses, including modules. A written answer depends
    on its cell, on the attached documents and on what its rubric test decides. Members of
    `student_files` that equal one of the assignment's `data_contents` are ignored.
    """
    module_checksums, documents = _hash_attached_files(nb, student_files, data_contents)
    # Supplementary files are included, so that a mark still applies if a resubmission only omits
    # a file.
    module_checksums |= {file.checksum for file in find_referenced_modules(nb, supplementary_files)}
    for file in filter_documents(supplementary_files):
        documents.setdefault(file.checksum, PurePosixPath(file.path).name)
    added_contents = [_get_cell_content(cell) for cell in nb.cells if not get_grade_id(cell)]
    used_code = find_code_used_by_tests(nb.cells)
    rubric_tests = find_rubric_tests(nb.cells)

    result = SubmissionAnswers(documents=documents)
    for cell in filter(get_grade_id, nb.cells):
        cell_id, max_points = get_grade_id(cell), float(get_max_points(cell))
        if is_test(cell) and is_question(cell):
            earned_fraction = round(compute_earned_points(cell) / (max_points or 1), 9)
            result.mark_inputs[cell_id] = MarkInputs(
                answer_digest=hash_json(used_code[cell_id], sorted(module_checksums)),
                max_points=max_points,
                result_digest=hash_json(earned_fraction, needs_manual_grading(cell)),
            )
            result.answers[cell_id] = AnswerSummary(True, is_new_question=is_new_question(cell))
        elif is_solution(cell):
            # "look" is set if the answer may be in an added cell or in another file.
            other_contents = added_contents if get_lipkit_metadata(cell).get("look") else []
            # An unanswered cell contains the released stub, which is not part of the answer.
            content = _get_cell_content(cell) if is_answered(cell) else None
            checksums = tuple(sorted(documents)) if is_manually_graded(cell) else ()
            result_digest = _hash_decisions(cell, rubric_tests.get(cell_id))
            result.mark_inputs[cell_id] = MarkInputs(
                hash_json(content, other_contents), max_points, result_digest, checksums
            )
            if is_manually_graded(cell):
                is_self_contained = not (other_contents or documents)
                result.answers[cell_id] = _summarize_answer(cell, is_self_contained, result_digest)
    return result


def hash_answer_text(source: str) -> str:
    """Return a digest of `source` that ignores white space."""
    return hash_json(remove_whitespace(source))[:SHORT_DIGEST_LENGTH]


def is_new_question(cell: NotebookNode) -> bool:
    """Return whether the student's release of the assignment lacked `cell` in its present form."""
    return bool(get_lipkit_metadata(cell).get("not_in_release"))


def _hash_decisions(cell: NotebookNode, rubric_test: NotebookNode | None) -> str:
    """Return a digest of what `rubric_test` decides, or "" unless `cell` is answered in code."""
    if rubric_test is None or not is_answered(cell) or get_lipkit_metadata(cell).get("prose"):
        return ""
    return hash_json(get_item_decisions(get_results(rubric_test)))


def _summarize_answer(
    cell: NotebookNode, is_self_contained: bool, result_digest: str
) -> AnswerSummary:
    if not is_answered(cell):
        return AnswerSummary(is_new_question=is_new_question(cell))
    text_digest = hash_answer_text(cell.source)
    # The same code can draw different figures, because it calls the student's other answers.
    figures = [cell.get("outputs", []), get_lipkit_metadata(cell).get("saved_figures", [])]
    group_digest = hash_json(text_digest, _hash_images(cell), figures, result_digest)
    is_short_answer = bool(result_digest) and not get_lipkit_metadata(cell).get("wants_figure")
    free_text = split_explanation(cell.source)[1] if is_short_answer else cell.source
    return AnswerSummary(
        is_answered=True,
        text_digest=text_digest,
        text_length=len(free_text.strip()),
        group_digest=group_digest[:SHORT_DIGEST_LENGTH] if is_self_contained else "",
        is_new_question=is_new_question(cell),
    )


def _get_cell_content(cell: NotebookNode) -> list[object]:
    return [cell.source.strip(), _hash_images(cell)]


def _hash_images(cell: NotebookNode) -> list[str]:
    bundles = cell.get("attachments", {}).values()
    return sorted(compute_sha256(data.encode()) for bundle in bundles for data in bundle.values())


def _hash_attached_files(
    nb: NotebookNode, student_files: Mapping[str, bytes], data_contents: Iterable[bytes]
) -> tuple[set[str], dict[str, str]]:
    """Return the checksums of the Python modules, and the names of the documents by checksum.

    File names are not hashed, because Canvas renames a file that is uploaded again.
    """
    module_checksums, documents = set(), {}
    ignored_contents = [b"", *data_contents]
    listed_paths = nb.metadata.get("lipkit", {}).get("documents", [])  # such as a second notebook
    for path, content in student_files.items():
        is_hidden = any(part.startswith(".") for part in path.split("/"))
        if is_hidden or content in ignored_contents:
            continue
        if path.endswith(".py"):
            module_checksums.add(compute_sha256(content))
        elif path in listed_paths or not is_notebook_file(path, content[:SNIFF_BYTES]):
            documents[compute_sha256(content)] = PurePosixPath(path).name
    return module_checksums, documents
