"""From a function's code to the code of its rewritten source."""

import __future__

import ast
import copy
import dis
import functools
import linecache
import types
import warnings
import weakref
from collections.abc import Container, Iterator
from typing import Any

from minigraph.capture.syntax.nodes import HOOKS, definition, place
from minigraph.capture.syntax.rewriting import rewrite
from minigraph.capture.syntax.scopes import FUNCTIONS
from minigraph.core.base.locks import fork_safe_lock

_INNER = ("<if>", "<else>", "<round>", "<test>")
_TELLING = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare}
_TELLING |= {code for name, code in dis.opmap.items() if name == "LOAD_SMALL_INT"}  # Python 3.14

_lock = fork_safe_lock()  # Python 3.11 cannot build two syntax trees at once

# All rewritten code, which reports its own effects.
REWRITTEN: weakref.WeakSet[types.CodeType] = weakref.WeakSet()


def rewritten(function: types.FunctionType) -> types.CodeType | None:
    """None if the function's source cannot be found, or is no longer what it was compiled from."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    with _lock:
        return _rewritten(code, code.co_filename, text)


@functools.lru_cache(1024)
def _rewritten(code: types.CodeType, file: str, text: str) -> types.CodeType | None:
    for found, class_name in _functions_by_line(text).get(code.co_firstlineno, ()):
        if getattr(found, "name", "<lambda>") != code.co_name:
            continue
        # A test runner may have compiled the assertions its own way.
        asserts = (n for n in ast.walk(found) if isinstance(n, ast.Assert))
        skipped = {line for n in asserts for line in range(n.lineno, (n.end_lineno or 0) + 1)}
        node = _bare(copy.deepcopy(found))
        try:
            plain = _compiled(node, class_name, code)
        except SyntaxError:
            continue
        if set(_fingerprint(plain, skipped)) == set(_fingerprint(code, skipped)):
            rewrite(node, class_name)
            return _registered(_compiled(node, class_name, code), code.co_name)
    return None


@functools.lru_cache(16)
def _functions_by_line(text: str) -> dict[int, list[tuple[Any, str]]]:
    """Each function of a file, with the name of the class that it is in."""
    found: dict[int, list[tuple[Any, str]]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # the import has shown them
            pending: list[tuple[ast.AST, str]] = [(ast.parse(text), "")]
    except (SyntaxError, ValueError):
        return found
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, FUNCTIONS):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first, []).append((node, class_name))
        inside = node.name if isinstance(node, ast.ClassDef) else class_name
        pending += [(child, inside) for child in ast.iter_child_nodes(node)]
    return found


def _bare(node: Any) -> Any:
    """The function without what is evaluated where it is defined."""
    node.decorator_list, node.returns, node.type_params, node.name = [], None, [], "<function>"
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for each in ast.iter_child_nodes(node.args):
        vars(each)["annotation"] = None
    return node


def _compiled(node: Any, class_name: str, like: types.CodeType) -> types.CodeType:
    """Compile it inside a function that has its free variables, and in its class, if any."""
    statement: Any = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    if class_name:
        inner, [statement] = statement, ast.parse(f"class {class_name}: pass").body
        statement.name, statement.body = class_name, [inner]
    enclosing = definition("<enclosing>", [statement], HOOKS, *like.co_freevars)
    if class_name and class_name not in like.co_freevars:
        enclosing.body.insert(0, ast.Global([class_name]))
    place(enclosing, node)
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        code = compile(ast.Module([enclosing], []), like.co_filename, "exec", flags, True)
    for _ in range(3 if class_name else 2):
        [code] = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return code.replace(co_name=like.co_name, co_qualname=like.co_qualname)


def _fingerprint(code: types.CodeType, skipped: Container[int | None]) -> Iterator[Any]:
    """The names, constants and operators, each with its place in the file."""
    instructions = list(dis.get_instructions(code))
    for each, following in zip(instructions, [*instructions[1:], instructions[0]], strict=True):
        if not each.positions or each.positions.lineno is None or each.positions.lineno in skipped:
            continue
        if isinstance(each.argval, types.CodeType):
            yield from _fingerprint(each.argval, skipped)
        elif each.opname == "KW_NAMES" or following.opname == "CALL_KW":
            # The place of a call's keywords depends on what the module imports.
            yield code.co_consts[each.arg or 0]
        elif each.opcode in _TELLING and each.argval is not None:
            shown = (
                sorted(map(repr, each.argval)) if type(each.argval) is frozenset else each.argval
            )
            if "<locals>" not in repr(shown) and each.argval != "__qualname__":
                yield each.positions, repr(shown)
        elif each.opname.startswith(("BINARY", "UNARY")) or each.opname.endswith("_OP"):
            yield each.positions, each.opname, each.arg


def _registered(code: types.CodeType, name: str) -> types.CodeType:
    """In a traceback, the body of a statement goes by the name of its function."""
    name = name if code.co_name in _INNER else code.co_name
    constants = (
        _registered(c, name) if isinstance(c, types.CodeType) else c for c in code.co_consts
    )
    REWRITTEN.add(code := code.replace(co_name=name, co_consts=tuple(constants)))
    return code
