"""Tests that exported sheets and feedback archives satisfy Canvas's and Moodle's import rules."""

import csv
import io
import zipfile

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit_grader.gradebook.models import (
    WHOLE_SUBMISSION,
    ManualGrade,
    Mark,
    MarkInputs,
    StudentGrade,
    SubmissionRecord,
    SubmissionStatus,
)
from lipkit_grader.lms.grade_export import fill_grade_sheet
from lipkit_grader.submissions.attempts import CANVAS, MOODLE
from tests.support.lms_importers import (
    import_canvas_feedback,
    import_canvas_grades,
    import_moodle_feedback,
    import_moodle_grades,
)
from tests.support.lms_sheets import CANVAS_SHEET, MOODLE_SHEET
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    make_notebook_json,
)

BLANK_CANVAS_SHEET = CANVAS_SHEET.format("", "")
BLANK_MOODLE_SHEET = MOODLE_SHEET.format("", "")
MOODLE_GROUP_SHEET = """\
Identifier,Full name,Status,Group,Grade,Maximum Grade,Last modified (grade)
Participant 31,Student One,Submitted,Group 1,,100.00,-
Participant 32,Student Two,Submitted,Group 2,,100.00,-
Participant 33,Student Three,Submitted,Group 2,,100.00,-
Participant 34,Student Four,Submitted,Group 21,,100.00,-
"""
GERMAN_TRANSLATIONS = {
    "Participant ": "Teilnehmer/in",
    "Identifier,Full name": "ID,Vollständiger Name",
    ",Group,": ",Gruppe,",
    "Grade,Maximum Grade": "Bewertung,Bestwertung",
}
MAX_POINTS = 3


def translate_to_german(sheet_text):
    for english, german in GERMAN_TRANSLATIONS.items():
        sheet_text = sheet_text.replace(english, german)
    return sheet_text


def import_german_grades(content):
    return import_moodle_grades(content, ("ID", "Bewertung"), "Teilnehmer/in")


def make_grade(student_id, platform="", student_name="Student One", score=1):
    """Return a grade of `score` points out of MAX_POINTS."""
    mark = Mark("a", MarkInputs(max_points=MAX_POINTS), True, manual_grade=ManualGrade(score))
    record = SubmissionRecord(SubmissionStatus.GRADED, platform=platform)
    return StudentGrade(student_id, record, marks={"a": mark}, student_name=student_name)


def fill_sheet(sheet_text, *grades, column_title=None):
    """Return the bytes of `sheet_text` with `grades` entered, and the export's messages."""
    filled_text, messages = fill_grade_sheet(
        sheet_text, ASSIGNMENT_NAME, list(grades), MAX_POINTS, column_title
    )
    return filled_text.encode(), messages


def make_csv_transform(transform_row=list, delimiter=","):
    """Return a function that rewrites CSV text with `transform_row` and `delimiter`."""

    def transform_csv(text):
        buffer = io.StringIO()
        rows = map(transform_row, csv.reader(io.StringIO(text)))
        csv.writer(buffer, delimiter=delimiter).writerows(rows)
        return buffer.getvalue()

    return transform_csv


# Changes that a spreadsheet program, or its user, makes to an exported sheet.
SPREADSHEET_TRANSFORMS = {
    "title and empty rows": lambda text: "My class,,\n\n" + text + ",,,,\n\n",
    "a row of averages": lambda text: text + "Mean,,,,,4.5\n",
    "tabs": make_csv_transform(delimiter="\t"),
    "semicolons": make_csv_transform(lambda row: [cell.replace(".00", ",00") for cell in row], ";"),
    "empty columns": make_csv_transform(lambda row: ["", *row, "", ""]),
    "padding": make_csv_transform(lambda row: [f" {cell} " for cell in row]),
    "capitals": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "swapped columns": make_csv_transform(lambda row: [row[1], row[0], *row[2:]]),
    "short rows": lambda text: text.replace(",\n", "\n"),
}


