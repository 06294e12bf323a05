"""The URLs of the marking pages. None contains a student's id, which is often their name."""

from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, urlencode

from ..hashing import hash_json

LIST_FILTER = "list"  # the value of `show` for a queue that is opened from a list of answers


@cache
def get_student_alias(assignment_name: str, student_id: str) -> str:
    """Return the pseudonym that stands for `student_id` in URLs and in the JSON API.

    Answers are marked in order of alias, so each assignment presents the class in a new order.
    """
    return hash_json(assignment_name, student_id)[:12]


@dataclass
class MarkingUrls:
    """Builds URL paths. Only `root` and `formgrader` are valid without `assignment_name`."""

    base_url: str  # Jupyter Server's, which ends with a slash
    assignment_name: str = ""

    @property
    def root(self) -> str:
        return f"{self.base_url}lipkit"

    @property
    def overview(self) -> str:
        return f"{self.root}/{quote(self.assignment_name)}"

    @property
    def start(self) -> str:
        return f"{self.overview}/start"

    @property
    def report(self) -> str:
        return f"{self.overview}/report"

    @property
    def formgrader(self) -> str:
        path = f"formgrader/gradebook/{quote(self.assignment_name)}".removesuffix("/")
        return self.base_url + path

    @property
    def header_links(self) -> list[tuple[str, str]]:
        """The labels and URLs in the header that an assignment's pages share."""
        return [
            ("Overview", self.overview),
            ("Report", self.report),
            ("Formgrader", self.formgrader),
            ("Course", self.root),
        ]

    def build_question_url(
        self, cell_id: str, student_id: str = "", filter_name: str = "", **list_parameters: str
    ) -> str:
        """Return the URL of the marking page for `cell_id`, optionally at one student's answer.

        `list_parameters` define the queue if `filter_name` is LIST_FILTER.
        """
        alias = student_id and get_student_alias(self.assignment_name, student_id)
        return self._build_url(
            "mark", cell=cell_id, student=alias, show=filter_name, **list_parameters
        )

    def build_answer_list_url(self, cell_id: str, **list_parameters: str) -> str:
        return self._build_url("answers", cell=cell_id, **list_parameters)

    def build_student_url(self, student_id: str) -> str:
        return f"{self.overview}/students/{get_student_alias(self.assignment_name, student_id)}"

    def build_feedback_url(self, student_id: str) -> str:
        return f"{self.build_student_url(student_id)}/feedback"

    def build_file_url(self, student_id: str, attempt_number: int, path: str) -> str:
        return f"{self.build_student_url(student_id)}/attempts/{attempt_number}/{quote(path)}"

    def _build_url(self, page_name: str, **parameters: str) -> str:
        query = urlencode({name: value for name, value in parameters.items() if value})
        return f"{self.overview}/{page_name}?{query}"
