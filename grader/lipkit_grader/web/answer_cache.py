"""The most recently rendered answers, so that a prefetched one is not rendered again."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ..gradebook.models import Mark

MAX_CACHED_ANSWERS = 16


class RenderedAnswer(NamedTuple):
    html: str
    text: str  # the source, which the page compares if the answer changes while it is open


class AnswerCache:
    """Holds answers by the identity of their `Mark`, which is replaced whenever it may change."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Mark, RenderedAnswer]] = deque(maxlen=MAX_CACHED_ANSWERS)

    def get_or_render(
        self, mark: Mark, render_answer: Callable[[], RenderedAnswer]
    ) -> RenderedAnswer:
        for cached_mark, answer in self._entries:
            if cached_mark is mark:
                return answer
        answer = render_answer()
        self._entries.append((mark, answer))
        return answer
