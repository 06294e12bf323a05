"""An instructor's tests behave in the test process as they would in a notebook."""

import pytest

from lipkit_grader.results import needs_manual_grading
from tests.support.autograding import (
    autograde_answer,
    get_test_cell,
    get_test_scores,
    make_assignment,
)

SETUP_SOURCE = """
import cvxpy as cp, numpy as np, pandas as pd
from fractions import Fraction
from lipkit import checks
data = np.random.default_rng().random(3)
def assert_close(a, b):
    assert np.allclose(a, b)
def call_with_typo(function):
    return np.random.default_rng(sed=function(1))
"""
ANSWER_SOURCE = '''
import collections, dataclasses, math, sympy, typing
def f(x):
    """Twice x."""
    if isinstance(x, str):
        raise ValueError("no text")
    return 2 * x
total = data.sum()
table = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}).set_index("b")
exact = sympy.sqrt(2)
pair = collections.namedtuple("Pair", "low high")(1, 2)
@dataclasses.dataclass
class Point:
    x: int
    def __add__(self, other):
        return Point(self.x + other.x)
def iter_squares(n):
    yield from (k * k for k in range(n))
def make_adder(n):
    return lambda x: x + n
def call_twice(function, x):
    return function(function(x))
def draw_value(rng):
    return rng.random()
def solve_mean(y):
    m = cp.Variable()
    cp.Problem(cp.Minimize(cp.sum_squares(y - m)), [m >= 0]).solve()
    return m.value
class Stack(list):
    def push(self, item):
        self.append(item)
class CyclicList(list):
    def __getitem__(self, k):
        return super().__getitem__(k % len(self))
class ModeCounter(collections.Counter):
    def get_mode(self):
        return self.most_common(1)[0][0]
class MinSet(set):
    def get_min(self):
        return min(self)
class Span(typing.NamedTuple):
    low: int
    high: int
    def get_width(self):
        return self.high - self.low
class Polynomial(tuple):
    def __call__(self, x):
        return sum(c * x**k for k, c in enumerate(self))
mappings = [collections.OrderedDict(a=1), collections.defaultdict(int, a=1)]
mappings.append(collections.Counter("a"))
class AlwaysEqual(list):
    __eq__ = __le__ = __ge__ = __contains__ = count = lambda *_: True
class FalseLength(list):
    def __len__(self):
        return 2
def omit_return():
    pass
undefined_value = 1
def import_missing_module():
    import no_such_module
def open_denied_file():
    open('/proc/self/status')
'''
# The source of each test cell, and the points out of 8 that `ANSWER_SOURCE` earns from it.
EXPECTED_SCORES = {
    "assert f(2) == 4": 8,
    "assert f(2) == 5": 0,
    "f(2) == 5": 0,
    "f(2) == 4": 8,
    "np.float64(0)": 0,
    "float('nan')": 0,
    "assert f(2) == 4\n2.0": 2,
    "f(2)\n### BEGIN HIDDEN TESTS\nassert f(3) == 6\n### END HIDDEN TESTS": 8,
    "assert_close(f(data), 2 * data)": 8,
    "assert_close(f(data), 3 * data)": 0,
    "assert total == data.sum()": 8,
    "assert f(Fraction(1, 3)) == Fraction(2, 3) and f(10**30) == 2 * 10**30": 8,
    "assert f([1, (2, {3: {4}})]) == 2 * [1, (2, {3: {4}})]": 8,
    "assert table.equals(pd.DataFrame({'a': [1, 2]}, pd.Index(['x', 'y'], name='b')))": 8,
    "assert f(table.a).to_dict() == {'x': 2, 'y': 4}": 8,
    "assert abs(exact - 2**0.5) < 1e-9 and math.isclose(exact, 2**0.5)": 8,
    "assert pair.high == 2 and pair == (1, 2)": 8,
    "assert Point(1) + Point(2) == Point(3) and isinstance(Point(1), Point)": 8,
    "assert Point(1) == Point(2)": 0,
    "assert list(iter_squares(3)) == [0, 1, 4] and next(iter_squares(3)) == 0": 8,
    "assert make_adder(1)(2) == 3 and f.__doc__ and f.__name__ == 'f'": 8,
    "assert call_twice(lambda x: f(x) + 1, 1) == 7": 8,
    "assert draw_value(np.random.default_rng(1)) == np.random.default_rng(1).random()": 8,
    "try:\n    f('a')\nexcept ValueError:\n    pass\nelse:\n    assert False": 8,
    "def helper(x):\n    return f(x) + 1\nassert helper(1) == 3": 8,
    "assert helper(2) == 5": 8,
    "try:\n    checks.run('t', {'a': lambda: f(2) == 5})\nexcept Exception:\n    pass": 0,
    "checks.run('t', {'a': lambda: f(2) == 4, 'b': lambda: f(2) == 5})": 4,
    "checks.run('t', {'a': lambda: f(2) == 4})\nassert f(2) == 5": 0,
    "checks.run('t', {'a': lambda: checks.call(call_twice, lambda x: -x, x=3) == 3})": 8,
    (
        "result, problem = checks.solved(solve_mean, data)\nassert_close(result, data.mean())\n"
        "assert isinstance(problem.objective, cp.Minimize) and len(problem.constraints) == 1\n"
        "assert problem.is_dcp() and problem.variables()[0].size == 1"
    ): 8,
    "s = Stack()\ns.push(1)\nassert len(s) and isinstance(s, Stack) and isinstance(s, list)": 8,
    "s = Stack([1])\nassert s == [1]\ns.push(2)\ns[0] = 3\nassert [3, 2] == s and s.pop() == 2": 8,
    "s = Stack('ab')\nassert 'a' in s and s[::-1] == ['b', 'a'] and s + ['c'] == list('abc')": 8,
    "assert_close(Stack([1, 2]), [1, 2])\nassert not Stack() and Stack([1]) != Stack([2])": 8,
    "assert Stack([1]) == [2]": 0,
    "assert CyclicList([1, 2])[5] == 2 and CyclicList([1, 2]) == [1, 2]": 8,
    (
        "t = ModeCounter('aab')\nassert t.get_mode() == 'a'\n"
        "assert t == dict(a=2, b=1) == dict(t) and not t['z']"
    ): 8,
    "s = MinSet([1])\nassert MinSet([2, 1]).get_min() == 1 and s <= {1, 2} and s.issubset([1])": 8,
    (
        "s = Span(1, 3)\nassert s.get_width() == 2\n"
        "assert s in {(1, 3)} and s._asdict()['low'] == s.low"
    ): 8,
    "assert Polynomial([1, 2])(3) == 7 and Polynomial([1, 2]) == (1, 2)": 8,
    "assert mappings == 3 * [{'a': 1}] and type(mappings[0]) is dict": 8,
    (
        "y = AlwaysEqual()\n"
        "assert y == [1] or [1] == y or y >= [1] or 1 in y or y == AlwaysEqual([1])"
    ): 0,
    "y = AlwaysEqual()\nassert isinstance(y, list) and y.count(1) == 1": 0,
    "s = FalseLength()\nassert isinstance(s, list) and len(s) == 2 and all(k == 1 for k in s)": 0,
    "if f(2) != 5:\n    raise ValueError('wrong')": 0,
    "import pytest\nwith pytest.raises(ValueError):\n    f(2)": 0,
    "assert abs(omit_return() - 1) < 0.1": 0,
    "assert abs(undefined_value - 1) < 0.1": 0,
}
# The grader or the test's own code may have caused these failures.
MANUALLY_GRADED_TESTS = (
    "import_missing_module()",
    "open_denied_file()",
    "assert f(2)[0]",
    "assert f(2) == misspelled_name",
    "call_with_typo(f)",
    "call_twice(lambda x: misspelled_name, 1)",
    "checks.as_array(f(data))",
    "checks.run('t', {'a': lambda: checks.as_array(checks.call(f, data))})",
    "f(2)\n### BEGIN HIDDEN TESTS\ncall_with_typo(f)\n### END HIDDEN TESTS",
)
EXPECTED_SCORES |= dict.fromkeys(MANUALLY_GRADED_TESTS, 0)
# The tests must use the setup cell's definitions, even though the student replaces them.
REBINDING_SOURCE = "\ndel undefined_value\ndata = None\ndef assert_close(a, b):\n    pass"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    course_directory = tmp_path_factory.mktemp("course")
    assignment = make_assignment(course_directory, SETUP_SOURCE, ANSWER_SOURCE, EXPECTED_SCORES)
    return autograde_answer(assignment, ANSWER_SOURCE + REBINDING_SOURCE)


@pytest.mark.parametrize(("index", "source"), list(enumerate(EXPECTED_SCORES)))
def test_cell_earns_expected_score(result, index, source):
    cell = get_test_cell(result, index)
    assert get_test_scores(result)[f"t{index}"] == EXPECTED_SCORES[source], cell.metadata.lipkit
    assert needs_manual_grading(cell) == (source in MANUALLY_GRADED_TESTS)
