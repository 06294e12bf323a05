"""The order in which a student's attempts were received, when a download is graded again.

The order decides which attempt is the latest if no upload id or timestamp does. It starts as the
order of the attempts' numbers.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Self

from lipkit.notebook.filesystem import write_atomically

ORDER_FILENAME = "order.json"


@dataclass
class ReceiptOrder:
    numbers: list[int]  # of every attempt, with the one that was received last at the end
    downloaded_numbers: set[int]  # of the attempts that are known to have come from a download
    downloaded_at: str  # when a download was last graded, in ISO 8601 format, or ""

    @classmethod
    def load(cls, directory: Path, attempt_numbers: Collection[int]) -> Self:
        """Read the order in `directory`, and append any of `attempt_numbers` that it lacks."""
        path = directory / ORDER_FILENAME
        data = json.loads(path.read_bytes()) if path.is_file() else {}
        numbers = [number for number in data.get("order", []) if number in attempt_numbers]
        numbers += sorted(set(attempt_numbers) - set(numbers))
        return cls(numbers, set(data.get("downloaded", [])) & set(numbers), data.get("time", ""))

    def save(self, directory: Path) -> None:
        data = {
            "order": self.numbers,
            "downloaded": sorted(self.downloaded_numbers),
            "time": self.downloaded_at,
        }
        write_atomically(directory / ORDER_FILENAME, json.dumps(data))

    def add_download(self, number: int, same_platform_numbers: set[int]) -> None:
        """Move attempt `number` to the end, followed by the corrections that were made to it.

        Those are the attempts up to the next download from the same platform, such as a repair in
        submitted/. Grading an unchanged download again must not undo them.
        """
        start = self.numbers.index(number)
        rival_numbers = self.downloaded_numbers & same_platform_numbers
        corrections = takewhile(lambda other: other not in rival_numbers, self.numbers[start + 1 :])
        moved = [number, *corrections]
        self.numbers = [other for other in self.numbers if other not in moved] + moved
        self.downloaded_numbers.add(number)
        self.downloaded_at = datetime.now(UTC).isoformat(timespec="seconds")
