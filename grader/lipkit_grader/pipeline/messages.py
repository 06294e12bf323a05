"""Messages for the instructor, most of which contain students' ids, names or file names."""

from ..gradebook.directory import has_assignment_changed
from ..gradebook.grades import MAX_LISTED_STUDENTS
from ..gradebook.regrading import TotalChange
from ..gradebook.store import GradebookStore


def sanitize_terminal_text(text: str) -> str:
    """Replace unprintable characters, so that a student's file name cannot control a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def format_student_list(students: list[str]) -> str:
    """Join the first `MAX_LISTED_STUDENTS` of `students`, and count the remainder."""
    text = sanitize_terminal_text(", ".join(students[:MAX_LISTED_STUDENTS]))
    omitted_count = len(students) - MAX_LISTED_STUDENTS
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def describe_changed_checkout(store: GradebookStore) -> list[str]:
    """Return one message if solutions/ differs from the stored assignment, and otherwise none."""
    if not has_assignment_changed(store):
        return []
    return [
        f"{store.assignment_name} in solutions/ has changed since grading, or cannot be read. "
        "The grades are for the version that was graded."
    ]


def describe_total_changes(
    store: GradebookStore, changes: list[TotalChange], were_applied: bool
) -> list[str]:
    """Return the lines that list every one of `changes`, and say how to apply them."""
    if not changes:
        return []
    lines = [f"  {change.format_line()}" for change in changes]
    if were_applied:
        return ["These totals changed:", *lines]
    command = f"lipkit grade {store.assignment_name} --keep-marks --out {store.output_directory}"
    return [
        "The assignment or the grader has changed. These students were left as they are, because "
        "regrading would change their totals:",
        *lines,
        f"To regrade them and keep their marks: {command}",
    ]
