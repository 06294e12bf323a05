"""The test process, which runs the instructor's code and never the student's."""

import ast
import contextlib
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from lipkit.checks import runner, tracebacks
from lipkit.notebook.results import Result

from ..rpc.channel import Channel, Message
from ..rpc.client import RpcClient, register_remote_observer
from ..rpc.shared_context import ContextTracker
from .determinism import seed_random_sources
from .error_attribution import convert_test_error
from .processes import reset_environment, set_resource_limits
from .protocol import Command, WorkerSettings, encode_result
from .shell import OUTPUT_BUFFER, SandboxShell

DISCARDING_RECORDER = runner.ResultRecorder(lambda _: None, draw_figures=False)


@dataclass
class _TestState:
    """The state that a test's hidden phase inherits from its visible phase."""

    client: RpcClient
    namespace: dict[str, Any]
    answers: dict[str, Any] = field(default_factory=dict)  # as fetched from the student


class TestWorker:
    __test__ = False  # not a pytest class

    def __init__(self, channel: Channel, shell: SandboxShell, working_directory: str) -> None:
        self._channel = channel
        self._shell = shell
        self._working_directory = working_directory
        self._test_states: dict[str, _TestState] = {}  # by grade id

    def serve_requests(self) -> None:
        """Configure this newly forked process, and serve requests until the channel closes."""
        settings = WorkerSettings(**self._channel.receive_message())
        reset_environment(self._working_directory)
        set_resource_limits(settings.memory_bytes, settings.file_size_bytes)
        register_remote_observer()
        while True:
            request, connection = self._channel.receive_with_socket()
            if connection:
                context = ContextTracker(self._shell.user_ns)
                client = RpcClient(Channel(connection), settings.part_timeout_seconds, context)
                namespace = dict(self._shell.user_ns)
                self._test_states[request["grade_id"]] = _TestState(client, namespace)
            if request["command"] == Command.RUN_TEST:
                state = self._test_states[request["grade_id"]]
                with self._use_test_namespace(state):
                    reply = self._run_test_phase(request, state)
            else:
                reply = self._run_given_cell(request)
            self._channel.send_message(reply)

    def _run_given_cell(self, request: Message) -> Message:
        # The student process uses the same seed and clock, so that both generate the same data.
        seed_random_sources(request["cell_id"], fixed_clock=True)
        with runner.record_results(DISCARDING_RECORDER):
            execution = self._shell.run_cell(request["code"])
        OUTPUT_BUFFER.pop_outputs()
        error = execution.error_before_exec or execution.error_in_exec
        return {"error": error and tracebacks.describe_exception(error).detail}

    @contextlib.contextmanager
    def _use_test_namespace(self, state: _TestState) -> Iterator[None]:
        """Swap `state.namespace` into the shell's globals for the duration of the context.

        The dictionary is modified in place, because functions from given cells refer to it.
        """
        shell_globals = self._shell.user_ns
        given_namespace = dict(shell_globals)
        _replace_items(shell_globals, state.namespace)
        try:
            yield
        finally:
            state.namespace = dict(shell_globals)
            _replace_items(shell_globals, given_namespace)

    def _run_test_phase(self, request: Message, state: _TestState) -> Message:
        client = state.client
        results: list[Result] = []
        recorder = runner.ResultRecorder(
            results.append,
            client.start_part,
            draw_figures=not request["is_hidden"],
            answers_are_local=False,
            fetch_cell_output=partial(client.send_request, "collect_answer"),
        )
        completed, returned_points = False, None
        seed_random_sources(request["code"])
        client.start_part()
        try:
            with runner.suppress_output():
                answers = {name: client.fetch_global(name) for name in request["student_names"]}
                state.answers |= answers
                self._shell.user_ns.update(answers)
                with runner.record_results(DISCARDING_RECORDER):
                    for code in request["setup_code"]:
                        self._execute_code(code)
                client.context.track_changes(request["deleted_names"], request["replaced_names"])
                with runner.record_results(recorder):
                    last_value = self._execute_code(request["code"])
            if isinstance(last_value, (bool, np.bool_)):
                if not last_value:
                    raise AssertionError
            elif isinstance(last_value, numbers.Real):
                returned_points = float(last_value)
            completed = True
        except BaseException as error:
            results.append(
                convert_test_error(error, state.answers.values(), client.last_call_returned_none)
            )
        return {
            "results": [encode_result(result) for result in results],
            "completed": completed,
            "returned_points": returned_points,
            "connection_lost": client.connection_lost,
        }

    def _execute_code(self, code: str) -> Any:
        """Execute `code`, and return the value of its last statement if that is an expression."""
        tree = ast.parse(self._shell.transform_cell(code))
        last_statement = tree.body[-1] if tree.body else None
        namespace = self._shell.user_ns
        if not isinstance(last_statement, ast.Expr):
            return exec(compile(tree, "<test>", "exec"), namespace)
        tree.body.pop()
        exec(compile(tree, "<test>", "exec"), namespace)
        return eval(compile(ast.Expression(last_statement.value), "<test>", "eval"), namespace)


def _replace_items(target: dict[str, Any], items: dict[str, Any]) -> None:
    target.clear()
    target.update(items)
