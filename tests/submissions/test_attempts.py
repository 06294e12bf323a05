"""Tests that importing a download never loses files, and that the correct attempt is graded."""

import errno
import io
import os
import shutil
import sqlite3
import zipfile

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.pipeline.grade import choose_and_grade_attempt
from lipkit_grader.submissions import archive, attempts
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    make_notebook_json,
    write_zip,
)

CORRECT_NOTEBOOK = make_notebook_json()
INCORRECT_NOTEBOOK = make_notebook_json(INCORRECT_CODE)
# The members of two Canvas downloads, with successive uploads by student 11.
FIRST_UPLOAD = {f"kim_11_9001_{NOTEBOOK_FILENAME}": INCORRECT_NOTEBOOK}
SECOND_UPLOAD = {f"kim_LATE_11_9050_{NOTEBOOK_FILENAME}": CORRECT_NOTEBOOK}


def grade_download(instructor, members, expected_status=0):
    """Run `lipkit grade` on a new zip of `members`, and return the command's output."""
    download_path = instructor.write_download(members)
    return instructor.run_command("grade", download_path, expected_status=expected_status)


def count_stored_files(instructor):
    """Return the number of distinct files in each student's attempts, in the table's order."""
    student_ids = instructor.refresh_grade_table()
    return [len(instructor.read_attempt_files(student_id)) for student_id in student_ids]


@pytest.mark.parametrize(
    "uploads",
    [(FIRST_UPLOAD, SECOND_UPLOAD), (SECOND_UPLOAD, FIRST_UPLOAD, SECOND_UPLOAD, FIRST_UPLOAD)],
)
def test_latest_upload_counts_in_any_import_order(instructor, uploads):
    output = "".join(grade_download(instructor, members) for members in uploads)
    row = instructor.refresh_grade_table()["11"]
    assert (row["auto_score"], row["late"]) == ("4", "late")
    assert "of 2 counts" in row["notes"]
    assert ("now counts" in output) == (uploads[0] is FIRST_UPLOAD)
    assert ("this download holds attempt 2, but 1 counts" in output) == (
        uploads[0] is SECOND_UPLOAD
    )
    assert instructor.read_attempt_files("11") == {
        CORRECT_NOTEBOOK.encode(),
        INCORRECT_NOTEBOOK.encode(),
    }
    submitted_paths = instructor.output_directory.glob("submitted/11/**/*.ipynb")
    assert [path.read_text() for path in submitted_paths] == [CORRECT_NOTEBOOK]


def test_latest_timestamp_counts_across_time_zones(instructor):
    later = {NOTEBOOK_FILENAME: CORRECT_NOTEBOOK, "timestamp.txt": "2027-02-01 20:00 PST"}
    earlier = {NOTEBOOK_FILENAME: INCORRECT_NOTEBOOK, "timestamp.txt": "2027-02-02 03:00 UTC"}
    instructor.grade_submissions(a=later)
    assert instructor.grade_submissions(a=earlier)["a"]["auto_score"] == "4"


def test_reimporting_old_download_does_not_replace_newer_directory(instructor):
    old_download = instructor.write_download(FIRST_UPLOAD)
    instructor.run_command("grade", old_download)
    instructor.grade_submissions(**{"11": CORRECT_NOTEBOOK})
    instructor.run_command("grade", old_download)
    row = instructor.refresh_grade_table()["11"]
    assert (row["auto_score"], row["name"]) == ("4", "kim")


def test_download_graded_again_counts_unless_it_was_repaired(instructor):
    member_name = f"Bo Li_31_assignsubmission_file_/{NOTEBOOK_FILENAME}"
    new, old = {member_name: CORRECT_NOTEBOOK}, {member_name: INCORRECT_NOTEBOOK}
    for members, expected_score in ((new, "4"), (old, "0"), (new, "4")):
        grade_download(instructor, members)
        assert instructor.grade_submissions()["31"]["auto_score"] == expected_score
    (path,) = instructor.output_directory.glob("submitted/31/**/*.ipynb")
    path.write_text(make_notebook_json(proof="Repaired."))
    for members, expected_number in ((new, 3), (old, 2), (new, 3)):
        grade_download(instructor, members)
        assert instructor.get_student_grade("31").record.attempt_number == expected_number


BLACKBOARD_RECEIPT = """Name: Ann Lee (ann_lee)
Submission Field:
There is no student submission text data for this assignment.
Comments:
There are no student comments for this assignment.
"""


