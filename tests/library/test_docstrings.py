"""Every public function and class documents its parameters, and has an example that runs."""

import doctest
import importlib
import inspect
import pkgutil

import matplotlib.pyplot as plt
import numpy as np
import pytest

import lipkit as lk

MODULES = [
    importlib.import_module(f"lipkit.{module.name}")
    for module in pkgutil.iter_modules(lk.__path__)
    if not module.name.startswith("_") and not module.ispkg
]
PUBLIC_OBJECTS = [lk.warm_up, lk.track_progress] + [
    value
    for module in MODULES
    for name, value in vars(module).items()
    if not name.startswith("_")
    and (inspect.isfunction(value) or inspect.isclass(value))
    and value.__module__ == module.__name__
]


@pytest.mark.parametrize("member", PUBLIC_OBJECTS, ids=lambda member: member.__name__)
def test_docstring(member):
    test = doctest.DocTestParser().get_doctest(member.__doc__, {"lk": lk, "np": np}, "", "", 0)
    with plt.rc_context():
        failed, attempted = doctest.DocTestRunner().run(test)
    plt.close("all")
    assert attempted and not failed
    if inspect.isfunction(member):
        lines = inspect.getdoc(member).splitlines()
        documented = {n for line in lines for n in line.split(" : ")[0].lstrip("*").split(", ")}
        assert set(inspect.signature(member).parameters) <= documented
