"""What a function's syntax tree binds, reads and jumps to."""

import ast
from collections.abc import Iterable, Iterator, Sequence

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
LOOPS = (ast.For, ast.While)
LOOPING = (*LOOPS, ast.ListComp, ast.GeneratorExp)
_SCOPES = (*FUNCTIONS, ast.ClassDef)

Names = frozenset[str]


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, apart from what is inside a function or a class."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def holds(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in walk_scope(nodes))


def bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id
        case ast.alias():
            return (node.asname or node.name).partition(".")[0]
        case ast.MatchMapping():
            return node.rest
    return getattr(node, "name", None)


def bound_in(nodes: Iterable[ast.AST]) -> Names:
    return frozenset(filter(None, map(bound_by, walk_scope(nodes))))


def read_in(node: ast.AST) -> Names:
    """The names that it reads, also in functions that it defines."""
    if isinstance(node, ast.Name):
        return frozenset([] if isinstance(node.ctx, ast.Store) else [node.id])
    names = frozenset().union(*map(read_in, ast.iter_child_nodes(node)))
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return names | {name}
        case ast.Nonlocal():
            return frozenset(node.names)
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            own = bound_in(each.target for each in node.generators)
            return (names - own) | read_in(node.generators[0].iter)
        case ast.FunctionDef() | ast.Lambda():
            body = node.body if isinstance(node.body, list) else [node.body]
            own = (bound_in(body) | parameters(node.args)) - declared(body, ast.Nonlocal)
            return (names - own) | read_in(node.args)
    return names


def parameters(arguments: ast.arguments) -> Names:
    return frozenset(n.arg for n in ast.iter_child_nodes(arguments) if isinstance(n, ast.arg))


def declared(body: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> Names:
    return frozenset(name for n in walk_scope(body) if isinstance(n, kind) for name in n.names)


def captured(body: Sequence[ast.AST]) -> Names:
    """The names that inner functions and generators may read at any time."""
    nodes = list(walk_scope(body))
    used_at_once = {id(n.args[0]) for n in nodes if isinstance(n, ast.Call) and n.args}
    lazy = (n for n in nodes if isinstance(n, ast.GeneratorExp) and id(n) not in used_at_once)
    return frozenset().union(*map(read_in, [*lazy, *(n for n in nodes if isinstance(n, _SCOPES))]))


def can_fold(node: ast.ListComp | ast.GeneratorExp) -> bool:
    """Whether a comprehension means the same if each item has variables of its own."""
    parts = [node.elt, *node.generators]
    targets = bound_in(each.target for each in node.generators)
    is_async = any(each.is_async for each in node.generators)
    suspends = holds(parts, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
    return not (is_async or suspends or targets & captured(parts))


def jumps_in(nodes: Iterable[ast.AST]) -> set[type]:
    """Which of `break`, `continue` and `return` can leave these statements."""
    found: set[type] = set()
    for node in nodes:
        if isinstance(node, ast.Break | ast.Continue | ast.Return):
            found.add(type(node))
        elif isinstance(node, LOOPS):
            found |= (jumps_in(node.body) & {ast.Return}) | jumps_in(node.orelse)
        elif not isinstance(node, (*_SCOPES, ast.expr)):
            found |= jumps_in(ast.iter_child_nodes(node))
    return found


def is_endless(loop: ast.For | ast.While) -> bool:
    test = getattr(loop, "test", None)
    return isinstance(test, ast.Constant) and bool(test.value)


def always_leaves(body: Sequence[ast.stmt]) -> bool:
    """Whether the end of these statements is never reached."""
    match body[-1] if body else None:
        case ast.Break() | ast.Continue() | ast.Return() | ast.Raise():
            return True
        case ast.If() as last:
            return always_leaves(last.body) and always_leaves(last.orelse)
        case ast.With() as last:
            return always_leaves(last.body)
        case ast.Try() as last:
            ends = [last.orelse or last.body, *(handler.body for handler in last.handlers)]
            return all(map(always_leaves, ends))
        case ast.For() | ast.While() as last if ast.Break not in jumps_in(last.body):
            return is_endless(last) or always_leaves(last.orelse)
    return False


def growing_lists(body: Sequence[ast.stmt]) -> Names:
    """Variables that hold a list of their own, which nothing else can see while it changes."""
    nodes = list(walk_scope(body))
    harmless = {seen for node in nodes for seen in _harmless_uses(node)}
    changing_until: dict[str, int] = {}
    for node in (n for n in nodes if isinstance(n, ast.stmt | ast.expr)):
        if name := _changed_list(node):
            loops = (n for n in nodes if isinstance(n, LOOPING) and n.lineno <= node.lineno)
            last = max(each.end_lineno or 0 for each in (node, *loops))
            changing_until[name] = max(last, changing_until.get(name, 0))
    shared = {
        n.id
        for n in nodes
        if isinstance(n, ast.Name) and n not in harmless
        if not isinstance(n.ctx, ast.Load) or n.lineno <= changing_until.get(n.id, 0)
    }
    targets = (n.target for n in nodes if isinstance(n, ast.comprehension))
    return (bound_in(body) & changing_until.keys()) - shared - captured(body) - bound_in(targets)


def _changed_list(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(ast.Name(name), ctx=ast.Store()):
            return name
        case ast.Call(ast.Attribute(ast.Name(name), "pop" | "reverse"), [] | [_], []):
            return name
        case ast.Assign([ast.Name(name)], ast.ListComp()):
            return name
    return appended_to(node)


def _makes_list(node: ast.expr | None) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return isinstance(node.left, ast.List)
    return isinstance(node, ast.List | ast.ListComp)


def given_new_lists(node: ast.AST) -> Sequence[ast.AST]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return [t for t, value in zip(targets, values, strict=False) if _makes_list(value)]
        case ast.Assign([target], value) | ast.AnnAssign(target, value=value):
            return [target] if _makes_list(value) else []
    return []


def _harmless_uses(node: ast.AST) -> Sequence[ast.AST]:
    """The children of a node that can name a list without making an alias of it."""
    match node:
        case ast.Call(ast.Name("len"), [seen]) | ast.Call(ast.Attribute(seen, "pop" | "reverse")):
            return [seen]
        case ast.Expr(ast.Call(ast.Attribute(seen))) if appended_to(node):
            return [seen]
        case ast.Subscript(seen, ctx=ast.Load() | ast.Store()) | ast.UnaryOp(ast.Not(), seen):
            return [seen]
        case ast.If(test) | ast.While(test):
            return [test, *(test.values if isinstance(test, ast.BoolOp) else ())]
    return given_new_lists(node)


def appended_to(node: ast.AST) -> str | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(id=name), "append"), [item], [])):
            return None if isinstance(item, ast.Starred) else name
    return None
