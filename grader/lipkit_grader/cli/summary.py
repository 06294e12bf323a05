"""The summary of a class that `lipkit grade`, `extend` and `report` print."""

from collections import Counter

from ..gradebook.grades import MAX_LISTED_STUDENTS
from ..gradebook.models import StudentGrade, SubmissionStatus
from ..gradebook.store import GradebookStore
from ..pipeline.ingest import IngestedSubmission
from ..pipeline.messages import sanitize_terminal_text

STATUS_LISTING_ORDER = (SubmissionStatus.HELD, SubmissionStatus.MISSING, SubmissionStatus.GRADED)


def print_message(message: str) -> None:
    """Print one line that may contain text that a student chose."""
    print(sanitize_terminal_text(message))


def print_unselected_attempts(store: GradebookStore, ingested: list[IngestedSubmission]) -> None:
    """Print each student whose files in this download are not the attempt that counts."""
    records = store.get_all_records()
    for submission in ingested:
        record = records.get(submission.student_id)
        attempt = submission.received_attempt
        if record and attempt and record.attempt_number not in (0, attempt.number):
            print_message(
                f"{submission.student_id}: this download holds attempt {attempt.number}, "
                f"but {record.attempt_number} counts."
            )


def print_summary(store: GradebookStore, student_grades: list[StudentGrade]) -> None:
    """Print the status counts, the students who need attention, the next steps and the paths."""
    status_counts = Counter(grade.status for grade in student_grades)
    print(", ".join(f"{status_counts[status]} {status}" for status in SubmissionStatus) + ".")
    # Every held submission is listed, however many there are.
    max_listed = max(MAX_LISTED_STUDENTS, status_counts[SubmissionStatus.HELD])
    _print_student_notes(student_grades, max_listed)
    _print_next_steps(store, student_grades)
    print(f"Table:    {store.output_directory / 'grades' / store.assignment_name}.csv")
    print(f"Report:   {store.output_directory / 'reports' / store.assignment_name}.html")
    print(f"Feedback: {store.output_directory / 'feedback'}")


def _print_student_notes(student_grades: list[StudentGrade], max_listed: int) -> None:
    """Print up to `max_listed` of the students who are not graded or who have notes."""
    listed_grades = [grade for grade in student_grades if not grade.is_graded or grade.notes]
    listed_grades.sort(key=lambda grade: STATUS_LISTING_ORDER.index(grade.status))
    for grade in listed_grades[:max_listed]:
        notes = "; ".join(grade.notes) or "no files"
        print_message(f"  {grade.status:8}{grade.display_name}: {notes}")
    if len(listed_grades) > max_listed:
        print(f"  and {len(listed_grades) - max_listed} more, in the report")


def _print_next_steps(store: GradebookStore, student_grades: list[StudentGrade]) -> None:
    if unmarked_count := sum(grade.unmarked_count for grade in student_grades):
        command = f"lipkit mark {store.assignment_name} --out {store.output_directory}"
        print(f"{unmarked_count} answers await a marker: {command}")
