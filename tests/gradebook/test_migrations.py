"""Records written by lipkit 0.1 are migrated without loss. `legacy_instructor` describes them."""

from lipkit_grader.gradebook.models import ManualGrade
from tests.support.tiny_assignment import ASSIGNMENT_NAME, make_notebook_json

EXPECTED_TOTALS = {"11": "9.5", "12": "5", "13": "", "14": "", "15": "", "Kim Jr": "10"}


def get_totals(rows):
    return {student_id: row["total"] for student_id, row in rows.items()}


def test_legacy_records_open_without_regrading(legacy_instructor):
    instructor = legacy_instructor
    submitted_directory = instructor.output_directory / "submitted"
    submitted_files = {path: path.read_bytes() for path in submitted_directory.rglob("*.ipynb")}
    rows = instructor.refresh_grade_table()
    assert get_totals(rows) == EXPECTED_TOTALS
    assert [key for key, row in rows.items() if row["status"] == "held"] == ["14", "15"]
    assert [key for key, row in rows.items() if row["late"]] == ["12", "Kim Jr"]
    assert "cut short" in rows["14"]["notes"]
    assert instructor.get_student_grade("11").comments == {
        "code": "Neat.",
        "proof": "Nearly: say why $L = 2$.",
    }
    assert instructor.get_student_grade("12").marks["test"].is_overridden
    suggestion = instructor.get_student_grade("13").marks["proof"].suggestion
    assert suggestion.manual_grade == ManualGrade(6, "Lovely.")
    assert instructor.get_student_grade("Kim Jr").extension_days == 1
    for path, content in submitted_files.items():
        student_id = path.relative_to(submitted_directory).parts[0]
        assert content == path.read_bytes()
        assert content in instructor.read_attempt_files(student_id)
    with instructor.open_store() as store:
        assert store.get_mark_history()["11", "bonus"][0].manual_grade == ManualGrade(2)


def test_legacy_download_can_be_graded_again(legacy_instructor):
    legacy_instructor.run_command("grade", "first.zip")
    # Student 15's first upload, which lipkit 0.1 deleted, is restored and its mark applies again.
    # Student 13's later upload still counts.
    assert get_totals(legacy_instructor.refresh_grade_table()) == EXPECTED_TOTALS | {"15": "8"}
    legacy_instructor.grade_submissions(**{"Kim Jr.": make_notebook_json(proof="A second try.")})
    assert legacy_instructor.get_student_grade("Kim Jr").marks["proof"].is_stale


def test_legacy_totals_survive_a_changed_assignment_and_an_attached_pdf(legacy_instructor):
    instructor = legacy_instructor
    (instructor.output_directory / "submitted/11" / ASSIGNMENT_NAME / "proof.pdf").write_text(
        "%PDF"
    )
    instructor.edit_solution(prompt="Show that doubling is Lipschitz.", expected=7)
    assert get_totals(instructor.refresh_grade_table()) == EXPECTED_TOTALS
    assert get_totals(instructor.grade_submissions()) == EXPECTED_TOTALS
    instructor.edit_solution(prompt="Show that doubling is Lipschitz.")
    assert get_totals(instructor.grade_submissions("--keep-marks")) == EXPECTED_TOTALS
    assert set(instructor.get_student_grade("11").comments) == {"code", "proof"}
