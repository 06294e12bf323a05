"""An embedded V8 engine that runs MathJax and typeset.js. It starts on the first call.

V8 is created, used and closed on one dedicated thread, because closing it from another thread
crashes Python.
"""

import asyncio
import atexit
import json
import threading
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from py_mini_racer import MiniRacer

MATHJAX_COMPONENTS = (
    "loader",
    "core",
    "adaptors/liteDOM",
    "input/tex-full",
    "output/svg",
    "output/svg/fonts/tex",
)
TIMEOUT_SECONDS = 30

_call_lock = threading.Lock()


def call_function(function_name: str, *args: object) -> Any:
    """Call `function_name` in typeset.js, passing `args` and the return value as JSON.

    Raise `TimeoutError` if the call takes longer than TIMEOUT_SECONDS.
    """
    script = f"JSON.stringify({function_name}(...{json.dumps(args)}))"
    with _call_lock:
        future = asyncio.run_coroutine_threadsafe(_evaluate_script(script), _get_event_loop())
        return json.loads(future.result())


@cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    """Return the event loop of the V8 thread, starting the thread on the first call."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


async def _evaluate_script(script: str) -> str:
    return str(await asyncio.wait_for(_get_engine().eval_cancelable(script), TIMEOUT_SECONDS))


@cache
def _get_engine() -> "MiniRacer":
    """Return the V8 engine, loading MathJax and typeset.js on the first call."""
    from py_mini_racer import MiniRacer

    engine = MiniRacer()

    async def close_engine() -> None:
        engine.close()

    atexit.register(
        lambda: asyncio.run_coroutine_threadsafe(close_engine(), _get_event_loop()).result()
    )
    engine.eval("var MathJax = {};")
    paths = [files("mathjax") / f"static/mathjax/es5/{name}.js" for name in MATHJAX_COMPONENTS]
    for path in (*paths, files(__package__) / "typeset.js"):
        engine.eval(path.read_text("utf-8") + "\n;null")
    return engine