@pytest.mark.parametrize(
    ("later_name", "earlier_name", "other_members", "student_id"),
    [
        (
            "HW_1_ann_lee_attempt_2027-02-02-10-05-00_hw.ipynb",
            "HW_1_ann_lee_attempt_2027-02-01-21-05-00_hw.ipynb",
            {"HW_1_ann_lee_attempt_2027-02-02-10-05-00.txt": BLACKBOARD_RECEIPT},
            "ann_lee",
        ),
        (
            "1234-5678 - Ann Lee - Feb 2, 2027 1005 AM/hw.ipynb",
            "1234-5678 - Ann Lee - Feb 2, 2027 905 AM - hw.ipynb",
            {"index.html": "Ann Lee"},
            "1234",
        ),
    ],
    ids=["Blackboard", "Brightspace"],
)
def test_attempts_in_one_download_belong_to_one_student(
    instructor, later_name, earlier_name, other_members, student_id
):
    members = {later_name: make_notebook_json(proof=None), earlier_name: INCORRECT_NOTEBOOK}
    grade_download(instructor, members | other_members)
    rows = instructor.refresh_grade_table()
    assert list(rows) == [student_id]
    assert (rows[student_id]["name"], rows[student_id]["total"]) == ("Ann Lee", "4")
    assert len(instructor.read_attempt_files(student_id)) == 2
    instructor.run_command("export", "--feedback", "back.zip")


def test_name_that_resembles_a_windows_drive_is_graded(instructor):
    rows = instructor.grade_submissions(**{"a:b*c?": CORRECT_NOTEBOOK, "b": CORRECT_NOTEBOOK})
    assert rows["a:b*c?"]["auto_score"] == "4"


def test_emailed_notebook_counts_for_two_students_despite_later_upload(instructor):
    lee_upload = {f"lee_12_9002_{NOTEBOOK_FILENAME}": INCORRECT_NOTEBOOK}
    grade_download(instructor, FIRST_UPLOAD | lee_upload)
    write_atomically(instructor.course_root / "ours.ipynb", CORRECT_NOTEBOOK)
    assert "--student" in instructor.run_command("grade", "ours.ipynb", expected_status=1)
    mistyped_options = ["--student", "11", "--student", "le"]
    output = instructor.run_command("grade", "ours.ipynb", *mistyped_options, expected_status=1)
    assert "Did you mean 12 lee" in output
    assert instructor.refresh_grade_table()["11"]["auto_score"] == "0"

    instructor.run_command("grade", "ours.ipynb", "--student", "11", "--student", "Lee")
    later_upload = {f"kim_11_9099_{NOTEBOOK_FILENAME}": make_notebook_json(None)}
    grade_download(instructor, later_upload | lee_upload)
    rows = instructor.refresh_grade_table()
    assert [row["auto_score"] for row in rows.values()] == ["4", "4"]
    assert "instructor's choice, though attempt 3 is later" in rows["11"]["notes"]


def test_ungradable_emailed_file_is_stored_but_does_not_count(instructor):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK)
    write_atomically(instructor.course_root / "proofs.pdf", "%PDF")
    output = instructor.run_command("grade", "--student", "a", "proofs.pdf")
    assert "attempt 2 cannot be graded" in output
    assert instructor.refresh_grade_table()["a"]["auto_score"] == "4"
    assert b"%PDF" in instructor.read_attempt_files("a")


@pytest.mark.parametrize("filename", ["../escaped.ipynb", ".", "x" * 300])
def test_invalid_filename_holds_only_that_submission(instructor, filename):
    members = {
        f"A_1_assignsubmission_file_{filename}": CORRECT_NOTEBOOK,
        f"b/{NOTEBOOK_FILENAME}": CORRECT_NOTEBOOK,
    }
    grade_download(instructor, members)
    rows = instructor.refresh_grade_table()
    assert [row["status"] for row in rows.values()] == ["held", "graded"]
    assert not list(instructor.course_root.rglob("escaped.ipynb"))


@pytest.mark.parametrize("setting", ["import absent", "c.Lateness.percent_per_day = 150"])
def test_invalid_configuration_prints_one_line(instructor, setting):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK)
    instructor.write_config(setting)
    (line,) = instructor.run_command("report", expected_status=1).splitlines()
    assert "nbgrader_config.py" in line


def test_choosing_attempt_restores_its_marks(instructor):
    instructor.grade_submissions(a=make_notebook_json(proof="First."))
    instructor.save_mark("a", 5)
    instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE, "Second."))
    instructor.save_mark("a", 2)
    for attempt_number, expected_total in ((1, "9"), (None, "2")):
        with instructor.open_store() as store:
            choose_and_grade_attempt(store, "a", attempt_number)
            with pytest.raises(UsageError, match="no attempt 3"):
                choose_and_grade_attempt(store, "a", 3)
        assert instructor.grade_submissions()["a"]["total"] == expected_total


