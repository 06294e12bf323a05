"""Copying an assignment's deadline from course.toml to its records."""

from datetime import UTC

from ..authoring.assignment import Assignment
from ..authoring.course_settings import format_deadline
from .store import GradebookStore


def apply_configured_deadline(store: GradebookStore, assignment: Assignment) -> list[str]:
    """Store the deadline that course.toml gives `assignment`, unless one was set in another way.

    Return a message if it replaces the stored deadline, or differs from one that is retained.
    """
    deadline = assignment.deadline
    if deadline is None:
        return []
    utc_deadline = deadline.astimezone(UTC).replace(tzinfo=None)
    stored_deadline = store.get_deadline()
    if stored_deadline == utc_deadline:
        return []
    messages = []
    if stored_deadline is not None:
        old_text = format_deadline(
            stored_deadline.replace(tzinfo=UTC).astimezone(store.get_time_zone())
        )
        new_text = format_deadline(deadline)
        if stored_deadline.isoformat() != store.get_assignment_record().configured_deadline:
            return [
                f"The deadline stays {old_text}, although course.toml has {new_text}. "
                "Use --due to change it."
            ]
        messages.append(
            f"course.toml moves the deadline from {old_text} to {new_text}. "
            "Extensions count from the new one."
        )
    time_zone = getattr(deadline.tzinfo, "key", None) or deadline.tzname() or ""
    store.set_deadline(utc_deadline, time_zone, is_configured=True)
    return messages
