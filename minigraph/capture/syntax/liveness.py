"""Which variables are still to be read. Only those need to come out of a region."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from minigraph.capture.syntax.scopes import Names, bound_in, is_endless, read_in


class Live(NamedTuple):
    """The live variables after a statement, by the way in which it is left."""

    after: Names
    at_continue: Names
    at_break: Names
    always: Names  # at a `return` or an exception too


class LiveInLoop(NamedTuple):
    at_start: Names  # of a round
    between: Names  # the rounds
    at_end: Names


class Liveness:
    def __init__(self, body: Sequence[ast.stmt], always: Names) -> None:
        self.around: dict[ast.stmt, Live] = {}
        self.loops: dict[ast.stmt, LiveInLoop] = {}
        self._before(body, Live(always, always, always, always))

    def _before(self, body: Sequence[ast.stmt], live: Live) -> Names:
        for statement in reversed(body):
            self.around[statement] = live
            live = live._replace(after=self._before_one(statement, live) | live.always)
        return live.after

    def _before_one(self, node: ast.stmt, live: Live) -> Names:
        match node:
            case ast.Break():
                return live.at_break
            case ast.Continue():
                return live.at_continue
            case ast.Return() | ast.Raise():
                return read_in(node)
            case ast.If():
                arms = self._before(node.body, live) | self._before(node.orelse, live)
                return (arms - _surely_bound(node.test)) | read_in(node.test)
            case ast.For() | ast.While():
                return self._before_loop(node, live)
            case ast.With():
                inside = self._before(node.body, live) - bound_in(node.items)
                return inside.union(*map(read_in, node.items))
            case ast.Try() | ast.TryStar() | ast.Match():
                # Any part may follow any other, so all that they read stays live throughout.
                kept = live.after | read_in(node)
                inner = Live(*(names | kept for names in live))
                parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
                blocks = (getattr(p, f, []) for p in parts for f in ("body", "orelse", "finalbody"))
                return kept.union(*(self._before(block, inner) for block in blocks))
            case ast.AnnAssign(value=None):
                return live.after
        named = {n.target.id for n in ast.walk(node) if isinstance(n, ast.NamedExpr)}
        return (live.after - (bound_in([node]) - named)) | read_in(node)

    def _before_loop(self, node: ast.For | ast.While, live: Live) -> Names:
        done = self._before(node.orelse, live)
        done = live.always if is_endless(node) else done
        if isinstance(node, ast.For):
            bound, read = bound_in([node.target]), read_in(node.target)
        else:
            bound, read = _surely_bound(node.test), read_in(node.test)
        between, earlier = done | read, None
        while between != earlier:
            start = self._before(node.body, Live(between, between, live.after, live.always))
            between, earlier = between | (start - bound), between
        if isinstance(node, ast.For):
            start = (start - bound) | read
        self.loops[node] = LiveInLoop(start, between | start, done | live.after)
        return between | (read_in(node.iter) if isinstance(node, ast.For) else read)


def _surely_bound(test: ast.expr) -> Names:
    match test:
        case ast.NamedExpr(target=target) | ast.Compare(left=ast.NamedExpr(target=target)):
            return frozenset([target.id])
    return frozenset()
