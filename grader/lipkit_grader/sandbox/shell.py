"""An IPython shell without a kernel, which runs cells as Jupyter does and captures their output."""

import io
import sys
from typing import Any

import matplotlib
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure
from matplotlib_inline.backend_inline import configure_inline_support
from traitlets.config import Config

from lipkit.checks.exceptions import TimeLimitError

MAX_TEXT_CHARACTERS = 50_000  # of stream output, for one cell
MAX_DISPLAY_CHARACTERS = 8_000_000  # of figures and other display data, for one cell
DISPLAY_OVERHEAD_CHARACTERS = 1000  # charged for each display, which limits their number
MAX_WRITE_COUNT = 1_000_000  # a cell that writes more often is assumed to be in an infinite loop
RETAINED_MIME_TYPES = (
    *("image/png", "image/jpeg", "image/svg+xml"),
    *("text/markdown", "text/latex", "text/plain"),
)
MATPLOTLIB_BACKEND = "module://matplotlib_inline.backend_inline"


class OutputBuffer:
    """The outputs of the current cell, truncated as they arrive."""

    def __init__(self) -> None:
        self._outputs: list[dict[str, Any]] = []
        self._text_length = self._display_length = self._write_count = 0

    def pop_outputs(self) -> list[dict[str, Any]]:
        """Return the outputs, and reset the buffer for the next cell."""
        outputs, self._outputs = self._outputs, []
        self._text_length = self._display_length = self._write_count = 0
        return outputs

    def append_text(self, stream_name: str, text: str) -> None:
        self._write_count += 1
        if self._write_count > MAX_WRITE_COUNT:
            self._write_count = 0
            raise TimeLimitError("this printed without end")
        if self._text_length >= MAX_TEXT_CHARACTERS:
            return
        retained_text = text[: MAX_TEXT_CHARACTERS - self._text_length]
        self._text_length += len(retained_text)
        if not self._outputs or self._outputs[-1].get("name") != stream_name:
            self._outputs.append({"name": stream_name, "text": ""})
        self._outputs[-1]["text"] += retained_text
        if self._text_length >= MAX_TEXT_CHARACTERS:
            self._outputs[-1]["text"] += "\n[further output dropped]\n"

    def append_display_data(self, data: dict[str, Any]) -> None:
        retained_data = {
            mime_type: content[:MAX_TEXT_CHARACTERS] if mime_type.startswith("text") else content
            for mime_type in RETAINED_MIME_TYPES
            if isinstance(content := data.get(mime_type), str)
        }
        self._display_length += sum(map(len, retained_data.values())) + DISPLAY_OVERHEAD_CHARACTERS
        if self._display_length <= MAX_DISPLAY_CHARACTERS:
            self._outputs.append({"data": retained_data})


OUTPUT_BUFFER = OutputBuffer()


class CapturingStream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str) -> None:
        self.name = name

    def write(self, text: str) -> int:
        OUTPUT_BUFFER.append_text(self.name, text)
        return len(text)


class CapturingDisplayPublisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *_args: Any, **_kwargs: Any) -> None:
        OUTPUT_BUFFER.append_display_data(data)

    def clear_output(self, wait: bool = False) -> None:
        pass


class CapturingDisplayHook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        OUTPUT_BUFFER.append_display_data(format_dict)


class SandboxShell(InteractiveShell):
    errors: list[BaseException] = []  # raised by the statements of the current cell

    def ask_exit(self) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "inline"

    def showtraceback(self, *_args: Any, **_kwargs: Any) -> None:
        if error := sys.exception():
            self.errors.append(error)

    showsyntaxerror = showindentationerror = showtraceback


def describe_figure(figure: Figure) -> str:
    """Return the titles and axis labels of `figure`, which are its alt text in feedback."""
    descriptions = [figure.get_suptitle()]
    for ax in figure.axes:
        texts = {"Title": ax.get_title(), "x axis": ax.get_xlabel(), "y axis": ax.get_ylabel()}
        descriptions.append("; ".join(f"{name}: {text}" for name, text in texts.items() if text))
    return ". ".join(["A figure", *filter(None, descriptions)]) + "."


def create_shell() -> SandboxShell:
    """Create this process's shell, and redirect streams and figures to `OUTPUT_BUFFER`."""
    config = Config({"HistoryManager": {"enabled": False}})
    # The default, "tight", renders each figure twice.
    config.InlineBackend.print_figure_kwargs = {"bbox_inches": None}
    shell = SandboxShell.instance(
        config=config,
        display_pub_class=CapturingDisplayPublisher,
        displayhook_class=CapturingDisplayHook,
    )
    matplotlib.use(MATPLOTLIB_BACKEND)
    matplotlib.interactive(True)
    configure_inline_support(shell, MATPLOTLIB_BACKEND)
    formatters: Any = shell.display_formatter.formatters  # type: ignore[union-attr]
    formatters["text/plain"].for_type(Figure, lambda f, out, _cycle: out.text(describe_figure(f)))
    sys.stdout, sys.stderr = CapturingStream("stdout"), CapturingStream("stderr")
    return shell
