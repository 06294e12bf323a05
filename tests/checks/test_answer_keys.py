"""Tests that no visible check or check module reveals a key, and that guessing does not pay."""

import ast
import contextlib
import random
from unittest import mock

import pytest

from lipkit.checks import Wrong, short_answers
from lipkit.notebook.check_modules import find_check_modules
from lipkit_grader.authoring.markers import split_hidden_tests
from tests.support.check_runner import (
    SOLUTION_PATHS,
    get_question_cell,
    get_test_sources,
    run_test_cell,
)

RUBRIC_TESTS = [
    (name, test_id)
    for name in SOLUTION_PATHS
    for test_id in get_test_sources(name)
    if get_question_cell(name, test_id)
]
GUESS_COUNT = 300
MAX_GUESS_SUCCESS_RATE = 0.15


def spy_on(function_name):
    function = getattr(short_answers, function_name)
    return mock.patch.object(short_answers, function_name, wraps=function)


def draw_labels(labels, rng):
    return rng.sample([label.upper() for label in labels], rng.randint(1, len(labels)))


@pytest.mark.parametrize(("name", "test_id"), RUBRIC_TESTS)
def test_visible_results_are_the_same_for_all_well_formed_answers(name, test_id):
    visible_source, _ = split_hidden_tests(get_test_sources(name)[test_id])
    parse_labels, rng = short_answers.parse_labels, random.Random(0)

    def replace_labels(value, labels, instruction):
        is_single = len(parse_labels(value, labels, instruction)) == 1
        return draw_labels(labels, rng)[: 1 if is_single else None]

    with spy_on("parse_labels") as parse_answer, spy_on("_parse_alternatives") as parse_key:
        expected = run_test_cell(name, test_id, {}, visible_source)
    assert not parse_key.called
    with mock.patch.object(short_answers, "parse_labels", replace_labels):
        for _ in range(5 if parse_answer.called else 0):
            assert run_test_cell(name, test_id, {}, visible_source) == expected


@pytest.mark.parametrize(("name", "test_id"), RUBRIC_TESTS)
def test_keys_are_hidden_and_random_proofs_rarely_earn_an_item(name, test_id):
    _, hidden_source = split_hidden_tests(get_test_sources(name)[test_id])
    nodes = ast.walk(ast.parse(hidden_source))
    literals = {node.value for node in nodes if isinstance(node, ast.Constant)}
    with spy_on("_parse_alternatives") as parse_key, spy_on("_check_proof_item") as check_item:
        run_test_cell(name, test_id, {})
    for key, *_ in (call.args for call in parse_key.call_args_list):
        assert literals.issuperset([key] if isinstance(key, str) else key)

    rng = random.Random(0)
    for _, labels, item_name, *key in (call.args for call in check_item.call_args_list):
        success_count = 0
        for _ in range(GUESS_COUNT):
            with contextlib.suppress(Wrong):
                short_answers._check_proof_item(draw_labels(labels, rng), labels, item_name, *key)
                success_count += 1
        assert success_count < MAX_GUESS_SUCCESS_RATE * GUESS_COUNT, item_name


def find_key_lines(source):
    """Return the lines of `source` that build a `ProofItem`, or pass a key that it defines."""
    tree = ast.parse(source)
    function_names = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    key_indices = {"check_formula": 2, "check_choice": 3}
    lines = []
    for node in ast.walk(tree):
        name = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
        if name == "ProofItem":
            lines.append(node.lineno)
        elif name in key_indices:
            keys = node.args[key_indices[name] :] + [
                k.value for k in node.keywords if k.arg == "key"
            ]
            lines += [
                node.lineno
                for key in keys
                if isinstance(key, ast.Lambda | ast.List | ast.Constant)
                or ast.unparse(key) in function_names
            ]
    return lines


def test_no_check_module_has_a_key():
    leaks = (
        "ProofItem('A', 'B')\ncheck_choice(a, 'q', 'AB', 'A')\ncheck_formula(f, c, key=lambda: 1)"
    )
    assert find_key_lines(leaks) == [1, 2, 3]
    lines = {n: find_key_lines(p.read_text("utf-8")) for n, p in find_check_modules().items()}
    assert not any(lines.values()), lines
