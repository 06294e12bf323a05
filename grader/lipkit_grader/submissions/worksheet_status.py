"""What Moodle's grading worksheet says about an attempt. Moodle's downloads carry no times."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self


@dataclass(frozen=True)
class WorksheetStatus:
    """The `Status` cell of one row of a grading worksheet."""

    late_seconds: float = 0.0  # measured from Moodle's deadline, after any extension in Moodle
    has_extension: bool = False  # an extension was granted in Moodle
    is_draft: bool = False

    def compute_late_seconds(self, extension: timedelta) -> float:
        """Return `late_seconds` less lipkit's `extension`, unless Moodle already applied one."""
        if self.has_extension:
            return self.late_seconds
        return max(self.late_seconds - extension.total_seconds(), 0.0)

    def format_note(self, extension: timedelta) -> str:
        """Return a note for the instructor, or "". `extension` is the one granted in lipkit."""
        notes = ["is a draft in Moodle, never submitted for grading"] if self.is_draft else []
        if self.late_seconds and self.has_extension and extension:
            notes.append("Moodle's extension is used in place of lipkit's")
        return "; ".join(notes)

    def to_json(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of `worksheet.json` and of the gradebook."""
        return {
            "late_seconds": self.late_seconds,
            "has_extension": self.has_extension,
            "is_draft": self.is_draft,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["late_seconds"], data["has_extension"], data["is_draft"])
