"""Selection of the notebook to grade from among a student's submitted files."""

from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from nbformat import NotebookNode

from .exceptions import UngradableSubmissionError
from .filesystem import BACKUP_DIRNAME, ORIGINALS_DIRNAME, strip_copy_suffix, strip_upload_number
from .merge import MergedNotebook, merge_notebook
from .outline import has_renumbered_exercises
from .reader import is_notebook_file, parse_notebook
from .written_answers import flag_answers_in_documents, may_hold_answer

AUTOMATIC_COPY_DIRNAMES = {".ipynb_checkpoints", BACKUP_DIRNAME, ORIGINALS_DIRNAME}


def load_submission(
    files: Mapping[str, bytes],
    student_notebook: NotebookNode,
    upload_order: Mapping[str, int] | None = None,
    report_filename: bool = True,
    data_contents: Collection[bytes] = (),
) -> MergedNotebook:
    """Merge the right one of `files` into `student_notebook`, or raise `UngradableSubmissionError`.

    `upload_order` has the files that were renamed for upload; a larger value means a later upload.
    With `report_filename`, a note records any other unexpected name of the selected file.
    A file that equals one of the assignment's `data_contents` holds no answer.
    """
    assignment = student_notebook.metadata.lipkit.assignment
    notebook_paths = [path for path in files if is_notebook_file(path, files[path][:4096])]
    # Copies that Jupyter or lipkit made are candidates only if there is no other notebook.
    candidates = [path for path in notebook_paths if not _is_automatic_copy(path)] or notebook_paths
    copies: dict[str, MergedNotebook] = {}
    errors: dict[str, str] = {}
    mismatches = []
    ruled_out_paths = set()  # notebooks that cannot hold a missing answer
    for path in candidates:
        try:
            cells, declared = parse_notebook(files[path])
            texts = [cell.source for cell in cells]
            is_other = declared or has_renumbered_exercises(texts, student_notebook)
            is_candidate = declared == assignment or not is_other
            if is_candidate and (merged := merge_notebook(cells, student_notebook)):
                copies[path] = merged
            else:
                mismatches.append(
                    f"{path} is {declared or 'a different notebook'}, not {assignment}"
                )
                if declared and all(cell.grade_id or not cell.source.strip() for cell in cells):
                    ruled_out_paths.add(path)  # another assignment, with no added cell
        except UngradableSubmissionError as error:
            errors[path] = f"{path} {error}"

    edited_copies = {path: merged for path, merged in copies.items() if merged.student_content}
    # A damaged file may be the real submission if it has the title, or if no other copy is edited.
    title = student_notebook.cells[0].source.partition("\n")[0][:30].encode()
    fatal_errors = [errors[path] for path in errors if not edited_copies or title in files[path]]
    if fatal_errors or not copies:
        message = "; ".join(fatal_errors or mismatches)
        raise UngradableSubmissionError(message or "no notebook among the files")

    path = _select_copy(edited_copies, upload_order or {}) if edited_copies else next(iter(copies))
    selected = copies[path]
    selected.path = selected.nb.metadata.lipkit["path"] = path
    if len(copies) > 1:
        selected.notes.insert(0, f"graded {path}, one of {len(copies)} copies")
    elif _is_automatic_copy(path):
        selected.notes.insert(0, f"graded {path}, since there was only an automatic copy")
    elif report_filename and not upload_order and PurePosixPath(path).name != f"{assignment}.ipynb":
        selected.notes.insert(0, f"graded {path}")
    selected.notes += [f"ignored a damaged file: {error}" for error in errors.values()]
    ruled_out_paths.update(
        path for path, copy in copies.items() if copy.student_content <= selected.student_content
    )
    document_paths = [
        path
        for path, content in files.items()
        if path not in ruled_out_paths
        and content not in data_contents
        and not _is_automatic_copy(path)
        and may_hold_answer(path, content)
    ]
    document_names = [PurePosixPath(path).name for path in document_paths]
    document_notes = flag_answers_in_documents(selected.nb, document_names)
    selected.notes += document_notes
    selected.nb.metadata.lipkit["documents"] = document_paths
    selected.nb.metadata.lipkit["review_notes"] = selected.review_notes + document_notes
    return selected


def _is_automatic_copy(path: str) -> bool:
    return not AUTOMATIC_COPY_DIRNAMES.isdisjoint(PurePosixPath(path).parts)


def _select_copy(copies: dict[str, MergedNotebook], upload_order: Mapping[str, int]) -> str:
    """Return the path of the copy that has every answer, or else of one file's latest upload."""
    contents = {path: merged.student_content for path, merged in copies.items()}
    answers = {
        path: {(grade_id, source) for grade_id, source in content if grade_id}
        for path, content in contents.items()
    }
    for compared in (contents, answers):
        union = set().union(*compared.values())
        complete = [path for path in copies if compared[path] == union]
        if complete and all(contents[path] == contents[complete[0]] for path in complete):
            return complete[0]
    stems = {strip_upload_number(strip_copy_suffix(PurePosixPath(path).stem)) for path in copies}
    upload_indices = {upload_order[path] for path in copies if path in upload_order}
    if len(stems) == 1 and len(upload_indices) == len(copies):
        return max(copies, key=upload_order.__getitem__)
    raise UngradableSubmissionError(
        f"{' and '.join(copies)} have different answers; only one of them can be graded"
    )