@pytest.mark.parametrize(
    "submission",
    [CORRECT_NOTEBOOK[:200], make_notebook_json(assignment="02_other"), {"a.py": "k"}],
    ids=["truncated", "other assignment", "no notebook"],
)
def test_ungradable_attempt_does_not_replace_graded_attempt(instructor, submission):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK)
    instructor.save_mark("a", 5)
    row = instructor.grade_submissions(a=submission)["a"]
    assert row["total"] == "9"
    assert "attempt 2 cannot be graded" in row["notes"]
    assert len(instructor.read_attempt_files("a")) == 2


def test_download_of_other_assignment_is_rejected(instructor):
    original_rows = instructor.grade_submissions(a=CORRECT_NOTEBOOK, b=CORRECT_NOTEBOOK)
    other_notebook = make_notebook_json(assignment="02_other")
    members = {f"{student_id}/hw.ipynb": other_notebook for student_id in "abc"}
    assert "download of 02_other" in grade_download(instructor, members, expected_status=1)
    assert instructor.grade_submissions() == original_rows


def test_documents_are_stored_and_send_empty_answers_to_marker(instructor):
    pdf = b"%PDF" + bytes(range(256))
    no_proof = {NOTEBOOK_FILENAME: make_notebook_json(proof=None)}
    zipped_pdf = write_zip(io.BytesIO(), {"proofs.pdf": pdf}).getvalue()
    rows = instructor.grade_submissions(
        a=no_proof | {"proofs.pdf": pdf}, b=no_proof | {"more/scans.zip": zipped_pdf}, c=no_proof
    )
    assert [row["unmarked"] for row in rows.values()] == ["1", "1", "0"]
    submitted_directory = instructor.output_directory / "submitted" / "a" / ASSIGNMENT_NAME
    assert (submitted_directory / "proofs.pdf").read_bytes() == pdf
    assert zipped_pdf in instructor.read_attempt_files("b")
    with instructor.open_store() as store:
        files = store.get_attempt_store("b").get_attempt(1).read_student_files()
    assert files["more/scans/proofs.pdf"] == pdf

    # A mark remains valid when the document is renamed, but not when its content changes.
    instructor.save_mark("a", 6)
    rows = instructor.grade_submissions(a=no_proof | {"renamed.pdf": pdf})
    assert rows["a"]["total"] == "10"
    rows = instructor.grade_submissions(a=no_proof | {"proofs.pdf": b"%PDF other"})
    assert rows["a"]["total"] == ""


def test_top_level_document_is_assigned_by_student_id_prefix(instructor):
    members = {
        "kim.ipynb": CORRECT_NOTEBOOK,
        "kim_proofs.pdf": "%PDF",
        "kimber.ipynb": CORRECT_NOTEBOOK,
        "list.csv": "kim",
    }
    grade_download(instructor, members)
    assert count_stored_files(instructor) == [2, 1]


def test_edit_in_submitted_directory_becomes_attempt(instructor):
    grade_download(instructor, {f"kim_LATE_11_9001_{NOTEBOOK_FILENAME}": CORRECT_NOTEBOOK[:99]})
    (path,) = instructor.output_directory.glob("submitted/11/**/*.ipynb")
    path.write_text(make_notebook_json(proof="Repaired."))
    row = instructor.grade_submissions()["11"]
    assert (row["auto_score"], row["late"]) == ("4", "late")
    path.write_text(make_notebook_json(proof="Never graded."))
    grade_download(instructor, SECOND_UPLOAD)
    assert len(instructor.read_attempt_files("11")) == 4


