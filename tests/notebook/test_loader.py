"""Tests of what `load_submission` recovers from a student's files, and of its notes."""

import base64
import re

import nbformat
import pytest

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.index_page import render_index_page
from lipkit.notebook.loader import load_submission
from lipkit.notebook.metadata import get_grade_id, get_lipkit_metadata, is_answered
from lipkit.notebook.repair_log import RepairType
from tests.support.course import (
    delete_cell,
    duplicate_cell,
    find_cell_index,
    get_cell,
    insert_cell_after,
    replace_source,
)
from tests.support.small_course import (
    NOTEBOOK_FILENAME,
    create_student_notebook,
    create_submission,
    make_replacement,
)


def load_edited(*edits, **other_files):
    return load_submission(
        {NOTEBOOK_FILENAME: create_submission(*edits), **other_files}, create_student_notebook()
    )


def remove_ids(nb):
    for index, cell in enumerate(nb.cells):
        cell.update(metadata={}, id=f"c{index}")


def test_undamaged_notebook_has_no_notes():
    merged = load_submission(
        {f"homework/{NOTEBOOK_FILENAME}": create_submission()}, create_student_notebook()
    )
    assert merged.notes == []
    assert merged.path == merged.nb.metadata.lipkit.path == f"homework/{NOTEBOOK_FILENAME}"


@pytest.mark.parametrize(
    ("edit", "note"),
    [
        (delete_cell("mean_test"), "restored read-only cells that were missing from Exercise 1.1"),
        (delete_cell("proof"), "found no answer cell for Exercise 1.2"),
        (replace_source("setup", "pass"), 'undid edits to read-only cells in "Means"'),
        (duplicate_cell("mean"), "found a second copy of a cell in Exercise 1.1"),
        (remove_ids, "recovered cells that had lost their labels"),
    ],
)
def test_repair_notes_use_exercise_labels(edit, note):
    assert load_edited(edit).notes == [note]


def test_ambiguous_answer_error_uses_the_exercise_label():
    with pytest.raises(
        UngradableSubmissionError, match="which cell answers Exercise 1.2 is unclear"
    ):
        load_edited(delete_cell("proof_prompt"), remove_ids)


def test_earlier_version_is_reported_without_notes_on_missing_cells():
    new_cell = nbformat.v4.new_markdown_cell("A new paragraph.", id="new")
    new_version = create_student_notebook(
        make_replacement("sum to?", "add up to?"), lambda nb: nb.cells.insert(2, new_cell)
    )
    (note,) = load_submission({NOTEBOOK_FILENAME: create_submission()}, new_version).notes
    assert note == RepairType.EARLIER_VERSION.value


@pytest.mark.parametrize(
    ("grade_id", "stub"),
    [
        ("plot", "# YOUR CODE HERE\nraise NotImplementedError()"),
        ("proof", "**YOUR ANSWER HERE.**"),
    ],
)
def test_stub_without_a_checksum_is_unanswered(grade_id, stub):
    merged = load_edited(replace_source(grade_id, stub), remove_ids)
    assert not is_answered(get_cell(merged.nb, grade_id))


@pytest.mark.parametrize("name", ["image.png", "page 1.png"])
def test_colliding_attachment_names_in_adjacent_cells_keep_their_images(name):
    def paste_images(nb):
        def make_image_fields(text):
            link = f"{text} ![](attachment:{name.replace(' ', '%20')})"
            return {"source": link, "attachments": {name: {"image/png": text}}}

        get_cell(nb, "proof").update(make_image_fields("second"))
        index = find_cell_index(nb, "proof")
        nb.cells.insert(index + 1, nbformat.v4.new_markdown_cell(**make_image_fields("third")))
        nb.cells.insert(index, nbformat.v4.new_markdown_cell(**make_image_fields("first")))

    proof = get_cell(load_edited(paste_images).nb, "proof")
    links = [
        (text, proof.attachments[link.replace("%20", " ")]["image/png"])
        for text, link in re.findall(r"(\w+) !\[\]\(attachment:(.+?)\)", proof.source)
    ]
    assert links == [(text, text) for text in ("first", "second", "third")]


def test_saved_figures_are_retained_in_any_format():
    bundles = [
        {"image/jpeg": "/9j/"},
        {"image/svg+xml": ["<svg>", "</svg>"]},
        {"image/png": "iVBO", "image/jpeg": "/9j/"},
    ]
    outputs = [{"output_type": "display_data", "data": data} for data in bundles]
    plot = get_cell(load_edited(lambda nb: get_cell(nb, "plot").update(outputs=outputs)).nb, "plot")
    svg = base64.b64encode(b"<svg></svg>").decode()
    assert get_lipkit_metadata(plot)["saved_figures"] == ["/9j/", svg, "iVBO"]


@pytest.mark.parametrize("name", ["proofs.pdf", "scans/IMG_1.HEIC", "answers.docx"])
def test_empty_answer_is_flagged_if_a_document_is_submitted(name):
    merged = load_edited(replace_source("proof", ""), **{name: b""})
    flagged_cells = [c for c in merged.nb.cells if get_lipkit_metadata(c).get("look")]
    assert list(map(get_grade_id, flagged_cells)) == ["proof"]
    (note,) = merged.notes
    assert "Exercise 1.2" in note and name.split("/")[-1] in note
    assert load_edited(**{name: b""}).notes == []


def test_code_data_and_ignored_files_do_not_flag_an_empty_answer():
    names = ("helper.py", "README.md", "table.csv", "__MACOSX/._proofs.pdf", "data/heights.txt")
    merged = load_edited(replace_source("proof", ""), **dict.fromkeys(names, b""))
    assert not get_lipkit_metadata(get_cell(merged.nb, "proof")).get("look")


@pytest.mark.parametrize(("addition", "is_flagged"), [("", False), ("My proof.", True)])
def test_index_page_flags_an_empty_answer_only_if_edited(addition, is_flagged):
    page = render_index_page([create_student_notebook()]) + addition
    merged = load_edited(replace_source("proof", ""), **{"README.md": page.encode()})
    assert bool(get_lipkit_metadata(get_cell(merged.nb, "proof")).get("look")) == is_flagged
    assert merged.nb.metadata.lipkit.get("documents", []) == ["README.md"] * is_flagged
    assert merged.nb.metadata.lipkit.get("review_notes", []) == merged.notes


def test_backups_in_a_submitted_work_directory_are_ignored():
    latest = create_submission(insert_cell_after("mean", "x = 1"))
    backup = create_submission(replace_source("proof", "Old."))
    original = nbformat.writes(create_student_notebook()).encode()
    files = {
        f"work/01_means/{NOTEBOOK_FILENAME}": latest,
        "work/earlier-versions/01_means/01_means-2027-01-02.ipynb": backup,
        f"work/.lipkit/01_means/{NOTEBOOK_FILENAME}": original,
    }
    merged = load_submission(files, create_student_notebook())
    assert (merged.path, merged.notes) == (f"work/01_means/{NOTEBOOK_FILENAME}", [])
