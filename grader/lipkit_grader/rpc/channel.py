"""Length-prefixed JSON messages over a Unix socket."""

import json
import os
import socket
import struct
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]
HEADER = struct.Struct("!Q")  # the size of the body in bytes
MAX_MESSAGE_BYTES = 64 * 2**20
READ_CHUNK_BYTES = 2**20
POLL_INTERVAL_SECONDS = 0.25  # socket timeout between calls to `check_limits`


class ChannelError(Exception):
    """The peer closed the connection, or sent an invalid message."""


class Channel:
    """One end of a connection between two processes.

    If `check_limits` is given, it is called before each socket operation and at intervals while
    one blocks. It can abort the operation by raising an exception.
    """

    def __init__(
        self, connection: socket.socket, check_limits: Callable[[], None] | None = None
    ) -> None:
        self.connection = connection
        self._check_limits = check_limits
        connection.settimeout(POLL_INTERVAL_SECONDS if check_limits else None)

    def send_message(self, message: Message, attached_socket: socket.socket | None = None) -> None:
        """Send `message`. The peer gets `attached_socket` from `receive_with_socket`."""
        body = json.dumps(message).encode()
        unsent = memoryview(HEADER.pack(len(body)) + body)
        if attached_socket:
            sent_bytes = self._run_blocking_call(
                socket.send_fds, self.connection, [unsent[:1]], [attached_socket.fileno()]
            )
            unsent = unsent[sent_bytes:]
        while unsent:
            unsent = unsent[self._run_blocking_call(self.connection.send, unsent) :]

    def receive_message(self, header_prefix: bytes = b"") -> Message:
        """Return the next message. `header_prefix` is the part of it that was already read."""
        header = header_prefix + self._read_bytes(HEADER.size - len(header_prefix))
        (message_size,) = HEADER.unpack(header)
        if message_size > MAX_MESSAGE_BYTES:
            raise ChannelError(f"message_size={message_size} exceeds {MAX_MESSAGE_BYTES} bytes")
        try:
            message = json.loads(self._read_bytes(message_size))
        except (ValueError, RecursionError) as error:
            raise ChannelError(f"the message of {message_size} bytes is not JSON") from error
        if not isinstance(message, dict):
            raise ChannelError(f"expected a JSON object, got {type(message).__name__}")
        return message

    def receive_with_socket(self) -> tuple[Message, socket.socket | None]:
        """Return the next message, and the socket attached to it or None."""
        first_byte, descriptors, _, _ = self._run_blocking_call(
            socket.recv_fds, self.connection, 1, 1
        )
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        message = self.receive_message(first_byte)
        return message, socket.socket(fileno=descriptors[0]) if descriptors else None

    def _read_bytes(self, remaining_bytes: int) -> bytes:
        chunks = []
        while remaining_bytes:
            chunk_size = min(remaining_bytes, READ_CHUNK_BYTES)
            chunk = self._run_blocking_call(self.connection.recv, chunk_size)
            if not chunk:
                raise ChannelError(f"the connection closed with remaining_bytes={remaining_bytes}")
            chunks.append(chunk)
            remaining_bytes -= len(chunk)
        return b"".join(chunks)

    def _run_blocking_call(self, operation: Callable[..., Any], *args: Any) -> Any:
        """Return `operation(*args)`, retrying it after each socket timeout."""
        while True:
            if self._check_limits:
                self._check_limits()
            try:
                return operation(*args)
            except TimeoutError:
                continue
            except OSError as error:
                raise ChannelError(f"the connection failed with {error!r}") from error