def test_submission_over_file_limit_is_held_and_not_deleted(instructor, monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILE_COUNT", 2)
    submitted_directory = instructor.output_directory / "submitted" / "a" / ASSIGNMENT_NAME
    for filename in ("a.ipynb", "b.txt", "c.txt"):
        write_atomically(submitted_directory / filename, CORRECT_NOTEBOOK)
    assert instructor.grade_submissions()["a"]["notes"] == "more than 2 files"
    assert instructor.grade_submissions(a=CORRECT_NOTEBOOK)["a"]["auto_score"] == "4"
    assert len(list(instructor.output_directory.glob("attempts/a/**/?.txt"))) == 2


def test_zip_over_size_limit_is_not_extracted(instructor):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zip_file:
        zip_file.writestr("big.bin", b"")
        zip_file.filelist[0].file_size = archive.MAX_SUBMISSION_BYTES + 1
    files = {NOTEBOOK_FILENAME: CORRECT_NOTEBOOK, "big.zip": buffer.getvalue()}
    row = instructor.grade_submissions(a=files)["a"]
    assert row["notes"] == "the files come to more than 500 MB"


def test_similar_directory_names_remain_distinct_students(instructor):
    dirnames = [b"Kim Jr.", b"Kim Jr", b"Kim Jr ", b"Ren\xe9", b"Ren\xe8", b"a\tb", b"a b"]
    for index, dirname in enumerate(dirnames):
        path = instructor.course_root / "class" / os.fsdecode(dirname) / NOTEBOOK_FILENAME
        write_atomically(path, make_notebook_json(proof=f"Proof {index}."))
    instructor.run_command("grade", "class")
    assert count_stored_files(instructor) == [1] * len(dirnames)


@pytest.mark.parametrize("prefix", ["Group 2_31_assignsubmission_file_/", "ann_31_7_"])
def test_id_recorded_for_another_student_is_rejected(instructor, prefix):
    grade_download(instructor, {"Bo Li_31_assignsubmission_file_/a": CORRECT_NOTEBOOK})
    members = {f"{prefix}{NOTEBOOK_FILENAME}": INCORRECT_NOTEBOOK}
    assert "but Bo Li in the records" in grade_download(instructor, members, expected_status=1)
    assert instructor.read_attempt_files("31") == {CORRECT_NOTEBOOK.encode()}


@pytest.mark.parametrize(
    ("deleted_dirnames", "expected_status"),
    [
        (["submitted", "autograded", "feedback"], "graded"),
        (["submitted", "autograded", "feedback", "attempts"], "missing"),
    ],
)
def test_deleting_one_students_directories_affects_no_other(
    instructor, deleted_dirnames, expected_status
):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK, b=CORRECT_NOTEBOOK)
    instructor.save_mark("b", 6)
    for dirname in deleted_dirnames:
        shutil.rmtree(instructor.output_directory / dirname / "a")
    instructor.run_command("export", "--feedback", "back.zip", "--allow-unmarked")
    rows = instructor.grade_submissions()
    assert (rows["a"]["status"], rows["b"]["total"]) == (expected_status, "10")


def test_excluded_student_is_omitted_and_keeps_marks(instructor):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK, b=CORRECT_NOTEBOOK)
    instructor.save_mark("a", 6)
    instructor.write_config('c.CourseDirectory.student_id_exclude = "a,z"')
    assert list(instructor.grade_submissions(a=CORRECT_NOTEBOOK, b=CORRECT_NOTEBOOK)) == ["b"]
    instructor.write_config("")
    assert instructor.refresh_grade_table()["a"]["total"] == "10"


def test_renaming_output_directory_starts_new_term(instructor):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK)
    instructor.save_mark("a", 6)
    instructor.output_directory.rename("spring")
    assert list(instructor.grade_submissions(b=CORRECT_NOTEBOOK)) == ["b"]
    instructor.run_command("report", "--out", "spring")
    table_path = instructor.course_root / "spring" / "grades" / f"{ASSIGNMENT_NAME}.csv"
    assert ",10," in table_path.read_text()


def test_unchanged_submissions_are_not_regraded(instructor):
    members = {f"{student_id}/{NOTEBOOK_FILENAME}": CORRECT_NOTEBOOK for student_id in "ab"}
    download_path = instructor.write_download(members)
    instructor.run_command("grade", download_path)
    assert "2 unchanged" in instructor.run_command("grade", download_path)


def test_locked_gradebook_prints_one_line(instructor):
    instructor.grade_submissions(a=CORRECT_NOTEBOOK)
    url = f"sqlite:///{instructor.output_directory}/gradebook.db?timeout=0.01"
    instructor.write_config(f"c.CourseDirectory.db_url = {url!r}")
    for lock_mode in ("EXCLUSIVE", "IMMEDIATE"):
        connection = sqlite3.connect(instructor.output_directory / "gradebook.db")
        connection.execute(f"BEGIN {lock_mode}")
        (line,) = instructor.run_command("grade", expected_status=1).splitlines()
        assert "database is locked" in line
        connection.close()


def test_full_disk_prints_one_line_and_loses_nothing(instructor, monkeypatch):
    def raise_disk_full(directory, _files):
        directory.mkdir(parents=True)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    original_rows = instructor.grade_submissions(a=INCORRECT_NOTEBOOK)
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "_write_files", raise_disk_full)
        members = {f"a/{NOTEBOOK_FILENAME}": CORRECT_NOTEBOOK}
        (line,) = grade_download(instructor, members, expected_status=1).splitlines()
    assert "No space" in line
    assert instructor.grade_submissions() == original_rows


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        (["class", "--due", "2027-02-01 23:59"], "time zone"),
        (["class", "--out", "class/records"], "overlap"),
        (["nowhere.zip"], "no folder or zip"),
        (["--student", "a"], "needs the file"),
        ([], "Nothing has been graded"),
    ],
)
def test_usage_errors_state_their_cause(instructor, args, expected_message):
    write_atomically(instructor.course_root / "class" / "a" / NOTEBOOK_FILENAME, CORRECT_NOTEBOOK)
    assert expected_message in instructor.run_command("grade", *args, expected_status=1)
