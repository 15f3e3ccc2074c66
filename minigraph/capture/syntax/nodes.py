"""Building pieces of syntax. Our own names are not valid identifiers, so they cannot clash."""

import ast
from collections.abc import Sequence
from typing import Any

HOOKS = "<hooks>"
RESULT, RETURNED = "<result>", "<returned>"


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def hook(name: str, *arguments: Any) -> ast.Call:
    """A call of a function in `hooks`."""
    return method_call(load(HOOKS), name, *arguments)


def assignment(names: Sequence[str], value: Any) -> ast.stmt:
    if not names:
        return ast.Pass()
    given = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.Assign([ast.Name(name, ast.Store()) for name in names], given)


def signature(*names: str) -> ast.arguments:
    return ast.arguments([], list(map(ast.arg, names)), None, [], [], None, [])


def thunk(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(signature(*parameters), body)


def method_call(owner: ast.expr, name: str, *arguments: Any) -> ast.Call:
    """An argument that is not an expression is passed as a constant."""
    given = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(owner, name, ast.Load()), given, [])


def definition(name: str, body: list[ast.stmt], *parameters: str) -> ast.FunctionDef:
    [node] = ast.parse("def _(): pass").body  # its fields differ between versions of Python
    assert isinstance(node, ast.FunctionDef)
    node.name, node.args, node.body = name, signature(*parameters), body
    return node


def place(node: ast.AST, at: Any) -> None:
    """Give the new parts of a node the start of `at` as their position, for tracebacks."""
    if "lineno" in node._attributes and not hasattr(node, "lineno"):
        vars(node).update(lineno=at.lineno, end_lineno=at.lineno)
        vars(node).update(col_offset=at.col_offset, end_col_offset=at.col_offset)
    for child in ast.iter_child_nodes(node):
        place(child, node if hasattr(node, "lineno") else at)


def mangled(name: str, class_name: str) -> str:
    """A name as Python spells it inside a class."""
    private = name.startswith("__") and not name.endswith("__") and class_name.strip("_")
    return f"_{class_name.lstrip('_')}{name}" if private else name
