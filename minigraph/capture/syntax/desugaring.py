"""Statements that mean the same as simpler ones, which can become regions."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from minigraph.capture.syntax import scopes
from minigraph.capture.syntax.nodes import assignment, load, method_call, place
from minigraph.capture.syntax.scopes import Names, walk_scope


def desugared(function: Any) -> list[ast.stmt]:
    body: list[ast.stmt] = function.body
    foreign = scopes.parameters(function.args) | scopes.captured(body)
    foreign |= scopes.declared(body, ast.Global) | scopes.declared(body, ast.Nonlocal)
    lists = _surely_lists(body) - foreign
    module = ast.Module(body, [])
    _Desugaring(lists, lists - _read_as_lists(body)).visit(module)
    return module.body


def _surely_lists(body: Sequence[ast.stmt]) -> Names:
    """The variables that are only ever given new lists."""
    nodes = list(walk_scope(body))
    targets = {each for node in nodes for each in scopes.given_new_lists(node)}
    extended = {n.target for n in nodes if isinstance(n, ast.AugAssign) and _extension(n)}
    others = {
        scopes.bound_by(node) for node in nodes if node not in targets and node not in extended
    }
    return scopes.bound_in(body) - others


def _extension(node: ast.AST) -> tuple[str, list[ast.expr]] | None:
    """The name and the items of `name += [...]` or `name.extend([...])`."""
    match node:
        case ast.AugAssign(
            ast.Name(name), ast.Add(), ast.List(items) | ast.Tuple(items)
        ) | ast.Expr(
            ast.Call(
                ast.Attribute(ast.Name(name), "extend"), [ast.List(items) | ast.Tuple(items)], []
            )
        ) if items and not any(isinstance(item, ast.Starred) for item in items):
            return name, items
    return None


def _read_as_lists(body: Sequence[ast.stmt]) -> Names:
    """The variables with any use that could tell a list in them from a tuple."""
    nodes, blind = list(walk_scope(body)), set[ast.AST]()
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(ast.Name("np" | "numpy"), "array" | "asarray"), [seen, *_]):
                blind.add(seen)
            case ast.Call(ast.Attribute(seen, "append")) | ast.Call(ast.Name("len"), [seen]):
                blind.add(seen)
    names = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    return frozenset(name.id for name in names if name not in blind)


def _test_for(pattern: ast.pattern, subject: str) -> ast.expr | None:
    """None if the pattern binds a name or takes something apart."""
    match pattern:
        case ast.MatchValue(value):
            return ast.Compare(load(subject), [ast.Eq()], [value])
        case ast.MatchSingleton(constant):
            return ast.Compare(load(subject), [ast.Is()], [ast.Constant(constant)])
        case ast.MatchAs(None, None):
            return ast.Constant(True)
        case ast.MatchOr(patterns):
            tests: list[Any] = [_test_for(each, subject) for each in patterns]
            return ast.BoolOp(ast.Or(), tests) if all(tests) else None
    return None


class _Desugaring(ast.NodeTransformer):
    def __init__(self, lists: Names, tables: Names) -> None:
        """The rows of `tables` are seen by NumPy alone."""
        self._lists, self._tables = lists, tables
        self._temporaries: Iterator[str] = (f"value {n}" for n in itertools.count())

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (*scopes.FUNCTIONS, ast.ClassDef, ast.expr)):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Match):
            made = self._as_branches(node)
        elif (extension := _extension(node)) and extension[0] in self._lists:
            made = self._as_appends(*extension)
        else:
            match node:
                case ast.Expr(ast.Call(args=[ast.List(items) as row]) as call):
                    if scopes.appended_to(node) in self._tables:
                        call.args = [ast.copy_location(ast.Tuple(items, ast.Load()), row)]
            return node
        for each in made:
            place(each, node)
        return made

    def _as_appends(self, name: str, items: Sequence[ast.expr]) -> list[ast.stmt]:
        held = [next(self._temporaries) for _ in items]
        appends = (ast.Expr(method_call(load(name), "append", load(each))) for each in held)
        stores = (assignment([each], item) for each, item in zip(held, items, strict=True))
        return [*stores, *appends]

    def _as_branches(self, node: ast.Match) -> list[ast.stmt]:
        subject, rest = next(self._temporaries), list[ast.stmt]()
        for case in reversed(node.cases):
            if (test := _test_for(case.pattern, subject)) is None:
                return [node]
            if case.guard:
                test = ast.BoolOp(ast.And(), [test, case.guard])
            rest = case.body if isinstance(test, ast.Constant) else [ast.If(test, case.body, rest)]
        return [assignment([subject], node.subject), *rest]
