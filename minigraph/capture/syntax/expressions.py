"""Rewriting expressions: those that branch, and those that may have an effect in Python."""

import ast
import copy
from collections.abc import Callable
from typing import Any

from minigraph.capture.syntax.nodes import hook, load, mangled, method_call, thunk
from minigraph.capture.syntax.scopes import LOOPING, Names, can_fold, holds, parameters

_CONSUMERS = ("sum", "any", "all", "min", "max")
_FOLD, _STATE, _ITEM = "<fold>", "<state>", "<item>"


class Expressions(ast.NodeTransformer):
    def __init__(self, joined: Names, lists: Names, class_name: str, receiver: str | None) -> None:
        self._joined = joined  # the variables that may come out of a region
        self._lists, self._class_name, self._receiver = lists, class_name, receiver

    def visit(self, node: ast.AST) -> Any:
        return ast.copy_location(super().visit(node), node)

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and _can_wait(node):
            return self._short_circuit(node, self.test)
        return ast.copy_location(hook("truth", self._unlisted(node)), node)

    def header(self, node: ast.expr) -> ast.expr:
        """What a `for` goes over. Nothing else sees an iterator that is made there."""
        if isinstance(node, ast.Attribute) and node.attr == "flat":
            return hook("elements", self.visit(node))
        if not isinstance(node, ast.Call) or self._is_super(node):
            return self._unlisted(node)
        function = hook("header", self.visit(node.func))
        keywords = list(map(self.visit, node.keywords))
        return ast.copy_location(ast.Call(function, [*map(self.header, node.args)], keywords), node)

    def _is_own_list(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._lists

    def _clauses(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """A comprehension as `folds.Clauses`."""
        nests = holds([node.elt], *LOOPING)
        step: ast.expr = method_call(load(_FOLD), "add", load(_STATE), self.visit(node.elt))
        for clause in reversed(node.generators):
            for condition in reversed(clause.ifs):
                step = hook("choose", self.test(condition), thunk(step), thunk(load(_STATE)))
            # A comprehension over one item binds the targets, in a scope of their own.
            item = ast.comprehension(clause.target, ast.Tuple([load(_ITEM)], ast.Load()), [], 0)
            step = ast.Subscript(ast.ListComp(step, [item]), ast.Constant(0), ast.Load())
            source, each = self.header(clause.iter), thunk(step, _STATE, _ITEM)
            step, nests = method_call(load(_FOLD), "over", load(_STATE), source, each, nests), True
        return thunk(step, _FOLD, _STATE)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        is_listed = isinstance(node.value, ast.ListComp) and self._is_own_list(node.targets[0])
        node.value = (self._unlisted if is_listed else self.visit)(node.value)
        node.targets = list(map(self.visit, node.targets))
        return node

    def _unlisted(self, node: ast.expr) -> ast.expr:
        """For a use that a list can have while it is held as an array."""
        if self._is_own_list(node):
            return ast.copy_location(hook("read_unlisted", node), node)
        match node:
            case ast.Subscript(owner, ast.Slice(start, stop, step)) if self._is_own_list(owner):
                bounds = (each and self.visit(each) for each in (start, stop, step))
                return ast.copy_location(hook("sliced", self._unlisted(owner), *bounds), node)
        if isinstance(node, ast.ListComp) and can_fold(node):
            return ast.copy_location(hook("listed", self._clauses(node)), node)
        rewritten: ast.expr = self.visit(node)
        return rewritten

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        lists, self._lists = self._lists, self._lists - parameters(node.args)
        self.generic_visit(node)
        self._lists = lists
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = isinstance(node.ctx, ast.Load)
        return hook("read", node) if is_read and node.id in self._joined else node

    def _is_super(self, node: ast.Call) -> bool:
        return isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if self._is_super(node) and self._receiver and self._class_name:
            node.args = [load("__class__"), load(self._receiver)]
            return node
        match node:
            case ast.Call(ast.Name(name), [ast.GeneratorExp() as items], []) if (
                name in _CONSUMERS and can_fold(items)
            ):
                clauses, generator = self._clauses(copy.deepcopy(items)), thunk(self.visit(items))
                return hook("call_on_generator", self.visit(node.func), clauses, generator)
            case ast.Call(ast.Attribute(owner, "pop" | "reverse" as name), [] | [_], []) if (
                self._is_own_list(owner)
            ):
                own, given = hook("OwnList", thunk(owner)), map(self.visit, node.args)
                return method_call(own, name, hook("callee").func, *given)
        firsts = (x.value if isinstance(x, ast.Subscript) else x for x in node.args[:1])
        on_list = any(self._is_own_list(x) or isinstance(x, ast.ListComp) for x in firsts)
        function = hook("callee_of_list" if on_list else "callee", self.visit(node.func))
        arguments = [*map(self._unlisted, node.args[:1]), *map(self.visit, node.args[1:])]
        return ast.Call(function, arguments, list(map(self.visit, node.keywords)))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if isinstance(node.ctx, ast.Load):
            target = hook("indexed", self._unlisted(node.value))
        elif isinstance(node.ctx, ast.Store) and self._is_own_list(node.value):
            target = hook("OwnList", thunk(node.value))
        else:
            target = hook("container", self.visit(node.value))
        return ast.Subscript(target, self.visit(node.slice), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value = self.visit(node.value)
        if not isinstance(node.ctx, ast.Load):
            node.value = hook("owner", node.value, mangled(node.attr, self._class_name))
        elif node.attr == "__class__":
            return hook("class_of", node.value)
        return node

    def _short_circuit(self, node: ast.BoolOp, operand: Callable[[Any], ast.expr]) -> ast.expr:
        *firsts, rewritten = map(operand, node.values)
        for first in reversed(firsts):
            name = "both" if isinstance(node.op, ast.And) else "either"
            rewritten = ast.copy_location(hook(name, first, thunk(rewritten)), node)
        return rewritten

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return (
            self._short_circuit(node, self.visit) if _can_wait(node) else self.generic_visit(node)
        )

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_wait(node):
            return self.generic_visit(node)
        arms = (thunk(self.visit(arm)) for arm in (node.body, node.orelse))
        return hook("choose", self.test(node.test), *arms)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return hook("negated", self.test(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        is_operator = not isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot)
        if (len(node.ops) == 1 and is_operator) or not _can_wait(node):
            return node
        names = tuple(type(each).__name__ for each in node.ops)
        return hook("compare", names, node.left, *map(thunk, node.comparators))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        makes_list = isinstance(node.left, ast.List) or isinstance(node.right, ast.List)
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and isinstance(getattr(node.left, "value", None), str):
            return hook("percent", node.left, node.right)
        return hook("fresh", node) if makes_list else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return hook("f_string", *map(self._f_string_part, node.values))

    def _f_string_part(self, part: ast.expr) -> ast.expr:
        if not isinstance(part, ast.FormattedValue):
            return part
        value = self.visit(part.value)
        conversion = ast.Constant(chr(part.conversion) if part.conversion > 0 else "")
        spec = self.visit(part.format_spec) if part.format_spec else ast.Constant("")
        return ast.Tuple([value, conversion, spec], ast.Load())

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = hook("iterated", node.iter)
        return node

    def _visit_display(self, node: ast.expr) -> ast.AST:
        self.generic_visit(node)
        is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        return node if is_target else hook("fresh", node)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        return hook("read", self._unlisted(node)) if can_fold(node) else self._visit_display(node)

    visit_List = visit_Dict = visit_Set = _visit_display
    visit_DictComp = visit_SetComp = visit_GeneratorExp = _visit_display


def _can_wait(node: ast.expr) -> bool:
    """Whether its parts mean the same inside a lambda."""
    return not holds([node], ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
