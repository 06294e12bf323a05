"""Mutants: copies of a model answer with one small change, like a student's error."""

import ast
import copy

OPERATOR_REPLACEMENTS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div],
    ast.Pow: [ast.Mult],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
OPPOSITE_NAMES = [
    ("min", "max"),
    ("minimum", "maximum"),
    ("argmin", "argmax"),
    ("sum", "mean"),
    ("any", "all"),
    ("floor", "ceil"),
    ("left", "right"),
    ("Minimize", "Maximize"),
]
NAME_REPLACEMENTS = dict(OPPOSITE_NAMES) | {second: first for first, second in OPPOSITE_NAMES}


def generate_mutants(source, name, data_globals):
    """Yield `(mutated_source, description)` for each mutation of the definition of `name`.

    `name` is a function or a value that `source` defines. `data_globals` lists the notebook's
    global variables, which a mutant may use by mistake instead of a similarly named parameter.
    """
    tree = ast.parse(source)
    generated_sources = {ast.unparse(tree)}
    nodes = list(ast.walk(tree))
    for definition in (statement for statement in tree.body if _is_definition(statement, name)):
        is_function = isinstance(definition, ast.FunctionDef)
        parameters = [parameter.arg for parameter in definition.args.args] if is_function else []
        docstring = definition.body[0] if parameters and ast.get_docstring(definition) else None
        for node in ast.walk(definition):
            if node is docstring:
                continue
            is_root = node is definition
            for replacement in _iter_replacements(node, is_root, parameters, data_globals):
                mutated_source = _replace_node(tree, nodes.index(node), replacement)
                if mutated_source not in generated_sources:
                    generated_sources.add(mutated_source)
                    yield mutated_source, _describe_mutation(node, replacement, is_root)


def _is_definition(statement, name):
    if isinstance(statement, ast.Assign):
        return any(getattr(target, "id", "") == name for target in statement.targets)
    return getattr(statement, "name", "") == name


def _replace_node(tree, node_index, replacement):
    """Return the source of `tree` with `replacement` at `node_index` in the order of `ast.walk`."""
    tree = copy.deepcopy(tree)
    target = list(ast.walk(tree))[node_index]
    return ast.unparse(ast.fix_missing_locations(_NodeReplacer(target, replacement).visit(tree)))


def _describe_mutation(node, replacement, is_root):
    ast.fix_missing_locations(replacement)
    before = "the start" if is_root else ast.unparse(node)
    after = ast.unparse(replacement.body[0] if is_root else replacement)
    return f"line {node.lineno}: {before[:70]}  ->  {after[:70]}"


def _iter_replacements(node, is_root, parameters, data_globals):
    """Yield the nodes that can replace `node`. `is_root` means that it is the whole definition."""

    def copy_node(**fields):
        new_node = copy.deepcopy(node)
        for field, value in fields.items():
            setattr(new_node, field, value)
        return new_node

    def list_replacement_operators(operator):
        return [operator_type() for operator_type in OPERATOR_REPLACEMENTS.get(type(operator), [])]

    match node:
        case ast.FunctionDef() if is_root:
            for parameter in parameters:
                similar_names = [name for name in data_globals if name.lower() == parameter.lower()]
                for value in ("1", *(f"globals()[{name!r}]" for name in similar_names)):
                    yield copy_node(body=ast.parse(f"{parameter} = {value}").body + node.body)
        case ast.Assign() | ast.Expr() | ast.If() | ast.Raise() if not is_root:
            yield ast.Pass()
        case ast.AugAssign():
            yield ast.Pass()
            yield from (copy_node(op=op) for op in list_replacement_operators(node.op))
        case ast.BinOp():
            yield from (copy_node(op=op) for op in list_replacement_operators(node.op))
            yield from (node.left, node.right)
        case ast.BoolOp():
            yield from (copy_node(op=op) for op in list_replacement_operators(node.op))
        case ast.Compare(ops=[first, *others]):
            yield from (copy_node(ops=[op, *others]) for op in list_replacement_operators(first))
        case ast.UnaryOp():
            yield node.operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from (ast.Constant(value + step) for step in (1, -1))
        case ast.Constant(value=str(name)) if name in NAME_REPLACEMENTS:
            yield ast.Constant(NAME_REPLACEMENTS[name])
        case ast.Attribute(attr=name) if name in NAME_REPLACEMENTS:
            yield copy_node(attr=NAME_REPLACEMENTS[name])
        case ast.Name(id=name) if name in ("min", "max", "any", "all"):
            yield copy_node(id=NAME_REPLACEMENTS[name])
        case ast.Attribute(attr="inf") | ast.Name(id="inf"):
            yield ast.Constant(1)
        case ast.Call(args=[argument], keywords=[]):
            yield argument
        case ast.Subscript(ctx=ast.Load()):
            yield node.value
        case ast.List(ctx=ast.Load()):
            for index in range(len(node.elts)):
                yield copy_node(elts=node.elts[:index] + node.elts[index + 1 :])


class _NodeReplacer(ast.NodeTransformer):
    def __init__(self, target, replacement):
        self.target = target
        self.replacement = replacement

    def visit(self, node):
        return self.replacement if node is self.target else self.generic_visit(node)
