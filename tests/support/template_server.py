"""A script that loads a fork server's libraries once, and forks one fork server for each request.

Usage: python -P template_server.py SOCKET_FD
"""

import contextlib
import os
import signal
import socket
import sys

from lipkit_grader.rpc.channel import Channel, ChannelError
from lipkit_grader.sandbox import fork_server


def preload_interpreter():
    """Do the part of a fork server's start-up that does not depend on the assignment."""
    shell = fork_server._load_libraries()
    fork_server._load_libraries = lambda: shell


def serve_requests(channel):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the fork servers
    while True:
        _, connection = channel.receive_with_socket()
        with connection:
            if not (pid := os.fork()):
                channel.connection.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.setsid()
                sys.argv[1:] = [str(connection.detach())]
                fork_server.main()  # it never returns
        channel.send_message({"pid": pid})


if __name__ == "__main__":
    preload_interpreter()
    with contextlib.suppress(ChannelError):  # pytest has closed the channel or exited
        serve_requests(Channel(socket.socket(fileno=int(sys.argv[1]))))
    os._exit(0)
