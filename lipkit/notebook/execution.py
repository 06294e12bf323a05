"""Notebook execution in a kernel of the current interpreter, ignoring registered kernelspecs."""

import os
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbformat import NotebookNode


def execute_notebook(
    nb: NotebookNode,
    working_directory: Path,
    variables: Mapping[str, str] | None = None,
    **client_options: Any,
) -> None:
    """Execute `nb` in place in a new kernel, in which a failing check raises an exception.

    `variables` are added to the kernel's environment.
    `client_options` are passed to `nbclient.NotebookClient`.
    """
    # Otherwise the debugger of an old ipykernel prints warnings, in this process and the kernel.
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    client = NotebookClient(
        nb,
        create_kernel_manager(),
        record_timing=False,
        store_widget_state=False,
        startup_timeout=300,
        extra_arguments=["--IPKernelApp.ignore_cwd=True", "--HistoryManager.enabled=False"],
        **client_options,
    )
    environment = os.environ | {
        "NBGRADER_EXECUTION": "validate",
        "PYTHONSAFEPATH": "1",  # with `ignore_cwd`, stops a local file from shadowing a library
        **(variables or {}),
    }
    environment.pop("MPLBACKEND", None)  # use the inline backend, which stores figures as outputs
    client.execute(cwd=str(working_directory), env=environment, cleanup_kc=True)


def create_kernel_manager() -> AsyncKernelManager:
    specs = KernelSpecManager(kernel_dirs=[])
    if os.name == "nt":
        return AsyncKernelManager(kernel_spec_manager=specs)
    # Prefer Unix domain sockets, because other users of the machine can connect to a TCP port.
    address = os.path.join(tempfile.gettempdir(), f"lipkit-{secrets.token_hex(6)}")
    return AsyncKernelManager(kernel_spec_manager=specs, transport="ipc", ip=address)
