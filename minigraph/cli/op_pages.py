"""Ops described in words, for `minigraph ops` and the reference."""

import inspect
import textwrap

from minigraph.core.base.by_name import FUNCTIONS
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.lowering import AsRoutine, Fusable
from minigraph.core.graph.registry import Op, get_op, list_ops

_FAMILIES = {"all": dt.ALL, "integers": dt.INTEGER, "floats": dt.FLOAT, "complex": dt.COMPLEX}


def _dtype_list(names: dt.Family) -> str:
    words = list(names)
    for family, members in _FAMILIES.items():
        if set(members) <= set(words):
            words[words.index(members[0])] = family
            words = [word for word in words if word not in members]
    return ", ".join(words)


def signature(op: Op) -> str:
    attrs = [
        f"{name}={attr.default!r}".removesuffix("=required") for name, attr in op.attrs.items()
    ]
    return f"{op.name}({', '.join([*op.operands, *attrs])})"


def facts(op: Op, role_form: str = "{}", profile_form: str = "{} profile") -> dict[str, str]:
    """What the op accepts, how it runs and how exact it is. A fact that does not apply is empty."""
    narrower = {role_form.format(role): names for role, names in op.operand_dtypes.items()}
    narrower |= {profile_form.format(profile): names for profile, names in op.profiles.items()}
    dtypes = [_dtype_list(op.dtypes), *(f"{k}: {_dtype_list(v)}" for k, v in narrower.items())]
    fuses = isinstance(op.lowering, Fusable) or op.lower
    ways = ["fuses"] * bool(fuses) + ["native routine"] * isinstance(op.lowering, AsRoutine)
    return {
        "dtypes": "; ".join(dtypes) if op.operands else "",
        "kind": ", ".join([op.kind, *ways]),
        "error": "" if op.ulps is None else f"{op.ulps} ULP" if op.ulps else "exact",
    }


def bare_signature(function: object) -> inspect.Signature:
    parameters = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def op_list() -> str:
    names = list_ops()
    width = max(map(len, names))
    summaries = (
        textwrap.shorten(get_op(name).doc, 98 - width, placeholder="...") for name in names
    )
    return "\n".join(f"{name:{width}}  {text}" for name, text in zip(names, summaries, strict=True))


def op_page(name: str) -> str:
    if name not in list_ops() and (function := FUNCTIONS.get(name)):
        lines = [inspect.getdoc(function) or "", "It is a function that is written in other ops."]
        return _page(f"{name}{bare_signature(function)}", lines)
    op = get_op(name)
    known = facts(op) | {"gradient": "yes" if op.grad else "no"}
    return _page(signature(op), [op.doc, *(f"{k}: {v}" for k, v in known.items() if v)])


def _page(title: str, paragraphs: list[str]) -> str:
    lines = (line for text in paragraphs for line in textwrap.wrap(" ".join(text.split()), 96))
    return "\n    ".join([title, *lines])