def test_canvas_round_trip(instructor):
    members = {
        f"onestudent_11_500_{NOTEBOOK_FILENAME}": make_notebook_json(INCORRECT_CODE),
        f"onestudent_11_501_{ASSIGNMENT_NAME}-1.ipynb": make_notebook_json(),
        "twostudent_LATE_12_502_my work.ipynb": make_notebook_json(INCORRECT_CODE),
        f"threestudent_13_503_{NOTEBOOK_FILENAME}": make_notebook_json(),
        "fourstudent_14_text.html": "<p>See my email</p>",
        f"droppedstudent_99_504_{NOTEBOOK_FILENAME}": make_notebook_json(),
    }
    download_path = instructor.write_download(members)
    instructor.run_command("grade", download_path)
    instructor.run_command("grade", instructor.write_download({"twostudent_12_600_cut.ipynb": "{"}))
    instructor.save_mark("12", 3, comment="For Two.")
    output = instructor.export_grades(
        BLANK_CANVAS_SHEET, "--feedback", "back.zip", expected_status=1
    )
    assert "--allow-unmarked" in output
    assert instructor.stdout == b""
    assert not (instructor.course_root / "back.zip").exists()

    output = instructor.export_grades(
        BLANK_CANVAS_SHEET, "--allow-unmarked", "--feedback", "back.zip"
    )
    assert instructor.stdout.decode() == CANVAS_SHEET.format(22.4, 16.8)
    expected_grades = {11: "22.4", 12: "16.8", 13: "EX", 14: "", 15: ""}
    assert import_canvas_grades(instructor.stdout, 88) == expected_grades
    for warning in ("99 droppedstudent: matches no", "14 fourstudent: held", "no upload", "Five"):
        assert warning in output
    upload_ids = {11: {500, 501}, 12: {600}, 13: {503}, 99: {504}}
    uploads = {user_id: dict.fromkeys(ids, "hw.ipynb") for user_id, ids in upload_ids.items()}
    pages = import_canvas_feedback("back.zip", uploads)
    assert pages.keys() == uploads.keys()
    assert [user_id for user_id in pages if "For Two." in pages[user_id]] == [12]

    for encoding in ("utf-8-sig", "cp1252"):
        instructor.export_grades(BLANK_CANVAS_SHEET.encode(encoding), "--allow-unmarked")
        assert import_canvas_grades(instructor.stdout, 88) == expected_grades
    output = instructor.run_command(
        "export", "--feedback", download_path, "--allow-unmarked", expected_status=1
    )
    assert "not a zip that lipkit wrote" in output


def test_moodle_round_trip(instructor):
    members = {
        f"Student One_31_assignsubmission_file_/{NOTEBOOK_FILENAME}": make_notebook_json(),
        "Student One_31_assignsubmission_onlinetext/onlinetext.html": "Here it is",
        "Student Twö_32_assignsubmission_file_hw.ipynb": make_notebook_json(INCORRECT_CODE),
        f"Student Six_36_assignsubmission_file/../../{NOTEBOOK_FILENAME}": make_notebook_json(),
    }
    instructor.run_command("grade", instructor.write_download(members))
    assert "leaves its folder" in instructor.refresh_grade_table()["36"]["notes"]
    instructor.save_mark_with_nbgrader("31", 6, extra_credit=1)
    instructor.save_mark("32", 1)
    for encoding in ("cp1252", "utf-8"):
        output = instructor.export_grades(BLANK_MOODLE_SHEET.encode(encoding), "--allow-extra")
        assert import_moodle_grades(instructor.stdout) == {31: "100", 32: "10", 33: ""}
    assert instructor.stdout.decode() == MOODLE_SHEET.format(100, 10)
    assert "110 was cut to Moodle's maximum" in output
    instructor.run_command("export", "--feedback", "back.zip", "--allow-extra")
    user_ids = (31, 32, 36)
    pages = import_moodle_feedback("back.zip", {user_id: [user_id] for user_id in user_ids})
    assert pages == {user_id: instructor.read_feedback(str(user_id)) for user_id in user_ids}


def test_moodle_group_members_share_grade_and_feedback(instructor):
    notebook = make_notebook_json(proof=None)
    members = {f"Group 2_31_assignsubmission_file/{NOTEBOOK_FILENAME}": notebook}
    instructor.run_command("grade", instructor.write_download(members))
    expected_grades = {31: "", 32: "40", 33: "40", 34: ""}
    instructor.export_grades(MOODLE_GROUP_SHEET, "--feedback", "back.zip")
    assert import_moodle_grades(instructor.stdout) == expected_grades
    assert set(import_moodle_feedback("back.zip", {31: [32, 33]})) == {32, 33}
    instructor.export_grades(translate_to_german(MOODLE_GROUP_SHEET))
    assert import_german_grades(instructor.stdout) == expected_grades


