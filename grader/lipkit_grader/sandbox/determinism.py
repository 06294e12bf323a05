"""Reproducible random numbers and clock readings, including for code that sets no seed."""

import ctypes
import datetime
import gc
import itertools
import os
import random
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

FIXED_TIMESTAMP = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC).timestamp()
ORIGINAL_SEED = random.Random.seed
ORIGINAL_TIME = time.time
ORIGINAL_TIME_NS = time.time_ns


def seed_random_sources(seed: str, *, fixed_clock: bool = False) -> None:
    """Derive from `seed` the state of the global generators, and of any unseeded new generator.

    If `fixed_clock` is true, `time.time` starts at `FIXED_TIMESTAMP` and advances by a millisecond
    on each call, because students use it as a seed. Otherwise the real clock is restored.
    The functions that give the date and the time of day follow `time.time`.
    """
    _derive_calendar_from_clock()
    entropy = random.Random(seed)

    def seed_generator(generator: random.Random, a: Any = None, version: int = 2) -> None:
        ORIGINAL_SEED(generator, entropy.getrandbits(128) if a is None else a, version)

    # NumPy gets its entropy from `secrets`, which calls `os.urandom` as `random._urandom`.
    os.urandom = random._urandom = entropy.randbytes  # type: ignore[attr-defined, assignment]
    random.Random.seed = seed_generator  # type: ignore[method-assign, assignment]
    random.seed = random.random.__self__.seed  # type: ignore[attr-defined]
    random.seed()
    np.random.seed(entropy.getrandbits(32))

    if fixed_clock:
        milliseconds = itertools.count()
        time.time = lambda: FIXED_TIMESTAMP + next(milliseconds) / 1000
        time.time_ns = lambda: int(time.time() * 1e9)
    else:
        time.time, time.time_ns = ORIGINAL_TIME, ORIGINAL_TIME_NS


@cache  # once in each process
def _derive_calendar_from_clock() -> None:
    """Make `datetime.now`, `time.localtime` and their relatives read `time.time`."""

    def default_to_clock(convert: Callable[[float], Any]) -> Callable[..., Any]:
        return lambda seconds=None: convert(time.time() if seconds is None else seconds)

    for name in ("localtime", "gmtime", "ctime"):
        setattr(time, name, default_to_clock(getattr(time, name)))
    original_strftime = time.strftime
    time.strftime = lambda pattern, fields=None: original_strftime(  # type: ignore[assignment, misc]
        pattern, fields or time.localtime()
    )

    def get_local_time(cls: type[datetime.datetime], tz: Any = None) -> datetime.datetime:
        return cls.fromtimestamp(time.time(), tz)

    def get_utc_time(cls: type[datetime.datetime]) -> datetime.datetime:
        return cls.fromtimestamp(time.time(), datetime.UTC).replace(tzinfo=None)

    # The class is immutable, so its dictionary is edited directly. Substituting a subclass would
    # miss the modules that have already imported it, and would break `isinstance`.
    (attributes,) = gc.get_referents(vars(datetime.datetime))
    attributes.update(now=classmethod(get_local_time), utcnow=classmethod(get_utc_time))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))
