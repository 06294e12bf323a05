"""The RPC server, which runs in a snapshot of the student's process."""

import base64
import itertools
import operator
import os
import pickle
import threading
from typing import Any
from unittest import mock

import numpy as np

from lipkit.checks import call_guard, tracebacks
from lipkit.checks.exceptions import TimeLimitError
from lipkit.checks.figures.recorder import RECORDER
from lipkit.checks.instrumentation import CallRequest, observe_call
from lipkit.checks.placeholders import UNDEFINED_ANSWER
from lipkit.checks.runner import suppress_output
from lipkit.notebook.cpu_timer import CpuTimer

from .channel import Channel, Message
from .container_proxies import copy_contents, describe_container, is_custom_container
from .serialization import decode_value, encode_value
from .shared_context import OverriddenNamespace, capture_output

CPU_TIMER = CpuTimer(TimeLimitError)  # of the student's process and its snapshots
OPERATIONS: dict[str, Any] = {
    **{name: function for name, function in vars(operator).items() if name.startswith("__")},
    **{f.__name__: f for f in (getattr, str, bool, float, int, abs, len, iter, isinstance)},
    "neg": operator.neg,
    "getitem": operator.getitem,
    "next": lambda iterator: list(itertools.islice(iterator, 1)),  # empty if it is exhausted
    "asarray": np.asarray,
    "copy_contents": copy_contents,
    "collect_answer": RECORDER.collect_answer,
    "call": lambda function, args, kwargs: function(*args, **kwargs),
    "observe_call": lambda function, fields: tuple(observe_call(function, CallRequest(*fields))),
}


class RpcServer:
    """Performs the operations requested on `channel`. `namespace` is the notebook's globals."""

    def __init__(self, channel: Channel, namespace: dict[str, Any]) -> None:
        self._channel = channel
        self._namespace = namespace
        self._overridden_namespace = OverriddenNamespace(namespace)
        self._operations = OPERATIONS | {"get_global": self._get_global}
        self._exported_objects: list[Any] = []  # indexed by object id
        self._callback_lock = threading.RLock()  # an answer may use callbacks in several threads
        self._pid = os.getpid()

    def serve_requests(self) -> None:
        with suppress_output():
            while True:
                self._channel.send_message(self._handle_request(self._channel.receive_message()))

    def call_callback(self, callback_id: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a function in the test process, and serve its nested requests until it returns."""
        with call_guard.pause_call_tracing(), self._callback_lock, CPU_TIMER.suspend_for_callback():
            self._channel.send_message(
                {"callback": self._encode_value((callback_id, args, kwargs))}
            )
            while "operation" in (message := self._channel.receive_message()):
                self._channel.send_message(self._handle_request(message))
        if "timed_out" in message:
            raise TimeLimitError
        if "crash" in message:
            crash = tracebacks.CrashReport(*message["crash"])
            raise tracebacks.EXCEPTION_TYPES[crash.exception_type](crash.message)
        if "mock" in message:
            return mock.MagicMock()
        return decode_value(message["value"], self._resolve_reference)

    def _handle_request(self, request: Message) -> Message:
        if "overrides" in request:
            overrides = decode_value(request["overrides"], self._resolve_reference)
            self._overridden_namespace.apply_overrides(*overrides)
        if "capture_output" not in request:
            return self._perform_operation(request)
        with capture_output() as output:
            reply = self._perform_operation(request)
        return reply | {"output": output}

    def _perform_operation(self, request: Message) -> Message:
        if "timeout_seconds" in request:
            CPU_TIMER.start_countdown(request["timeout_seconds"])
        try:
            with CPU_TIMER.enable_interrupts():
                operation = self._operations[request["operation"]]
                result = operation(*decode_value(request["operands"], self._resolve_reference))
                return {"value": self._encode_value(result)}
        except TimeLimitError:
            return {"timed_out": True}
        except BaseException as error:
            return {"crash": tracebacks.describe_exception(error)}
        finally:
            if os.getpid() != self._pid:  # the answer forked, and only the parent may reply
                os._exit(0)

    def _get_global(self, name: str) -> list[Any]:
        """Return a list of the value of `name`, or an empty list if it is not defined."""
        value = self._namespace.get(name, UNDEFINED_ANSWER)
        return [] if value is UNDEFINED_ANSWER else [value]

    def _encode_value(self, value: Any) -> Any:
        return encode_value(value, self._make_reference, is_custom_container)

    def _make_reference(self, value: Any) -> Message:
        value = call_guard.unwrap_callback(value)
        if isinstance(value, _CallbackStub):
            return {"callback_id": value._callback_id}
        self._exported_objects.append(value)
        reference = {
            "object_id": len(self._exported_objects) - 1,
            "class": (type(value).__module__, type(value).__name__),
            "is_callable": callable(value),
        }
        if is_custom_container(value):
            reference["container"] = describe_container(value)
        return reference

    def _resolve_reference(self, reference: Message) -> Any:
        if "object_id" in reference:
            return self._exported_objects[reference["object_id"]]
        if "pickle" in reference:
            return pickle.loads(base64.b64decode(reference["pickle"]))
        stub = _CallbackStub(self, reference["callback_id"])
        vars(stub).update(decode_value(reference["attributes"], self._resolve_reference))
        return stub


class _CallbackStub:
    """Forwards calls to the function with `callback_id` in the test process."""

    def __init__(self, server: RpcServer, callback_id: int) -> None:
        self._server = server
        self._callback_id = callback_id

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._server.call_callback(self._callback_id, args, kwargs)

    def __deepcopy__(self, _memo: object) -> "_CallbackStub":
        return self