def test_feedback_archive_without_lms_has_directory_per_student(instructor):
    instructor.grade_submissions(a=make_notebook_json(proof=None))
    assert "--into" in instructor.run_command("export", expected_status=1)
    instructor.run_command("export", "--feedback", "back.zip")
    with zipfile.ZipFile("back.zip") as archive:
        assert archive.namelist() == ["a/01-tiny-feedback.html"]


@pytest.mark.parametrize("transform_name", SPREADSHEET_TRANSFORMS)
def test_canvas_sheet_is_accepted_after_spreadsheet_changes(transform_name):
    transform = SPREADSHEET_TRANSFORMS[transform_name]
    sheet_text = transform(BLANK_CANVAS_SHEET.replace("Current Score", "Work (9)"))
    content, _ = fill_sheet(sheet_text, make_grade("11", CANVAS))
    assert import_canvas_grades(content, 88) == {11: "18.67", 12: "", 13: "EX", 14: "", 15: ""}
    assert import_canvas_grades(content, 7)[11] == "9.50"


@pytest.mark.parametrize("transform_name", SPREADSHEET_TRANSFORMS)
def test_moodle_sheet_is_accepted_after_spreadsheet_changes(transform_name):
    sheet_text = SPREADSHEET_TRANSFORMS[transform_name](BLANK_MOODLE_SHEET)
    content, _ = fill_sheet(sheet_text, make_grade("31", MOODLE))
    assert import_moodle_grades(content) == {31: "33.33", 32: "", 33: ""}


def test_translated_moodle_sheet_is_filled_only_if_utf8():
    sheet_text, grade = translate_to_german(BLANK_MOODLE_SHEET), make_grade("31", MOODLE)
    content, _ = fill_sheet(sheet_text, grade)
    assert import_german_grades(content)[31] == "33.33"
    with pytest.raises(UsageError, match="not UTF-8"):
        fill_sheet(sheet_text.encode("cp1252").decode(errors="replace"), grade)


@pytest.mark.parametrize(
    ("sheet_name", "download_name", "is_match"),
    [
        ("Bob Smith", "王 小明", False),
        ("李 小明", "王 小明", False),
        ("Иван Петров", "Иван Попов", False),
        ("Ann Lee", "Ann Leeson", False),
        ("Bob Smith", "Group A", False),
        ("王小明", "王 小明", True),
        ("Seán O'Neil", "Sea\u0301n ONeil", True),
        ("Smith Bob", "bsmith Bob Smith", True),
        ("Bob Smith", "Group 1-Bob Smith", True),
        ("Bob Smith", "Participant", True),
    ],
)
def test_moodle_id_requires_matching_name(sheet_name, download_name, is_match):
    sheet_text = BLANK_MOODLE_SHEET.replace("Student One", sheet_name)
    grades = [make_grade("31", MOODLE, download_name), make_grade("33", MOODLE, "Student Three")]
    content, messages = fill_sheet(sheet_text, *grades)
    assert import_moodle_grades(content)[31] == ("33.33" if is_match else "")
    assert any("another name" in message for message in messages) != is_match


def test_single_column_with_other_title_is_filled_only_if_empty():
    template = "Student,ID,Section,Homework (7)\nPoints Possible,,,3\nOne,11.0,A,{}\n"
    grade = make_grade("11", CANVAS)
    content, _ = fill_sheet(template.format(""), grade)
    assert import_canvas_grades(content, 7) == {11: "1"}
    with pytest.raises(UsageError, match="--column"):
        fill_sheet(template.format(2), grade)


