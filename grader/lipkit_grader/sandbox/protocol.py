"""The messages that the grader process sends to the fork server and to the workers.

The first message to the fork server is {"import_statements"}, and it has no reply.
The first message to each worker is a `WorkerSettings`. The student process replies with {} or
{"confinement_error"}, and the test process does not reply. Every other request has a "command".
"""

from enum import StrEnum
from typing import Any, NamedTuple

from lipkit.notebook.results import Result, deserialize_result, serialize_result

from ..rpc.channel import Message

MAX_REPORTED_ERRORS = 20  # the length of "errors" or "missing_modules" that is read from a reply


class Command(StrEnum):
    """The value of "command". Each comment gives the request's other keys -> the reply's keys."""

    # To the fork server. If it fails, it replies with {"server_error"} and exits.
    START_WORKER = "start_worker"  # user_id, a socket -> pid, working_directory
    END_SESSION = "end_session"

    # To the fork server or the student process, about one of its children.
    GET_EXIT_CODE = "get_exit_code"  # pid -> exit_code

    # To the student process.
    # cell_id, grade_id, code, timeout_seconds, fixed_clock
    # -> outputs, errors, missing_modules, interrupted
    RUN_CELL = "run_cell"
    CREATE_SNAPSHOT = "create_snapshot"  # a socket -> pid, or errors

    # To the test process.
    RUN_GIVEN_CELL = "run_given_cell"  # cell_id, code -> error
    # grade_id, is_hidden, the fields of a `test_plan.Phase`, and a socket in the visible phase
    # -> results, completed, connection_lost, returned_points
    RUN_TEST = "run_test"


class WorkerSettings(NamedTuple):
    memory_bytes: int
    file_size_bytes: int
    part_timeout_seconds: float
    confinement: Any  # the fields of an `isolation.Confinement`, or None to run unconfined


def encode_result(result: Result) -> Message:
    """Return `result` as an item of "results": its stored row, and the flag that is not stored."""
    return {"row": serialize_result(result), "answer_undefined": result.answer_undefined}


def decode_result(item: Message) -> Result:
    """Return the result that `encode_result` encoded as `item`."""
    result = deserialize_result([sanitize_text(column) for column in item["row"]])
    return result._replace(answer_undefined=item["answer_undefined"])


def sanitize_text(value: object) -> str:
    """Return `value` as a string without lone surrogates, which a notebook file cannot hold."""
    return str(value).encode("utf-8", "replace").decode()
