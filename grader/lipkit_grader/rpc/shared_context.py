"""The changes that a test makes to its globals and streams, which the student's code must see.

In a notebook, `del f`, `mock.patch("__main__.max")` and `redirect_stdout` affect the answer because
it shares the test's process. Here the client reports them with each request.
"""

import contextlib
import io
import sys
from collections.abc import Collection, Iterator
from typing import Any

MAX_CAPTURED_CHARACTERS = 1_000_000  # of each stream, for one request
MISSING = object()  # the value of a name that is not bound

# The names that are deleted, and the value of each name that is replaced.
Overrides = tuple[list[str], dict[str, Any]]


class ContextTracker:
    """Detects, in the test process, changes to `namespace` and to the standard streams."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._original_values: dict[str, Any] = {}
        self._reported_values: dict[str, Any] = {}
        self._replaceable_names: set[str] = set()
        self._stream_types: tuple[type, type] | None = None

    def track_changes(
        self, deletable_names: Collection[str], replaceable_names: Collection[str]
    ) -> None:
        """Take the present streams, and the values of any new names, as the originals."""
        self._stream_types = type(sys.stdout), type(sys.stderr)
        self._replaceable_names.update(replaceable_names)
        for name in {*deletable_names, *replaceable_names}.difference(self._original_values):
            value = self._namespace.get(name, MISSING)
            self._original_values[name] = self._reported_values[name] = value

    def is_output_redirected(self) -> bool:
        return self._stream_types not in (None, (type(sys.stdout), type(sys.stderr)))

    def poll_overrides(self) -> Overrides | None:
        """Return all the present overrides, or None if nothing has changed since the last call."""
        values = {name: self._namespace.get(name, MISSING) for name in self._original_values}
        if all(value is self._reported_values[name] for name, value in values.items()):
            return None
        self._reported_values = values
        deleted_names, replacements = [], {}
        for name, value in values.items():
            if value is self._original_values[name]:
                continue
            if value is MISSING:
                deleted_names.append(name)
            elif name in self._replaceable_names:
                replacements[name] = value
        return deleted_names, replacements


class OverriddenNamespace:
    """Applies a test's overrides to `namespace`, in the student's process."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._original_values: dict[str, Any] = {}

    def apply_overrides(self, deleted_names: list[str], replacements: dict[str, Any]) -> None:
        """Undo the previous overrides, and apply these."""
        self._set_values(self._original_values)
        values = dict.fromkeys(deleted_names, MISSING) | replacements
        self._original_values = {name: self._namespace.get(name, MISSING) for name in values}
        self._set_values(values)

    def _set_values(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if value is MISSING:
                self._namespace.pop(name, None)
            else:
                self._namespace[name] = value


@contextlib.contextmanager
def capture_output() -> Iterator[list[str]]:
    """Yield a list that holds the text of stdout and of stderr once the block has ended."""
    output: list[str] = []
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        yield output
    output += [stream.getvalue()[:MAX_CAPTURED_CHARACTERS] for stream in (stdout, stderr)]


def replay_output(output: list[str]) -> None:
    """Write the untrusted `output`, from `capture_output`, to this process's streams."""
    for stream, text in zip((sys.stdout, sys.stderr), output):
        if text:
            stream.write(str(text))
