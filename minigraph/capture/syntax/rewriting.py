"""Rewriting a function's statements, so that a trace decides how each loop and branch runs.

The body of a loop or of a branch becomes an inner function, which shares the variables. A `break`,
`continue` or `return` sets flags, and what follows it runs only while they are not set.
"""

import ast
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from minigraph.capture.syntax import nodes, scopes
from minigraph.capture.syntax.desugaring import desugared
from minigraph.capture.syntax.expressions import Expressions
from minigraph.capture.syntax.liveness import Live, Liveness
from minigraph.capture.syntax.nodes import RESULT, RETURNED, assignment, hook, load, thunk
from minigraph.capture.syntax.scopes import LOOPS, Names, bound_in, holds, jumps_in, walk_scope

_LOOKS_AT_LOCALS = {"locals", "eval", "exec"}


def rewrite(node: Any, class_name: str, outer: Names = frozenset()) -> None:
    """Change a function in place. `outer` has the enclosing functions' joined variables."""
    positional = [*node.args.posonlyargs, *node.args.args]
    receiver = positional[0].arg if positional else None
    if isinstance(node, ast.Lambda):
        node.body = Expressions(outer, frozenset(), class_name, receiver).visit(node.body)
    else:
        node.body = desugared(node) if _has_regions(node.body) else node.body
        node.body = _FunctionRewriter(node, class_name, receiver, outer).body()
    nodes.place(node, node)