@pytest.mark.parametrize(
    ("titles", "grades", "is_filled"),
    [
        ("Quiz 2: Tiny (7),Homework 1 (88)", "2,", False),
        ("Quiz 2: Tiny (7),Homework 1 (88)", ",", False),
        ("Quiz on 01 Tiny (7),Essay (88)", "2,", False),
        ("Quiz 2: Tiny (7),Essay (88)", "A-,", False),
        ("Homework: Tiny (7),Essay (88)", ",2", True),
        ("01_tiny (7),Homework 1 (88)", "2,", True),
    ],
)
def test_guessed_column_is_filled_only_if_empty_and_unambiguous(titles, grades, is_filled):
    sheet_text = f"Student,ID,Section,{titles}\nPoints Possible,,,3,3\nOne,11,A,{grades}\n"
    grade = make_grade("11", CANVAS)
    if not is_filled:
        with pytest.raises(UsageError, match=r"--column.*\n.*\(7\)\n.*\(88\)"):
            fill_sheet(sheet_text, grade)
    content, _ = fill_sheet(sheet_text, grade, column_title=None if is_filled else "(7)")
    assert import_canvas_grades(content, 7) == {11: "1"}


@pytest.mark.parametrize("title", ["CURRENT SCORE", "My notes"])
def test_column_unknown_to_canvas_is_omitted(title):
    content, _ = fill_sheet(BLANK_CANVAS_SHEET.replace("Current Score", title), make_grade("11"))
    assert import_canvas_grades(content, 88)[11] == "18.67"


@pytest.mark.parametrize(("download_name", "is_group"), [("7", True), ("onestudent", False)])
def test_members_of_canvas_group_are_not_reported_as_missing(download_name, is_group):
    content, messages = fill_sheet(BLANK_CANVAS_SHEET, make_grade("11", CANVAS, download_name))
    assert import_canvas_grades(content, 88)[11] == "18.67"
    assert any("has no submission" in message for message in messages) != is_group
    assert any("group" in message and "Two" in message for message in messages) == is_group


@pytest.mark.parametrize("transform_name", ["tabs", "semicolons"])
def test_total_of_zero_is_entered_in_moodle(transform_name):
    sheet_text = SPREADSHEET_TRANSFORMS[transform_name](BLANK_MOODLE_SHEET)
    content, _ = fill_sheet(sheet_text, make_grade("31", MOODLE, score=0))
    assert import_moodle_grades(content)[31] == "0"


def test_canvas_feedback_opens_under_the_name_of_any_upload(instructor):
    notebook = make_notebook_json()
    text_names = ["hw.IPYNB", "hw.zip", "hw.html", "hw.ipynb.txt", "hw.py", "proofs.docx"]
    filenames = [*text_names, "proofs.pdf", "scan.png", "scan.jfif", "proofs.rar"]
    uploads = {user_id: {100 + user_id: name} for user_id, name in enumerate(filenames, 1)}
    uploads[1][200] = "later.pdf"
    members = {
        f"kim_{user_id}_{upload_id}_{name}": notebook if "ipynb" in name.lower() else "?"
        for user_id in uploads
        for upload_id, name in uploads[user_id].items()
    }
    instructor.run_command("grade", instructor.write_download(members))
    for user_id in range(1, len(text_names) + 1):
        is_graded = instructor.get_student_grade(str(user_id)).is_graded
        cell_id = "proof" if is_graded else WHOLE_SUBMISSION
        instructor.save_mark(str(user_id), 3, cell_id, comment=f"For user {user_id} $x_1$")
    output = instructor.run_command("export", "--feedback", "back.zip", "--allow-unmarked")
    pages = import_canvas_feedback("back.zip", uploads)
    assert len(pages) == len(filenames) - 1
    for user_id in range(1, len(text_names) + 1):
        assert f"For user {user_id}" in pages[user_id]
    assert "x_1" in pages[5]
    assert "10 kim" in output and "proofs.rar" in output


def test_ambiguous_column_error_lists_candidates():
    sheet_text = BLANK_CANVAS_SHEET.replace("01 Tiny", "Homework")
    with pytest.raises(UsageError, match=r"--column.*\n  Quiz \(7\)\n  Homework \(88\)"):
        fill_sheet(sheet_text, make_grade("s1"))


def test_directory_names_match_login_and_sis_ids():
    template = CANVAS_SHEET.replace("01 Tiny", "Homework")
    grades = [make_grade("S1"), make_grade("00456")]
    content, _ = fill_sheet(template.format("", ""), *grades, column_title="homework")
    assert content.decode() == template.format(18.67, 18.67)
