"""The RPC client, which runs in the test process. Every message that it receives is untrusted."""

import base64
import pickle
from typing import Any
from unittest import mock

from lipkit.checks import call_guard, tracebacks
from lipkit.checks.exceptions import TimeLimitError, Undecided, Wrong
from lipkit.checks.instrumentation import CallObservation, CallRequest, observe_call
from lipkit.checks.placeholders import UNDEFINED_ANSWER
from lipkit.notebook.limits import REDUCED_TIMEOUT_FRACTION

from .channel import Channel, ChannelError, Message
from .container_proxies import CallableContainerProxy, ContainerProxy
from .proxies import CallableProxy, ObjectProxy, Proxy
from .serialization import decode_value, encode_value
from .shared_context import ContextTracker, replay_output

MUTATING_OPERATIONS = ("call", "observe_call", "getitem", "__setitem__", "__delitem__")
# A callback's verdicts, and the errors in its code that no argument from the student can cause.
CALLBACK_STOPPING_ERRORS = (Wrong, Undecided, NameError, ImportError)
CONNECTION_LOST_MESSAGE = "Python crashed, or would not stop when it ran out of time"
INVALID_REPLY_MESSAGE = "the result could not be passed to the check"


class RpcClient:
    """Sends one test's requests on `channel`, allowing `timeout_seconds` for each of its parts."""

    def __init__(self, channel: Channel, timeout_seconds: float, context: ContextTracker) -> None:
        self.connection_lost = False
        self.last_call_returned_none = False
        self.context = context
        self._channel = channel
        self._full_timeout_seconds = timeout_seconds
        self._timeout_seconds = timeout_seconds
        self._is_new_part = True
        self._mutation_count = 0  # the requests that may have modified the student's objects
        self._callbacks: list[Any] = []  # indexed by callback id
        self._callback_error: Exception | None = None

    def start_part(self) -> None:
        """Make the next request restart the server's timer."""
        self._is_new_part = True

    def fetch_global(self, name: str) -> Any:
        """Return the value of `name` in the student's notebook, or `UNDEFINED_ANSWER`."""
        values = self.send_request("get_global", name)
        return values[0] if isinstance(values, list) and values else UNDEFINED_ANSWER

    def send_request(self, operation: str, *operands: Any) -> Any:
        """Return the result of applying `operation` to `operands` in the student's process.

        Raise `TimeLimitError` on a timeout, and `StudentError` on any other failure there. If a
        callback raised one of `CALLBACK_STOPPING_ERRORS`, raise that, even if the answer caught it.
        """
        request = {"operation": operation, "operands": self._encode_value(operands)}
        if operation in MUTATING_OPERATIONS:
            self._mutation_count += 1
        if self._is_new_part:
            request["timeout_seconds"] = self._timeout_seconds
            self._is_new_part = False
        if overrides := self.context.poll_overrides():
            request["overrides"] = self._encode_value(overrides)
        if self.context.is_output_redirected():
            request["capture_output"] = True
        try:
            reply = self._send_and_receive(request)
            if "capture_output" in request:
                replay_output(reply["output"])
            crash = reply.get("crash") and tracebacks.CrashReport(*map(str, reply["crash"]))
            value = decode_value(reply.get("value"), self._resolve_reference)
        except ChannelError:
            self.connection_lost = True
            raise _build_student_error(CONNECTION_LOST_MESSAGE) from None
        except Exception:
            raise _build_student_error(INVALID_REPLY_MESSAGE) from None
        callback_error, self._callback_error = self._callback_error, None
        if callback_error:
            raise callback_error
        if reply.get("timed_out"):
            self._timeout_seconds = REDUCED_TIMEOUT_FRACTION * self._full_timeout_seconds
            raise TimeLimitError
        if crash:
            raise tracebacks.build_student_error(crash)
        self.last_call_returned_none = operation == "call" and value is None
        return value

    def _send_and_receive(self, request: Message) -> Message:
        """Send `request`, serve callback requests until the reply arrives, and return the reply."""
        if self.connection_lost:
            raise ChannelError("the connection was lost during an earlier request")
        self._channel.send_message(request)
        while "callback" in (message := self._channel.receive_message()):
            self._channel.send_message(self._handle_callback(message))
        return message

    def _handle_callback(self, request: Message) -> Message:
        try:
            callback_id, args, kwargs = decode_value(request["callback"], self._resolve_reference)
            result = self._callbacks[callback_id](*args, **kwargs)
            if issubclass(type(result), mock.NonCallableMock):  # the default result of a mock
                return {"mock": True}
            return {"value": self._encode_value(result)}
        except CALLBACK_STOPPING_ERRORS as error:
            self._callback_error = error
            return {"crash": tracebacks.describe_exception(RuntimeError("the check has stopped"))}
        except TimeLimitError:
            return {"timed_out": True}
        except Exception as error:
            # The detail is removed because it would quote the source of the test.
            return {"crash": tracebacks.describe_exception(error)._replace(detail="")}

    def _encode_value(self, value: Any) -> Any:
        return encode_value(value, self._make_reference)

    def _make_reference(self, value: Any) -> Message:
        if isinstance(value, Proxy):
            return {"object_id": value._object_id}
        if callable(value):
            self._callbacks.append(value)
            attributes = self._encode_value(call_guard.copy_public_attributes(value))
            return {"callback_id": len(self._callbacks) - 1, "attributes": attributes}
        # An argument such as a random generator. Only the student's process ever unpickles.
        return {"pickle": base64.b64encode(pickle.dumps(value)).decode()}

    def _resolve_reference(self, reference: Message) -> Any:
        if "callback_id" in reference:
            return self._callbacks[reference["callback_id"]]
        object_id, is_callable = int(reference["object_id"]), reference["is_callable"]
        if "container" in reference:
            container_class = CallableContainerProxy if is_callable else ContainerProxy
            return container_class(
                self.send_request, object_id, reference["container"], lambda: self._mutation_count
            )
        proxy_class = CallableProxy if is_callable else ObjectProxy
        module_name, class_name = map(str, reference["class"])
        return proxy_class(self.send_request, object_id, module_name, class_name)


def register_remote_observer() -> None:
    """Make `observe_call` instrument a proxied function in the student's process, where it runs.

    A process must call this before it runs checks on proxies.
    """
    observe_call.register(CallableProxy, _observe_remote_call)


def _observe_remote_call(function: CallableProxy, request: CallRequest) -> CallObservation:
    return CallObservation(*function._send_request("observe_call", function, tuple(request)))


def _build_student_error(message: str) -> tracebacks.StudentError:
    return tracebacks.build_student_error(tracebacks.CrashReport("Exception", message, message, ""))