def _has_regions(body: Sequence[ast.stmt]) -> bool:
    """False for a generator, and for a function that would notice the rewriting."""
    inside = list(walk_scope(body))
    return not (
        holds(body, ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
        or any(isinstance(n, ast.Name) and n.id in _LOOKS_AT_LOCALS for n in inside)
        or any(jumps_in(getattr(n, "finalbody", ())) for n in inside)
    )


class _FunctionRewriter:
    def __init__(self, node: Any, class_name: str, receiver: str | None, outer: Names) -> None:
        self._body: list[ast.stmt] = node.body
        self._class_name, self._has_regions = class_name, _has_regions(node.body)
        self._globals = scopes.declared(node.body, ast.Global)
        self._nonlocals = scopes.declared(node.body, ast.Nonlocal)
        self._locals = bound_in(node.body) - self._globals - self._nonlocals
        self._lists: Names = frozenset()
        if self._has_regions:
            own = self._locals - scopes.parameters(node.args)
            self._lists = scopes.growing_lists(node.body) & own
            compound = (n for n in walk_scope(node.body) if isinstance(n, (ast.If, *LOOPS)))
            outer |= bound_in(compound) | self._lists
        self._joined = outer
        self._expressions = Expressions(outer, self._lists, class_name, receiver)
        self._loops: list[tuple[str, str]] = []  # for each open loop: skip this round, and stop
        self._numbers = itertools.count()

    def body(self) -> list[ast.stmt]:
        declarations = self._declarations(self._globals | self._nonlocals)
        if not self._has_regions:
            return [*declarations, *self._block(self._body)]
        if not scopes.always_leaves(self._body):
            self._body.append(ast.copy_location(ast.Return(None), self._body[-1]))
        returns = ast.Return in jumps_in(self._body)
        self._liveness = Liveness(self._body, scopes.captured(self._body))
        # Never run: it makes the variables this function's own, for `nonlocal` to find.
        owned = ast.If(ast.Constant(False), [assignment([*sorted(self._locals), RESULT], None)], [])
        body = [assignment([RETURNED], False), *self._block(self._body)]
        return [*declarations, owned, *body, ast.Return(load(RESULT) if returns else None)]

    def _declarations(self, names: Names) -> list[ast.stmt]:
        kinds = (ast.Global, names & self._globals), (ast.Nonlocal, names - self._globals)
        return [kind(sorted(each)) for kind, each in kinds if each]

    def _flags(self, jumps: Iterable[type]) -> list[str]:
        """The flags that these kinds of jump set."""
        if ast.Return in jumps:
            return [RETURNED, *itertools.chain(*self._loops)]
        return list(self._loops[-1][: 1 + (ast.Break in jumps)]) if jumps else []

    def _assigned(self, body: Sequence[ast.AST]) -> Names:
        appended = self._lists & set(map(scopes.appended_to, walk_scope(body)))
        jumps = jumps_in(body)
        return bound_in(body).union(appended, self._flags(jumps), [RESULT] * (ast.Return in jumps))

    def _spelled(self, names: Iterable[str]) -> tuple[str, ...]:
        outside = self._globals | self._nonlocals
        return tuple(sorted(nodes.mangled(n, self._class_name) for n in names if n not in outside))

    def _inner(
        self, name: str, assigned: Names, body: list[ast.stmt], *parameters: str
    ) -> ast.stmt:
        declarations = self._declarations(assigned | self._globals)
        return nodes.definition(name, [*declarations, *body, ast.Pass()], *parameters)

    def _block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for position, node in enumerate(body):
            rest = body[position + 1 :]
            jumps = jumps_in([node]) if self._has_regions and rest else set()
            if jumps and isinstance(node, ast.If) and self._absorbs_rest(node, rest):
                return lowered + self._statement(node)
            lowered += self._statement(node)
            if jumps:
                after = [] if scopes.always_leaves([node]) else self._unless_left(jumps, rest)
                return lowered + after
        return lowered

    def _absorbs_rest(self, node: ast.If, rest: Sequence[ast.stmt]) -> bool:
        """If only one arm can reach the statements that follow, move them into it."""
        staying = [arm for arm in (node.body, node.orelse) if not scopes.always_leaves(arm)]
        if len(staying) == 1:
            staying[0] += rest
            self._liveness.around[node] = self._liveness.around[rest[-1]]
        return len(staying) == 1

    def _unless_left(
        self, jumps: set[type], rest: Sequence[ast.stmt], flag: str | None = None
    ) -> list[ast.stmt]:
        """`rest`, to be run if none of `jumps` was taken."""
        flags, live = self._flags(jumps), self._liveness.around[rest[-1]]
        assigned = self._assigned(rest).union(flags)
        left = flag or (self._loops[-1][0] if self._loops else RETURNED)
        arms = [assignment([] if flag else [left], True)], [assignment(flags, False)]
        arms[1].extend(self._block(rest))
        return _at(rest[0], self._branch(load(left), arms, assigned, live))

    def _branch(
        self, test: ast.expr, arms: Sequence[list[ast.stmt]], assigned: Names, live: Live
    ) -> list[ast.stmt]:
        sets = (self._spelled(assigned & names) for names in live)
        site = (self._spelled(assigned), *sets, *(self._loops or [("", "")])[-1])
        return [
            self._inner("<if>", assigned, arms[0]),
            self._inner("<else>", assigned, arms[1]),
            ast.Expr(hook("if_statement", test, load("<if>"), load("<else>"), site)),
        ]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        guards: list[ast.stmt] = []
        for name in sorted(bound_in([node]) & (self._globals | self._nonlocals)):
            shared = thunk(load(name)) if name in self._nonlocals else None
            guards.append(ast.Expr(hook("rebinding", name, shared)))
        lower = getattr(self, f"_lower_{type(node).__name__.lower()}", self._as_it_is)
        if isinstance(node, (ast.If, *LOOPS, ast.Break, ast.Continue, ast.Return)):
            lower = lower if self._has_regions else self._as_it_is
        return _at(node, [*guards, *lower(node)])

    def _as_it_is(self, node: Any) -> list[ast.stmt]:
        """A statement that stays, with its parts rewritten."""
        for name, part in ast.iter_fields(node):
            if name in ("body", "orelse", "finalbody"):
                setattr(node, name, self._block(part))
            elif name in ("handlers", "cases"):
                for each in part:
                    self._as_it_is(each)
            elif isinstance(part, list):
                part[:] = map(self._expressions.visit, part)
            elif isinstance(part, ast.expr):
                setattr(node, name, self._expressions.visit(part))
        if isinstance(node, ast.For):
            node.iter = hook("iterated", node.iter)
        return [node]

    def _lower_global(self, node: ast.stmt) -> list[ast.stmt]:
        return [ast.Pass()]

    _lower_nonlocal = _lower_global

    def _lower_functiondef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        rewrite(node, self._class_name, self._joined)
        return [node]

    _lower_asyncfunctiondef = _lower_functiondef

    def _lower_classdef(self, node: ast.ClassDef) -> list[ast.stmt]:
        for member in node.body:
            if isinstance(member, ast.FunctionDef):
                rewrite(member, node.name, self._joined)
        return [node]

    def _lower_assign(self, node: ast.Assign) -> list[ast.stmt]:
        return [self._expressions.visit(node)]

    def _lower_annassign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if not node.value:
            return [ast.Pass()]
        return self._lower_assign(ast.copy_location(ast.Assign([node.target], node.value), node))

    def _lower_augassign(self, node: ast.AugAssign) -> list[ast.stmt]:
        if not isinstance(target := node.target, ast.Name):
            return self._as_it_is(node)
        present = hook("augmented", self._expressions.visit_Name(load(target.id)))
        return [assignment([target.id], present), *self._as_it_is(node)]

    def _lower_expr(self, node: Any) -> list[ast.stmt]:
        if (name := scopes.appended_to(node)) is None or name not in self._lists:
            return self._as_it_is(node)
        item = self._expressions.visit(node.value.args[0])
        return [assignment([name], hook("appended", hook("read_unlisted", load(name)), item))]

    def _lower_assert(self, node: ast.Assert) -> list[ast.stmt]:
        shown = [thunk(self._expressions.visit(node.msg))] if node.msg else []
        call = hook("assertion", self._expressions.test(node.test), *shown)
        return [ast.If(load("__debug__"), [ast.Expr(call)], [])]

    def _lower_try(self, node: ast.Try) -> list[ast.stmt]:
        if not self._has_regions:
            guard = ast.Expr(hook("effect", "it has a `try` in a generator"))
            return [guard, *self._as_it_is(node)]
        jumps, orelse, node.orelse = jumps_in(node.body), node.orelse, []
        self._as_it_is(node)
        node.orelse = self._unless_left(jumps, orelse) if jumps and orelse else self._block(orelse)
        if node.handlers:
            caught = [each.type or load("BaseException") for each in node.handlers]
            watch = hook("catching", thunk(ast.Tuple(caught, ast.Load())))
            node.body = [ast.With([ast.withitem(watch)], node.body)]
            for handler, classes in zip(node.handlers, caught, strict=True):
                handler.body.insert(0, ast.Expr(hook("handling", classes)))
        return [node]

    def _lower_with(self, node: ast.With) -> list[ast.stmt]:
        self._as_it_is(node)
        name = f"with {next(self._numbers)}"
        outer = ast.withitem(hook("Unsuppressed"), ast.Name(name, ast.Store()))
        node.items = [outer, *node.items, ast.withitem(load(name))]
        return [node]

    def _lower_break(self, node: ast.stmt) -> list[ast.stmt]:
        return [assignment(self._flags({type(node)}), True)]

    _lower_continue = _lower_break

    def _lower_return(self, node: ast.Return) -> list[ast.stmt]:
        result = node.value and self._expressions.visit(node.value)
        return [assignment([RESULT], result), *self._lower_break(node)]

    def _lower_if(self, node: ast.If) -> list[ast.stmt]:
        assigned = self._assigned([*node.body, *node.orelse])
        arms = [self._block(node.body), self._block(node.orelse)]
        test = self._expressions.test(node.test)
        return self._branch(test, arms, assigned, self._liveness.around[node])

    def _lower_for(self, node: ast.For | ast.While) -> list[ast.stmt]:
        number, jumps, live = next(self._numbers), jumps_in(node.body), self._liveness.loops[node]
        self._loops.append((skip := f"<skip {number}>", stop := f"<stop {number}>"))
        self._locals |= {skip, stop}
        flags = self._flags(jumps)
        head = node.target if isinstance(node, ast.For) else node.test
        assigned = self._assigned([head, *node.body])
        nests = holds(node.body, *scopes.LOOPING)
        once = [] if holds(node.body, *LOOPS) else node.body
        appends = Counter(map(scopes.appended_to, walk_scope(once)))
        body = [assignment(flags, False), *self._block(node.body)]
        self._loops.pop()

        site = (
            self._spelled(assigned),
            *(self._spelled(assigned & names) for names in live),
            skip,
            stop,
            nests,
            tuple((*self._spelled([name]), appends[name]) for name in self._lists & assigned),
        )
        if isinstance(node, ast.For):
            target = ast.Assign([self._expressions.visit(node.target)], load("<item>"))
            call = hook("for_statement", self._expressions.header(node.iter), load("<round>"), site)
            lowered = [self._inner("<round>", assigned, [target, *body], "<item>")]
        else:
            test = ast.Return(self._expressions.test(node.test))
            call = hook("while_statement", load("<test>"), load("<round>"), site)
            lowered = [
                self._inner("<test>", assigned, [test]),
                self._inner("<round>", assigned, body),
            ]
        lowered = [assignment([skip, stop], False), *lowered, ast.Expr(call)]
        if node.orelse and jumps - {ast.Continue}:
            return lowered + self._unless_left(jumps & {ast.Return}, node.orelse, stop)
        return lowered + self._block(node.orelse)

    _lower_while = _lower_for


def _at(node: ast.stmt, statements: list[ast.stmt]) -> list[ast.stmt]:
    for statement in statements:
        if not hasattr(statement, "lineno"):
            vars(statement).update(lineno=node.lineno, end_lineno=node.lineno)
            vars(statement).update(col_offset=node.col_offset, end_col_offset=node.col_offset)
    return statements
